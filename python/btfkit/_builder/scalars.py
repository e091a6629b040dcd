"""The part of `Builder` that makes integers and floats.

It is a class apart because its methods' names hide `int`, `float` and `bool` from annotations.
"""

from __future__ import annotations

import builtins
from typing import Literal, Self, overload

from .._errors import UsageError
from .._records import INT_BOOL, INT_CHAR, INT_SIGNED, Kind, Record
from . import arguments
from .graph import Graph
from .handle import Handle, Shape

_ENCODINGS = {"unsigned": 0, "signed": INT_SIGNED, "char": INT_CHAR, "bool": INT_BOOL}
_SIZES = {Kind.INT: (1, 2, 4, 8, 16), Kind.FLOAT: (2, 4, 8, 12, 16)}


def scalar(graph: Graph, kind: Kind, name: str, size: int, encoding: int = 0) -> Handle:
    # 64-bit machines align a scalar to its size; for 32-bit ones this is i386's rule.
    alignment = min(size & -size, 16 if graph.pointer_size == 8 else 4)
    fixed = (encoding << 24 | size * 8,) if kind == Kind.INT else ()
    return graph.share(Record(kind, name, size, (), fixed), Shape(kind, name, size, alignment))


class _Predefined:
    """A type that each builder makes on first use, and then keeps as a plain attribute."""

    def __init__(self, name: str, size: int, encoding: int = 0, kind: Kind = Kind.INT) -> None:
        self._arguments = (kind, name, size, encoding)

    def __set_name__(self, owner: type, attribute: str) -> None:
        self._attribute = attribute

    @overload
    def __get__(self, builder: None, owner: type) -> Self: ...
    @overload
    def __get__(self, builder: ScalarMaker, owner: type) -> Handle: ...
    def __get__(self, builder: ScalarMaker | None, owner: type) -> Handle | Self:
        if builder is None:
            return self
        handle = vars(builder)[self._attribute] = scalar(builder._graph, *self._arguments)
        return handle


class ScalarMaker:
    _graph: Graph

    # Named and encoded as clang does for BPF.
    bool = _Predefined("_Bool", 1, INT_BOOL)
    char = _Predefined("char", 1, INT_SIGNED)
    i8 = _Predefined("signed char", 1, INT_SIGNED)
    i16 = _Predefined("short", 2, INT_SIGNED)
    i32 = _Predefined("int", 4, INT_SIGNED)
    i64 = _Predefined("long long", 8, INT_SIGNED)
    i128 = _Predefined("__int128", 16, INT_SIGNED)
    u8 = _Predefined("unsigned char", 1)
    u16 = _Predefined("unsigned short", 2)
    u32 = _Predefined("unsigned int", 4)
    u64 = _Predefined("unsigned long long", 8)
    u128 = _Predefined("unsigned __int128", 16)
    f32 = _Predefined("float", 4, kind=Kind.FLOAT)
    f64 = _Predefined("double", 8, kind=Kind.FLOAT)
    _array_index = _Predefined("__ARRAY_SIZE_TYPE__", 4)

    @property
    def void(self) -> Handle:
        return self._graph.void

    def int(
        self,
        name: str,
        size: builtins.int,
        encoding: Literal["unsigned", "signed", "char", "bool"] = "unsigned",
    ) -> Handle:
        """An integer type of `size` bytes, such as `b.int("long", 8, "signed")`."""
        bits = arguments.choice(encoding, _ENCODINGS, f"int {name!r}: the encoding")
        return self._scalar(Kind.INT, name, size, bits)

    def float(self, name: str, size: builtins.int) -> Handle:
        """A floating-point type of `size` bytes."""
        return self._scalar(Kind.FLOAT, name, size, 0)

    def _scalar(self, kind: Kind, name: str, size: builtins.int, encoding: builtins.int) -> Handle:
        what = f"{kind.name.lower()} {name!r}"
        name = arguments.text(name, f"{what}: the name")
        size = arguments.number(size, f"{what}: the size")
        if size not in _SIZES[kind]:
            raise UsageError(f"{what}: the size in bytes is one of {_SIZES[kind]}, not {size}")
        return scalar(self._graph, kind, name, size, encoding)

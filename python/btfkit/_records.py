"""Types as plain data, for code that makes or rewrites a small table."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ._btf import Btf
from ._native import format as native


class Kind(IntEnum):
    """The kinds of type, with the kernel's numbers."""

    VOID = 0
    INT = 1
    PTR = 2
    ARRAY = 3
    STRUCT = 4
    UNION = 5
    ENUM = 6
    FWD = 7
    TYPEDEF = 8
    VOLATILE = 9
    CONST = 10
    RESTRICT = 11
    FUNC = 12
    FUNC_PROTO = 13
    VAR = 14
    DATASEC = 15
    FLOAT = 16
    DECL_TAG = 17
    TYPE_TAG = 18
    ENUM64 = 19
    UNKNOWN = -1
    """A kind that btfkit knows only from a layout section."""


# Indexed by the core's number for a kind, in which UNKNOWN comes last.
KINDS = tuple(Kind)
MODIFIERS = frozenset({Kind.CONST, Kind.VOLATILE, Kind.RESTRICT, Kind.TYPE_TAG})
_REFERENCES = MODIFIERS | {Kind.PTR, Kind.TYPEDEF, Kind.FUNC, Kind.FUNC_PROTO}
_REFERENCES |= {Kind.VAR, Kind.DECL_TAG}
_ID_IN_ITEM = {Kind.STRUCT: 1, Kind.UNION: 1, Kind.FUNC_PROTO: 1, Kind.DATASEC: 0}

STATIC, GLOBAL, EXTERN = range(3)
INT_SIGNED, INT_CHAR, INT_BOOL = 1, 2, 4


class Record(NamedTuple):
    """One type in its wire form, with strings as text. Every number is an unsigned 32-bit word.

    | kind          | items                       | fixed                               |
    | STRUCT, UNION | (name, type, offset word)   |                                     |
    | ENUM, ENUM64  | (name, low), and high       |                                     |
    | FUNC_PROTO    | (name, type)                |                                     |
    | DATASEC       | (type, offset, size)        |                                     |
    | INT           |                             | encoding << 24 | offset << 16 | bits |
    | ARRAY         |                             | element, index type, count          |
    | VAR           |                             | linkage                             |
    | DECL_TAG      |                             | index, 0xFFFFFFFF for the whole     |
    """

    kind: Kind
    name: str = ""
    size_or_type: int = 0
    items: Sequence[tuple[Any, ...]] = ()
    fixed: Sequence[int] = ()
    kind_flag: bool = False
    func_linkage: int = 0

    def references(self) -> list[int]:
        """Every id in the record, void included."""
        ids = [self.size_or_type] if self.kind in _REFERENCES else []
        if self.kind == Kind.ARRAY:
            ids += self.fixed[:2]
        if (at := _ID_IN_ITEM.get(self.kind)) is not None:
            ids += [item[at] for item in self.items]
        return ids

    def remap(self, new_id: Callable[[int], int]) -> Record:
        """The record with every id but void renumbered."""
        kind, name, third, items, fixed, kind_flag, linkage = self
        if kind in _REFERENCES:
            third = third and new_id(third)
        if kind == Kind.ARRAY:
            fixed = (fixed[0] and new_id(fixed[0]), fixed[1] and new_id(fixed[1]), fixed[2])
        if (at := _ID_IN_ITEM.get(kind)) is not None:
            items = tuple((*it[:at], it[at] and new_id(it[at]), *it[at + 1 :]) for it in items)
        return Record(kind, name, third, items, fixed, kind_flag, linkage)


def read_record(btf: Btf, type_id: int) -> Record:
    kind, name, third, items, fixed, kind_flag, linkage = btf._table.record(type_id)
    return Record(KINDS[kind], name, third, items, fixed, kind_flag, linkage)


def read_records(btf: Btf) -> dict[int, Record]:
    """The table's own types, by id."""
    return {id: read_record(btf, id) for id in range(btf._table.first_id, btf._table.end_id)}


def build_btf(
    records: Iterable[Record],
    *,
    base: Btf | None = None,
    byteorder: str = sys.byteorder,
    pointer_size: int | None = None,
    name: str = "<BTF>",
) -> Btf:
    """A table of `records`, numbered in order from 1, or from the end of `base`."""
    below = base._table if base else None
    return Btf(native.build(records, below, byteorder, pointer_size), base, name)

"""The immutable table of types."""

from __future__ import annotations

from ._base.output import write_output
from ._errors import FormatError, NotFoundError
from ._native.format import parse
from ._native.query import Index

_PICKLE_VERSION = 1


class _LookupOnFirstUse:
    """Stands in for `_types.lookup`, which a merge never needs and a lookup must not re-import."""

    def __getattr__(self, name: str) -> object:
        from ._types import lookup

        globals()["_lookup"] = lookup
        return getattr(lookup, name)


TYPE_CHECKING = False
if TYPE_CHECKING:
    import builtins
    from collections.abc import Callable, Iterator
    from typing import Any, Literal, Self, TypeVar, overload

    from ._base.output import StrPath
    from ._native.format import Table
    from ._records import Kind
    from ._types import Func, Site, Tracepoint, Type, Var
    from ._types import lookup as _lookup

    OfKind = TypeVar("OfKind", bound=Type)
else:
    _lookup = _LookupOnFirstUse()


class Btf:
    """A table of types, standalone or split on a base. Get one from `btfkit.load`.

    `len` and iteration cover its own types, without void or the base's. Lookups see the base too.
    It never changes, so threads can share it, and it pickles.
    """

    # Few callers want `inline`, so it stays unparsed, or unread, until one does.
    _inline: Btf | Callable[[Btf], Btf | None] | None = None

    def __init__(self, table: Table, base: Btf | None = None, name: str = "<BTF>") -> None:
        self._table = table
        self._index = Index(table)
        self._name = name
        self._ctypes: dict[int, Any] = {}
        below = table.base
        if below is None:
            base = None
        elif base is None or not base._table.is_same(below):
            base = Btf(below, name=f"the base of {name}")
        self._base = base

    @property
    def name(self) -> str:
        """What messages call it: usually the file that it came from."""
        return self._name

    @property
    def base(self) -> Btf | None:
        """The table that this one is split on."""
        return self._base

    @property
    def byteorder(self) -> Literal["little", "big"]:
        """That of the machine which the types describe."""
        return self._table.byteorder

    @property
    def pointer_size(self) -> int:
        """In bytes. BTF does not store it: it comes from the ELF file, or from the types."""
        return self._table.pointer_size

    def __len__(self) -> int:
        return self._table.end_id - self._table.first_id

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Type]:
        ids = range(self._table.first_id, self._table.end_id)
        return (_lookup.type_at(self, id) for id in ids)

    def __getitem__(self, key: int | str) -> Type:
        """The type with that id, where 0 is void, or with that name."""
        if isinstance(key, str):
            return self.type(key)
        if not 0 <= key < self._table.end_id:
            last = self._table.end_id - 1
            raise NotFoundError(f"there is no type [{key}]; the last is [{last}]", file=self._name)
        return _lookup.type_at(self, key)

    def __reversed__(self) -> Iterator[Type]:
        return reversed(list(self))

    def __contains__(self, key: object) -> bool:
        """Whether a name, an id or a `Type` is in this table or its base."""
        if isinstance(key, str):
            return bool(self._index.matches(key, None))
        if isinstance(key, int):
            return 0 <= key < self._table.end_id
        return isinstance(key, _lookup.Type) and key.id in self and self[key.id] == key

    if TYPE_CHECKING:

        @overload
        def type(self, name: str, kind: builtins.type[OfKind]) -> OfKind: ...
        @overload
        def type(self, name: str, kind: Kind | str | None = None) -> Type: ...

    def type(self, name: str, kind: builtins.type[Type] | Kind | str | None = None) -> Type:
        """The one type of that name, such as `"struct file"`, `"file"` or `"unsigned long"`.

        `kind` narrows the search: a class such as `btfkit.Struct`, a `Kind`, or a kind's name.
        A definition wins over a declaration, and a type over a function or variable of its name.
        Raises `NotFoundError`, with near names, or `AmbiguousError`, with the matches.
        """
        return _lookup.one_type(self, name, kind)

    if TYPE_CHECKING:

        @overload
        def types(self, name: str | None, kind: builtins.type[OfKind]) -> list[OfKind]: ...
        @overload
        def types(self, *, kind: builtins.type[OfKind]) -> list[OfKind]: ...
        @overload
        def types(self, name: str | None = None, kind: Kind | str | None = None) -> list[Type]: ...

    def types(
        self, name: str | None = None, kind: builtins.type[Type] | Kind | str | None = None
    ) -> list[Any]:
        """Every match, by rising id. `name` may be a glob, such as `"struct tcp_*"`."""
        return _lookup.all_types(self, name, kind)

    def function(self, name: str) -> Func:
        """The function of that name. `str` of it is its C prototype."""
        return self.type(name, _lookup.Func)

    def variable(self, name: str) -> Var:
        """The global or static variable of that name."""
        return self.type(name, _lookup.Var)

    def constant(self, name: str) -> int:
        """The value of an enumerator, in whichever enum. Macros are not in BTF."""
        return _lookup.constant(self, name)

    def tracepoint(self, name: str) -> Tracepoint:
        """A kernel tracepoint, such as `"sched_switch"` or `"sched:sched_switch"`."""
        return _lookup.tracepoint(self, name)

    @property
    def inline(self) -> Btf | None:
        """The table of inlined calls that came with this one, and is split on it.

        That is an ELF file's `.BTF.inline`, or the file `NAME.inline` beside raw BTF, as in sysfs.
        """
        found = self._inline
        if callable(found):
            self._inline = found = found(self)
        return found

    @property
    def has_sites(self) -> bool:
        """Whether this table or `inline` describes inlined calls at all."""
        return self.inline is not None or self._index.has_sites()

    def sites(self, name: str) -> list[Site]:
        """Where the functions of that name are inlined, by this table and `inline`.

        Unless `has_sites`, there are none to find. Those of the base lie in another file, and do
        not count.
        """
        from ._types.locations import own_sites

        return [site for btf in (self, self.inline) if btf for site in own_sites(btf, name.strip())]

    def to_bytes(self, byteorder: Literal["little", "big"] | None = None) -> bytes:
        """Raw BTF, by default in the byte order that it came in."""
        return self._table.to_bytes(byteorder or self.byteorder)

    def write(self, path: StrPath) -> None:
        """Write raw BTF to a file, atomically."""
        write_output(path, self._table.view())

    def __repr__(self) -> str:
        split = f", split on {self._base._name!r}" if self._base else ""
        return f"<{type(self).__name__} {self._name!r}: {len(self)} types{split}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.to_bytes(), self._base, self._name, self.pointer_size
        inline = self.inline
        sites = {"_inline": _StoredInline(inline.to_bytes())} if inline else None
        return _unpickle, (_PICKLE_VERSION, *state), sites


class _StoredInline:
    """`Btf.inline` in a pickle. Stored pickles name this class, so it keeps its name and module."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def __call__(self, btf: Btf) -> Btf:
        return Btf(parse(self.data, btf._table, btf.pointer_size), btf, btf._name)


def _unpickle(version: int, *state: Any) -> Btf:
    """Stored pickles name this function, so it keeps its name and its module."""
    if version != _PICKLE_VERSION:
        raise FormatError(
            f"the pickled Btf is in format {version}, and this btfkit reads format "
            f"{_PICKLE_VERSION}: upgrade btfkit"
        )
    data, base, name, pointer_size = state
    return Btf(parse(data, base and base._table, pointer_size), base, name)

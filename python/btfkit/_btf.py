"""The immutable table of types."""

from __future__ import annotations

from ._output import write_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from ._native.format import Table
    from ._output import StrPath


class Btf:
    """A table of types, standalone or split on a base. Get one from `btfkit.load`."""

    def __init__(self, table: Table, base: Btf | None = None, name: str = "<BTF>") -> None:
        self._table = table
        self._name = name
        below = table.base
        if below is None:
            base = None
        elif base is None or not base._table.is_same(below):
            base = Btf(below, name=f"the base of {name}")
        self._base = base

    @property
    def base(self) -> Btf | None:
        """The table that this one is split on."""
        return self._base

    @property
    def byteorder(self) -> Literal["little", "big"]:
        return self._table.byteorder

    @property
    def pointer_size(self) -> int:
        """In bytes. BTF does not store it: it comes from the ELF file, or from the types."""
        return self._table.pointer_size

    def __len__(self) -> int:
        return self._table.end_id - self._table.first_id

    def __bool__(self) -> bool:
        return True

    def to_bytes(self, byteorder: Literal["little", "big"] | None = None) -> bytes:
        """Raw BTF, by default in the byte order that it came in."""
        return self._table.to_bytes(byteorder or self.byteorder)

    def write(self, path: StrPath) -> None:
        """Write raw BTF to a file, atomically."""
        write_output(path, self.to_bytes())

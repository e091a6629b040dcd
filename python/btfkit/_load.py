"""Opening BTF."""

from __future__ import annotations

from ._btf import Btf
from ._errors import naming
from ._native import sources as native
from ._sources import read_source, source_name, source_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._sources import Source


def load(source: Source, base: Source | None = None) -> Btf:
    """Read the BTF of raw BTF or an ELF file. Split BTF needs its `base`."""
    if isinstance(source, Btf):
        return source
    below = None if base is None else load(base)
    base_table = below._table if below else None
    name, path = source_name(source), source_path(source)
    with naming(name):
        table = native.open_file(path, base_table) if path else None
        return Btf(table or native.open_bytes(read_source(source), base_table), below, name)

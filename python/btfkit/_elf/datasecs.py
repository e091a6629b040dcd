"""Giving a table new DATASECs, once it is known where its variables are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from .._errors import FormatError
from .._records import Kind, Record


class Entry(NamedTuple):
    """A variable's place in a section, as `Record.items` holds it."""

    type_id: int
    offset: int
    size: int


def datasec(name: str, size: int, entries: Iterable[Entry]) -> Record:
    """A DATASEC with its entries by offset, as the kernel wants them."""
    if size:  # Otherwise they are externs, which a loader lays out.
        entries = sorted(entries, key=lambda entry: (entry.offset, entry.size > 0))
    return Record(Kind.DATASEC, name, size, list(entries))


def with_datasecs(
    records: Mapping[int, Record], dropped: Iterable[int], datasecs: Iterable[Record]
) -> tuple[list[Record], Callable[[int], int]]:
    """A table's own types, renumbered, and the function that gives each old id's new one.

    The old DATASECs, the types in `dropped` and the tags on them go; `datasecs` come last.
    """
    gone = {*dropped, *(id for id, record in records.items() if record.kind == Kind.DATASEC)}
    gone |= {id for id, r in records.items() if r.kind == Kind.DECL_TAG and r.size_or_type in gone}
    kept = [id for id in records if id not in gone]
    numbers = {id: number for number, id in enumerate(kept, min(records, default=1))}

    def new_id(id: int) -> int:
        if id in gone:
            record = records[id]
            raise FormatError(f"{record.kind.name} {record.name!r} is used as if it were a type")
        return numbers.get(id, id)

    return [record.remap(new_id) for record in (*map(records.__getitem__, kept), *datasecs)], new_id

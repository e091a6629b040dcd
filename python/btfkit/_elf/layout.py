"""Lay sections out one after another, and finish the file with its section table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from . import wire
from .wire import Encoding, Header, Section

Buffer = bytes | bytearray | memoryview

# No loader needs more of an offset in the file, and a damaged header may ask for exabytes.
_LARGEST_FILE_ALIGNMENT = 4096


def assemble(
    encoding: Encoding,
    header: Header,
    start: Buffer,
    sections: Sequence[Section],
    names_index: int,
    placed: Iterable[Section],
    contents: Mapping[int, Buffer],
) -> bytes:
    """Write a file: `start`, then the sections of `placed` in that order, then the table.

    `start` begins with room for the header. `contents` is keyed by `Section.index`; each
    placed section has its offset and size set from it. `sections` is the whole table.
    """
    pieces: list[Buffer] = [b"", memoryview(start)[encoding.header.size :]]
    end = len(start)
    for section in placed:
        if section.type in (wire.SHT_NULL, wire.SHT_NOBITS):
            section.offset = end
            continue
        body = contents[section.index]
        section.offset = wire.align_up(end, min(section.align, _LARGEST_FILE_ALIGNMENT))
        section.size = len(body)
        pieces += [bytes(section.offset - end), body]
        end = section.offset + section.size

    # Counts that do not fit the header's 16 bits move into the null section.
    many = len(sections) >= wire.SHN_LORESERVE
    far_names = names_index >= wire.SHN_LORESERVE
    sections[0].size = len(sections) if many else 0
    sections[0].link = names_index if far_names else 0
    table_offset = wire.align_up(end, encoding.address_size)
    pieces.append(bytes(table_offset - end))
    pieces += map(encoding.pack_section, sections)
    header = header._replace(
        shoff=table_offset,
        ehsize=encoding.header.size,
        shentsize=encoding.section.size,
        shnum=0 if many else len(sections),
        shstrndx=wire.SHN_XINDEX if far_names else names_index,
    )
    pieces[0] = encoding.header.pack(*header)
    return b"".join(pieces)

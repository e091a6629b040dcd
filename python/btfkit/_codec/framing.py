"""Cutting binary or hex input into records, as it arrives."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

from .._errors import FormatError, LimitError

MAX_PIECE = 64 << 20
"""The longest line of hex, and the longest record whose type does not give its length."""
_CHUNK = 1 << 16
_BOM = b"\xef\xbb\xbf"
_TEXT = re.compile(rb"[\t\n\r -~]*")
_LABEL = re.compile(rb"\b(key|value)(?: \(CPU \d+\))?:")
_SUMMARY = re.compile(rb"\s*Found \d+ elements?\s*")
_PREFIXED_BYTE = re.compile(rb"(?:\b0[xX]|\\x)([0-9a-fA-F]{1,2})(?![0-9a-zA-Z])")
_SEPARATORS = bytes.maketrans(b",:", b"  ")


@dataclass
class Entry:
    """A map's entry, as bpftool labels it. A per-CPU map has a value for each CPU."""

    key: bytearray = field(default_factory=bytearray)
    values: list[bytearray] = field(default_factory=list)


def read_records(
    stream: IO[bytes], format: str | None, size: int | None
) -> Iterator[bytes | Entry]:
    """Records of `size` bytes; the last may be cut. With no size, a line of hex is one record, and
    so is all of a binary input."""
    chunks = _chunks(stream)
    first = next(chunks, b"")
    is_hex = _TEXT.fullmatch(first.removeprefix(_BOM)) if format is None else format == "hex"
    if not is_hex:
        yield from _cut(itertools.chain([first], chunks), size)
        return
    lines = _lines(itertools.chain([first.removeprefix(_BOM)], chunks))
    head = list(itertools.islice(lines, 1))
    lines = itertools.chain(head, lines)
    if head and _LABEL.search(head[0][1]):
        yield from _entries(lines)
    else:
        pieces = (_from_hex(number, line) for number, line in lines)
        yield from pieces if size is None else _cut(pieces, size)


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    # `read1` gives what a pipe has, without waiting for more.
    read = stream.read1 if isinstance(stream, io.BufferedIOBase) else stream.read
    while chunk := read(_CHUNK):
        yield chunk


def _cut(pieces: Iterable[bytes], size: int | None) -> Iterator[bytes]:
    held = bytearray()
    for piece in pieces:
        held += piece
        if size is None:
            _check_length(held, "a record")
            continue
        whole = len(held) - len(held) % size
        yield from (bytes(held[start : start + size]) for start in range(0, whole, size))
        del held[:whole]
    if held:
        yield bytes(held)


def _check_length(held: bytearray, what: str) -> None:
    if len(held) > MAX_PIECE:
        raise LimitError(f"{what} is past the limit of {MAX_PIECE >> 20} MiB")


def _lines(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The lines that say something, with their numbers."""
    held, numbers = bytearray(), itertools.count(1)
    for chunk in itertools.chain(chunks, [b"\n"]):
        *ends, rest = chunk.split(b"\n")
        for end, number in zip(ends, numbers, strict=False):
            line = bytes(held + end)
            held.clear()
            if line.strip() and not _SUMMARY.fullmatch(line):
                yield number, line
        held += rest
        _check_length(held, "a line")


def _from_hex(number: int, text: bytes) -> bytes:
    bare = _PREFIXED_BYTE.sub(lambda byte: byte[1].zfill(2), text).translate(_SEPARATORS)
    try:
        return bytes.fromhex(bare.decode("ascii"))
    except ValueError:
        shown = text.strip()[:60].decode("latin-1")
        raise FormatError(
            f"line {number}, {shown!r}, is not hex with two digits for each byte; "
            "if the input is binary, pass --format binary"
        ) from None


def _entries(lines: Iterable[tuple[int, bytes]]) -> Iterator[Entry]:
    entry, part = None, bytearray()
    for number, line in lines:
        continued, *labelled = _LABEL.split(line)
        part += _from_hex(number, continued)
        for label, text in zip(labelled[::2], labelled[1::2], strict=True):
            part = bytearray(_from_hex(number, text))
            # The entries of a queue or a stack have no key.
            if entry is None or label == b"key" or not entry.key:
                if entry:
                    yield entry
                entry = Entry()
            if label == b"key":
                entry.key = part
            else:
                entry.values.append(part)
    if entry:
        yield entry

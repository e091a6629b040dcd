"""Decompressing, piece by piece, so that a bomb is stopped at the limit."""

from __future__ import annotations

import io

from .._errors import FormatError, LimitError
from .._native import sources as native
from .budget import Budget, check_held
from .forms import codec_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Literal, TypeAlias

    Write: TypeAlias = Callable[[bytes], None]

# What follows a stream's end is copied once per stream, so input is fed in small pieces.
_INPUT_CHUNK = 1 << 16
_OUTPUT_CHUNK = 1 << 20
# Eight times the dictionary of `xz -9`.
_LZMA_MEMORY = 512 << 20
# It unpacks so slowly that reaching the general limit would take over ten seconds.
_MAX_BZIP2 = 512 << 20
_SECTION_CODECS = {1: "zlib", 2: "zstd"}


def decompress(data: bytes, budget: Budget, held: int) -> bytes:
    """All the streams that `data` starts with, while `held` unpacked bytes are in memory already.

    Other bytes after them are ignored: kernels have their size there, and modules a signature.
    """
    content = io.BytesIO()

    def write(chunk: bytes) -> None:
        budget.spend(len(chunk))
        check_held(held + content.tell() + len(chunk))
        if codec == "bzip2" and content.tell() + len(chunk) > _MAX_BZIP2:
            raise LimitError(
                f"it is past the limit on decompressed size, which is {_MAX_BZIP2 >> 20} MiB for "
                "bzip2: if it is sound, unpack it first"
            )
        content.write(chunk)

    codec, start = codec_of(data[:8]), 0
    if codec is None or codec == "LZO":
        raise FormatError(f"it is compressed with {codec or 'a method'}, which btfkit cannot read")
    while True:
        budget.count_part()
        start = _stream(codec, data, start, write)
        padded = data[start : start + _INPUT_CHUNK]
        following = padded.lstrip(b"\0")
        if codec == "LZMA" or codec_of(following[:8]) != codec:
            return content.getvalue()
        start += len(padded) - len(following)


def decompress_section(data: bytes, is_64: bool, byteorder: Literal["little", "big"]) -> bytes:
    """The content of an ELF section that has the flag SHF_COMPRESSED."""
    codec = _SECTION_CODECS.get(int.from_bytes(data[:4], byteorder))
    if codec is None:
        raise FormatError("it is compressed with a method which btfkit cannot read")
    content, budget = io.BytesIO(), Budget(len(data))

    def write(chunk: bytes) -> None:
        budget.spend(len(chunk))
        check_held(content.tell() + len(chunk))
        content.write(chunk)

    _stream(codec, data, min(24 if is_64 else 12, len(data)), write)
    return content.getvalue()


def _stream(codec: str, data: bytes, start: int, write: Write) -> int:
    """Decompress one stream, and return where it ends."""
    if codec == "zstd":
        return native.zstd_frame(data, start, write)
    if codec == "LZ4":
        return native.lz4_frame(data, start, write)
    fault: type[Exception]
    if codec in ("gzip", "zlib"):
        import zlib

        decoder, fault = zlib.decompressobj(16 * (codec == "gzip") + zlib.MAX_WBITS), zlib.error
    elif codec == "bzip2":
        import bz2

        decoder, fault = bz2.BZ2Decompressor(), OSError  # type: ignore[assignment]
    else:
        import lzma

        decoder = lzma.LZMADecompressor(memlimit=_LZMA_MEMORY)  # type: ignore[assignment]
        fault = lzma.LZMAError
    try:
        for position in range(start, len(data), _INPUT_CHUNK):
            piece = data[position : position + _INPUT_CHUNK]
            end = position + len(piece)
            while not decoder.eof and (chunk := decoder.decompress(piece, _OUTPUT_CHUNK)):
                write(chunk)
                # zlib hands back the input that it has not used; the others keep it.
                piece = getattr(decoder, "unconsumed_tail", b"")
            if decoder.eof:
                return end - len(decoder.unused_data)
    except fault as error:
        raise FormatError(f"the {codec} data is damaged: {error}") from error
    raise FormatError(f"the {codec} data is cut short, at byte {len(data)}")

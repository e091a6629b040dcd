"""What a file is, and how to reach the BTF inside it."""

from __future__ import annotations

import os

from .._errors import naming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Protocol, TypeAlias

    class HasBytes(Protocol):
        """An object that btfkit returned."""

        def to_bytes(self) -> bytes: ...

    Source: TypeAlias = (
        str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | HasBytes
    )


def source_path(source: Source) -> str | None:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def source_name(source: Source) -> str:
    """What messages call a source."""
    name = source_path(source) or getattr(source, "_name", None) or getattr(source, "name", None)
    return name if isinstance(name, str) else "<bytes>"


def read_source(source: Source) -> bytes:
    """All of a source's bytes, as they are."""
    with naming(source_name(source)):
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as stream:
                return stream.read()
        if isinstance(source, bytes | bytearray | memoryview):
            return bytes(source)
        return source.to_bytes() if hasattr(source, "to_bytes") else source.read()

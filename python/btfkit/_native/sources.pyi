from collections.abc import Callable, Sequence

from .format import Table

__all__ = [
    "EXPANSION_RATIO",
    "FREE_EXPANSION",
    "MAX_UNPACKED",
    "btf_section",
    "distill",
    "file_has_btf_section",
    "has_btf_section",
    "is_distilled",
    "lz4_frame",
    "open_bytes",
    "open_file",
    "rebase",
    "verify_base",
    "zstd_frame",
]

MAX_UNPACKED: int
FREE_EXPANSION: int
EXPANSION_RATIO: int

def open_bytes(data: bytes, base: Table | None) -> Table:
    """The BTF of a raw blob or an ELF file; a wrong base is refused."""

def open_file(path: str, base: Table | None) -> Table | None:
    """None unless it is a regular file: raw BTF, or ELF with a `.BTF` section."""

def has_btf_section(data: bytes) -> bool: ...
def file_has_btf_section(path: str) -> bool: ...
def btf_section(data: bytes) -> bytes:
    """An ELF file's `.BTF`, decompressed but not parsed; empty if it has none."""

def verify_base(table: Table) -> None:
    """Raise `BaseMismatchError` if the table shows that it was made for another base."""

def distill(table: Table, keep: Sequence[int]) -> Table:
    """The table on a distilled base, which also covers the ids in `keep`."""

def is_distilled(base: Table) -> bool: ...
def rebase(table: Table, base: Table) -> Table:
    """Relocate a table from its distilled base onto a real one."""

def zstd_frame(data: bytes, start: int, write: Callable[[bytes], object]) -> int:
    """Decompress the frame at `start`, piece by piece, and return where it ends."""

def lz4_frame(data: bytes, start: int, write: Callable[[bytes], object]) -> int: ...

import sys
from collections.abc import Iterable
from typing import Any, Literal, final

UNKNOWN_KIND: int

@final
class Table:
    """An immutable type table. Ids cover its base too; 0 is void."""

    @property
    def base(self) -> Table | None: ...
    @property
    def first_id(self) -> int: ...
    @property
    def end_id(self) -> int:
        """One past the last id."""
    @property
    def byteorder(self) -> Literal["little", "big"]: ...
    @property
    def pointer_size(self) -> int: ...
    @property
    def byte_len(self) -> int: ...
    def has_unknown_members(self, id: int) -> bool:
        """Whether it is a struct or union of a distilled base."""
    def is_same(self, other: Table) -> bool:
        """Whether both are handles of one table in memory."""
    def to_bytes(self, byteorder: str) -> bytes: ...
    def view(self) -> memoryview: ...
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...

    def standalone(self) -> Table:
        """The same types and ids, with the base folded in."""
    def string(self, offset: int) -> str: ...
    def kind(self, id: int) -> int: ...
    def ids_named(self, name: str) -> list[int]: ...
    def own_ids_of_kind(self, kind: int) -> list[int]: ...
    def resolve(self, id: int) -> int:
        """Look through typedefs, qualifiers and type tags."""
    def size_of(self, id: int) -> int | None: ...
    def record(
        self, id: int
    ) -> tuple[int, str, int, tuple[tuple[Any, ...], ...], tuple[int, ...], bool, int]:
        """The fields of `btfkit._records.Record`."""

def is_type(kind: int) -> bool:
    """Whether a value, a pointer or a typedef can be of such a type."""

def id_words(kind: int) -> tuple[bool, int, int]:
    """Whether the third word is an id, how many fixed words are, and a mask of an item's."""

def build(
    records: Iterable[tuple[Any, ...]], base: Table | None, byteorder: str, pointer_size: int | None
) -> Table: ...
def parse(data: bytes, base: Table | None, pointer_size: int | None) -> Table:
    """Parse a `.BTF` section, without judging whether `base` is the right one."""

def parse_blobs(data: bytes, base: Table | None) -> list[Table]:
    """Parse each of a section's concatenated blobs on its own."""

from collections.abc import Sequence

from .format import Table

__all__ = ["splice", "use_counts"]

def splice(patch: Table, replaced: Sequence[int], dropped: Sequence[int]) -> Table:
    """The base of `patch`, without `dropped`; its types stand in for `replaced`, then follow."""

def use_counts(table: Table) -> list[int]:
    """For each id, how often the table's own types refer to it, DATASECs and tags aside."""

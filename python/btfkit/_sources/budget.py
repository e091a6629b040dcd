"""The limits on what one input may unpack into."""

from __future__ import annotations

from .._errors import LimitError
from .._native.sources import EXPANSION_RATIO, FREE_EXPANSION, MAX_UNPACKED

MAX_NESTING = 8
# Ten times the modules of a distribution's largest kernel.
MAX_PARTS = 65_536


class Budget:
    """What is left to one input, over all of its levels of nesting."""

    def __init__(self, input_size: int) -> None:
        self._allowance = FREE_EXPANSION + EXPANSION_RATIO * input_size
        self._unpacked = 0
        self._parts = 0

    def spend(self, size: int) -> None:
        """Count bytes that were decompressed."""
        self._unpacked += size
        if self._unpacked > self._allowance:
            raise LimitError(
                f"it is past the limit on decompressed size, which is {FREE_EXPANSION >> 20} MiB "
                f"plus {EXPANSION_RATIO} times the input's size: if it is sound, unpack it first"
            )

    def count_part(self) -> None:
        """Count an archive's header, a compressed stream or an embedded object."""
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise LimitError(f"it is past the limit of {MAX_PARTS} members or streams")


def check_held(size: int) -> None:
    """Refuse to hold `size` unpacked bytes at once."""
    if size > MAX_UNPACKED:
        raise LimitError(
            f"it is past the limit on decompressed size, which is {MAX_UNPACKED >> 20} MiB at a "
            "time: if it is sound, unpack it first"
        )


def check_nesting(depth: int) -> None:
    """Refuse to open a container that lies within `depth` others."""
    if depth >= MAX_NESTING:
        raise LimitError(f"it is past the limit of {MAX_NESTING} levels of container nesting")

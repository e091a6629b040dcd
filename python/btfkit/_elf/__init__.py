"""Editing ELF files, and putting BTF into them."""

# This binds `embed` to the function; the submodule of that name is imported by its full path.
from .merging import EmbeddedElf, embed

__all__ = ["EmbeddedElf", "embed"]

"""Editing ELF files, and putting BTF into them."""

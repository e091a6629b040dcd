from .format import Table

__all__ = ["open_bytes", "open_file"]

def open_bytes(data: bytes, base: Table | None) -> Table: ...
def open_file(path: str, base: Table | None) -> Table | None:
    """None unless it is a regular file of raw BTF or ELF."""

from collections.abc import Sequence
from typing import TypeAlias

from .format import Table

__all__ = ["parse", "write"]

_Func: TypeAlias = tuple[str, int, int]
_Line: TypeAlias = tuple[str, int, str, int, int, str]
_Core: TypeAlias = tuple[str, int, int, str, int]

def parse(data: bytes, table: Table) -> tuple[list[_Func], list[_Line], list[_Core], bool]: ...
def write(
    table: Table,
    funcs: Sequence[_Func],
    lines: Sequence[_Line],
    core: Sequence[_Core],
    has_unknown_fields: bool,
) -> tuple[Table, bytes]: ...

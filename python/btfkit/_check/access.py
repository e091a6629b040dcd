"""The local types that a CO-RE record's access string passes through."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from .._errors import FormatError
from .._ext import CoreKind, CoreRecord
from .._records import Kind, read_record

if TYPE_CHECKING:
    from .._btf import Btf

_ACCESS = re.compile(r"[0-9]{1,10}(:[0-9]{1,10}){0,63}")
_ENUM_KINDS = (CoreKind.ENUMVAL_EXISTS, CoreKind.ENUMVAL_VALUE)


def is_field(record: CoreRecord) -> bool:
    return record.kind <= CoreKind.RSHIFT_U64


class Paths:
    """Follows records through one table."""

    def __init__(self, btf: Btf) -> None:
        self._resolve = btf._table.resolve
        self._record = cache(lambda id: read_record(btf, id))

    def follow(self, record: CoreRecord) -> list[tuple[int, int]]:
        """Each index of the access string, with the type that it leads to.

        The first leads to the root; typedefs and qualifiers are skipped.
        """
        if not _ACCESS.fullmatch(record.access):
            raise FormatError(f"its access string {record.access[:80]!r} is not 1 to 64 indices")
        first, *rest = map(int, record.access.split(":"))
        steps = [(first, self._resolve(record.type_id))]
        if record.kind in _ENUM_KINDS:
            root = self._record(steps[0][1])
            if root.kind not in (Kind.ENUM, Kind.ENUM64) or rest or first >= len(root.items):
                raise FormatError(f"{record.access!r} names no enumerator of [{record.type_id}]")
        elif not is_field(record) and (first or rest):
            raise FormatError(f"its access string is {record.access!r}, not '0'")
        for index in rest:
            id = steps[-1][1]
            outer = self._record(id)
            if outer.kind == Kind.ARRAY:
                inner = outer.fixed[0]
            elif outer.kind in (Kind.STRUCT, Kind.UNION) and index < len(outer.items):
                inner = outer.items[index][1]
            else:
                raise FormatError(
                    f"{record.access!r} names member {index} of [{id}], which has none"
                )
            steps.append((index, self._resolve(inner)))
        return steps

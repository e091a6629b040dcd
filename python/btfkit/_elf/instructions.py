"""The type ids that BPF instructions hold, which must follow any renumbering."""

from __future__ import annotations

from typing import Literal

from .._errors import FormatError
from .._ext import CoreKind, CoreRecord

TYPE_ID_KINDS = (CoreKind.LOCAL_TYPE_ID, CoreKind.TARGET_TYPE_ID)

_WIDE_LOAD = 0x18
_MOVE_IMMEDIATE = (0xB4, 0xB7)


def set_type_id(code: bytearray, record: CoreRecord, byteorder: Literal["little", "big"]) -> None:
    """Make the instruction of a type id record load the id that the record names."""
    at = record.byte_offset
    opcode = code[at] if at % 8 == 0 and at + 8 <= len(code) else None
    if opcode != _WIDE_LOAD and opcode not in _MOVE_IMMEDIATE:
        raise FormatError(
            f"a CO-RE record says that byte {at} of {record.section!r} loads a type id, "
            "but no instruction there loads a constant"
        )
    code[at + 4 : at + 8] = record.type_id.to_bytes(4, byteorder)

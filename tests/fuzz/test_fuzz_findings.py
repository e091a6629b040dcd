"""What `make fuzz` has found, each cut down to its cause."""

import struct

import pytest

import btfkit
from btfkit import Kind
from btfkit._records import Record, build_btf

INT = Record(Kind.INT, "int", 4, fixed=[1 << 24 | 32])


@pytest.mark.parametrize(
    "holder",
    [
        Record(Kind.ARRAY, fixed=[3, 1, 4]),
        Record(Kind.STRUCT, "holder", 4, [("section", 3, 0)]),
        Record(Kind.DATASEC, ".outer", 0, [(3, 0, 4)]),
    ],
    ids=lambda record: record.kind.name,
)
def test_a_section_is_no_part_of_a_value(holder):
    variable = Record(Kind.VAR, "x", 1, fixed=[1])
    btf = build_btf([INT, variable, Record(Kind.DATASEC, ".bss", 0, [(2, 0, 4)]), holder])
    assert btf[3].codec().unpack(struct.pack("i", 7)) == {"x": 7}
    with pytest.raises(btfkit.Error, match=r"'\.bss' is not the type of a value"):
        btf[4].codec().unpack(bytes(5))


def test_a_stray_vlen_does_not_hide_that_a_base_is_distilled():
    blob = bytearray(build_btf([Record(Kind.FWD, "valve")], byteorder="little").to_bytes())
    blob[28] = 9
    split = build_btf([Record(Kind.PTR, "", 1)], base=btfkit.load(bytes(blob)), byteorder="little")
    assert btfkit._native.sources.is_distilled(btfkit.distill(split).base._table)

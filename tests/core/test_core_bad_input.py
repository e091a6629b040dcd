"""Damaged objects and targets give a result or a `btfkit.Error`, and text stays text."""

import contextlib
import functools

import pytest
from core_support import DATA, program, types
from hypothesis import given, settings
from hypothesis import strategies as st

import btfkit
from btfkit._ext import CoreKind, CoreRecord
from btfkit._records import Kind, Record, build_btf
from btfkit._relocate.values import Target
from support import compile_c

pytestmark = pytest.mark.filterwarnings("ignore::btfkit.BtfWarning")
INT = Record(Kind.INT, "int", 4, fixed=(1 << 24 | 32,))
READS = "struct s { int x; } relocatable; int f(struct s *s) { return s->x; }"
EDITS = st.lists(st.tuples(st.integers(0, 1 << 20), st.integers(0, 255)), min_size=1, max_size=4)


def try_everything(obj, target):
    for function in (btfkit.relocate, btfkit.compat, btfkit.minimize):
        with contextlib.suppress(btfkit.Error):
            assert str(function(obj, target)).replace("\n", "").replace("\t", "").isprintable()


def damaged(data, spans, edits):
    data = bytearray(data)
    for position, value in edits:
        span = spans[position % len(spans)]
        data[span[position // len(spans) % len(span)]] = value
    return bytes(data)


@functools.cache
def sound(name):
    obj = btfkit.load_object(compile_c(DATA / name, "-g"))
    wanted = [s for s in obj._image.sections if s.is_code or s.name in (".BTF", ".BTF.ext")]
    spans = [range(each.offset, each.offset + each.size) for each in wanted if each.size]
    return obj.to_bytes(), spans, btfkit.load(compile_c(DATA / "probes.c", "-DTARGET"))


@pytest.mark.parametrize("name", ["probes.c", "guards.c"])
@settings(max_examples=15)
@given(edits=EDITS)
def test_a_damaged_object(name, edits):
    data, spans, target = sound(name)
    try_everything(damaged(data, spans, edits), target)


@settings(max_examples=40)
@given(edits=EDITS)
def test_a_damaged_target(edits):
    data, _, target = sound("probes.c")
    # The first types are the ones that the records reach.
    try_everything(data, damaged(target.to_bytes(), [range(24, 1200)], edits))


@pytest.mark.parametrize(
    ("records", "fault"),
    [
        ([Record(Kind.STRUCT, "s", 4, [("", 1, 0)])], "limit of 64 anonymous"),
        ([Record(Kind.STRUCT, "s", 4, [("x", 2, 0)]), Record(Kind.TYPEDEF, "t", 2)], "cycle"),
        (
            [Record(Kind.UNION if n else Kind.STRUCT, "" if n else "s", 4, [("", n + 2, 0)] * 2)
             for n in range(60)] + [INT],
            "limit of 50000000 steps",
        ),
    ],
    ids=["holds itself", "typedef cycle", "exponential"],
)  # fmt: skip
def test_a_target_that_never_ends(records, fault):
    with pytest.raises(btfkit.LimitError, match=fault):
        btfkit.relocate(program(READS), build_btf(records))


@pytest.mark.parametrize(
    ("type_id", "access", "kind", "fault"),
    [
        (2, "0:1", CoreKind.BYTE_OFF, "has no part 1"),
        (2, "0:x", CoreKind.BYTE_OFF, "numbers"),
        (2, "0" + ":0" * 64, CoreKind.BYTE_OFF, "at most 64"),
        (2, "1", CoreKind.TYPE_SIZE, 'must be "0"'),
        (2, "0", CoreKind.ENUMVAL_VALUE, "enumerator"),
        (3, "0:0", CoreKind.BYTE_OFF, "no name"),
        (9, "0", CoreKind.TYPE_SIZE, "no type [9]"),
    ],
)
def test_a_record_that_makes_no_sense(type_id, access, kind, fault):
    btf = build_btf([INT, *(Record(Kind.STRUCT, name, 4, [("x", 1, 0)]) for name in ("s", ""))])
    (found,) = Target(btf).resolve(btf, [CoreRecord("", 0, type_id, access, kind)])
    assert found.status == "invalid" and fault in found.reason


def test_names_cannot_reach_the_terminal():
    obj = program(READS.replace("x", "wanted_field")).read_bytes()
    obj = obj.replace(b"wanted_field", b"\x1b[2J\nfield\xff\x07")
    target = types("struct s { int y; } s;")
    for report in (btfkit.relocate(obj, target), btfkit.compat(obj, target)):
        assert not report.ok and "s.\\x1b[2J\\x0afield" in str(report)

"""A damaged object gives a result or a btfkit error, whatever is asked of it."""

import contextlib
import os
import random
import struct
from pathlib import Path

import pytest

import btfkit
from support import ROOT, cli, compile_c

DATA = Path(__file__).parent / "data"
ROUNDS = int(os.environ.get("BTFKIT_DAMAGE_ROUNDS", "150"))

QUESTIONS = [
    lambda obj: [(each.code, str(each.type)) for each in obj.functions],
    lambda obj: [(each.key_type, each.value_type, each.map_type_name) for each in obj.maps],
    lambda obj: [each.initial_value for each in obj.variables],
    lambda obj: [each.type for each in obj.externs],
    lambda obj: [obj.line_at(each.name, 24, nearest=True) for each in obj.programs],
    lambda obj: (obj.license, repr(obj)),
    btfkit.disasm,
    lambda obj: btfkit.disasm(obj, annotate=True, target=obj.btf),
    lambda obj: btfkit.disasm(obj, functions=[each.name for each in obj.functions]),
    lambda obj: [btfkit.dump(obj, form) for form in ("raw", "json", "c")],
]


def damaged(obj, rng):
    """Changes a few words of the headers, or of one section that btfkit reads."""
    data = bytearray(obj.to_bytes())
    table = struct.unpack_from("<Q", data, 0x28)[0]
    ranges = [(0, 64), *[(table, len(data) - table)] * 4]
    ranges += [(s.offset, s.size) for s in obj._image.sections if s.data and "debug" not in s.name]
    start, size = rng.choice(ranges)
    for _ in range(rng.randint(1, 4)):
        at = start + rng.randrange(size) & ~1
        word = rng.choice(
            [0, 1, 8, rng.randrange(64), 0xFFFF, 2**31, 2**32 - 1, rng.getrandbits(32)]
        )
        width = rng.choice([1, 2, 4])
        data[at : at + width] = word.to_bytes(4, "little")[:width]
    return bytes(data)


@pytest.mark.parametrize("sample", ["parts", "demo"])
def test_random_damage(sample):
    path = compile_c(DATA / "parts.c") if sample == "parts" else ROOT / "examples/demo/exec.o"
    whole, rng, opened = btfkit.load_object(path), random.Random(1), 0
    for _ in range(ROUNDS):
        with contextlib.suppress(btfkit.Error):
            obj = btfkit.load_object(damaged(whole, rng))
            opened += 1
            for question in QUESTIONS:
                with contextlib.suppress(btfkit.Error):
                    question(obj)
    assert ROUNDS / 2 < opened < ROUNDS


def test_a_cut_file_is_refused():
    data = (ROOT / "examples/demo/exec.o").read_bytes()
    for size in [*range(0, 80, 4), *range(80, len(data), 499), len(data) - 1]:
        with pytest.raises(btfkit.FormatError, match=r"^<bytes>: "):
            btfkit.load_object(data[:size])


@pytest.mark.parametrize("command", ["lines", "disasm"])
def test_commands_name_what_is_no_object(command, tmp_path):
    (tmp_path / "empty").touch()
    host = compile_c("int x;", compiler="gcc-btf")
    for path in (tmp_path, tmp_path / "empty", tmp_path / "absent", host):
        assert f"error: {path}: " in cli(command, path, status=2).stderr

"""Merges whose names take far more memory than their files do."""

import array
import random
import struct

from capped import run_capped

INT = struct.pack("<4I", 0, 1 << 24, 4, 32)


def enum_and_int(name_offsets, strings):
    items = array.array("I", bytes(8 * len(name_offsets)))
    items[::2] = name_offsets
    types = struct.pack("<3I", 0, 6 << 24 | len(name_offsets), 4) + items.tobytes() + INT
    header = struct.pack("<HBB5I", 0xEB9F, 1, 0, 24, 0, len(types), len(types), len(strings))
    return header + types + strings


def test_a_short_name_that_millions_share_is_stored_about_once(tmp_path):
    table = enum_and_int(array.array("I", [1]) * 16_000_000, b"\0" + b"n" * 63 + b"\0")
    (tmp_path / "in").write_bytes(table)
    assert run_capped("merge", "in", "-o", "out", cwd=tmp_path).status == 0
    assert (tmp_path / "out").read_bytes() == table


def test_going_on_cannot_mend_a_full_table(tmp_path):
    """Else the sound input would lose the type that it shares with the one that did not fit."""
    letters = random.Random(0).randbytes(1000 * 1400).replace(b"\0", b"x")
    strings = b"\0" + b"".join(letters[n : n + 1000] + b"\0" for n in range(0, len(letters), 1000))
    # Every tail of every string is a name.
    (tmp_path / "tails").write_bytes(enum_and_int(array.array("I", range(len(strings))), strings))
    (tmp_path / "sound").write_bytes(enum_and_int(array.array("I", [1]), b"\0a\0"))
    flags = ["--keep-going", "--jobs", "1", "-o", "out"]
    outcome = run_capped("merge", "tails", "sound", *flags, cwd=tmp_path)
    assert outcome[::2] == (2, "btfkit: error: tails: the limit is 512 MiB of strings\n")
    assert not (tmp_path / "out").exists()

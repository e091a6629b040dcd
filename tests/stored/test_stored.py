"""What a release stored opens, whole, in every later one.

Each folder here was written by the release whose formats it is named after, and never changes.
When a format changes, run this file as a script with a new folder's name.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import pytest

import btfkit
from support import ROOT, run

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("format-*"))
RUST = """
#[repr(u8)] pub enum Shape { Dot = 3, Line(u16) = 7 }
#[no_mangle] pub static SHAPE: Shape = Shape::Dot;
"""


def write_samples(folder):
    objects = [(ROOT / "examples/demo" / name).read_bytes() for name in ("exec.o", "exit.o")]
    base = btfkit.load(objects[0])
    merged = btfkit.merge(objects[1], base=base)
    builder = btfkit.Builder()
    pair = builder.struct("pair", [("a", builder.u32), ("b", builder.u64)])
    code = builder.section("socket")
    code.func(insn=0, func=builder.func("prog", builder.i32))
    code.core(insn=0, type=pair, path="b")
    built = builder.build()
    target = built.btf
    event = base.type("struct event")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "shape.rs").write_text(RUST)
        run("rustc", "--crate-type=lib", "-g", "--emit=obj", "shape.rs", cwd=scratch)
        rust = btfkit.from_dwarf(Path(scratch, "shape.o").read_bytes(), variant_tags=True)
    things = {
        "merged": merged,
        "type": event,
        "codec": event.codec(),
        "built": built,
        "object": btfkit.load_object(objects[0]),
        "check": btfkit.check(rust, "4.18"),
        "sanitize": btfkit.sanitize(built.btf, "4.18"),
        "relocate": btfkit.relocate(objects[0], target),
        "compat": btfkit.compat(objects[0], [target]),
        "error": btfkit.MissingBaseError("a message"),
    }
    folder.mkdir()
    (folder / "things.pickle").write_bytes(pickle.dumps(things, protocol=4))
    base.write(folder / "base.btf")
    merged.write(folder / "split.btf")
    rust.write(folder / "rust.btf")
    btfkit.link(objects[0]).write(folder / "linked.o")


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def test_the_first_format_is_kept():
    assert HERE / "format-1" in FOLDERS


def test_files(folder):
    split = btfkit.load(folder / "split.btf", folder / "base.btf")
    assert [ty.id >= len(split.base) for ty in split.types(kind="func")] == [False, True]
    linked = btfkit.load_object(folder / "linked.o")
    (program,) = linked.programs
    assert linked.line_at(program.section, 0).file.endswith("exec.c")
    assert btfkit.check(linked).ok


def test_variant_tags(folder):
    codec = btfkit.load(folder / "rust.btf").type("Shape").codec()
    assert codec.unpack(bytes([7, 0, 5, 0])) == {"Line": {"__0": 5}}


def test_pickles(folder):
    things = pickle.loads((folder / "things.pickle").read_bytes())
    merged, event, built = things["merged"], things["type"], things["built"]
    assert merged.to_bytes() == (folder / "split.btf").read_bytes()
    assert merged.base.to_bytes() == (folder / "base.btf").read_bytes()
    assert max(merged.id_maps[0]) == len(merged.base) + len(merged)
    assert event.member("pid").byte_offset == 4
    assert things["codec"].unpack(event.codec().pack({"pid": 9}))["pid"] == 9
    assert built.btf.type("struct pair").size == 16
    assert built.records().local_values == {0: 8}
    assert things["object"].btf.to_bytes() == merged.base.to_bytes()
    for name in ("check", "sanitize", "relocate", "compat"):
        assert things[name].to_dict()["ok"] == things[name].ok
        assert str(things[name])
    assert things["check"].findings and things["sanitize"].changes
    assert btfkit.check(things["sanitize"].result, "4.18").ok
    assert things["relocate"].result.programs
    assert isinstance(things["error"], btfkit.MissingBaseError)


if __name__ == "__main__":
    write_samples(HERE / sys.argv[1])

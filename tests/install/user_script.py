"""A user's program, run and type-checked against an installed btfkit, beside the demo's objects."""

import io
from pathlib import Path
from typing import assert_type

import btfkit

merged = btfkit.merge("exec.o", [Path("exit.o"), io.BytesIO(Path("fork.o").read_bytes())])
assert_type(merged, btfkit.MergedBtf)
merged.write("from-python.btf")

event = btfkit.load(merged.to_bytes()).type("event", btfkit.Struct)
assert_type(event, btfkit.Struct)
assert assert_type(event.member("time_ns").byte_offset, int) == 16
assert event.codec().unpack(event.codec().pack({"pid": 42}))["pid"] == 42

try:
    merged.type("struct evnet")
except btfkit.NotFoundError as error:
    assert "event" in str(error)
else:
    raise AssertionError("a misspelt name was found")

builder = btfkit.Builder()
pair = builder.struct("pair", [("key", builder.u32), ("value", builder.u64)])
built = builder.build()
assert built.btf[built.id(pair)].size == 16
assert assert_type(btfkit.check(built.btf).ok, bool)

linked = btfkit.link("exec.o", "exit.o")
assert_type(linked, btfkit.BpfObject)
assert [program.name for program in linked.programs] == ["on_exec", "on_exit"]
assert_type(btfkit.relocate(linked, merged).result, btfkit.BpfObject)
assert "struct event {" in assert_type(btfkit.dump(btfkit.from_dwarf("exec.o"), "c"), str)
assert "exit" in btfkit.disasm(linked)

print(assert_type(btfkit.__version__, str), btfkit.__file__)

"""A mistake raises at its call, with names, and leaves the builder usable."""

import ctypes

import pytest

import btfkit
from btfkit import Field


def other():
    return btfkit.Builder().u32


def pair(b):
    return b.struct("pair", [("a", b.u32), ("bits", b.u32, 2), ("list", b.array(b.u8, 4))])


def colour(b):
    return b.enum("colour", {"RED": 0})


def function(b, **options):
    return b.func("f", b.void, [("x", b.i32)], **options)


def twice(call):
    call()
    call()


def narrow_pointer():
    b = btfkit.Builder(pointer_size=4)
    pointer = b.ptr(b.void)
    out = b.build()
    return out.btf[out.id(pointer)]


USAGE = {
    "pointer_size is 4 or 8": lambda b: btfkit.Builder(pointer_size=2),
    "byteorder is": lambda b: btfkit.Builder(byteorder="middle"),
    "the base is .* pointers of 8": lambda b: btfkit.Builder(4, base=b.build().btf),
    "int 'odd': the size": lambda b: b.int("odd", 3),
    "int 'odd': the encoding": lambda b: b.int("odd", 4, "twos"),
    "float 'odd': the size": lambda b: b.float("odd", 1),
    "struct 's': member 'a' is repeated": lambda b: b.struct("s", [("a", b.u8), ("a", b.u8)]),
    "union 'u': member 'a' is repeated": lambda b: b.union("u", [("a", b.u8), (None, pair(b))]),
    "'s': member 'a' is int .* another builder": lambda b: b.struct("s", [("a", other())]),
    "pointer's target .* another builder": lambda b: b.ptr(other()),
    "id.* another builder": lambda b: b.build().id(other()),
    "member 'a' must be a handle, not 4": lambda b: b.struct("s", [("a", 4)]),
    "must be a handle.*Builder.add": lambda b: b.ptr(ctypes.c_int),
    "'s': a member is": lambda b: b.struct("s", ["a"]),
    "'s': members must be a list": lambda b: b.struct("s", b.u8),
    "member 'a' is void, which has no size": lambda b: b.struct("s", [("a", b.void)]),
    "declaration 'x', which has no size": lambda b: b.array(b.forward("x"), 1),
    "enum 'e', which has no size": lambda b: b.variable("v", b.forward("e", "enum")),
    "must be a type, not function 'f'": lambda b: b.ptr(function(b)),
    "member 'a': the width must be from 1 to 8: 9": lambda b: b.struct("s", [("a", b.u8, 9)]),
    "member 'a': the width must be from 1 to 8: 0": lambda b: b.struct("s", [("a", b.u8, 0)]),
    "member 'a': only an integer or enum": lambda b: b.struct("s", [("a", b.f32, 1)]),
    "'b' is at bit 8, but those before it end at bit 32": lambda b: b.struct(
        "s", [("a", b.u32), Field("b", b.u8, bit_offset=8)]
    ),
    "'a' is at bit 3, but only a bitfield": lambda b: b.struct("s", [Field("a", b.u8, None, 3)]),
    "'a' is at bit 8, but a union's": lambda b: b.union("u", [Field("a", b.u8, None, 8)]),
    "'s': its members need 4 bytes": lambda b: b.struct("s", [("a", b.u32)], size=3),
    "'b' is at bit 16777216; BTF's limit in a struct with bitfields": lambda b: b.struct(
        "s", [("a", b.array(b.u8, 1 << 21)), ("b", b.u8, 1)]
    ),
    "'b' is at bit 4294967296": lambda b: b.struct(
        "s", [("a", b.array(b.u8, 1 << 29)), ("b", b.u8)]
    ),
    "align must be a power of two": lambda b: b.struct("s", [], align=3),
    "'s': give packed": lambda b: b.struct("s", packed=True),
    "'pair' cannot be completed": lambda b: b.complete(pair(b), []),
    "cannot hold a NUL": lambda b: b.struct("a\0b", []),
    "not valid Unicode": lambda b: b.struct("\ud800", []),
    "typedef's name cannot be empty": lambda b: b.typedef("", b.u8),
    "the count must be from 0": lambda b: b.array(b.u8, -1),
    "the count must be an integer": lambda b: b.array(b.u8, 1.5),
    "do not fit in 4 GiB": lambda b: b.array(b.u64, 1 << 29),
    "'e': enumerator 'A' is repeated": lambda b: b.enum("e", [("A", 1), ("A", 2)]),
    "'e': the value of 'A' must be from 0 to 255": lambda b: b.enum("e", {"A": 256}, size=1),
    "'e': the value of 'A' .*: -1 does": lambda b: b.enum("e", {"A": -1}, signed=False),
    "'e': the value of 'B'": lambda b: b.enum("e", {"A": -1, "B": 1 << 63}),
    "'e': the value of 'C'": lambda b: b.enum("e", {"C": 1 << 64}),
    "'e' has no values": lambda b: b.enum("e", {}),
    "'e': the size in bytes": lambda b: b.enum("e", {"A": 1}, size=3),
    "'f': parameter 'x' is repeated": lambda b: b.func("f", b.void, [("x", b.u8), ("x", b.u8)]),
    "'f': parameter 0 needs a name": lambda b: b.func("f", b.void, [b.u8]),
    "'f': the kernel wants a name": lambda b: b.func("f", b.prototype(b.void, [b.u8])),
    "'f': parameter 'x' is void": lambda b: b.func("f", b.void, [("x", b.void)]),
    "'f': give either": lambda b: b.func("f", b.prototype(b.void), [("x", b.u8)]),
    "'f': linkage is one of": lambda b: function(b, linkage="weak"),
    "'f': only an extern has a section": lambda b: function(b, section="xdp"),
    "function 'f' is repeated": lambda b: twice(lambda: function(b)),
    "variable 'f' is repeated": lambda b: (function(b), b.variable("f", b.u8)),
    "'v' has a size of 0": lambda b: b.variable("v", b.array(b.u8, 0)),
    "'v' is extern": lambda b: b.variable("v", b.u8, linkage="extern", offset=0),
    "'w' at offset 2 overlaps variable 'v'": lambda b: (
        b.variable("v", b.u32),
        b.variable("w", b.u8, offset=2),
    ),
    "'v' does not fit in the 4 GiB": lambda b: b.variable("v", b.u32, offset=(1 << 32) - 2),
    "map 'm': type is one of .*hash": lambda b: b.map("m", type="hsah"),
    "map 'm' needs a type": lambda b: b.map("m", key=b.u32),
    "map 'm': 'entries' is not one of": lambda b: b.map("m", type="hash", entries=1),
    "map 'm': max_entries must be": lambda b: b.map("m", type="hash", max_entries=1 << 32),
    "map 'm': key_size is 8": lambda b: b.map("m", type="hash", key=b.u32, key_size=8),
    "map 'm': value is declaration": lambda b: b.map("m", type="hash", value=b.forward("x")),
    "map 'm': only a prog_array": lambda b: b.map("m", type="hash", values=pair(b)),
    "map 'm': values must be a function": lambda b: b.map("m", type="prog_array", values=b.u8),
    "tag 't' cannot be put on int": lambda b: b.decl_tag(b.u8, "t"),
    "'bits' is a bitfield": lambda b: b.offsetof(pair(b), "bits"),
    "takes a type of a Btf or a ctypes class": lambda b: b.add("struct x"),
    "abstract ctypes class": lambda b: b.add(ctypes.Array),
    "pointer of 8 bytes": lambda b: btfkit.Builder(4).add(ctypes.c_void_p),
    r"use Builder\(pointer_size=4\)": lambda b: b.add(narrow_pointer()),
    "'xdp': insn must be from 0": lambda b: b.section("xdp").line(-1, "f", 1),
    "instruction 2 has a line record": lambda b: twice(lambda: b.section("xdp").line(2, "f", 1)),
    "the line in 'f' must be": lambda b: b.section("xdp").line(0, "f", 1 << 22),
    "func must come from Builder.func": lambda b: b.section("xdp").func(0, b.u8),
    "'f' is extern, so it has no code": lambda b: b.section("xdp").func(
        0, function(b, linkage="extern")
    ),
    "kind is one of byte_off": lambda b: b.section("xdp").core(0, pair(b), "a", "offset"),
    "byte_off needs the path": lambda b: b.section("xdp").core(0, pair(b)),
    "type_size is about a whole type": lambda b: b.section("x").core(0, pair(b), "a", "type_size"),
    "goes through a pointer": lambda b: b.section("xdp").core(0, pair(b), "a->b"),
    "is not a path": lambda b: b.section("xdp").core(0, pair(b), "list[1"),
    "past the end of an array of 4": lambda b: b.section("xdp").core(0, pair(b), "list[4]"),
    "which is no array": lambda b: b.section("xdp").core(0, pair(b), "a[0]"),
    "which has no members": lambda b: b.section("xdp").core(0, pair(b), "a.b"),
    "anonymous struct has none": lambda b: b.section("x").core(0, b.struct("", {"a": b.u8}), "a"),
    "needs an enum": lambda b: b.section("xdp").core(0, pair(b), "a", "enumval_value"),
    "needs an enumerator": lambda b: b.section("xdp").core(0, colour(b), kind="enumval_value"),
    "there are 0 sections": lambda b: b.build().records(),
    "belongs to another builder": lambda b: b.build().records(btfkit.Builder().section("xdp")),
}
NOT_FOUND = {
    "'pair' has no member 'lsit' .near: 'list'": lambda b: b.section("x").core(0, pair(b), "lsit"),
    "no enumerator 'BLUE'": lambda b: b.section("x").core(0, colour(b), "BLUE", "enumval_exists"),
    "function 'f' has no parameter 'y'": lambda b: b.decl_tag(function(b), "t", "y"),
    "'pair' has no member '3'": lambda b: b.decl_tag(pair(b), "t", 3),
    "no section 'xdp'": lambda b: b.build().records("xdp"),
}


@pytest.mark.parametrize("message", [*USAGE, *NOT_FOUND])
def test_a_mistake_is_named(message):
    b = btfkit.Builder()
    with pytest.raises(btfkit.UsageError if message in USAGE else btfkit.NotFoundError) as caught:
        (USAGE | NOT_FOUND)[message](b)
    caught.match(message)
    assert not {"s", "u", "m", "w"} & {type.name for type in b.build().btf}


def test_a_struct_must_be_completed_before_its_use_by_value_and_the_build():
    b = btfkit.Builder()
    node = b.struct("node")
    with pytest.raises(btfkit.UsageError, match="'self' is struct 'node', which is not complete"):
        b.complete(node, {"self": node})
    with pytest.raises(btfkit.UsageError, match="never completed: struct 'node'"):
        b.build()
    b.complete(node, {"self": b.ptr(node)})
    assert b.build().btf.type("node").size == 8


def test_a_core_record_with_no_value_fails_the_build():
    b = btfkit.Builder()
    wide = b.struct("wide", [("bits", b.u128, 100)])
    b.section("xdp").core(7, wide, "bits", "lshift_u64")
    with pytest.raises(btfkit.UsageError, match=r"section 'xdp', instruction 7: .*bits"):
        b.build()

"""`Type.ctype`, over every struct and union of a real kernel."""

import ctypes
import random

import pytest

import btfkit
from btfkit import Kind
from btfkit._records import Record, build_btf
from support import kernels


def named_members(type):
    for member in type.members:
        yield from [member.name] if member.name else named_members(member.type)


def test_every_struct_and_union_of_a_kernel():
    noise = random.Random(0)
    composites = btfkit.load(kernels.vmlinux_btf()).types(kind=btfkit.Composite)
    assert len(composites) > 10_000
    for type in composites:
        made, codec = type.ctype(), type.codec()
        assert (ctypes.sizeof(made), ctypes.alignment(made)) == (type.size, type.alignment), type
        data = noise.randbytes(type.size)
        instance, value = made.from_buffer_copy(data), codec.unpack(data)
        for name in named_members(type):
            member, found = type.member(name), getattr(instance, name)
            assert getattr(made, name).offset == member.byte_offset, (type, name)
            if isinstance(found, int):
                assert found == value[name], (type, name)
            elif isinstance(found, ctypes.Array | ctypes.Structure | ctypes.Union):
                assert ctypes.sizeof(found) * 8 == member.bit_size, (type, name)


def test_a_plain_struct_is_a_plain_class(events):
    event = events["event"].ctype()
    assert event is events["struct event"].ctype()
    assert issubclass(event, ctypes.Structure) and event.__name__ == "event"
    assert [name for name, _ in event._fields_] == ["pid", "state", "time", "comm"]
    assert events["event"].codec().unpack(event(1, -1, 3, b"sh"))["state"] == -1
    assert issubclass(events["union address"].ctype(), ctypes.Union)
    assert events["u16"].ctype() is ctypes.c_uint16


def test_pointers_do_not_drag_in_their_targets():
    kernel = btfkit.load(kernels.vmlinux_btf())
    path = kernel["struct path"].ctype()
    assert path._fields_ == [("mnt", ctypes.c_uint64), ("dentry", ctypes.c_uint64)]
    assert len(kernel._ctypes) == 3


def test_a_bitfield_refuses_what_does_not_fit(events):
    route = events["struct route"].ctype()(metric=-8, up=True)
    assert (route.metric, route.up, bytes(route)[0]) == (-8, True, 0x18)
    with pytest.raises(btfkit.UsageError, match="metric: 8 is out of the range -8 to 7"):
        route.metric = 8


def test_members_named_like_the_attributes_of_ctypes(events):
    instance = events["struct awkward"].ctype()(1, 2, 3)
    assert (instance._fields__, instance.__init___, instance.from_buffer_) == (1, 2, 3)
    assert type(instance).from_buffer(instance).from_buffer_ == 3


@pytest.mark.parametrize("kind", [Kind.STRUCT, Kind.UNION])
def test_members_out_of_order_or_overlapping(kind):
    members = [("c", 1, 48), ("a", 1, 0), ("b", 1, 8)]
    short = Record(Kind.INT, "u16", 2, fixed=[16])
    btf = build_btf([short, Record(kind, "s", 10, members)], byteorder="big")
    instance = btf["s"].ctype().from_buffer_copy(bytes(range(10)))
    assert (instance.a, instance.b, instance.c) == (0x0001, 0x0102, 0x0607)
    assert ctypes.sizeof(instance) == 10

"""An event to a dict, against ctypes. `struct.unpack`, which makes only a tuple, is the floor."""

import ctypes
import struct

import btfkit
from harness import measure, race
from support import compile_c

SOURCE = "struct event { unsigned pid, uid; unsigned long long time; char comm[16]; } event;"
EVENTS = 1000
LAYOUT = struct.Struct("<IIQ16s")


class Event(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_uint32),
        ("uid", ctypes.c_uint32),
        ("time", ctypes.c_uint64),
        ("comm", ctypes.c_char * 16),
    )


def run(folder):
    codec = btfkit.load(compile_c(SOURCE)).type("struct event").codec()
    size, now = LAYOUT.size, 1_700_000_000_000_000_000
    events = [LAYOUT.pack(4000 + n, 1000, now + n, b"systemd-journal") for n in range(EVENTS)]
    memory = ctypes.create_string_buffer(b"".join(events))
    addresses = [ctypes.addressof(memory) + n * size for n in range(EVENTS)]

    # Each side is a bare loop, so that no call of a Python function is timed with an event.
    def with_codec():
        for data in events:
            value = codec.unpack(data)
        return value

    def with_codec_in_place():
        for address in addresses:
            value = codec.unpack(address, size=size)
        return value

    # These are the quickest forms of ctypes: no `cast`, and no loop over the fields.
    def with_ctypes():
        for data in events:
            event = Event.from_buffer_copy(data)
            value = {"pid": event.pid, "uid": event.uid, "time": event.time, "comm": event.comm}
        return value

    def with_ctypes_in_place():
        for address in addresses:
            event = Event.from_address(address)
            value = {"pid": event.pid, "uid": event.uid, "time": event.time, "comm": event.comm}
        return value

    def with_struct():
        for data in events:
            value = LAYOUT.unpack(data)
        return value

    result = race(
        f"{EVENTS} events to dicts",
        ours=with_codec,
        theirs=with_ctypes,
        rival="ctypes",
        agree=dict.__eq__,
        target=2,
    )
    result.notes["struct.unpack, to tuples"] = str(measure(with_struct))
    yield result
    yield race(
        f"{EVENTS} events, by address",
        ours=with_codec_in_place,
        theirs=with_ctypes_in_place,
        rival="ctypes",
        agree=dict.__eq__,
    )

"""An event to a dict, against ctypes. `struct.unpack`, which makes only a tuple, is the floor."""

import ctypes
import struct

from harness import measure, race

import btfkit
from support import compile_c

SOURCE = "struct event { unsigned pid, uid; unsigned long long time; char comm[16]; } event;"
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
    data = LAYOUT.pack(4242, 1000, 1_700_000_000_000_000_000, b"systemd-journal")
    memory = ctypes.create_string_buffer(data)
    address, size = ctypes.addressof(memory), len(data)

    # These are the quickest forms of ctypes: no `cast`, and no loop over the fields.
    def from_bytes():
        event = Event.from_buffer_copy(data)
        return {"pid": event.pid, "uid": event.uid, "time": event.time, "comm": event.comm}

    def from_address():
        event = Event.from_address(address)
        return {"pid": event.pid, "uid": event.uid, "time": event.time, "comm": event.comm}

    result = race(
        "an event to a dict",
        ours=lambda: codec.unpack(data),
        theirs=from_bytes,
        rival="ctypes",
        agree=dict.__eq__,
        target=2,
    )
    result.notes["struct.unpack, to a tuple"] = str(measure(lambda: LAYOUT.unpack(data)))
    yield result
    yield race(
        "an event at an address to a dict",
        ours=lambda: codec.unpack(address, size=size),
        theirs=from_address,
        rival="ctypes",
        agree=dict.__eq__,
    )

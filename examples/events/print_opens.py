"""Print the events of opens.c as a tracing tool would, without restating their layout.

    python print_opens.py opens.o [EVENTS]

EVENTS holds events back to back, as read from the map. Without it, two are made up. They reach
`on_event` as bcc's and libbpf's ring buffers deliver them: an address and a size.
"""

import ctypes
import sys
from pathlib import Path

import btfkit

RingBufferCallback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)

SAMPLES = [
    {"pid": 812, "access": "READ", "comm": "cat", "path": "/etc/hostname"},
    {"pid": 977, "access": "WRITE", "creates": True, "comm": "cc1", "path": "/tmp/out.s"},
]


def main(program: str, recording: str | None = None) -> None:
    codec = btfkit.load(program).type("struct open_event").codec(enum_names=True)

    @RingBufferCallback
    def on_event(context: int | None, data: int, size: int) -> None:
        event = codec.unpack(data, size=size)
        access = f"{event['access']}{'+' if event['creates'] else ''}"
        comm, path = (event[name].decode(errors="replace") for name in ("comm", "path"))
        print(f"{event['pid']:>7} {comm:<16} {access:<11} {path}")

    events = Path(recording).read_bytes() if recording else b"".join(map(codec.pack, SAMPLES))
    print(f"{'PID':>7} {'COMM':<16} {'ACCESS':<11} PATH")
    for start in range(0, len(events), codec.size):
        sample = events[start : start + codec.size]
        on_event(None, sample, len(sample))


if __name__ == "__main__":
    main(*sys.argv[1:])

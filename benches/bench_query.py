"""Opening a kernel and finding types, against libbpf in the same process."""

import collections
import ctypes
import random
import time

import btfkit
from harness import race
from support import Unavailable, kernels

LOOKUPS = 1000


def load_libbpf():
    """A call through ctypes adds under a microsecond to libbpf's side."""
    try:
        libbpf = ctypes.CDLL("libbpf.so.1")
    except OSError as error:
        raise Unavailable("libbpf is not installed; `make peers` installs it") from error
    libbpf.btf__parse.argtypes = [ctypes.c_char_p, ctypes.c_void_p]
    libbpf.btf__parse.restype = ctypes.c_void_p
    libbpf.btf__find_by_name_kind.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint32]
    libbpf.btf__free.argtypes = [ctypes.c_void_p]
    return libbpf


def run(folder):
    libbpf, path, struct = load_libbpf(), kernels.vmlinux_btf(), int(btfkit.Kind.STRUCT)
    rival = f"libbpf {libbpf.libbpf_major_version()}.{libbpf.libbpf_minor_version()}"

    def open_with_libbpf():
        btf = libbpf.btf__parse(bytes(path), None)
        id = libbpf.btf__find_by_name_kind(btf, b"task_struct", struct)
        libbpf.btf__free(btf)
        return id

    yield race(
        "open a kernel, find one type",
        ours=lambda: btfkit.load(path).type("struct task_struct").id,
        theirs=open_with_libbpf,
        rival=rival,
        agree=int.__eq__,
        target=1,
    )

    # libbpf searches from the first id, so its time depends on the name: take a fair sample.
    kernel, theirs = btfkit.load(path), libbpf.btf__parse(bytes(path), None)
    counts = collections.Counter(type.name for type in kernel.types(kind=btfkit.Struct))
    names = random.Random(0).sample([it for it in counts if it and counts[it] == 1], LOOKUPS)
    typed, encoded = [f"struct {name}" for name in names], [name.encode() for name in names]
    start = time.perf_counter()
    for name in typed:
        kernel.type(name)
    first_round = time.perf_counter() - start
    result = race(
        f"find {LOOKUPS} more types",
        ours=lambda: [kernel.type(name) for name in typed],
        theirs=lambda: [libbpf.btf__find_by_name_kind(theirs, name, struct) for name in encoded],
        rival=rival,
        agree=lambda types, ids: [type.id for type in types] == ids,
        target=100,
    )
    libbpf.btf__free(theirs)
    result.notes["the first time, with building the index"] = f"{first_round * 1e3:.1f} ms"
    yield result

"""What the CO-RE tests share."""

from pathlib import Path

import btfkit
from btfkit._object.instructions import decode
from support import compile_c

DATA = Path(__file__).parent / "data"

PRELUDE = """\
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#define relocatable __attribute__((preserve_access_index))
char LICENSE[] SEC("license") = "GPL";
"""


def program(source, *flags):
    """Compile BPF C with libbpf's headers. `source` starts on line 6."""
    return compile_c(PRELUDE + source, *flags)


def types(source, *flags):
    """A target with the types of the variables in `source`."""
    return btfkit.load(compile_c(source, *flags))


def instructions(obj, function):
    return decode(obj.functions[function].code, obj.byteorder)


def values(obj, target, **options):
    """Each record's value on a target. Target type ids are reduced to whether there is one."""
    return [
        bool(record.value) if record.kind == btfkit.CoreKind.TARGET_TYPE_ID else record.value
        for record in btfkit.relocate(obj, target, **options).records
    ]

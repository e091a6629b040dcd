"""`Builder` in a running JIT, against clang on equivalent C.

The JIT has opened the kernel's BTF already. Each run looks `task_struct` up, copies it, and builds
and serialises both sections, with a new builder. clang gets the kernel's types in two ways: from
`vmlinux.h`, as BPF programs do, and from a header cut down to just the types that are emitted.
"""

import btfkit
from harness import race
from support import kernels, peer
from support import run as run_peer

PROGRAM = """
struct event { unsigned int pid; char comm[16]; };
struct {
    int (*type)[1];
    unsigned int *key;
    struct event *value;
    int (*max_entries)[1024];
} counts __attribute__((section(".maps")));
unsigned long long hits;
__attribute__((section("kprobe/vfs_read"))) int prog(void *ctx)
{
    return ((struct task_struct *)ctx)->pid;
}
"""


def build(kernel):
    b = btfkit.Builder()
    event = b.struct("event", [("pid", b.u32), ("comm", b.array(b.char, 16))])
    b.map("counts", type="hash", key=b.u32, value=event, max_entries=1024)
    b.variable("hits", b.u64, section=".bss")
    task = b.add(kernel.type("struct task_struct"))
    s = b.section("kprobe/vfs_read")
    s.func(insn=0, func=b.func("prog", b.i32, [("ctx", b.ptr(b.void))]))
    s.line(insn=0, file="probe.bt", line=2, column=3, text="@[pid]++")
    s.core(insn=3, type=task, path="pid")
    out = b.build()
    return out.btf.to_bytes(), out.ext


def facts(btf):
    structs = (btf.type("struct event"), btf.type("struct task_struct"), btf.variable("counts"))
    layouts = [[(member.name, member.bit_offset) for member in each.members] for each in structs]
    return layouts, str(btf.function("prog")), str(btf.variable("hits"))


def agree(ours, theirs):
    return facts(btfkit.load(ours[0])) == facts(btfkit.load(theirs))


def header_of(path):
    return run_peer("bpftool", "btf", "dump", "file", path, "format", "c").stdout


def run(folder):
    kernel = btfkit.load(kernels.vmlinux_btf())
    needed = btfkit.Builder()
    needed.add(kernel.type("struct task_struct"))
    needed.build().btf.write(folder / "needed.btf")

    for title, types, target in (
        ("build a probe's BTF", kernels.vmlinux_btf(), 100),
        ("the same, with a cut-down header", folder / "needed.btf", None),
    ):
        (folder / "probe.c").write_text(header_of(types) + PROGRAM)
        flags = ["--target=bpf", "-O2", "-g", "-c", folder / "probe.c", "-o", "-"]
        yield race(
            title,
            ours=lambda: build(kernel),
            theirs=[peer("clang-22"), *flags],
            rival="clang 22",
            agree=agree,
            target=target,
        )

"""The small kernel of `make test-kernel`, built with LTO, and with `gcc -gbtf` in place of DWARF.

The first run compiles it with ThinLTO, with full LTO, with `-gbtf`, and plainly.
"""

import btfkit
from bench_dwarf import race_kernel
from bench_merge import against_libbpf
from harness import LAUNCHER, race, serial_share
from support import built_kernels
from support import run as run_peer


def _members(objects):
    return [objects / it for it in run_peer("ar", "t", "vmlinux.a", cwd=objects).stdout.split()]


def _compiling(objects, seconds):
    size = sum(path.stat().st_size for path in _members(objects))
    return f"{seconds:.0f} s of CPU time, {size >> 20} MiB of objects"


def _thin_lto(folder):
    """pahole 1.24 fails on it."""
    convert = ["from-dwarf", built_kernels.kernel("6.12-rust").vmlinux, "-o"]
    outputs = folder / "all.btf", folder / "one.btf"
    result = race(
        "a small kernel with ThinLTO from DWARF",
        ours=[LAUNCHER, *convert, outputs[0]],
        theirs=[LAUNCHER, *convert, outputs[1], "--jobs", 1],
        rival="btfkit on one thread",
        agree=lambda *_: outputs[0].read_bytes() == outputs[1].read_bytes(),
    )
    result.notes["serial share"] = serial_share(*convert, outputs[1])
    return result


def run(folder):
    yield _thin_lto(folder)
    whole = built_kernels.kernel("6.12-lto").vmlinux
    yield race_kernel("a small kernel with full LTO from DWARF", folder, whole)

    plain = built_kernels.kernel("6.12", "pahole").vmlinux
    result = race_kernel("a small kernel from DWARF", folder, plain)
    counts = [len(btfkit.load(folder / f"{side}.btf")) for side in ("ours", "theirs")]
    result.notes["types"] = dict(zip(["btfkit", result.rival], counts, strict=True))
    result.notes["compiling"] = _compiling(*built_kernels.compiled("6.12"))
    yield result

    objects, seconds = built_kernels.compiled("6.12-gbtf")
    archive = objects / "vmlinux.a"
    files = [objects / name for name, _ in btfkit.load_all(archive)]
    title = f"merge a small kernel's {len(files):,} objects from gcc -gbtf"
    # libbpf takes minutes.
    result = against_libbpf(title, folder, [archive], files, target=10, rival_once=True)
    result.notes["compiling"] = _compiling(objects, seconds)
    yield result

"""Minimal BTF for 50 objects on 20 kernels, beside a bpftool loop on all cores."""

import os
import shutil
import warnings

import btfkit
from harness import race
from support import BTFKIT, kernels, libbpf_tools, peer, shipped_objects

OBJECTS, KERNELS = 50, 20


def _values(obj, target):
    records = btfkit.relocate(obj, target).records
    return [each.value for each in records if each.kind != btfkit.CoreKind.TARGET_TYPE_ID]


def run(folder):
    shipped = shipped_objects()
    objects = [shipped[name] for name in libbpf_tools()][:OBJECTS]
    fleet, ours, theirs = (folder / name for name in ("kernels", "ours", "theirs"))
    fleet.mkdir()
    theirs.mkdir()
    # Debian has two series, so each stands for ten kernels. Neither side shares work between them.
    names = [f"{number}.btf" for number in range(KERNELS)]
    for number, name in enumerate(names):
        shutil.copyfile(kernels.vmlinux_btf(kernels.VERSIONS[number % 2]), fleet / name)

    def agree(*_):
        with warnings.catch_warnings(action="ignore", category=btfkit.BtfWarning):
            loaded = [btfkit.load_object(path) for path in objects]
            return all(
                _values(obj, ours / name) == _values(obj, theirs / name)
                for name in names
                for obj in loaded
            )

    (folder / "names").write_text("\n".join(names))
    loop = [peer("xargs"), "-a", folder / "names", "-P", len(os.sched_getaffinity(0)), "-I", "{}"]
    result = race(
        f"minimize {len(objects)} objects, {KERNELS} kernels",
        ours=[*BTFKIT, "minimize", *objects, "--target", fleet, "--out-dir", ours],
        theirs=[
            *loop,
            peer("bpftool"),
            "gen",
            "min_core_btf",
            fleet / "{}",
            theirs / "{}",
            *objects,
        ],
        rival="bpftool 7.1 loop",
        agree=agree,
        target=2,
    )
    sizes = [sum((side / name).stat().st_size for name in names) for side in (ours, theirs)]
    result.notes["size over bpftool's"] = round(sizes[0] / sizes[1], 3)
    yield result

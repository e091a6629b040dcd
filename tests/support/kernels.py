"""Debian's cloud kernels, and what tests and benchmarks make of them.

`version` is "6.12" or "6.1". Paths point into the cache: copy a file before changing it.
"""

import functools
import os
import re
from concurrent.futures import ThreadPoolExecutor

from support.cache import cached, say
from support.debian import unpacked
from support.programs import run

VERSIONS = ("6.1", "6.12")
_FLAVOUR = r"\.[0-9][^ ]*[0-9]-cloud-amd64"


def _image(version):
    return unpacked(f"linux-{version}", f"linux-image-{re.escape(version)}{_FLAVOUR}-unsigned")


def _debug_image():
    # The debug files must describe the very kernel that boots.
    return unpacked("linux-6.12-dbg", f"linux-image-{re.escape(release())}-dbg")


def vmlinuz(version="6.12"):
    """The compressed, bootable kernel: zstd for 6.12, legacy LZ4 for 6.1."""
    (path,) = _image(version).glob("boot/vmlinuz-*")
    return path


def release(version="6.12"):
    """What `uname -r` prints."""
    return vmlinuz(version).name.removeprefix("vmlinuz-")


def _unpack_vmlinuz(version):
    def fill(folder):
        image = vmlinuz(version).read_bytes()

        def word(offset):
            return int.from_bytes(image[offset : offset + 4], "little")

        # The x86 boot header locates the payload, whose last word is its unpacked size.
        start = (image[0x1F1] + 1) * 512 + word(0x248)
        payload = image[start : start + word(0x24C) - 4]
        tool = "zstd" if payload.startswith(b"\x28\xb5\x2f\xfd") else "lz4"
        (folder / "vmlinux").write_bytes(run(tool, "-dc", input=payload, text=False).stdout)
        run("objcopy", "--dump-section=.BTF=vmlinux.btf", "vmlinux", "scratch", cwd=folder)
        (folder / "scratch").unlink()

    return cached(f"kernels/{release(version)}", fill)


def vmlinux(version="6.12"):
    """The ELF file inside `vmlinuz`: it has BTF, but neither DWARF nor symbols."""
    return _unpack_vmlinuz(version) / "vmlinux"


def vmlinux_btf(version="6.12"):
    """The kernel's raw BTF, taken out without btfkit."""
    return _unpack_vmlinuz(version) / "vmlinux.btf"


def debug_vmlinux():
    """6.12's vmlinux, with DWARF, symbols and BTF."""
    (path,) = _debug_image().glob("usr/lib/debug/boot/vmlinux-*")
    return path


@functools.cache
def _modules_under(folder):
    return {path.name.partition(".")[0]: path for path in sorted(folder.rglob("*.ko*"))}


def modules(version="6.12"):
    """The shipped modules by name, with split BTF: `.ko.xz` for 6.12, `.ko` for 6.1."""
    return _modules_under(_image(version))


def debug_modules():
    """6.12's modules by name, with DWARF and split BTF."""
    return _modules_under(_debug_image())


def merge_workload():
    """The paths of one standalone raw BTF per 6.12 module, made by pahole in a few minutes."""

    def fill(folder):
        def encode(name):
            output = f"--btf_encode_detached={folder / name}.btf"
            run("pahole", "--btf_gen_floats", output, debug_modules()[name])

        say(f"running pahole on {len(debug_modules())} modules, once")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(encode, debug_modules()))

    return sorted(cached(f"merge-workload/{release()}", fill).glob("*.btf"))

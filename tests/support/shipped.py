"""The BPF objects that Debian ships. Paths point into the cache."""

import re
import struct

from support.cache import cached
from support.debian import unpacked

# A 64-bit little-endian relocatable file for EM_BPF.
_BPF_OBJECT = re.compile(rb"\x7fELF\x02\x01\x01.{9}\x01\x00\xf7\x00", re.DOTALL)


def libbpf_tools():
    """By name, the executables of libbpf-tools: each embeds one BPF object."""
    folder = unpacked("libbpf-tools", "libbpf-tools") / "usr/sbin"
    return {path.name: path for path in sorted(folder.iterdir()) if not path.is_symlink()}


def xdp_objects():
    """By name, the plain objects of libxdp1."""
    return {path.stem: path for path in sorted(unpacked("libxdp1", "libxdp1").rglob("*.o"))}


def _cut_out_objects(folder):
    for name, path in libbpf_tools().items():
        data = path.read_bytes()
        (start,) = (match.start() for match in _BPF_OBJECT.finditer(data))
        table, entry_size, count = struct.unpack_from("<Q10xHH", data, start + 0x28)
        # The section table comes last in what LLVM and libbpf write.
        (folder / f"{name}.o").write_bytes(data[start : start + table + entry_size * count])


def shipped_objects():
    """By name, every object of both packages as a plain file, cut out without btfkit."""
    embedded = sorted(cached("libbpf-tools-objects", _cut_out_objects).glob("*.o"))
    return {path.stem: path for path in embedded} | xdp_objects()

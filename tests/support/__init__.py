"""What tests and benchmarks share: peers, compilers, real inputs and a kernel to ask.

Whatever cannot be had raises `Unavailable`, which skips the test. Call these functions inside
tests or fixtures, not while a module is imported.
"""

from support import kernels
from support.cache import CACHE, ROOT, Unavailable, cached
from support.compilers import compile_c, libbpf_program
from support.guest import Guest, boot
from support.programs import BTFKIT, cli, peer, run
from support.shipped import libbpf_tools, shipped_objects, xdp_objects

__all__ = [
    "BTFKIT",
    "CACHE",
    "ROOT",
    "Guest",
    "Unavailable",
    "boot",
    "cached",
    "cli",
    "compile_c",
    "kernels",
    "libbpf_program",
    "libbpf_tools",
    "peer",
    "run",
    "shipped_objects",
    "xdp_objects",
]

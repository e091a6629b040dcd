"""Say which kernels lack a field, type, kfunc, helper, map type or attach target of a BPF object.

  FAIL     the load fails; the exit status is 1
  unknown  it depends on what the loader sets, such as .rodata
  ok       nothing is missing, or each miss is guarded

Only what BTF shows is checked: the verifier may still refuse a program.

examples:
  btfkit compat prog.o /sys/kernel/btf/vmlinux
  btfkit compat prog.o vmlinuz-6.1 5.15.btf.tar.xz more-kernels/
"""

from __future__ import annotations

import argparse

from .._relocate.compatibility import compat
from . import common
from .targets import add_modules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("object", metavar="OBJ", help="a BPF object, or a file that holds one")
    parser.add_argument(
        "kernels",
        metavar="KERNEL",
        nargs="+",
        help="a file with a kernel's BTF, or a directory or archive of such files",
    )
    add_modules(parser)
    common.add_json(parser)
    common.add_jobs(parser)


def run(args: argparse.Namespace) -> int:
    report = compat(
        common.source(args.object),
        common.sources(args.kernels),
        modules=common.sources(args.module),
        jobs=args.jobs,
        progress=common.show_progress(args),
    )
    if args.json:
        common.write_json(report.to_dict())
    else:
        common.write_text(f"{report}\n")
    return common.DONE if report.ok else common.FINDINGS

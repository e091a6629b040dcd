"""Apply a BPF object's CO-RE records for one kernel, so that it loads there without them.

A record with no match poisons its instruction and is listed. The output is still written, and
the exit status is 1. `btfkit compat` says whether the program reaches such an instruction.

examples:
  btfkit relocate prog.o --target /sys/kernel/btf/vmlinux -o prog-here.o
  btfkit relocate prog.o --target vmlinuz --module xfs.ko.xz -o prog-6.12.o
"""

from __future__ import annotations

import argparse

from .._errors import UsageError
from .._relocate.apply import relocate
from . import common
from .targets import add_modules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("object", metavar="OBJ", help="a BPF object, or a file that holds one")
    parser.add_argument(
        "--target", metavar="BTF", required=True, help="a file with the kernel's BTF"
    )
    add_modules(parser)
    common.add_output(parser, "the relocated object", required=True)
    common.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.json and args.output == "-":
        raise UsageError("--json and `-o -` cannot share standard output")
    obj, target = common.source(args.object), common.source(args.target)
    report = relocate(obj, target, modules=common.sources(args.module))
    common.write_binary(args.output, report.result.to_bytes())
    *findings, summary = str(report).split("\n")
    if args.json:
        common.write_json(report.to_dict())
    elif findings and args.output == "-":
        common.tell("\n".join(findings))
    elif findings:
        common.write_text("\n".join(findings) + "\n")
    if not args.quiet:
        common.tell(summary)
    return common.DONE if report.ok else common.FINDINGS

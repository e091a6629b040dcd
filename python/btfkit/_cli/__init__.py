"""The `btfkit` command. Each subcommand is a module with `add_arguments` and `run`.

It reaches its call as `btfkit.NAME`, which is imported on first use, so that a parser is cheap.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys

import btfkit

from .._base.text import printable
from .._program import FAILED, run_program, shown_warnings
from .flags import check_names
from .inputs import expand_inputs, input_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

COMMANDS = {
    "merge": "merge and deduplicate BTF",
    "from-dwarf": "generate BTF from DWARF",
    "distill": "make a module's BTF independent of one kernel build",
    "info": "say what a kernel, a file of BTF or a BPF object holds",
    "dump": "print BTF as text, JSON, a C header or assembly",
    "show": "show a struct's layout, a prototype, an enum or a member's offset",
    "where": "say whether a function can be traced, and where it is inlined",
    "diff": "list what differs between two kernels or other tables",
    "decode": "print binary records as JSON or as C, by their type",
    "check": "list every reason why a kernel would refuse the BTF",
    "sanitize": "rewrite BTF so that a kernel accepts it",
    "link": "link BPF objects",
    "skeleton": "write the header or Python module that loads a BPF object",
    "lines": "list or look up the source lines of a BPF object",
    "disasm": "disassemble a BPF object, with its source",
    "relocate": "apply a BPF object's CO-RE records for one kernel",
    "compat": "say which kernels lack what a BPF object needs",
    "minimize": "write the smallest BTF that BPF objects need of a kernel",
    "completion": "print the script that completes commands in bash, zsh or fish",
}


def main(argv: list[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    return run_program("btfkit", lambda: _run(sys.argv[1:] if argv is None else argv))


def executable() -> int:
    """`btfkit` itself. It saves the time that Python takes to end, unless threads may be busy."""
    status = main()
    return status if status == FAILED else os._exit(status)


def _run(argv: list[str]) -> int:
    # What importing makes stays for good, so the collector need never look at it.
    gc.disable()
    try:
        args = _parse(argv)
        getattr(btfkit, argv[0].replace("-", "_"), None)  # Imports the command's public call.
    finally:
        gc.freeze()
        gc.enable()
    check_names(args)
    expand_inputs(args)
    with shown_warnings("btfkit", quiet=args.quiet):
        status: int = args.run(args)
    return status


def command_parser(name: str) -> argparse.ArgumentParser:
    module = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["run"])
    parser = _Parser(
        prog=f"btfkit {name}",
        description=module.__doc__,
        # argparse makes a formatter for each argument, and imports shutil to find it a width.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
        # An abbreviation that works today would break when a flag is added.
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    parser.add_argument("--quiet", action="store_true", help="no warnings, summary or progress")
    inputs = [action.dest for action in parser._actions if action.type is input_name]
    parser.set_defaults(run=module.run, input_arguments=inputs)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    return parser


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # A shell's glob makes an argument of any file's name.
        super().error(printable(message))


def _parse(argv: list[str]) -> argparse.Namespace:
    if argv[:1] == ["help"]:
        argv = [*argv[1:2], "--help"]
    if argv and argv[0] in COMMANDS:
        command = command_parser(argv[0])
        args, rest = command.parse_known_args(argv[1:])
        # Flags between inputs need the slower way, which formats the usage beforehand.
        return command.parse_intermixed_args(argv[1:]) if rest else args
    listing = "".join(f"\n  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        prog="btfkit",
        usage="btfkit COMMAND [ARGUMENT ...]",
        description=f"The toolkit for BTF, the type information of BPF and Linux.\n\n"
        f"commands:{listing}",
        epilog="`btfkit COMMAND --help` describes a command. An input is a path, - for standard\n"
        "input, or @FILE for a list of paths. Exit status: 0 done, 1 findings, 2 failed.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"btfkit {btfkit.__version__}")
    if not argv:
        parser.exit(FAILED, parser.format_help())
    parser.parse_known_args(argv[:1])
    if argv[0].startswith("-"):
        parser.error("the command comes first")

    from .._native.query import nearest

    near = " or ".join(map(repr, nearest(argv[0], list(COMMANDS))))
    hint = f"did you mean {near}?" if near else "`btfkit --help` lists them"
    parser.error(f"there is no command {argv[0]!r}; {hint}")

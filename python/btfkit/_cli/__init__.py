"""The `btfkit` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import os
import sys
import warnings

from .._errors import BtfWarning, Error
from .._native import __version__
from .common import FAILED, tell

COMMANDS = {
    "merge": "merge and deduplicate BTF",
    "from-dwarf": "generate BTF from DWARF",
    "distill": "make a module's BTF independent of one kernel build",
    "dump": "print BTF as text, JSON, a C header or assembly",
    "show": "show a struct's layout, a prototype, an enum or a member's offset",
    "decode": "print binary records as JSON, by their type",
    "check": "list every reason why a kernel would refuse the BTF",
    "sanitize": "rewrite BTF so that a kernel accepts it",
    "link": "link BPF objects",
    "lines": "list or look up the source lines of a BPF object",
    "disasm": "disassemble a BPF object, with its source",
    "relocate": "apply a BPF object's CO-RE records for one kernel",
    "compat": "say which kernels lack what a BPF object needs",
    "minimize": "write the smallest BTF that BPF objects need of a kernel",
}
INTERRUPTED = 130


def main(argv: list[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    args = _parse(sys.argv[1:] if argv is None else argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore" if args.quiet else "always", BtfWarning)
            warnings.showwarning = _show_warning
            status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _discard_output()
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except Error as error:
        tell(f"btfkit: error: {error}")
    except OSError as error:
        _discard_output()
        tell(f"btfkit: error: {error.filename or 'standard output'}: {error.strerror or error}")
    except MemoryError:
        tell("btfkit: error: out of memory")
    return FAILED


def command_parser(name: str) -> argparse.ArgumentParser:
    module_name = f"{__name__}.{name.replace('-', '_')}"
    __import__(module_name)
    module = sys.modules[module_name]
    parser = argparse.ArgumentParser(
        prog=f"btfkit {name}",
        description=module.__doc__,
        formatter_class=_Formatter,
        # An abbreviation that works today would break when a flag is added.
        allow_abbrev=False,
    )
    module.add_arguments(parser)
    parser.add_argument("--quiet", action="store_true", help="no warnings, summary or progress")
    parser.set_defaults(run=module.run)
    return parser


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # Given a width, argparse does not import shutil, which is slow to load.
        try:
            columns = os.get_terminal_size().columns or 100
        except OSError:
            columns = 100
        super().__init__(prog, width=min(columns, 100) - 2)


def _parse(argv: list[str]) -> argparse.Namespace:
    if argv and argv[0] in COMMANDS:
        return command_parser(argv[0]).parse_intermixed_args(argv[1:])
    listing = "".join(f"\n  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="btfkit",
        usage="btfkit COMMAND [ARGUMENT ...]",
        description=f"The toolkit for BTF, the type information of BPF and Linux.\n\n"
        f"commands:{listing}",
        epilog="`btfkit COMMAND --help` describes a command. An input is a path, - for standard\n"
        "input, or @FILE for a list of paths. Exit status: 0 done, 1 findings, 2 failed.",
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"btfkit {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.parse_args(argv[:1] or ["--help"])
    parser.error("the command comes first")


def _show_warning(message: Warning | str, *place: object, **more: object) -> None:
    tell(f"btfkit: warning: {message}")


def _discard_output() -> None:
    """Keep Python from failing once more as it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

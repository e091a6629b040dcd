"""The flags that mean the same in every command."""

import argparse
import os

from .._base.output import own_descriptor
from .._errors import UsageError
from .inputs import input_name


def add_input(
    parser: argparse.ArgumentParser, name: str, metavar: str, help: str, **options: object
) -> None:
    parser.add_argument(name, metavar=metavar, type=input_name, help=help, **options)  # type: ignore[arg-type]


def add_output(parser: argparse.ArgumentParser, help: str, *, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", required=required, help=help)


def add_base(parser: argparse.ArgumentParser, help: str = "the base of split BTF") -> None:
    parser.add_argument(
        "-B",
        "--base-btf",
        metavar="BASE",
        type=input_name,
        action="append",
        default=[],
        help=f"{help}; may be repeated, lowest first",
    )


def add_modules(parser: argparse.ArgumentParser) -> None:
    help = "add a module of the kernel, or a directory or archive of them; may be repeated"
    add_input(parser, "--module", "FILE", help, action="append", default=[])


def add_object(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "object", "OBJ", "a BPF object, or a file that holds one")


def add_embed(parser: argparse.ArgumentParser) -> None:
    add_input(parser, "--embed", "ELF", "put the result in this file's .BTF, or in a copy at -o")


def add_keep_going(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep-going", action="store_true", help="leave damaged inputs out, and exit with 1"
    )


def add_debug_dirs(parser: argparse.ArgumentParser) -> None:
    help = "look for debug files here, as in /usr/lib/debug; may be repeated"
    parser.add_argument("--debug-dir", metavar="DIR", action="append", default=[], help=help)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=_jobs, help="threads (default: all cores)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _jobs(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    # More would gain nothing, and the system may refuse to start them.
    return min(int(text), 8 * (os.cpu_count() or 1))


def check_names(args: argparse.Namespace) -> None:
    """Refuse the empty name of an unset variable, and spell standard output as `-`."""
    for flag in ("output", "out-dir", "embed"):
        if getattr(args, flag.replace("-", "_"), None) == "":
            raise UsageError(f"the name given to --{flag} is empty")
    if getattr(args, "output", None) and own_descriptor(args.output) == 1:
        args.output = "-"

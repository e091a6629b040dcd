"""The flags, inputs and outputs that mean the same in every command."""

from __future__ import annotations

import argparse
import os
import sys

from .._errors import LimitError, UsageError, naming
from .._output import printable, write_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TextIO

    from .._sources import Source

DONE, FINDINGS, FAILED = range(3)
_MAX_LIST_BYTES = 16 << 20


def add_output(parser: argparse.ArgumentParser, help: str, *, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", required=required, help=help)


def add_base(parser: argparse.ArgumentParser, help: str = "the base of split BTF") -> None:
    parser.add_argument(
        "-B",
        "--base-btf",
        metavar="BASE",
        action="append",
        default=[],
        help=f"{help}; may be repeated, lowest first",
    )


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=_jobs, help="threads (default: all cores)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _jobs(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    # More would gain nothing, and the system may refuse to start them.
    return min(int(text), 8 * (os.cpu_count() or 1))


def base_of(args: argparse.Namespace) -> Source | None:
    """The base that the `-B` flags give."""
    from .._load import load

    base = None
    for argument in args.base_btf:
        base = load(source(argument), base)
    return base


def sources(arguments: Iterable[str]) -> list[Source]:
    """The inputs that arguments name: `-` is standard input, and `@FILE` lists paths."""
    found: list[Source] = []
    for argument in arguments:
        if argument.startswith("@") and len(argument) > 1:
            found += _listed(argument[1:])
        else:
            found.append(sys.stdin.buffer if argument == "-" else argument)
    return found


def source(argument: str) -> Source:
    """The one input that an argument names."""
    found = sources([argument])
    if len(found) > 1:
        raise UsageError(f"{argument[1:]}: it lists {len(found)} files where one is expected")
    return found[0]


def _listed(path: str) -> list[str]:
    with naming(path):
        with open(path, "rb") as stream:
            data = stream.read(_MAX_LIST_BYTES + 1)
        if b"\0" in data:
            raise UsageError("it is not a list of paths, one on each line, in UTF-8")
        if len(data) > _MAX_LIST_BYTES:
            raise LimitError(f"the list is past the limit of {_MAX_LIST_BYTES >> 20} MiB")
        data = data.removeprefix(b"\xef\xbb\xbf")
        paths = [_listed_path(line) for line in data.splitlines() if line.strip()]
        if not paths:
            raise UsageError("the list is empty")
    return paths


def _listed_path(line: bytes) -> str:
    """A line's bytes are the path. Failing that, it may have stray blanks, or be Latin-1."""
    path, bare = os.fsdecode(line), line.strip()
    if (bare == line and line.isascii()) or os.path.lexists(path):
        return path
    latin1 = os.fsdecode(bare.decode("latin-1").encode())
    return latin1 if os.path.lexists(latin1) else os.fsdecode(bare)


def write_binary(output: str | None, data: bytes) -> None:
    """Write to the `-o` file; without one, or for `-`, to standard output."""
    if output not in (None, "-"):
        write_output(str(output), data)
    elif sys.stdout.isatty():
        raise UsageError("the output is binary: pass -o FILE, or redirect standard output")
    else:
        sys.stdout.buffer.write(data)


def write_text(text: str, output: str | None = None) -> None:
    """Write results as UTF-8 in any locale. On a terminal, control codes are escaped."""
    if output in (None, "-") and sys.stdout.isatty():
        sys.stdout.buffer.write(printable(text, keep="\t\n").encode())
    else:
        write_binary(output, text.encode(errors="surrogateescape"))


def write_coloured(text: str) -> None:
    """Write text that holds colour codes; what came from an input must be `printable` already."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


def write_json(value: object) -> None:
    import json

    write_text(json.dumps(value, indent=2) + "\n")


def tell(message: str) -> None:
    """Print a line that is no result. If that fails, the job goes on and keeps its exit status."""
    try:
        print(printable(message, keep="\t\n"), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send the rest of a stream nowhere, so that Python's flush of it at exit cannot fail."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def show_progress(args: argparse.Namespace) -> bool:
    return sys.stderr.isatty() and not args.quiet and not os.environ.get("NO_COLOR")

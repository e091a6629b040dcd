"""Turning arguments into sources: `-` is standard input, and `@FILE` lists paths."""

from __future__ import annotations

import argparse
import os
import sys

import btfkit

from .._errors import UsageError, naming
from .._sources import read_source


def input_name(argument: str) -> str:
    """The `type` of an argument that names input."""
    return argument


def expand_inputs(args: argparse.Namespace) -> None:
    """Put sources in the place of each input's name, and note all that the command reads."""
    args.reads = {"lists": []}
    for name in args.input_arguments:
        if (value := getattr(args, name)) in (None, []):
            continue
        arguments = value if isinstance(value, list) else [value]
        found: list[btfkit.Source] = args.reads.setdefault(name, [])
        for argument in arguments:
            if argument.startswith("@") and len(argument) > 1:
                args.reads["lists"].append(argument[1:])
                found += _listed(argument[1:])
            else:
                found.append(sys.stdin.buffer if argument == "-" else argument)
        if value is not arguments and len(found) > 1:
            raise UsageError(f"it lists {len(found)} files where one is expected", file=value[1:])
        setattr(args, name, found if value is arguments else found[0])


def all_inputs(args: argparse.Namespace, *but: str) -> list[btfkit.Source]:
    """What the command reads, its lists too, less what it reads only for the arguments `but`."""
    return [each for name, sources in args.reads.items() if name not in but for each in sources]


def base_of(args: argparse.Namespace) -> btfkit.Source | None:
    """The base that the `-B` flags give."""
    base = None
    for source in args.base_btf:
        base = btfkit.load(source, base)
    return base


def _listed(path: str) -> list[str]:
    with naming(path), open(path, "rb") as stream:
        head = stream.peek()
        data = head if b"\0" in head else read_source(stream).removeprefix(b"\xef\xbb\xbf")
    if b"\0" in data:
        raise UsageError("it is not a list of paths, one on each line, in UTF-8", file=path)
    if not (paths := [os.fsdecode(bare) for line in data.splitlines() if (bare := line.strip())]):
        raise UsageError("the list is empty", file=path)
    return paths

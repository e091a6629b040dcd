"""The flags of the commands that work for a target kernel."""

from __future__ import annotations

import argparse


def add_modules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--module",
        metavar="FILE",
        action="append",
        default=[],
        help="add a module of the kernel, or a directory or archive of them; may be repeated",
    )

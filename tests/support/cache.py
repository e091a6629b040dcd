"""A folder of downloads and prepared inputs, which tests and benchmarks share across runs."""

import fcntl
import hashlib
import os
import shutil
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("BTFKIT_CACHE") or ROOT / ".cache").resolve()


class Unavailable(unittest.SkipTest):
    """A peer or a real input cannot be had. pytest reports it as a skip, with this reason."""


def say(message):
    print(message, file=sys.stderr, flush=True)


def cached(name, fill):
    """Return the folder `name` of the cache, after `fill(folder)` has run once to make it.

    Concurrent callers wait for the first. A folder appears only when it is complete.
    """
    folder = CACHE / name
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = folder.with_name(f".{folder.name}.partial")
    with open(folder.with_name(f".{folder.name}.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def digest(*parts):
    """A short name for the content of files, and for strings: the key of a build product."""
    contents = [part.read_bytes() if isinstance(part, Path) else part for part in parts]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]

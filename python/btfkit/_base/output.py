"""Writing a file so that any failure leaves the old one whole."""

from __future__ import annotations

import errno
import os
import stat

from .._errors import file_error, naming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from .access import Access

    StrPath: TypeAlias = str | os.PathLike[str]
    Data: TypeAlias = bytes | memoryview | Callable[[Callable[[bytes], object]], object]
    """All the bytes, or a function that takes a `write` and calls it with each piece."""

LINKS_THAT_LINUX_FOLLOWS = 40


def write_output(
    path: StrPath, data: Data, *, mode: int = 0o666, original: Access | None = None
) -> None:
    """Replace `path` atomically, with the same access; a device, pipe or descriptor is written to.

    A new file gets `mode`, less the umask. A symbolic link is followed, not replaced. `original` is
    of the file that `data` is a new version of, and none but its readers can read the result.
    """
    if not (path := os.fsdecode(path)):
        raise file_error("the name of the output is empty", errno.ENOENT)
    try:
        try:
            old: os.stat_result | None = os.stat(path)
        except FileNotFoundError:
            old = None
        target = _link_target(path)
        if (descriptor := own_descriptor(target)) is not None:
            # Opening it anew would lose the position that the shell and other programs share.
            _write(descriptor, data)
        elif old and (_is_descriptor(target) or not stat.S_ISREG(old.st_mode)):
            _write(path, data, "ab" if stat.S_ISREG(old.st_mode) else "wb")
        else:
            _replace(target, data, mode, old, original)
    except OSError:  # Any other error is of what makes the data.
        with naming(path):
            raise


def _write(file: str | int, data: Data, mode: str = "wb") -> None:
    with open(file, mode, closefd=isinstance(file, str)) as stream:
        data(stream.write) if callable(data) else stream.write(data)


def own_descriptor(path: str) -> int | None:
    """The descriptor of this process that a path such as /dev/stdout stands for."""
    folder, name = os.path.split(target := _link_target(path))
    if not _is_descriptor(target):
        return None
    own = map(os.path.realpath, ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"))
    return int(name) if os.path.realpath(folder) in own and os.path.exists(target) else None


def _is_descriptor(path: str) -> bool:
    folder, name = os.path.split(path)
    if not (name.isascii() and name.isdigit()):
        return False
    folder = os.path.realpath(folder)
    return folder == "/dev/fd" or (folder.startswith("/proc/") and folder.endswith("/fd"))


def _link_target(path: str) -> str:
    """Unlike `realpath`, this stops at a descriptor, and leaves `absent/` a directory's name."""
    for _ in range(LINKS_THAT_LINUX_FOLLOWS):
        if _is_descriptor(path) or not os.path.islink(path):
            break
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return path


def _replace(
    target: str, data: Data, mode: int, old: os.stat_result | None, original: Access | None
) -> None:
    from .._native.process import TemporaryFile
    from .access import copy_access, is_public, keep_access

    folder = os.path.dirname(target) or "."
    if original and not old and is_public(original):
        original = None
    if original and not old:
        # Reading the umask means setting it, for every thread. An empty file shows its effect.
        with TemporaryFile(folder, mode) as probe:
            mode = stat.S_IMODE(os.stat(probe.fileno()).st_mode)
    with TemporaryFile(folder, 0o600 if old or original else mode) as new:
        _write(new.fileno(), data)
        if old:
            keep_access(new.fileno(), target, old, original)
        elif original:
            copy_access(new.fileno(), mode, original)
        new.persist(target)

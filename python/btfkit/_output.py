"""Writing a file so that any failure leaves the old one whole, and text that is safe to show."""

from __future__ import annotations

import os
import stat
import sys

from ._errors import naming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeAlias

    StrPath: TypeAlias = str | os.PathLike[str]


def write_output(path: StrPath, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path` atomically, keeping its mode; a device or a pipe is written directly.

    A new file gets `mode`, less the umask. A symbolic link is followed, not replaced.
    """
    with naming(os.fspath(path)):
        try:
            old: os.stat_result | None = os.stat(path)
        except FileNotFoundError:
            old = None
        target = os.path.realpath(path)
        # /dev/fd/N may stand for a regular file that no folder holds.
        if old and not (stat.S_ISREG(old.st_mode) and os.path.exists(target)):
            with open(path, "wb") as stream:
                stream.write(data)
        else:
            _replace(target, data, mode, old)


def _replace(target: str, data: bytes, mode: int, old: os.stat_result | None) -> None:
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".btfkit-{os.urandom(8).hex()}.tmp")
    try:
        # A file with no name leaves nothing behind even if the process is killed.
        if not _write_unnamed(temporary, data, mode):
            with open(
                temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)
            ) as out:
                out.write(data)
        if old:
            if os.geteuid() == 0:
                _keep_owner(temporary, old)
            os.chmod(temporary, stat.S_IMODE(old.st_mode))
        os.replace(temporary, target)
    except BaseException:
        if os.path.lexists(temporary):
            os.unlink(temporary)
        raise


def _write_unnamed(path: str, data: bytes, mode: int) -> bool:
    """Write `data` and only then call it `path`. False where the system cannot do that."""
    if sys.platform != "linux":
        return False
    try:
        descriptor = os.open(os.path.dirname(path), os.O_TMPFILE | os.O_WRONLY, mode)
    except OSError:
        return False
    with open(descriptor, "wb") as stream:
        stream.write(data)
        stream.flush()
        try:
            # Python follows the link only when it is given a directory descriptor, used or not.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
        except OSError:
            return False
    return True


def _keep_owner(path: str, old: os.stat_result) -> None:
    try:
        os.chown(path, old.st_uid, old.st_gid)
    except OSError:
        return  # Even root cannot on some file systems, and the content matters more.


def printable(text: str, keep: str = "\t") -> str:
    """Escape what could control a terminal, and bytes that were not UTF-8, except for `keep`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else _escape(char) for char in text)


def _escape(char: str) -> str:
    code = ord(char)
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

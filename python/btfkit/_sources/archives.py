"""The members of tar and `ar` archives, as (name, start, end). Nothing is ever extracted."""

from __future__ import annotations

import os

from .._errors import FormatError, LimitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .budget import Budget
    from .forms import Content

_BLOCK = 512
_AR_HEADER = 60
_MAX_NAME = 4096
# Room for a name, and for extended attributes.
_MAX_EXTENDED_HEADER = 1 << 17
_AR_INDEXES = (b"/", b"/SYM64/")


def tar_members(content: Content, budget: Budget) -> Iterator[tuple[str, int, int]]:
    """The regular files of a tar archive.

    `tarfile` decodes each header. Its own walk is not used, since that takes an archive cut between
    two members for a whole one, and sets no bound on chains of extended headers.
    """
    import tarfile

    position = 0
    extended: dict[bytes, bytes] = {}
    while (block := content[position : position + _BLOCK]) != bytes(_BLOCK):
        budget.count_part()
        try:
            info = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        except tarfile.HeaderError as error:
            raise _damaged("tar", position, str(error)) from error
        start, size = position + _BLOCK, info.size
        if info.isreg() and b"size" in extended:
            size = _number("tar", position, extended[b"size"])
        elif info.isdir() or info.issym() or info.islnk() or info.isdev():
            size = 0
        end = _end_of("tar", content, start, size)
        if info.type in (tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE):
            if size > _MAX_EXTENDED_HEADER:
                raise LimitError(
                    f"the tar header at byte {position} is past the limit of "
                    f"{_MAX_EXTENDED_HEADER} bytes"
                )
            text = content[start:end]
            is_pax = info.type == tarfile.XHDTYPE
            extended |= _pax_records(text, position) if is_pax else {b"path": text.rstrip(b"\0")}
        elif info.type != tarfile.GNUTYPE_LONGLINK:
            name = os.fsdecode(extended[b"path"][:_MAX_NAME]) if b"path" in extended else info.name
            if info.type == tarfile.GNUTYPE_SPARSE or b"GNU.sparse" in extended:
                raise FormatError(f"the member {name} is stored sparse: unpack the archive first")
            if info.isreg():
                yield name.removeprefix("./"), start, end
            extended = {}
        position = end + -end % _BLOCK


def _pax_records(text: bytes, position: int) -> dict[bytes, bytes]:
    """Lines of "LENGTH KEY=VALUE". Few matter here, and writers put those first."""
    records: dict[bytes, bytes] = {}
    start = 0
    while start < len(text) and text[start] != 0 and len(records) < 32:
        digits = text[start : start + 20].partition(b" ")[0]
        end = start + _number("tar", position, digits)
        key, _, value = text[start + len(digits) + 1 : end - 1].partition(b"=")
        if not key or key in records:
            break
        records[key], start = value, end
    if any(key.startswith(b"GNU.sparse") for key in records):
        records[b"GNU.sparse"] = b""
    return records


def ar_members(
    content: Content, budget: Budget, *, thin: bool = False
) -> Iterator[tuple[str, int, int]]:
    """The members of an `ar` archive, GNU or BSD. A thin one holds their paths and no content."""
    position, long_names = len(b"!<arch>\n"), b""
    while position < len(content):
        budget.count_part()
        header = content[position : position + _AR_HEADER]
        if header[58:] != b"`\n":
            raise _damaged("ar", position, "there is no member header")
        name, start = header[:16].rstrip(), position + _AR_HEADER
        is_stored = not thin or name in (b"//", *_AR_INDEXES)
        size = _number("ar", position, header[48:58].strip()) if is_stored else 0
        end = _end_of("ar", content, start, size)
        if name == b"//":
            long_names = content[start:end]
        elif name not in _AR_INDEXES:
            if name.startswith(b"#1/"):
                name_end = min(start + _number("ar", position, name[3:]), end)
                name, start = content[start : min(name_end, start + _MAX_NAME)], name_end
            elif name[:1] == b"/" and name[1:].isdigit():
                name = long_names[int(name[1:]) : int(name[1:]) + _MAX_NAME].partition(b"\n")[0]
            yield os.fsdecode(name.partition(b"\0")[0].removesuffix(b"/")), start, end
        position = end + end % 2


def _number(form: str, position: int, digits: bytes) -> int:
    if not digits.isdigit() or len(digits) > 20:
        raise _damaged(form, position, f"{digits[:20]!r} is not a size")
    return int(digits)


def _end_of(form: str, content: Content, start: int, size: int) -> int:
    if not 0 <= size <= len(content) - start:
        left = len(content) - start
        raise _damaged(form, start, f"a member of {size} bytes starts where {left} are left")
    return start + size


def _damaged(form: str, position: int, fault: str) -> FormatError:
    return FormatError(f"the {form} archive is cut short or damaged at byte {position}: {fault}")

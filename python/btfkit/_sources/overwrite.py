"""Writing an output so that it destroys no input. Commands and the API share these rules."""

from __future__ import annotations

import os
import stat

from .._base.access import access_of, attribute, mode_of_copy
from .._base.output import write_output
from .._errors import UsageError
from .._native.process import regular_files
from . import INLINE_SUFFIX, read_source, source_name, source_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import IO, TypeAlias

    from .._base.output import StrPath
    from . import Source
    from .forms import Form

    Output: TypeAlias = StrPath | IO[bytes]
    Identity: TypeAlias = tuple[int, int]

# The extended attribute by which a merge of a directory knows what it wrote there before.
_MARK = "user.btfkit.merged"
_KERNEL_NAMES = ("vmlinu", "Image", "bzImage", "kernel")


def write_guarded(
    output: Output,
    data: bytes | memoryview,
    inputs: Iterable[Source],
    *,
    updates: Sequence[Source] = (),
    copy_of: Source | None = None,
) -> None:
    """Write `data`, unless that destroys one of `inputs`.

    It may replace one of the further inputs that it `updates`, if that stays the same sort of file.
    `copy_of` is the ELF file that `data` was made from, whose permissions it takes.
    """
    updates = _near(_taken([output]), updates)
    replaced = _old_versions(data, output, updates)
    refuse_overwrite([output], [*inputs, *(each for each in updates if each not in replaced)])
    if not isinstance(output, str | os.PathLike):
        output.write(bytes(data))
        return
    original = access_of(output if replaced else copy_of)
    mode = 0o666 if copy_of is None else mode_of_copy(original, bytes(data))
    write_output(output, data, mode=mode, original=original)


def write_embedded(
    output: Output, data: bytes, elf: Source, inputs: Iterable[Source], others: Iterable[Source]
) -> None:
    """Write `elf` with the BTF of `inputs`. In place, it may be one of those, but no other."""
    if _old_versions(data, output, [elf]):
        write_guarded(output, data, others, updates=[elf])
    else:
        write_guarded(output, data, [elf, *inputs, *others], copy_of=elf)


def write_merged(
    output: Output,
    data: bytes | memoryview,
    inputs: list[Source],
    others: list[Source],
    *,
    is_whole: bool,
    sites: bytes | None = None,
) -> None:
    """Write the merge of what `without_outputs` gave. If it `is_whole`, it may replace an input.

    Raw BTF that was passed over in a directory may be a real input. So it is replaced only by the
    same bytes, or if it bears the mark of an earlier run. `sites` go to OUTPUT.inline.
    """
    beside = _place_for_sites(output, sites is not None, [*inputs, *others])
    path = os.path.realpath(name) if (name := source_path(output)) else ""
    folders = [each for each in inputs if isinstance(each, FolderWithout)]
    if folders and _old_versions(data, output, inputs):
        folders = []  # It was named and read, and holds more than the directories do.
    if path and any(each.left_out for each in folders) and _form(path):
        old = read_source(path)
        if old != data and attribute(path, _MARK) != _mark(path, old):
            raise UsageError(
                "writing it would destroy the input of that name, which is no earlier output of "
                "this merge: name it as an input too, delete it, or choose another output",
                file=name,
            )
    if is_whole:
        write_guarded(output, data, others, updates=inputs)
    else:
        write_guarded(output, data, [*inputs, *others])
    if sites is not None:
        write_output(beside, sites, original=access_of(output))
    if any(path.startswith(os.path.join(os.path.realpath(each), "")) for each in folders):
        from contextlib import suppress

        with suppress(AttributeError, OSError):  # Not all systems have such attributes.
            os.setxattr(path, _MARK, _mark(path, data))


def _place_for_sites(output: Output, has_sites: bool, inputs: list[Source]) -> str:
    """Whoever opens the output takes the file of this name for its inlined calls."""
    path = source_path(output)
    if not path or (os.path.exists(path) and not os.path.isfile(path)):
        if has_sites:
            raise UsageError(
                "an input has a table of inlined calls, which needs a file of its own: "
                f"pass -o FILE, and it goes to FILE{INLINE_SUFFIX}"
            )
        return ""
    beside = path + INLINE_SUFFIX
    form = _form(beside) if os.path.isfile(beside) else None
    if form == "btf" and not has_sites:
        reason = "it would pass for the inlined calls of the output, which has none"
        raise UsageError(f"{reason}: delete it, or choose another output", file=beside)
    if has_sites and os.path.lexists(beside):
        refuse_overwrite([beside], inputs)
        if form != "btf":
            reason = "it is no BTF, and the inlined calls of the output would replace it"
            raise UsageError(f"{reason}: choose another output", file=beside)
    return beside


def _mark(path: str, data: bytes | memoryview) -> bytes:
    """It no longer fits once the file is moved or changed."""
    from zlib import crc32

    return b"%08x" % crc32(data, crc32(os.fsencode(path)))


def refuse_overwrite(outputs: Iterable[Output], inputs: Iterable[Source]) -> None:
    """Fail if an output is, by any name, a file that an input reads."""
    taken = _taken(outputs)
    may_be_kernel = _may_have_kernel(taken)
    for source in _near(taken, inputs):
        if may_be_kernel and (kernel := _own_kernel(source)) and (it := _identity(kernel)) in taken:
            raise _overwrite(taken[it], kernel)
        if (identity := _identity(source)) in taken:
            raise _overwrite(taken[identity], source)
        for file in _members(source, is_regular=identity is not None):
            # A directory's other files, such as an earlier listing, are passed over.
            if (identity := _identity(file)) in taken and _form(file):
                raise _overwrite(taken[identity], file)


def _taken(outputs: Iterable[Output]) -> dict[Identity, Output]:
    # What the shell has just made or emptied holds nothing to lose.
    return {id: each for each in outputs if (id := _identity(each, min_size=1))}


def _may_have_kernel(taken: dict[Identity, Output]) -> bool:
    names = (os.path.basename(os.path.realpath(source_name(each))) for each in taken.values())
    return any(name.startswith(_KERNEL_NAMES) for name in names)


def _near(taken: dict[Identity, Output], sources: Iterable[Source]) -> list[Source]:
    """The sources, less the plain files that are none of the outputs and lead to none."""
    sources = [*sources] if taken else []
    if not sources or _may_have_kernel(taken):
        return sources
    files = _plain_files(sources)
    return [each for each, file in zip(sources, files, strict=True) if not file or file in taken]


def _plain_files(sources: list[Source]) -> list[Identity | None]:
    """Tells quickly which of thousands of sources are regular files, and no archives."""
    paths = [each if isinstance(each, str) and not each.endswith(".a") else "" for each in sources]
    return regular_files(paths)


class FolderWithout:
    """A directory as a source, less the files at the paths `left_out`."""

    def __init__(self, path: str, left_out: set[str]) -> None:
        self._path = path
        self.left_out = left_out

    def __fspath__(self) -> str:
        return self._path


def without_outputs(inputs: Iterable[Source], outputs: Iterable[Output]) -> list[Source]:
    """The inputs, with each directory less the outputs that are in it: raw BTF, or empty files.

    Fails if an output is any other input in a directory.
    """
    taken = {identity: each for each in outputs if (identity := _identity(each))}

    def without(source: Source) -> Source:
        if not ((path := source_path(source)) and os.path.isdir(path)):
            return source
        files = _walk(path) if taken else ()
        found = {file: taken[each] for file in files if (each := _identity(file)) in taken}
        for file, output in found.items():
            form = _form(file)
            if form and not (form == "btf" and _lies_in(output, found)):
                raise _overwrite(output, file)
        return FolderWithout(path, set(found))

    sources = [*inputs]
    files = _plain_files(sources)
    return [each if file else without(each) for each, file in zip(sources, files, strict=True)]


def _lies_in(output: Output, files: Iterable[str]) -> bool:
    """Whether the output is itself one of `files`, and not a file that they only link to."""
    if not (path := source_path(output)):
        return False
    names = (_entry(path), os.path.realpath(path))
    return any(_entry(file) in names for file in files)


def _entry(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _old_versions(
    data: bytes | memoryview, output: Output, sources: Sequence[Source]
) -> list[Source]:
    """Those of `sources` that are the file at `output`, if `data` is the same sort of file."""
    if not ((path := source_path(output)) and (identity := _identity(path))):
        return []
    if not (same := [each for each in sources if _identity(each) == identity]):
        return []
    with open(path, "rb") as stream:
        return same if _sort(stream.read(20)) == _sort(bytes(data[:20])) else []


def _sort(head: bytes) -> bytes:
    """An ELF file's class, byte order, type and machine; otherwise the magic number."""
    return head[:6] + head[16:20] if head.startswith(b"\x7fELF") else head[:2]


def _identity(file: Source, min_size: int = 0) -> Identity | None:
    """The same for all names of a regular file; None for anything else."""
    file = getattr(file, "stream", file)  # A pyelftools file has one.
    try:
        status = os.stat(file.fileno() if hasattr(file, "fileno") else file)  # type: ignore[arg-type]
    except (OSError, TypeError, ValueError):
        return None
    is_wanted = stat.S_ISREG(status.st_mode) and status.st_size >= min_size
    return (status.st_dev, status.st_ino) if is_wanted else None


def _own_kernel(source: Source) -> str | None:
    """The image that a module, or /lib/modules/RELEASE, finds by itself."""
    from .trees import files_in_boot, kernel_of_module

    path = source_path(source)
    return path and (kernel_of_module(path) or files_in_boot(path)[0])


def _members(source: Source, is_regular: bool) -> Iterator[str]:
    """The other files that a directory or a thin archive leads to."""
    # `without_outputs` has looked through its directories.
    path = None if isinstance(source, FolderWithout) else source_path(source)
    if path and not is_regular:
        yield from _walk(path)
    elif path and path.endswith(".a") and _form(path) == "thin ar":
        yield from _thin_members(path)


def _thin_members(archive: str) -> Iterator[str]:
    """Also those of the thin archives that it lists."""
    from .._base.limits import Unpacking
    from .archives import thin_members
    from .content import FileContent, Origin

    pending, seen = [archive], {os.path.realpath(archive)}
    while pending:
        content = FileContent(archive := pending.pop(), Origin(archive))
        for name, _ in thin_members(content, Unpacking(len(content))):
            yield (path := os.path.join(os.path.dirname(archive), name))
            is_thin = os.path.isfile(path) and _form(path) == "thin ar"
            if is_thin and (real := os.path.realpath(path)) not in seen:
                pending.append(path)
                seen.add(real)


def _walk(root: str) -> Iterator[str]:
    return (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)


def _form(path: str) -> Form | None:
    from .forms import HEAD_SIZE, form_of

    with open(path, "rb", buffering=0) as stream:
        return form_of(stream.read(HEAD_SIZE))


def _overwrite(output: Output, source: Source) -> UsageError:
    return UsageError(
        f"writing it would destroy the input {source_name(source)}: choose another output",
        file="standard output" if (name := source_name(output)) == "<stdout>" else name,
    )

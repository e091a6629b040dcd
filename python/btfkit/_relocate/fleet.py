"""The same work for each kernel of many sources, in parallel, with few of them in memory."""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from types import SimpleNamespace
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

from .._btf import Btf
from .._errors import BaseMismatchError, Error, MissingBaseError, NoBtfError, UsageError, warn
from .._load import load, load_leaf
from .._progress import progress_bar
from .._sources import may_block, source_name
from .._sources.images import is_bpf_object
from .._sources.leaves import Leaf, btf_leaves, btf_leaves_by_file
from .._sources.names import file_key, output_stem
from .._threads import Workers
from .values import Target, each_source, not_a_kernel

if TYPE_CHECKING:
    from .._sources import Source

Result = TypeVar("Result")


class Done(NamedTuple, Generic[Result]):
    name: str
    """As `load_all` gives it, or in full if another kernel has the same."""
    stem: str
    """A file name of its own, with no extension."""
    result: Result


class _Names(NamedTuple):
    short: str
    full: str
    stem: str


class _File:
    """The kernels of one file. Threads take turns to unpack the next."""

    def __init__(self, source_number: int, kernels: Iterator[Leaf] | Iterator[Btf]) -> None:
        self.source_number = source_number
        self.kernels: Iterator[tuple[int, Leaf | Btf]] = enumerate(kernels)
        self.lock = threading.Lock()
        self.finished = False


class _Run(Generic[Result]):
    def __init__(
        self, files: list[_File], modules: list[Leaf | Btf], work: Callable[[Target], Result]
    ) -> None:
        self.files, self.modules, self.work = files, modules, work
        self.done: dict[tuple[int, int], tuple[_Names, Result]] = {}
        self.errors: dict[tuple[int, int], BaseException] = {}
        self.passed_over: list[str] = []
        self.objects: list[str] = []
        self.fitted: set[int] = set()
        self.misfits: dict[int, Error] = {}

    def drain(self, is_wanted: Callable[[], bool]) -> None:
        # First the files that no other thread is unpacking, then what is left of those.
        for waits in (False, True):
            for number, file in enumerate(self.files):
                while not (file.finished or self.errors) and is_wanted():
                    if not file.lock.acquire(blocking=waits):
                        break
                    self._take_one(number, file)

    def _take_one(self, number: int, file: _File) -> None:
        position = -1
        try:
            try:
                position, kernel = next(file.kernels, (-1, None))
            finally:
                file.lock.release()
            if kernel is None:
                file.finished = True
            elif (btf := self._open(kernel)) is not None:
                result = self.work(Target(btf, list(self._modules_of(btf))))
                self.done[number, position] = _names_of(kernel), result
        except BaseException as error:
            self.errors[number, position] = error

    def _open(self, kernel: Leaf | Btf) -> Btf | None:
        """None for a module that lies among the kernels."""
        if isinstance(kernel, Btf):
            return kernel
        if is_bpf_object(kernel._head):
            self.objects.append(kernel.name)
        try:
            if not kernel.member:
                return load(kernel.path) if kernel.path else load_leaf(kernel, None)
            if (btf := load_leaf(kernel, None)).base is None:
                return btf
        except MissingBaseError:
            if not kernel.member:
                raise not_a_kernel(kernel.name) from None
        self.passed_over.append(kernel.name)
        return None

    def _modules_of(self, kernel: Btf) -> Iterator[Btf]:
        for number, module in enumerate(self.modules):
            try:
                yield load(module, kernel) if isinstance(module, Btf) else load_leaf(module, kernel)
                self.fitted.add(number)
            except BaseMismatchError as error:
                self.misfits[number] = error


def for_each_kernel(
    kernels: Source | Iterable[Source],
    modules: Source | Iterable[Source],
    work: Callable[[Target], Result],
    jobs: int | None,
    progress: bool,
) -> list[Done[Result]]:
    """Results come in the order of the sources. A module goes with each kernel that it fits."""
    sources = each_source(kernels)
    if not sources:
        raise UsageError("no kernel is given")
    workers = Workers(jobs)
    files = [
        _File(number, found) for number, source in enumerate(sources) for found in _files_of(source)
    ]
    module_leaves = [
        module
        for source in each_source(modules)
        for module in ([source] if isinstance(source, Btf) else btf_leaves(source))
    ]
    run = _Run(files, module_leaves, work)
    # How many kernels an archive holds is known only at its end.
    total = len(files) if len(files) > 1 else None
    with progress_bar(run.done, total, "kernel", is_shown=progress) as draw:
        workers.run(lambda task: run.drain(lambda: workers.is_wanted(task)), workers.jobs, draw)
    if run.errors:
        raise run.errors[min(run.errors)]
    if barren := set(range(len(sources))) - {files[number].source_number for number, _ in run.done}:
        raise NoBtfError(f"{source_name(sources[min(barren)])}: it holds no kernel's BTF")
    if strays := run.misfits.keys() - run.fitted:
        raise run.misfits[min(strays)]
    if run.passed_over and not module_leaves:
        warn(
            f"passed over the modules among the kernels ({len(run.passed_over)}, such as "
            f"{min(run.passed_over)}); pass them with --module to have them count"
        )
    if run.objects:
        warn(f"{min(run.objects)} is a BPF object, and was taken for a kernel")
    names, results = zip(*(run.done[place] for place in sorted(run.done)), strict=True)
    return list(map(Done, _row_names(names), _file_stems(names), results))


def _files_of(source: Source) -> Sequence[Iterator[Leaf] | Iterator[Btf]]:
    if isinstance(source, Btf):
        return [iter([source])]
    if may_block(source):
        found = btf_leaves(source)
        # A stream is read whole for its first leaf.
        return [chain([next(found)], found)]
    return btf_leaves_by_file(source)


def _names_of(kernel: Leaf | Btf) -> _Names:
    if isinstance(kernel, Btf):
        stem = output_stem(cast("Leaf", SimpleNamespace(name=kernel._name, member="")))
        return _Names(kernel._name, kernel._name, stem)
    return _Names(kernel.member or kernel.name, kernel.name, output_stem(kernel))


def _row_names(names: tuple[_Names, ...]) -> list[str]:
    counts = Counter(name.short for name in names)
    return [name.short if counts[name.short] == 1 else name.full for name in names]


def _file_stems(names: tuple[_Names, ...]) -> list[str]:
    """`a/vmlinux` and `b/vmlinux` become `a-vmlinux` and `b-vmlinux`, or else get numbers."""
    stems = [name.stem for name in names]
    folders = [re.findall(r"[\w+][\w.+-]{0,40}", name.full)[:-1] for name in names]
    for _ in range(4):
        counts = Counter(stems)
        for number, stem in enumerate(stems):
            above = folders[number]
            while above and above[-1].startswith(names[number].stem):
                above.pop()
            if counts[stem] > 1 and above:
                stems[number] = f"{above.pop()}-{stem}"
    taken: dict[str, str] = {}
    copies: Counter[str] = Counter()
    for stem in stems:
        unique = stem
        while file_key(unique) in taken:
            copies[stem] += 1
            unique = f"{stem}-{copies[stem] + 1}"
        taken[file_key(unique)] = unique
    return list(taken.values())

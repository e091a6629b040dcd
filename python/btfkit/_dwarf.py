"""Generating BTF from DWARF."""

from __future__ import annotations

import os
import weakref

from ._btf import Btf
from ._errors import FormatError, UsageError, naming, warn
from ._load import load
from ._merge import flatten
from ._native import dwarf as native
from ._output import write_output
from ._sources import read_source, source_name, source_path
from ._sources.leaves import Leaf, leaves
from ._threads import check_jobs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Literal, TypeAlias

    from ._ext import Ext
    from ._output import StrPath
    from ._sources import Source

    Profile: TypeAlias = Literal["bpf", "full", "kernel"]
    Input: TypeAlias = tuple[Leaf, str | None]
    """An ELF file, and the path beside which its split DWARF may lie."""

_digests: weakref.WeakKeyDictionary[Btf, native.Base] = weakref.WeakKeyDictionary()


def from_dwarf(
    *inputs: Source | Iterable[Source],
    base: Source | None = None,
    profile: Literal["bpf", "full", "kernel"] | None = None,
    variant_tags: bool = False,
    jobs: int | None = None,
    embed: StrPath | None = None,
    source_root: StrPath | None = None,
    source_text: bool = True,
) -> Btf:
    """Make one deduplicated table from the DWARF of ELF files, each a source or a list of sources.

    `profile` says what to describe, and is by default chosen from the files: "bpf" is what LLVM
    emits, "kernel" what a kernel build expects of pahole, and "full" everything. With `base` the
    result is split on it; a `Btf` that is passed again is not digested again. `variant_tags`
    records which discriminant value selects each variant of a Rust enum. The result does not
    depend on `jobs`, the number of threads.

    `embed` is an ELF file to rewrite with the result as its `.BTF`. A BPF object also gets
    `.BTF.ext`, whose source lines are read from under `source_root`, or from where they were
    compiled, or not at all if `source_text` is false.
    """
    converter = Converter(base, profile, variant_tags, jobs)
    if embed is None:
        return converter.convert(list(elf_files(inputs)))
    btf, data = converter.embed(list(elf_files(inputs)), embed, source_root, source_text)
    write_output(embed, data)
    return btf


def elf_files(inputs: Iterable[Source | Iterable[Source]]) -> Iterator[Input]:
    """The ELF files in sources. Members of a container that have no DWARF are passed over."""
    sources = flatten(inputs)
    if not sources:
        raise UsageError("there is nothing to convert")
    for source in sources:
        found, passed_over = False, []
        for leaf in leaves(source):
            if leaf.is_elf and (not leaf.member or _has_dwarf(leaf)):
                found = True
                yield leaf, leaf.path or source_path(source)
            elif leaf.is_elf:
                passed_over.append(leaf.name)
        if not found:
            raise FormatError(f"{source_name(source)}: it holds no ELF file with DWARF")
        if passed_over:
            warn(f"{_first_of(passed_over)}: left out, for want of DWARF")


def _has_dwarf(leaf: Leaf) -> bool:
    with naming(leaf.name):
        return native.has_dwarf(leaf.path, None if leaf.path else leaf.data)


def _first_of(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else names[0]


class Converter:
    """The options of a conversion, with the base digested. Threads may share one."""

    def __init__(
        self, base: Source | None, profile: Profile | None, variant_tags: bool, jobs: int | None
    ) -> None:
        check_jobs(jobs)
        self._base = None if base is None else load(base)
        self._digest = None if self._base is None else _digest_of(self._base)
        self._profile = profile
        self._variant_tags = variant_tags
        self._jobs = jobs

    def convert(self, inputs: list[Input]) -> Btf:
        return self._run(inputs, None)[0]

    def embed(
        self, inputs: list[Input], elf: Source, source_root: StrPath | None, source_text: bool
    ) -> tuple[Btf, bytes]:
        """The table, and the content of `elf` with it as `.BTF`."""
        from ._elf.embed import embed_btf
        from ._elf.image import ElfImage

        data, label, (leaf, _) = read_source(elf), source_name(elf), inputs[0]
        with naming(label):
            is_bpf = ElfImage(data, label).is_bpf
        if is_bpf and (len(inputs) > 1 or self._profile not in (None, "bpf")):
            raise UsageError(
                f"{label}: a BPF object takes the DWARF of one object, in the bpf profile; "
                "`btfkit link` joins objects afterwards"
            )
        if is_bpf and _code_of(leaf.data, leaf.name) != _code_of(data, label):
            raise UsageError(f"{label}: it is a BPF object with other code than {leaf.name}")
        btf, code = self._run(inputs, data if is_bpf else None)
        ext = _ext_of(code[0], label, source_root, source_text) if code else None
        return btf, embed_btf(data, btf, label, ext=ext)

    def _run(self, inputs: list[Input], bpf_object: bytes | None) -> tuple[Btf, list[native._Code]]:
        sources = [
            (leaf.name, path, None if leaf.path else leaf.data, bpf_object) for leaf, path in inputs
        ]
        wants_lines = bpf_object is not None
        table, warnings, code = native.convert(
            sources, self._digest, self._profile, self._variant_tags, wants_lines, self._jobs
        )
        for message in warnings:
            warn(message)
        name = inputs[0][0].name if len(inputs) == 1 else "<BTF from DWARF>"
        return Btf(table, self._base, name), code


def _digest_of(base: Btf) -> native.Base:
    digest = _digests.get(base)
    if digest is None:
        with naming(base._name):
            digest = _digests[base] = native.Base(base._table)
    return digest


def _code_of(data: bytes, label: str) -> tuple[bool, set[tuple[str, int]]]:
    """What a stripped BPF object has in common with its debug file."""
    from ._elf import wire
    from ._elf.image import ElfImage

    with naming(label):
        image = ElfImage(data, label)
    code = (it for it in image.sections if it.flags & wire.SHF_EXECINSTR and it.size)
    return image.is_bpf, {(section.name, section.size) for section in code}


def _ext_of(code: native._Code, label: str, source_root: StrPath | None, source_text: bool) -> Ext:
    from ._ext import CoreKind, CoreRecord, Ext, FuncRecord, LineRecord
    from ._source_text import SourceText

    funcs, lines, files, core = code
    if any(record[4] >= len(CoreKind) for record in core):
        raise FormatError(f"{label}: .BTF.ext: a CO-RE record is of an unknown kind")
    sources = SourceText()
    homes: dict[int, str] = {}
    missing = []
    for index in sorted({line[2] for line in lines}) if source_text else ():
        path, directory, embedded = files[index]
        if embedded is not None:
            sources.provide(path, embedded)
            homes[index] = path
        elif home := _find_source(path, directory, source_root):
            homes[index] = home
        else:
            missing.append(path)
    if missing:
        warn(
            f"{label}: line records have no text for {_first_of(missing)}, which cannot be found; "
            "pass --source-root, or --no-source"
        )

    def text(index: int, number: int) -> str:
        return sources.line(homes[index], number) if index in homes else ""

    return Ext(
        [FuncRecord(*record) for record in funcs],
        [
            LineRecord(section, offset, files[index][0], number, column, text(index, number))
            for section, offset, index, number, column in lines
        ],
        [CoreRecord(*record[:4], CoreKind(record[4])) for record in core],
    )


def _find_source(path: str, directory: str, root: StrPath | None) -> str | None:
    """Under `root`, as the compilation directory or as any folder above the file; else in place."""
    places = []
    if root is not None:
        parts = os.path.normpath(path).split("/")
        if directory and path.startswith(f"{directory}/"):
            places.append(os.path.join(root, path[len(directory) :].lstrip("/")))
        places += (os.path.join(root, *parts[start:]) for start in range(len(parts))[-64:])
    return next(filter(os.path.isfile, [*places, path]), None)

"""Generating BTF from DWARF.

`inputs` finds the ELF files, and `converter` hands them to the core. `embedding` puts the table
into a file, with the `.BTF.ext` that `records` makes.
"""

from __future__ import annotations

import os

from .._errors import UsageError, naming
from .._sources import source_list
from .._sources.names import output_paths
from .._sources.overwrite import refuse_overwrite, without_outputs, write_embedded, write_guarded
from .companions import companion_at
from .converter import Choices, Converter
from .inputs import debug_folders, elf_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Literal, TypedDict, Unpack, overload

    from .._base.output import StrPath
    from .._btf import Btf
    from .._sources import Source
    from .._sources.overwrite import Output
    from .inputs import Input

    class _Options(TypedDict, total=False):
        base: Source | None
        profile: Literal["bpf", "full", "kernel"] | None
        variant_tags: bool
        jobs: int | None
        output: Output | None
        embed: Source | None
        source_root: StrPath | None
        source_text: bool
        progress: bool
        protect: Iterable[Source]
        debug_dirs: StrPath | Iterable[StrPath]
        features: Mapping[str, bool] | None
        languages: str | Iterable[str] | None
        exclude_languages: str | Iterable[str] | None
        resolve_ids: bool
        distill: bool
        inline: bool


if TYPE_CHECKING:

    @overload
    def from_dwarf(
        *inputs: Source | Iterable[Source], out_dir: None = None, **options: Unpack[_Options]
    ) -> Btf: ...
    @overload
    def from_dwarf(
        *inputs: Source | Iterable[Source], out_dir: StrPath, **options: Unpack[_Options]
    ) -> list[str]: ...


def from_dwarf(
    *inputs: Source | Iterable[Source],
    base: Source | None = None,
    profile: Literal["bpf", "full", "kernel"] | None = None,
    variant_tags: bool = True,
    jobs: int | None = None,
    output: Output | None = None,
    out_dir: StrPath | None = None,
    embed: Source | None = None,
    source_root: StrPath | None = None,
    source_text: bool = True,
    progress: bool = False,
    protect: Iterable[Source] = (),
    debug_dirs: StrPath | Iterable[StrPath] = (),
    features: Mapping[str, bool] | None = None,
    languages: str | Iterable[str] | None = None,
    exclude_languages: str | Iterable[str] | None = None,
    resolve_ids: bool = True,
    distill: bool = False,
    inline: bool = False,
) -> Btf | list[str]:
    """Make one deduplicated table from the DWARF of ELF files, each a source or a list of sources.

    `profile` says what to describe, and is by default chosen from the files: "bpf" is what LLVM
    emits, "kernel" what a kernel build expects of pahole, and "full" everything. With `base` the
    result is split on it; a `Btf` that is passed again is not digested again. `variant_tags`
    records which discriminant value selects each variant of a Rust enum. The result does not
    depend on `jobs`, the number of threads.

    `features` turns choices of the kernel profile on and off by pahole's names, as in
    `{"global_var": True, "float": False}`. `languages` names the only units to convert, or else
    `exclude_languages` those to leave out; by default the kernel profile leaves out Rust. If
    `resolve_ids` is false, `.BTF_ids` and the implicit arguments of kfuncs are left for the
    kernel's resolve_btfids.

    `inline` adds a site for each inlined call, with the places of its parameters: see `Btf.sites`.
    In the file to `embed` they are a section of their own, `.BTF.inline`.

    The debug file of a stripped input is found as gdb finds it, and also under `debug_dirs`.

    `embed` is an ELF file to rewrite with the result as its `.BTF`. A BPF object also gets
    `.BTF.ext`. Source lines that it does not quote already are read from under `source_root`, or
    from where they were compiled; if `source_text` is false it quotes none. With `distill`, a
    module gets a distilled base, as from `btfkit.distill`.

    `output`, a path or a binary file, gets the raw BTF, or else the copy of `embed`. With `out_dir`
    each file is converted alone, to NAME.btf there, and the result is a list of those paths;
    `progress` then draws a bar. No output may replace an input, the base, or a file to `protect`.
    """
    sources, others = source_list(*inputs), [*protect] if base is None else [*protect, base]
    if output is not None:
        others += companion_at(output)
    folders = debug_folders(debug_dirs)
    if distill and (embed is None or base is None):
        raise UsageError("a distilled base needs a base, and a file to embed it in")
    choices = Choices(profile, variant_tags, features, languages, exclude_languages, resolve_ids)
    if inline:
        # To set the sites apart is a step of resolve_btfids.
        choices.sites = "apart" if embed is not None and resolve_ids else "joined"
    converter = Converter(base, choices, jobs, folders)

    def find(sources: list[Source]) -> list[Input]:
        files = elf_files(sources, folders)
        others.extend(file.debug_file for file in files if file.debug_file)
        return files

    if out_dir is not None:
        if output is not None or embed is not None:
            raise UsageError("out_dir cannot be used with output or embed")
        files = find(sources)
        paths = output_paths(out_dir, [file.leaf for file in files])
        refuse_overwrite(paths, [*without_outputs(sources, paths), *others])
        with naming(os.fsdecode(out_dir)):
            os.makedirs(out_dir, exist_ok=True)
        converter.write_each(files, paths, progress)
        return paths
    if embed is None:
        sources = sources if output is None else without_outputs(sources, [output])
        btf = converter.convert(find(sources))
        if output is not None:
            write_guarded(output, btf._table.view(), [*sources, *others])
        return btf

    from .embedding import embed_dwarf

    if output is None:
        if not isinstance(embed, str | os.PathLike):
            raise UsageError("embed is no path, so it needs an output")
        output = embed
    refuse_overwrite([output], others)
    btf, data = embed_dwarf(converter, find(sources), embed, source_root, source_text, distill)
    write_embedded(output, data, embed, sources, [*others, *converter.files_read])
    return btf

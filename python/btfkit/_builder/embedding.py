"""Putting a builder's result into the object that holds its code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._btf import Btf
from .._elf.embed import embed_btf
from .._elf.image import ElfImage
from .._errors import UsageError, naming
from .._ext import Ext
from .._object import BpfObject
from .._sources import read_source, source_name
from . import arguments
from .section import SLOT_SIZE

if TYPE_CHECKING:
    from .._sources import Source


def embed(elf: Source, btf: Btf, ext: Ext) -> BpfObject:
    data, label = read_source(elf), source_name(elf)
    with naming(label):
        _check_belongs(ElfImage(data, label), btf, ext)
    return BpfObject(embed_btf(data, btf, label, ext=ext, place_variables=True), label)


def _check_belongs(image: ElfImage, btf: Btf, ext: Ext) -> None:
    if not image.is_bpf:
        raise UsageError("it is not a BPF object")
    if image.encoding.byteorder != btf.byteorder:
        raise UsageError(
            f"it is {image.encoding.byteorder}-endian, but the builder was {btf.byteorder}-endian"
        )
    places = sorted(record[:2] for part in (ext.funcs, ext.lines, ext.core) for record in part)
    for name, last in dict(places).items():
        section = image.section(name)
        if section is None:
            raise arguments.missing("it", "section", name, (each.name for each in image.sections))
        if last >= section.size:
            raise UsageError(
                f"a record is for instruction {last // SLOT_SIZE} of section {name!r}, "
                f"which has only {section.size // SLOT_SIZE}"
            )

"""Reading linked objects with tools other than btfkit."""

import io
import json
from pathlib import Path

from elftools.elf.elffile import ELFFile

import btfkit
from support import compile_c, run

DATA = Path(__file__).with_name("data")
PRELUDE = """#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
"""


def objects(folder, *sources, compiler="bpf", flags=()):
    """Compile C texts to a.o, b.o and so on."""
    return [
        compile_c(PRELUDE + text, *flags, compiler=compiler, output=folder / f"{name}.o")
        for name, text in zip("abcdefgh", sources, strict=False)
    ]


def case(name, *files, compiler="bpf"):
    return [compile_c(DATA / name / file, compiler=compiler) for file in files]


class Linked:
    """An object as pyelftools and bpftool see it."""

    def __init__(self, path):
        self.path = path
        self.elf = ELFFile(io.BytesIO(path.read_bytes()))
        self.symbols = list(self.elf.get_section_by_name(".symtab").iter_symbols())
        dump = json.loads(run("bpftool", "-j", "btf", "dump", "file", path).stdout)
        self.types = {type["id"]: type for type in dump["types"]}

    @classmethod
    def of(cls, folder, *inputs, name="out.o"):
        btfkit.link(*inputs).write(folder / name)
        return cls(folder / name)

    @classmethod
    def by_bpftool(cls, folder, *inputs):
        run("bpftool", "gen", "object", folder / "theirs.o", *inputs)
        return cls(folder / "theirs.o")

    def section(self, name):
        return self.elf.get_section_by_name(name).data()

    def symbol(self, name):
        (found,) = (symbol for symbol in self.symbols if symbol.name == name)
        return found

    def describe(self, symbol):
        index = symbol["st_shndx"]
        home = self.elf.get_section(index).name if isinstance(index, int) else index
        kind = symbol["st_info"]["type"], symbol["st_info"]["bind"]
        place = home, symbol["st_value"], symbol["st_size"]
        return symbol.name, *place, *kind, symbol["st_other"]["visibility"]

    def named_symbols(self):
        return sorted(self.describe(symbol) for symbol in self.symbols if symbol.name)

    def type(self, kind, name):
        (found,) = (t for t in self.types.values() if (t["kind"], t["name"]) == (kind, name))
        return found

    def entries(self, section):
        return [
            (self.types[entry["type_id"]]["name"], entry["offset"], entry["size"])
            for entry in self.type("DATASEC", section)["vars"]
        ]

    def relocations(self, section):
        table = self.elf.get_section_by_name(f".rel{section}")
        return [
            (
                entry["r_offset"],
                entry["r_info_type"],
                self.describe(self.symbols[entry["r_info_sym"]]),
            )
            for entry in (table.iter_relocations() if table else ())
        ]

    def contents(self):
        """Each section that a loader reads, with its relocations."""
        return {
            section.name: (section.data(), section["sh_flags"], self.relocations(section.name))
            for section in self.elf.iter_sections()
            if section["sh_type"] in ("SHT_PROGBITS", "SHT_NOBITS") and ".BTF" not in section.name
        }

    def check_datasecs_agree_with_symbols(self):
        symbols = {self.describe(symbol)[:4] for symbol in self.symbols}
        names = [type["name"] for type in self.types.values() if type["kind"] == "DATASEC"]
        assert names
        for name in names:
            if section := self.elf.get_section_by_name(name):
                assert self.type("DATASEC", name)["size"] == section["sh_size"]
                for variable, offset, size in self.entries(name):
                    assert (variable, name, offset, size) in symbols

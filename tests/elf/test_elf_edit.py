"""Adding, replacing and removing sections, with all else in the file still working."""

import io
import random
import struct
import warnings

import pytest
from elftools.elf.elffile import ELFFile

import btfkit
from btfkit._elf.edit import replace_sections
from support import compile_c, run

SOURCE = "static int n = 3; int g = 4; int main(void) { return n++ + g; }"
TARGETS = ["bpfel", "bpfeb", "x86_64", "i386", "powerpc", "s390x", "arm", "mips64el", "riscv64"]


def read(data):
    return ELFFile(io.BytesIO(data))


def meaning(data, *ignored):
    """Sections, symbols and relocations by name, so that renumbering does not show."""
    elf, found = read(data), {}
    names = [section.name for section in elf.iter_sections()]

    def symbol(entry):
        index = entry["st_shndx"]
        return entry.name, entry["st_value"], names[index] if isinstance(index, int) else index

    for section in elf.iter_sections():
        kind = section["sh_type"]
        if any(part in section.name for part in ignored) or kind == "SHT_STRTAB":
            continue
        if kind == "SHT_SYMTAB":
            named = [symbol(entry) for entry in section.iter_symbols() if entry.name]
            body = [entry for entry in named if entry[2] not in ignored]
        elif kind in ("SHT_REL", "SHT_RELA"):
            body = section.data(), names[section["sh_info"]]
        else:
            body = section.data()
        found[section.name] = body, names[section["sh_link"]], section["sh_flags"]
    return found


def assert_sound(folder, data):
    (folder / "checked").write_bytes(data)
    assert run("llvm-readelf-22", "--all", folder / "checked").stderr == ""


def program(folder, *flags):
    run("gcc", *flags, compile_c(SOURCE, "-fPIC", compiler="gcc-btf"), "-o", folder / "program")
    return (folder / "program").read_bytes()


@pytest.mark.parametrize("target", TARGETS)
def test_objects_of_any_class_and_byte_order(tmp_path, target):
    data = compile_c(SOURCE, f"--target={target}", compiler="clang").read_bytes()
    changes = {".BTF": b"grown" * 999, ".BTF.ext": None, ".debug_frame": None, ".comment": None}
    edited = replace_sections(data, changes, "x.o")
    assert read(edited).get_section_by_name(".BTF").data() == changes[".BTF"]
    assert [name for name in meaning(edited) if "BTF" in name] == [".BTF"]
    assert meaning(edited, "BTF") == meaning(data, "BTF", ".debug_frame", ".comment")
    assert replace_sections(edited, changes, "x.o") == edited
    assert_sound(tmp_path, edited)


@pytest.mark.parametrize("flags", [[], ["-static"], ["-no-pie"], ["-s"]])
@pytest.mark.parametrize("body", [b"short", b"long" * 9999, None], ids=["short", "long", "none"])
def test_a_program_still_runs(tmp_path, flags, body):
    data = program(tmp_path, *flags)
    edited = replace_sections(data, {".BTF": body, ".added": b"new"}, "program")
    assert meaning(edited, ".BTF", ".added") == meaning(data, ".BTF")
    (tmp_path / "program").write_bytes(edited)
    run(tmp_path / "program", status=7)


def test_a_program_with_no_section_table_gets_one(tmp_path):
    program(tmp_path)
    run("llvm-objcopy-22", "--strip-sections", tmp_path / "program")
    edited = replace_sections((tmp_path / "program").read_bytes(), {".BTF": b"new"}, "program")
    assert read(edited).get_section_by_name(".BTF").data() == b"new"
    (tmp_path / "program").write_bytes(edited)
    run(tmp_path / "program", status=7)


@pytest.mark.parametrize("count", [3, 66_000])
def test_groups_and_far_section_indices_are_renumbered(tmp_path, count):
    filler = "".join(f'.section .s{n},"a"\n.byte 0\n' for n in range(count))
    code = (
        '.section .text.main,"axG",@progbits,main,comdat\n.globl main\nmain: mov v(%rip),%eax\nret'
    )
    data = '.section .last,"a"\nv: .long 7\n.section .note.GNU-stack,""'
    source = f'.section .BTF,""\n.long v\n{filler}{code}\n{data}\n'
    run("gcc", "-c", "-xassembler", "-", "-o", tmp_path / "x.o", input=source)
    edited = replace_sections((tmp_path / "x.o").read_bytes(), {".BTF": None}, "x.o")
    (tmp_path / "x.o").write_bytes(edited)
    linker = ["-nostdlib", "-e", "main", "-r"]
    run("ld.lld-22", *linker, "--gc-sections", tmp_path / "x.o", "-o", tmp_path / "small.o")
    run("gcc", tmp_path / "small.o", "-o", tmp_path / "program")
    run(tmp_path / "program", status=7)


def test_code_patched_in_place_keeps_its_relocations():
    data = compile_c(SOURCE).read_bytes()
    text = read(data).get_section_by_name(".text")
    edited = replace_sections(data, {".text": bytes(text["sh_size"])}, "x.o")
    start, end = text["sh_offset"], text["sh_offset"] + text["sh_size"]
    assert edited == data[:start] + bytes(end - start) + data[end:]


def test_a_compressed_section_is_replaced_by_a_plain_one():
    data = compile_c(SOURCE + "struct { char a[9], b[9]; } s;", "-gz", compiler="gcc").read_bytes()
    assert read(data).get_section_by_name(".debug_abbrev").compressed
    edited = read(replace_sections(data, {".debug_abbrev": b"plain"}, "x.o"))
    assert edited.get_section_by_name(".debug_abbrev").data() == b"plain"


def test_a_signature_goes_only_when_the_file_changes():
    data = compile_c(SOURCE, compiler="gcc-btf").read_bytes()
    signed = data + b"s" * 99 + struct.pack(">8xI", 99) + b"~Module signature appended~\n"
    old = read(data).get_section_by_name(".BTF").data()
    assert replace_sections(signed, {".BTF": old}, "x.ko") == signed
    for body in (old[::-1], b"other"):
        with pytest.warns(btfkit.BtfWarning, match="x.ko: dropped the module's signature"):
            edited = replace_sections(signed, {".BTF": body}, "x.ko")
        assert edited == replace_sections(data, {".BTF": body}, "x.ko")


@pytest.mark.parametrize(
    ("linked", "changes", "message"),
    [
        (True, {".data": b"x"}, "must keep its"),
        (True, {".text": None}, "loaded with the program"),
        (True, {".bss": b"x"}, "no contents"),
        (False, {".text": b"x"}, "'.rel.text' relocates it"),
        (False, {".data": b"x"}, "symbol '[ng]' is inside it"),
        (False, {".data": None}, "is in use"),
        (False, {".symtab": None}, "needs it"),
        (False, {".strtab": None}, "sections' names"),
    ],
)
def test_what_would_break_the_file_is_refused(tmp_path, linked, changes, message):
    data = program(tmp_path) if linked else compile_c(SOURCE).read_bytes()
    with pytest.raises(btfkit.UsageError, match=f"^name: .*{message}"):
        replace_sections(data, changes, "name")


def test_appended_data_is_never_moved(tmp_path):
    with pytest.raises(btfkit.UsageError, match="7 bytes of unknown data"):
        replace_sections(program(tmp_path) + b"payload", {".BTF": b"x"}, "program")


@pytest.mark.parametrize("linked", [False, True])
def test_a_damaged_file_gives_a_result_or_an_error(tmp_path, linked):
    data = program(tmp_path) if linked else compile_c(SOURCE).read_bytes()
    headers = [*range(200), *range(read(data)["e_shoff"], len(data))]
    generator, refused = random.Random(2), 0
    for _ in range(1000):
        damaged = bytearray(data[: generator.choice([None] * 9 + [generator.randrange(len(data))])])
        for at in generator.sample(headers, 3):
            damaged[at : at + 1] = bytes([generator.choice([0, 1, 0xFF, generator.randrange(40)])])
        with warnings.catch_warnings(action="ignore"):
            try:
                replace_sections(bytes(damaged), {".BTF": b"x", ".BTF.ext": None, ".y": b""}, "x")
            except btfkit.Error:
                refused += 1
    assert 50 < refused < 1000

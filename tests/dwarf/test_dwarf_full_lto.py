"""With full LTO a kernel's units refer to each other, and each borrows what it needs."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

import btfkit
from support import compile_c, run

UNITS = 12
OPTIONS = {"profile": "kernel", "features": {"global_var": True}}
# It is so wide that the units have over a mebibyte of DWARF.
UNIT = """
#line 1 "/shared.h"
typedef unsigned long long wide;
#line 1 "in.c"
struct opaque;
struct shared {{ {members} }};
struct own_{n} {{
    wide id; struct {{ int __attribute__((btf_type_tag("user"))) *p; }}; enum {{ E{n} }} e;
}};
struct twin {{ char of_{n}; }};
struct shared shared_{n};
struct own_{n} own_{n};
int small_{n}(struct opaque *unused, wide by) {{
    static struct twin twin; return twin.of_{n} += by;
}}
int small_{next}(struct opaque *, wide);
{old}
int calls_{n}(struct opaque *it, wide by) {{ return small_{next}(it, by) + old(); }}
"""
PROTOTYPED = "static int old(void) { return 1; }"
# Without the rest of its unit, this one could be a function whose types are unknown.
UNPROTOTYPED = "void mark(); static int old(void) { mark(); return 1; }"
MARK = "const void *any; int marks; void mark() { marks++; }"


def described(btf):
    kinds = ("struct", "union", "enum", "typedef", "int", "func", "var", "fwd", "type_tag")
    return sorted(btfkit.show(btf, it) for kind in kinds for it in btf.types(kind=kind) if it.name)


def link(output, old, *flags):
    members = " ".join(f"wide member_{number};" for number in range(9000))
    sources = [
        UNIT.format(n=n, next=(n + 1) % UNITS, members=members, old=old) for n in range(UNITS)
    ]
    objects = [compile_c(it, "-fPIC", *flags, compiler="clang") for it in [*sources, MARK]]
    run("ld.lld-22", "-shared", "-Bsymbolic", *objects, "-o", output)
    return output


@pytest.mark.parametrize("old", [PROTOTYPED, UNPROTOTYPED])
def test_it_gives_the_types_of_a_build_without_lto(old, tmp_path):
    plain, linked = link(tmp_path / "plain", old), link(tmp_path / "lto", old, "-flto=full")
    sizes = run("llvm-size-22", "-A", linked).stdout
    assert int(re.search(r"\.debug_info +(\d+)", sizes)[1]) > 1 << 20
    assert "DW_FORM_ref_addr" in run("llvm-dwarfdump-22", "--debug-abbrev", linked).stdout

    btf, expected = (btfkit.from_dwarf(it, jobs=2, **OPTIONS) for it in (linked, plain))
    assert described(btf) == described(expected)
    assert len(btf) == len(expected)
    assert len(btf.types("struct twin")) == UNITS
    assert btfkit.from_dwarf(linked, jobs=1, **OPTIONS).to_bytes() == btf.to_bytes()


def test_a_reference_into_the_middle_of_another_unit_s_entry_is_refused(tmp_path):
    linked = link(tmp_path / "lto", PROTOTYPED, "-flto=full")
    listing = run("llvm-dwarfdump-22", "--verbose", "--name=wide", linked).stdout
    wide = int(re.search(r"(0x\w+): +DW_TAG_typedef", listing)[1], 16)
    table = run("llvm-dwarfdump-22", "--debug-abbrev", linked).stdout
    qualifier = int(re.search(r"\[(\d+)\] DW_TAG_const_type\s+DW_CHILDREN_no\n\n", table)[1])
    data = bytearray(linked.read_bytes())
    file = ELFFile(io.BytesIO(data))
    info = file.get_section_by_name(".debug_info")
    start, end = info["sh_offset"], info["sh_offset"] + info["sh_size"]
    # After its code come its type, name, file and line. This line could pass for `const void`.
    line = wide + 7
    data[start + line] = qualifier
    assert btfkit.from_dwarf(bytes(data), **OPTIONS)["wide"].size == 8
    later = slice(start + list(file.get_dwarf_info().iter_CUs())[UNITS // 2].cu_offset, end)
    data[later] = data[later].replace(wide.to_bytes(4, "little"), line.to_bytes(4, "little"))
    with pytest.raises(btfkit.FormatError, match=f"leads to {line:#x}, where no entry is"):
        btfkit.from_dwarf(bytes(data), **OPTIONS)

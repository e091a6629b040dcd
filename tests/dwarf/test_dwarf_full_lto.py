"""With full LTO a kernel's units refer to each other, and each borrows what it needs."""

import re

import pytest

import btfkit
from support import compile_c, run

UNITS = 12
OPTIONS = {"profile": "kernel", "features": {"global_var": True}}
# It is so wide that the units have over a mebibyte of DWARF.
UNIT = """
typedef unsigned long long wide;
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
MARK = "int marks; void mark() { marks++; }"


def described(btf):
    kinds = ("struct", "union", "enum", "typedef", "int", "func", "var", "fwd", "type_tag")
    return sorted(btfkit.show(btf, it) for kind in kinds for it in btf.types(kind=kind) if it.name)


@pytest.mark.parametrize("old", [PROTOTYPED, UNPROTOTYPED])
def test_it_gives_the_types_of_a_build_without_lto(old, tmp_path):
    members = " ".join(f"wide member_{number};" for number in range(9000))
    sources = [
        UNIT.format(n=n, next=(n + 1) % UNITS, members=members, old=old) for n in range(UNITS)
    ]
    plain, linked = tmp_path / "plain", tmp_path / "lto"
    for output, flags in {plain: [], linked: ["-flto=full"]}.items():
        objects = [compile_c(it, "-fPIC", *flags, compiler="clang") for it in [*sources, MARK]]
        run("ld.lld-22", "-shared", "-Bsymbolic", *objects, "-o", output)
    sizes = run("llvm-size-22", "-A", linked).stdout
    assert int(re.search(r"\.debug_info +(\d+)", sizes)[1]) > 1 << 20
    assert "DW_FORM_ref_addr" in run("llvm-dwarfdump-22", "--debug-abbrev", linked).stdout

    btf, expected = (btfkit.from_dwarf(it, jobs=2, **OPTIONS) for it in (linked, plain))
    assert described(btf) == described(expected)
    assert len(btf) == len(expected)
    assert len(btf.types("struct twin")) == UNITS
    assert btfkit.from_dwarf(linked, jobs=1, **OPTIONS).to_bytes() == btf.to_bytes()

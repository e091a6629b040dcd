"""The kernel profile writes ordinary C types in a pass of their own, which must change nothing."""

import pytest
from dwarf_graphs import Graph

import btfkit
from btfkit import Kind
from support import compile_c, run

SOURCE = """
struct opaque; union blurred;
enum mood { CALM, CROSS };
typedef unsigned long long wide;
struct ordinary {
    const char *name; wide id : 40; int sign : 3; _Bool on : 1;
    struct opaque *a; union blurred *b; void *c;
    int (*call)(struct ordinary *, wide); void (*none)(void);
    union { short half; struct { char low, high; }; };
    long few[3], rest[];
} a;
struct with_enum_bits { int first; enum mood mood : 2; } b;
struct far { char padding[3 << 20]; int after; } c;
struct far_bits { char padding[3 << 20]; int after : 5; } d;
struct unusual {
    volatile int counter; int *restrict alone; _Atomic long atomic; _Complex double z;
    int (*print)(const char *, ...); int (*old)(); char empty[0];
} e;
struct __attribute__((packed)) tight { char tag; wide value : 60; } f;
"""


@pytest.mark.filterwarnings("ignore:.*two 8-byte floats")
@pytest.mark.parametrize("version", [2, 4, 5])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_both_profiles_give_the_same_types(compiler, version):
    path = compile_c(SOURCE, f"-gdwarf-{version}", compiler=compiler)
    kinds = Kind.STRUCT, Kind.UNION, Kind.FWD, Kind.TYPEDEF, Kind.PTR, Kind.ARRAY, Kind.FUNC_PROTO
    kernel, full = (btfkit.from_dwarf(path, profile=it) for it in ("kernel", "full"))
    assert Graph(kernel).spellings(*kinds) == Graph(full).spellings(*kinds)
    members = kernel["struct ordinary"].members[:4]
    assert [it.bit_offset for it in members] == [0, 64, 104, 107]
    assert kernel["struct far_bits"].member("after").bit_offset == 3 << 23


@pytest.mark.parametrize(
    ("compilers", "level"),
    [(("gcc", "gcc"), 1), (("gcc", "gcc"), 0), (("gcc", "clang"), 1), (("clang", "clang"), 0)],
)
def test_a_type_is_one_wherever_its_units_keep_its_names(compilers, level, tmp_path):
    """At level 0 the linker keeps each unit's strings, and gcc puts short ones into the entries."""
    source = "struct pair { int id; int longer; }; enum side { UP, DOWNWARDS }; "
    source += "struct pair pair_%d; enum side side_%d; struct other { int %s; } other_%d;"
    objects = [
        compile_c(source % (number, number, name, number), compiler=compiler)
        for number, (compiler, name) in enumerate(zip(compilers, ["first", "second"], strict=True))
    ]
    run("ld.lld-22", "-shared", f"-O{level}", *objects, "-o", tmp_path / "linked")
    btf = btfkit.from_dwarf(tmp_path / "linked", profile="kernel")
    assert [member.name for member in btf["struct pair"].members] == ["id", "longer"]
    assert [len(btf.types(name)) for name in ("struct pair", "enum side")] == [1, 1]
    assert [it.members[0].name for it in btf.types("struct other")] == ["first", "second"]

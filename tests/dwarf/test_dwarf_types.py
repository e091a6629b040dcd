"""What C and C++ types become."""

from pathlib import Path

import pytest
from dwarf_graphs import layout, spellings

import btfkit
from btfkit import BtfWarning, Kind
from support import cli, compile_c, run

DATA = Path(__file__).parent / "data"
HOSTS = ["gcc", "clang"]
INT = "int<4, 0x1000020>"


def convert(source, *flags, compiler="gcc", **options):
    return btfkit.from_dwarf(compile_c(source, *flags, compiler=compiler), **options)


@pytest.fixture(scope="module", params=HOSTS)
def shapes(request):
    return convert(DATA / "shapes.c", compiler=request.param)


def test_members(shapes):
    members = {member.name: member for member in shapes.type("shapes", "struct").members}
    assert members["flags"].type.kind == Kind.RESTRICT
    qualified = members["flags"].type.target.target
    assert {qualified.kind, qualified.target.kind} == {Kind.CONST, Kind.VOLATILE}
    assert members["print"].type.declaration("print") == "int (*print)(const byte *, ...)"
    assert (members["grid"].type.count, members["grid"].type.element.count) == (2, 3)
    assert members["next"].type.target == shapes.type("shapes", "struct")
    assert members["secret"].type.target.kind == Kind.FWD
    assert layout(members[""].type) == [("real", 0), ("raw", 0)]
    assert (members["none"].type.count, members["rest"].type.count) == (0, 0)


def test_bitfields(shapes):
    assert layout(shapes["bits"]) == [
        *[("lead", 0), ("a", 8, 3), ("b", 11, 5), ("c", 32, 17), ("d", 64, 32), ("e", 96, 1)]
    ]
    assert layout(shapes["tight"]) == [("a", 0, 7), ("b", 7, 31), ("c", 38, 60)]


@pytest.mark.parametrize(
    ("name", "size", "signed", "values"),
    [
        ("tiny", 1, True, [-128, 127]),
        ("small", 1, False, [200]),
        ("medium", 2, False, [40000]),
        ("mixed", 4, True, [-1, 200, 40000]),
        ("top", 4, False, [0x80000000]),
        ("wide", 8, False, [0xFEDCBA9876543210]),
        ("deep", 8, True, [-0x100000000, 0x80000000]),
    ],
)
def test_enums(shapes, name, size, signed, values):
    enum = shapes.type(name, "enum")
    assert (enum.size, enum.is_signed) == (size, signed)
    assert enum.kind == (Kind.ENUM64 if size == 8 else Kind.ENUM)
    assert [enumerator.value for enumerator in enum.enumerators] == values


def test_full_profile_has_every_function_and_variable(shapes):
    assert spellings(shapes, Kind.FUNC) == {
        f"func static count({INT} step) {INT}",
        f"func global visit(ptr (struct shapes) first, {INT} depth, void ) {INT}",
    }
    assert layout(shapes["local"]) == [("only", 0)]
    assert {f"var static calls {INT}", "var global ratio const (double<8>)"} < spellings(shapes)
    assert btfkit.check(shapes).ok


@pytest.mark.parametrize("compiler", HOSTS)
@pytest.mark.parametrize("link", [False, True])
def test_sections_agree_with_the_symbols(compiler, link, tmp_path):
    source = (
        "int a = 1, b = 2, zero; __thread long own = 3, other; struct { int n, v[]; } f = {1, {2}};"
    )
    path = compile_c(source, "-fPIC", compiler=compiler)
    if link:
        run("gcc", "-shared", "-nostdlib", path, "-o", path := tmp_path / "lib.so")
    rows = [line.split() for line in run("objdump", "-h", path).stdout.splitlines()]
    starts = {row[1]: int(row[3], 16) for row in rows if row and row[0].isdigit()}
    starts |= {".tdata": 0, ".tbss": starts[".tbss"] - starts[".tdata"]}
    rows = [row.split() for row in run("objdump", "-t", path).stdout.splitlines()]
    expected = {
        (section, name, int(address, 16) - starts[section], int(size, 16))
        for address, *_, section, size, name in (row for row in rows if row[1:2] == ["g"])
    }
    found = {
        (section.name, entry.type.name, entry.offset, entry.size)
        for section in btfkit.from_dwarf(path).types(kind="datasec")
        for entry in section.entries
    }
    assert len(found) == 6
    assert found == expected


def test_what_the_linker_discards_is_left_out(tmp_path):
    source = """int kept = 1, lost = 2;
        int unused(void) { return lost; } int _start(void) { return kept; }"""
    path = compile_c(source, "-ffunction-sections", "-fdata-sections", compiler="gcc")
    run("gcc", "-nostdlib", "-Wl,--gc-sections", path, "-o", tmp_path / "program")
    assert spellings(btfkit.from_dwarf(tmp_path / "program"), Kind.FUNC, Kind.VAR) == {
        f"func global _start() {INT}",
        f"var global kept {INT}",
    }


@pytest.mark.parametrize("compiler", HOSTS)
def test_base_types(compiler):
    source = """struct all { _Bool b; signed char c; unsigned __int128 wide; float f; long double l;
        _Atomic int counter; _Atomic(struct all *) link; } all;"""
    types = [member.type for member in convert(source, compiler=compiler)["struct all"].members]
    assert [(type.kind, type.size) for type in types] == [
        *[(Kind.INT, 1), (Kind.INT, 1), (Kind.INT, 16), (Kind.FLOAT, 4), (Kind.FLOAT, 16)],
        *[(Kind.INT, 4), (Kind.PTR, 8)],
    ]
    assert (types[0].is_bool, types[1].is_signed, types[2].is_signed) == (True, True, False)


def test_a_vector_keeps_its_padding():
    source = "typedef float three __attribute__((ext_vector_type(3))); three pair[2];"
    assert convert(source, compiler="clang").variable("pair").type.size == 32


@pytest.mark.parametrize("flags", [["-gdwarf-5"], ["-gdwarf-4"]])
def test_bitfields_past_two_mebibytes(flags):
    btf = convert(
        """struct ledger { char pages[0x200000]; unsigned sealed : 3; int copies : 6; int total;
        } *a;
        struct tail_only { unsigned flag : 1; char pages[0x200000]; int total; } *b;""",
        *flags,
    )
    assert btf["ledger"].size == btf["tail_only"].size == 2097160
    assert layout(btf["ledger"]) == [
        *[("pages", 0), ("sealed", 16777216, 3), ("copies", 16777219, 6), ("total", 16777248)]
    ]
    assert layout(btf["tail_only"]) == [("flag", 0, 1), ("pages", 8), ("total", 16777248)]
    assert btf["ledger"].member("copies").type.is_signed
    assert btfkit.check(btf).ok


def test_a_far_enum_bitfield_becomes_an_integer():
    with pytest.warns(BtfWarning, match="enum bitfield 'mode' of 'far'"):
        btf = convert("struct far { char pages[1 << 21]; enum { A = -1 } mode : 2; } *p;")
    assert layout(btf["far"])[1] == ("mode", 1 << 24, 2)
    assert btf["far"].member("mode").type.is_signed


def test_sizes_and_offsets_never_wrap():
    with pytest.warns(BtfWarning, match="'big' without 'last'"):
        big = convert("struct big { char pages[1 << 29]; int last; } *p;")["big"]
    assert (big.size, layout(big)) == ((1 << 29) + 4, [("pages", 0)])
    with pytest.warns(BtfWarning, match="an array of 8589934592"):
        assert convert("typedef char vast[1ull << 33]; vast *p;")["vast"].size == 1 << 33
    with pytest.raises(btfkit.LimitError, match="'huge' takes 4 GiB"):
        convert("struct huge { char pages[1ull << 32]; } *p;")


def test_complex_numbers_keep_their_layout(tmp_path):
    source = (
        "struct wave { char channel; _Complex float gain; _Complex double phase; int rate; } w;"
    )
    with pytest.warns(BtfWarning, match="'complex double'.*'complex float'") as caught:
        btf = convert(source)
    assert len(caught) == 1
    wave = btf["wave"]
    assert layout(wave) == [("channel", 0), ("gain", 32), ("phase", 128), ("rate", 256)]
    for name, size in [("gain", 4), ("phase", 8)]:
        parts = wave.member(name).type.members
        assert [(part.type.kind, part.type.size) for part in parts] == [(Kind.FLOAT, size)] * 2
    checks = """_Static_assert(sizeof(struct wave) == 40, "");
        _Static_assert(__builtin_offsetof(struct wave, rate) == 32, "");"""
    compile_c(btfkit.dump(btf, "c") + checks)


@pytest.mark.parametrize(
    ("compiler", "type", "size"),
    [("gcc", "_Decimal64", 8), ("gcc", "_Complex short", 4), ("clang", "_BitInt(200)", 32)],
)
def test_what_btf_cannot_express_keeps_its_size(compiler, type, size):
    path = compile_c(f"struct odd {{ {type} one, two; }} odd;", compiler=compiler)
    done = cli("from-dwarf", path, text=False)
    assert done.stderr.count(b"warning") == 1
    assert f"as {size} bytes".encode() in done.stderr
    odd = btfkit.load(done.stdout).type("odd", "struct")
    assert [member.type.size for member in odd.members] == [size, size]


def test_base_types_of_location_expressions_are_left_out():
    source = """void sink(int);
        void step(unsigned _BitInt(24) raw, signed char low)
        { unsigned long wide = raw; long grown = low; sink(1); }"""
    path = compile_c(source, compiler="clang")
    assert b"DW_ATE_" in path.read_bytes()
    btf = btfkit.from_dwarf(path)
    assert {type.kind for type in btf} == {Kind.INT, Kind.FUNC, Kind.FUNC_PROTO}
    assert not btf.types("DW_ATE_*")
    step = btf.function("step")
    assert step.return_type.kind == Kind.VOID
    assert [(it.name, it.type.size, it.type.is_signed) for it in step.parameters] == [
        ("raw", 4, False),
        ("low", 1, True),
    ]


def test_tags():
    source = """#define D(text) __attribute__((btf_decl_tag(text)))
        #define T(text) __attribute__((btf_type_tag(text)))
        struct D("s") s { int a; const int T("one") T("two") *b D("m"); } v D("v");
        typedef int t D("t");
        static inline t D("inlined") g(t x D("x")) { return x; }
        t (*out_of_line)(t) = g;
        D("f") int f(int first, t second D("p")) { return g(second); }"""
    btf = convert(source, compiler="clang")
    tags = {(tag.name, tag.target.name, tag.index) for tag in btf.types(kind="decl_tag")}
    assert tags == {
        *[("s", "s", None), ("m", "s", 1), ("v", "v", None), ("t", "t", None)],
        *[("inlined", "g", None), ("x", "g", 0), ("f", "f", None), ("p", "f", 1)],
    }
    assert f"ptr (type_tag two(type_tag one(const ({INT}))))" in spellings(btf)


@pytest.mark.parametrize("compiler", HOSTS)
@pytest.mark.parametrize("flags", [[], ["-gdwarf-3"], ["-fdebug-types-section"]], ids=str)
def test_classes(compiler, flags):
    everything = ["-fstandalone-debug"] * (compiler == "clang")
    with pytest.warns(BtfWarning, match="'Shared' without 'Named'.*a pointer to a member"):
        btf = convert(DATA / "classes.cpp", "-std=c++17", *flags, *everything, compiler=compiler)
    box = btf.type("Box", "struct")
    assert [(member.name, member.byte_offset, member.type.size) for member in box.members] == [
        *[("Shape", 0, 16), ("Named", 16, 8), ("corner", 24, 8), ("axis", 32, 8)],
        *[("method", 40, 16), ("nothing", 56, 8), ("letter", 64, 2), ("side", 66, 1)],
    ]
    assert box.member("corner").type.target == btf.type("Point", "struct")
    assert [member.name for member in box.member("Shape").type.members][1:] == ["id"]
    assert btf.constant("Right") == 255
    assert btf.type("Shared", "struct").size == btf.variable("shared").type.size == 24
    assert btf.variable("made").type.name == "int"
    assert len(btf.types("area", kind="func")) == 2
    (total,) = btf.types("total*", kind="func")
    assert [parameter.type.size for parameter in total.parameters] == [4, 8]

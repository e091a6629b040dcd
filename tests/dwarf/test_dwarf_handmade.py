"""DWARF that no compiler at hand emits: rare, damaged or hostile."""

import contextlib
import struct
import warnings
import zlib
from pathlib import Path

import pytest
from dwarf_graphs import layout, spellings
from dwarf_writer import (
    ARRAY,
    ATOMIC,
    BASE,
    BLOCK,
    FUNCTION,
    GNU_ANNOTATION,
    MEMBER,
    PARAMETER,
    POINTER,
    STRUCT,
    SUBRANGE,
    TYPEDEF,
    VARIANT,
    VARIANT_PART,
    Entry,
    Shared,
    elf,
    sections,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import btfkit
from support import cli, compile_c

DATA = Path(__file__).parent / "data"
BYTE = Entry(BASE, name="u8", byte_size=1, encoding=7)


def convert(*entries, **options):
    return btfkit.from_dwarf(elf(sections(BYTE, *entries)), **options)


def test_gcc_chains_its_annotations():
    last = Entry(GNU_ANNOTATION, name="btf_decl_tag", const_value="two")
    first = Entry(GNU_ANNOTATION, name="btf_decl_tag", const_value="one", annotation=last)
    user = Entry(GNU_ANNOTATION, name="btf_type_tag", const_value="user")
    pointer = Entry(POINTER, type=BYTE, annotation=user)
    member = Entry(MEMBER, name="p", type=pointer, offset=0, annotation=last)
    btf = convert(
        first, last, user, pointer, Entry(STRUCT, member, name="s", byte_size=8, annotation=first)
    )
    assert set(btf["s"].decl_tags) == {"one", "two"}
    assert btf["s"].member("p").decl_tags == ("two",)
    assert "ptr (type_tag user(u8<1, 0x8>))" in spellings(btf)


def test_variants_with_several_members_and_ranges_of_values():
    kind = Entry(MEMBER, name="kind", type=BYTE, offset=0)
    a, b, c = (
        Entry(MEMBER, name=name, type=BYTE, offset=at)
        for name, at in zip("abc", (1, 2, 1), strict=True)
    )
    part = Entry(
        VARIANT_PART,
        Entry(VARIANT, a, b, discr_list=bytes([0, 1, 1, 4, 6])),
        Entry(VARIANT, c),
        discr=kind,
    )
    btf = convert(Entry(STRUCT, kind, part, name="record", byte_size=3), variant_tags=True)
    _, several, single = btf["record"].members[1].type.members
    assert (several.type.size, layout(several.type)) == (3, [("a", 8), ("b", 16)])
    assert set(several.decl_tags) == {"rust:variant=1", "rust:variant=4..=6"}
    assert (single.name, single.bit_offset, single.decl_tags) == ("c", 8, ("rust:variant=default",))


def test_arrays_with_other_lower_bounds():
    fortran = 0x0E
    bounds = [Entry(SUBRANGE, upper_bound=4), Entry(SUBRANGE, lower_bound=2, upper_bound=4)]
    btf = btfkit.from_dwarf(elf(sections(BYTE, Entry(ARRAY, *bounds, type=BYTE), language=fortran)))
    assert "[3][4]u8<1, 0x8>" in spellings(btf)


@pytest.mark.parametrize(("stride", "size"), [({"bit_stride": 2}, 3), ({"byte_stride": 4}, 40)])
def test_an_array_that_is_packed_or_has_gaps_keeps_its_size(stride, size):
    array = Entry(ARRAY, Entry(SUBRANGE, count=10), type=BYTE, **stride)
    with pytest.warns(btfkit.BtfWarning, match=f"packed or has gaps as {size} bytes"):
        btf = convert(array, Entry(TYPEDEF, name="t", type=array))
    assert (btf["t"].size, btf["t"].target.kind) == (size, btfkit.Kind.STRUCT)


@pytest.mark.parametrize("profile", ["full", "kernel"])
def test_entries_are_read_alike_in_the_middle_of_a_unit_and_at_its_end(profile):
    """Only those with some hundred bytes after them take the quick path."""
    strings = {".debug_str": b"abc\0" * 1000}
    names = ["", "a", "seven77", "eight888", "a name of some length", Shared(3), Shared(4)]

    def converted(name, *padding):
        alias = Entry(TYPEDEF, name=name, type=BYTE)
        holder = Entry(STRUCT, Entry(MEMBER, name=name, type=alias), name="holder", byte_size=1)
        contents = sections(BYTE, alias, holder, *padding, language=0x0C)
        return btfkit.from_dwarf(elf(contents | strings), profile=profile)

    for name in names:
        text = {3: "", 4: "abc"}.get(name, name)
        padded = converted(name, *[Entry(BLOCK)] * 300)
        assert padded.to_bytes() == converted(name).to_bytes()
        (member,) = padded["struct holder"].members
        assert (member.name, member.type.name) == (text, text or "u8")


def test_a_nameless_declaration_in_c_is_no_fwd():
    declared = Entry(STRUCT, declaration=1, name=Shared(3))
    contents = sections(declared, Entry(POINTER, type=declared), language=0x0C)
    btf = btfkit.from_dwarf(elf(contents | {".debug_str": b"abc\0" * 1000}))
    assert not btf.types(kind="fwd")
    assert btfkit.check(btf).ok


@pytest.mark.parametrize(
    ("target", "fault"),
    [(Entry(BASE), "a type that is not there"), (Entry(PARAMETER), "a type that is no type")],
)
def test_a_bad_reference_does_not_become_void(target, fault):
    present = [target] * (target.tag == PARAMETER)
    with pytest.raises(
        btfkit.FormatError, match=f"<bytes>: damaged DWARF: the entry at 0x.* {fault}"
    ):
        convert(*present, Entry(POINTER, type=target))


def cycle(tag, **attributes):
    one, other = Entry(tag, **attributes), Entry(tag, **attributes)
    one.attributes["type"], other.attributes["type"] = other, one
    return (
        one,
        other,
        Entry(STRUCT, Entry(MEMBER, name="m", type=one, offset=0), name="s", byte_size=8),
    )


def test_cycles():
    with pytest.raises(btfkit.FormatError, match="defined by itself"):
        convert(*cycle(ATOMIC))
    assert convert(*cycle(POINTER))["s"].member("m").type.target.target.size == 8
    assert convert(*cycle(TYPEDEF, name="t")).types("t")[0].target.name == "t"
    function = Entry(FUNCTION, name="f", low_pc=0, type=BYTE)
    function.attributes["abstract_origin"] = function
    assert convert(function).function("f").parameters == ()


def test_deep_chains_and_deep_nesting():
    chain, nest = [BYTE], Entry(STRUCT, name="innermost", byte_size=0)
    for _ in range(50_000):
        chain.append(Entry(POINTER, type=chain[-1]))
        nest = Entry(BLOCK, nest)
    assert len(convert(*reversed(chain[1:]), nest)) == len(chain) + 1


def test_a_long_name_cannot_be_used_without_end():
    contents = sections(*(Entry(TYPEDEF, name=Shared(start)) for start in range(2000)))
    with pytest.raises(btfkit.LimitError, match="repeat past the limit"):
        btfkit.from_dwarf(elf(contents | {".debug_str": b"n" * (1 << 20) + b"\0"}))


def test_parameters_cannot_be_inherited_without_end():
    source = Entry(FUNCTION, *(Entry(PARAMETER, type=BYTE) for _ in range(5000)), name="f")
    with pytest.raises(btfkit.LimitError, match="repeat past the limit"):
        convert(source, *(Entry(FUNCTION, abstract_origin=source, low_pc=0) for _ in range(5000)))


@pytest.mark.parametrize("claimed", [1 << 40, 1 << 29, 5])
def test_a_compressed_section_that_lies(claimed):
    contents = sections(BYTE)
    packed = struct.pack("<IIQQ", 1, 0, claimed, 1) + zlib.compress(contents[".debug_info"])
    with pytest.raises((btfkit.LimitError, btfkit.FormatError), match="<bytes>: "):
        btfkit.from_dwarf(elf(contents | {".debug_info": packed}, compressed=[".debug_info"]))


def test_bad_files_leave_the_old_output_whole(tmp_path):
    good = compile_c(DATA / "shapes.c", compiler="gcc").read_bytes()
    (output := tmp_path / "out.btf").write_bytes(b"old")
    (tmp_path / "folder").mkdir()
    for name, content in [("empty", b""), ("cut", good[:-100]), ("text", b"int x;\n")]:
        (tmp_path / name).write_bytes(content)
    for name in ["empty", "cut", "text", "folder", "absent"]:
        assert name in cli("from-dwarf", tmp_path / name, "-o", output, status=2).stderr
    assert output.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("source", "compiler", "profile"),
    [("shapes.c", "gcc", "kernel"), ("classes.cpp", "clang", "full"), ("core.bpf.c", "bpf", "bpf")],
)
def test_damage_gives_a_result_or_an_error(source, compiler, profile):
    good = compile_c(DATA / source, compiler=compiler).read_bytes()

    @settings(max_examples=150)
    @given(st.randoms(use_true_random=True))
    def damage(random):
        data = bytearray(good)
        for _ in range(random.choice([1, 3, 20])):
            data[random.randrange(len(data))] = random.choice(
                [0, 1, 0x80, 0xFF, random.randrange(256)]
            )
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(btfkit.Error):
            result = btfkit.from_dwarf(data, profile=profile, jobs=1).to_bytes()
            assert btfkit.load(result).to_bytes() == result

    damage()

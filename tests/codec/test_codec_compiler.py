"""The compiler lays out initialised values; the codec and ctypes must read and write the same."""

import ctypes

import pytest
from elftools.elf.elffile import ELFFile
from generated_structs import Generator
from hypothesis import given, settings
from hypothesis import strategies as st

import btfkit
from support import compile_c

# A pointer's size, and whether clang writes BTF itself; otherwise that comes from the DWARF.
TARGETS = {
    "bpfel": (8, True),
    "bpfeb": (8, True),
    "i386-linux-gnu": (4, False),
    "powerpc-linux-gnu": (4, False),
}


def initial_bytes(path):
    with open(path, "rb") as stream:
        elf = ELFFile(stream)
        contents = [section.data() for section in elf.iter_sections()]
        return {
            symbol.name: contents[symbol["st_shndx"]][symbol["st_value"] :][: symbol["st_size"]]
            for symbol in elf.get_section_by_name(".symtab").iter_symbols()
            if symbol["st_info"]["type"] == "STT_OBJECT"
        }


@pytest.fixture(scope="module", params=TARGETS)
def variables(request):
    """Each generated variable's type, the compiler's bytes, and the value in the source."""
    pointer_size, has_btf = TARGETS[request.param]
    source, values = Generator(request.param, pointer_size).program(300)
    path = compile_c(source, f"--target={request.param}", "-w", compiler="clang")
    btf = btfkit.load(path) if has_btf else btfkit.from_dwarf(path)
    assert btf.pointer_size == pointer_size
    data = initial_bytes(path)
    return [(btf.variable(name).type, data[name], value) for name, value in values.items()]


def as_in(expected, found):
    """`found`, a value or a ctypes object, without the arms of unions that were not set."""
    if isinstance(expected, dict):
        get = dict.get if isinstance(found, dict) else getattr
        return {name: as_in(value, get(found, name)) for name, value in expected.items()}
    if isinstance(expected, list):
        return [as_in(*pair) for pair in zip(expected, found, strict=True)]
    return found


def test_unpack_reads_what_the_compiler_wrote(variables):
    for type, data, value in variables:
        # Unlike ==, repr tells True from 1.
        assert repr(as_in(value, type.codec().unpack(data))) == repr(value), btfkit.show(
            type.btf, type
        )


def test_pack_writes_what_the_compiler_wrote(variables):
    for type, data, value in variables:
        assert type.codec().pack(value) == data, btfkit.show(type.btf, type)


def ctypes_value(expected, found, byteorder):
    if isinstance(expected, dict):
        return {
            key: ctypes_value(it, getattr(found, key), byteorder) for key, it in expected.items()
        }
    if isinstance(expected, list):
        return [ctypes_value(*pair, byteorder) for pair in zip(expected, found, strict=True)]
    if isinstance(found, ctypes.Array) and isinstance(expected, int):
        # An element of 128 bits is 16 plain bytes.
        return int.from_bytes(found, byteorder, signed=expected < 0)
    if isinstance(found, ctypes.Array):
        return found.value if found._type_ is ctypes.c_char else bytes(found)
    return found


def test_ctypes_reads_what_the_compiler_wrote(variables):
    for type, data, value in variables:
        assert ctypes.sizeof(type.ctype()) == len(data)
        found = ctypes_value(value, type.ctype().from_buffer_copy(data), type.btf.byteorder)
        assert repr(found) == repr(value), btfkit.show(type.btf, type)


def test_ctypes_writes_each_member_and_no_other(variables):
    for type, _, value in variables:
        instance = type.ctype()()
        numbers = {name: it for name, it in value.items() if isinstance(it, int | float)}
        for name in reversed(numbers):
            setattr(instance, name, numbers[name])
        assert bytes(instance) == type.codec().pack(numbers), btfkit.show(type.btf, type)


def integers(type, bits):
    if getattr(type, "is_bool", False):
        return st.booleans()
    low = -(1 << bits - 1) if getattr(type, "is_signed", False) else 0
    return st.integers(low, low + (1 << bits) - 1)


def values_of(type, bits=None):
    """Any value of a type; of a union, one arm."""
    match type := type.resolve():
        case btfkit.Composite(_, members):
            parts = [
                values_of(it.type, it.bit_size).map(
                    lambda v, name=it.name: {name: v} if name else v
                )
                for it in members
            ]
            if isinstance(type, btfkit.Union):
                return st.one_of(parts)
            return st.tuples(*parts).map(lambda all: {k: v for it in all for k, v in it.items()})
        case btfkit.Array(element, count) if element.name == "char":
            return st.binary(max_size=count).map(lambda text: text.replace(b"\0", b""))
        case btfkit.Array(element, count) if element.name == "unsigned char":
            return st.binary(min_size=count, max_size=count)
        case btfkit.Array(element, count):
            return st.lists(values_of(element), min_size=count, max_size=count)
        case btfkit.Float():
            return st.floats(width=type.size * 8, allow_nan=False)
    return integers(type, bits or type.size * 8)


@settings(max_examples=100)
@given(st.data())
def test_unpacking_what_was_packed_gives_the_value(variables, data):
    type, _, _ = variables[data.draw(st.integers(0, len(variables) - 1))]
    value, codec = data.draw(values_of(type)), type.codec()
    assert as_in(value, codec.unpack(codec.pack(value))) == value


@given(st.data(), st.booleans(), st.booleans())
def test_any_unpacked_value_packs_again(variables, data, whole_strings, enum_names):
    type, _, _ = variables[data.draw(st.integers(0, len(variables) - 1))]
    codec = type.codec(whole_strings=whole_strings, enum_names=enum_names)
    value = codec.unpack(data.draw(st.binary(min_size=codec.size, max_size=codec.size)))
    assert repr(codec.unpack(codec.pack(value))) == repr(value)

"""Write, read and damage raw BTF without btfkit, which is what is being judged."""

import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile

DATA = Path(__file__).with_name("data")

INT, PTR, ARRAY, STRUCT, UNION, ENUM, FWD, TYPEDEF, VOLATILE, CONST, RESTRICT = range(1, 12)
FUNC, PROTO, VAR, DATASEC, FLOAT, DECL_TAG, TYPE_TAG, ENUM64 = range(12, 20)

# What each word after the first three is: a name, a type or a number. Items repeat.
_FIXED = {INT: "#", ARRAY: "tt#", VAR: "#", DECL_TAG: "#"}
_ITEM = {STRUCT: "nt#", UNION: "nt#", ENUM: "n#", PROTO: "nt", DATASEC: "t##", ENUM64: "n##"}
_SIZED = (INT, ARRAY, STRUCT, UNION, ENUM, FWD, DATASEC, FLOAT, ENUM64)


def kind_of(record):
    return record[1] >> 24 & 0x1F


def roles(info):
    """A letter for each word of a record: n(ame), i(nfo), t(ype) or # for any other."""
    kind = info >> 24 & 0x1F
    head = "ni#" if kind in _SIZED else "nit"
    return head + _FIXED.get(kind, "") + _ITEM.get(kind, "") * (info & 0xFFFF)


def record(kind, name="", third=0, *tail, flag=False, vlen=None):
    """A record whose names are still text. `vlen` defaults to the number of items in `tail`."""
    if vlen is None:
        vlen = len(tail) // len(_ITEM[kind]) if kind in _ITEM else 0
    return [name, flag << 31 | kind << 24 | vlen, third, *tail]


def integer(size=4, bits=None, encoding=0, name="int"):
    return record(INT, name, size, encoding << 24 | (size * 8 if bits is None else bits))


def pack(records, strings=b"\0"):
    """A blob. Text in the records is added to `strings`."""
    strings, offsets, words = bytearray(strings), {"": 0}, []
    for word in (word for record in records for word in record):
        if isinstance(word, str):
            if word not in offsets:
                offsets[word] = len(strings)
                strings += word.encode(errors="surrogateescape") + b"\0"
            word = offsets[word]
        words.append(word & 0xFFFFFFFF)
    size = 4 * len(words)
    header = struct.pack("<HBB5I", 0xEB9F, 1, 0, 24, 0, size, size, len(strings))
    return header + struct.pack(f"<{len(words)}I", *words) + strings


def unpack(blob):
    """The records and the strings of a sound blob."""
    start, _, size, strings, _ = struct.unpack_from("<5I", blob, 4)
    words, records, at = struct.unpack_from(f"<{size // 4}I", blob, start), [], 0
    while at < len(words):
        records.append(list(words[at : at + len(roles(words[at + 1]))]))
        at += len(records[-1])
    return records, blob[start + strings :]


def find_section(path, name=".BTF"):
    """Where a section of an ELF file starts, and its bytes."""
    with open(path, "rb") as stream:
        section = ELFFile(stream).get_section_by_name(name)
        return section["sh_offset"], section.data()


def overwritten(path, name, change):
    """An ELF file's bytes, after `change(section)` gave a section new contents of its size."""
    data = path.read_bytes()
    start, old = find_section(path, name)
    new = change(old)
    assert len(new) == len(old)
    return data[:start] + new + data[start + len(old) :]


def with_word(data, at, value):
    return data[:at] + struct.pack("<I", value & 0xFFFFFFFF) + data[at + 4 :]


_EDGES = [
    0,
    1,
    2,
    3,
    4,
    7,
    8,
    12,
    16,
    24,
    32,
    33,
    64,
    128,
    129,
    0xFFFF,
    1 << 20,
    1 << 24,
    2**32 - 1,
]


def _new_number(rng, old):
    return rng.choice(
        [
            rng.choice(_EDGES),
            old + rng.choice([-64, -8, -4, -1, 1, 4, 8, 64]),
            old ^ 1 << rng.randrange(32),
            old * 2,
        ]
    )


def with_any_word(rng, data):
    at = rng.randrange(0, len(data) - 3, 4)
    return with_word(data, at, _new_number(rng, struct.unpack_from("<I", data, at)[0]))


def _edit_word(rng, records, strings):
    victim = rng.choice(records)
    at = rng.randrange(len(victim))
    role = roles(victim[1]).ljust(len(victim), "#")[at]
    if role == "t" and rng.random() < 0.9:
        victim[at] = rng.randrange(len(records) + 2)
    elif role == "n" and rng.random() < 0.9:
        victim[at] = rng.choice([0, rng.choice(records)[0], rng.randrange(len(strings) + 2)])
    elif role == "i" and rng.random() < 0.7:
        victim[at] ^= rng.choice([1 << 31, 1, 2])
    else:
        victim[at] = _new_number(rng, victim[at]) & 0xFFFFFFFF


def _edit_kind(rng, records, strings):
    victim = rng.choice(records)
    others = [victim[1] & ~(0x1F << 24) | kind << 24 for kind in range(1, 20)]
    victim[1] = rng.choice([info for info in others if len(roles(info)) == len(victim)] or others)
    if rng.random() < 0.5:
        victim[0] = rng.choice([0, rng.choice(records)[0]])


def _edit_string(rng, records, strings):
    at = rng.choice(records)[0] + rng.randrange(3)
    strings[at % len(strings)] = rng.choice([rng.randrange(256), *b"\0.$9 :"])


def _edit_items(rng, records, strings):
    candidates = [r for r in records if kind_of(r) in _ITEM and len(r) > 3]
    victim = rng.choice(candidates or records)
    width = len(_ITEM.get(kind_of(victim), "#"))
    items = [victim[at : at + width] for at in range(3, len(victim), width)]
    if items:
        item = items.pop(rng.randrange(len(items)))
        for _ in range(rng.randrange(3)):
            items.insert(rng.randrange(len(items) + 1), item)
    victim[1:] = [victim[1] & ~0xFFFF | len(items), victim[2], *(w for it in items for w in it)]


def reordered(records, order):
    """The same graph with other ids, which changes the order of the kernel's walk."""
    new_id = {old + 1: new + 1 for new, old in enumerate(order)}

    def renumbered(words):
        pairs = zip(words, roles(words[1]).ljust(len(words)), strict=False)
        return [new_id.get(word, word) if role == "t" else word for word, role in pairs]

    return [renumbered(records[old]) for old in order]


def _edit_order(rng, records, strings):
    records[:] = reordered(records, rng.sample(range(len(records)), len(records)))


_EDITS = [_edit_word] * 6 + [_edit_kind, _edit_string, _edit_items, _edit_order]


def _edit_container(rng, blob):
    extra = rng.choice([1, 2, 4, 8])
    return rng.choice(
        [
            with_any_word(rng, blob[:24]) + blob[24:],
            blob[: rng.randrange(2, len(blob))],
            blob + bytes(extra),
            with_word(blob[:24], 4, 24 + extra) + rng.choice([b"\0", b"\1"]) * extra + blob[24:],
            with_word(blob[: 24 - extra], 4, 24 - extra) + blob[24:],
        ]
    )


def edited(rng, blob):
    """`blob` after one to three random edits. It keeps its magic number."""
    records, strings = unpack(blob)
    strings = bytearray(strings)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        rng.choice(_EDITS)(rng, records, strings)
    new = pack(records, strings)
    return new[:2] + _edit_container(rng, new)[2:] if rng.random() < 0.06 else new


def edited_in_place(rng, blob):
    """`blob` with one word changed, at the same length."""
    records, strings = unpack(blob)
    _edit_word(rng, records, strings)
    return pack(records, strings)


def tangle(rng):
    """A few sound records that refer to each other at random: loops, and every pair of kinds."""
    count = rng.randrange(2, 6)

    def ref():
        return rng.randrange(count + 2) if rng.random() < 0.7 else 1

    def size():
        return rng.choice([4, 8, 16])

    makers = [
        lambda: record(PTR, "", ref()),
        lambda: record(PTR, "", ref()),
        lambda: record(TYPEDEF, "t", ref()),
        lambda: record(CONST, "", ref()),
        lambda: record(TYPE_TAG, "kptr", ref()),
        lambda: record(ARRAY, "", 0, ref(), 1, rng.choice([0, 2, 1 << 29])),
        lambda: record(STRUCT, "s", size(), "m", ref(), 0),
        lambda: record(PROTO, "", rng.choice([0, ref()]), rng.choice(["", "p"]), ref()),
        lambda: record(FUNC, "f", ref()),
        lambda: record(VAR, "v", ref(), 1),
        lambda: record(DATASEC, ".d", 16, ref(), 0, rng.choice([1, size()])),
        lambda: record(DECL_TAG, "d", ref(), rng.choice([-1, 0, 1])),
        lambda: record(FWD, "w"),
    ]
    return pack([integer(), *(rng.choice(makers)() for _ in range(count))])

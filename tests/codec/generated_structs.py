"""Random C structs, each with an initialised variable and the value that it must read as."""

import random
import struct
from typing import NamedTuple

PRELUDE = """
enum small { MINUS = -3, ZERO, SEVEN = 7 };
enum __attribute__((packed)) tiny { TINY = 200 };
enum big { BIG = 0x1234567890ULL };
typedef const volatile unsigned short port_t;
"""


class Shape(NamedTuple):
    """`declaration` has `@` in place of the name. For a union, `value` has only the arm set."""

    declaration: str
    initialiser: str
    value: object


class Generator:
    def __init__(self, seed, pointer_size):
        self.random = random.Random(seed)
        self.pointer_bits = pointer_size * 8
        self.names = (f"m{number}" for number in range(10**6))
        self.integers = [("port_t", 16, False), ("enum small", 32, True), ("enum tiny", 8, False)]
        self.integers += [("enum big", 64, False)]
        widths = {"char": 8, "short": 16, "int": 32, "long": self.pointer_bits, "long long": 64}
        if pointer_size == 8:
            widths["__int128"] = 128
        for name, bits in widths.items():
            self.integers += [(f"signed {name}", bits, True), (f"unsigned {name}", bits, False)]

    def program(self, count):
        """The source, and the value of each variable by name."""
        shapes = {f"v{number}": self.record(0) for number in range(count)}
        lines = [
            f"{it.declaration.replace('@', name)} = {it.initialiser};"
            for name, it in shapes.items()
        ]
        return PRELUDE + "\n".join(lines), {name: it.value for name, it in shapes.items()}

    def number(self, bits, signed):
        low = -(1 << bits - 1) if signed else 0
        high = low + (1 << bits) - 1
        value = self.random.choice([low, high, *(self.random.randint(low, high) for _ in range(3))])
        if bits <= 64:
            return f"{value % 2**64}ULL", value
        return f"(unsigned __int128){value >> 64 & 2**64 - 1}ULL << 64 | {value % 2**64}ULL", value

    def leaf(self):
        """A function that makes values of one random type."""
        name, bits, signed = self.random.choice(self.integers)
        length = self.random.randint(1, 9)

        def integer():
            return Shape(f"{name} @", *self.number(bits, signed))

        def truth():
            value = self.random.random() < 0.5
            return Shape("_Bool @", str(int(value)), value)

        def real(name, code):
            (value,) = struct.unpack(code, struct.pack(code, self.random.uniform(-1e6, 1e6)))
            return Shape(f"{name} @", value.hex(), value)

        def pointer():
            text, value = self.number(self.pointer_bits, False)
            return Shape("void *@", f"(void *){text}", value)

        def string():
            text = "".join(self.random.choices("abcdef", k=self.random.randint(0, length)))
            return Shape(f"char @[{length}]", f'"{text}"', text.encode())

        others = [truth, pointer, string, lambda: real("float", "f"), lambda: real("double", "d")]
        return self.random.choice([integer] * 5 + others)

    def array(self):
        make, counts = self.leaf(), self.random.choices([1, 2, 3], k=self.random.randint(1, 2))

        def fill(counts):
            if not counts:
                return make()
            items = [fill(counts[1:]) for _ in range(counts[0])]
            values = [item.value for item in items]
            is_bytes = items[0].declaration == "unsigned char @"
            return Shape(
                items[0].declaration.replace("@", f"@[{counts[0]}]"),
                "{" + ", ".join(item.initialiser for item in items) + "}",
                bytes(values) if is_bytes else values,
            )

        return fill(counts)

    def bitfield(self):
        name, bits, signed = self.random.choice([*self.integers, ("_Bool", 1, False)])
        width = self.random.randint(1, bits)
        text, value = self.number(width, signed)
        return Shape(f"{name} @ : {width}", text, bool(value) if name == "_Bool" else value)

    def member(self, depth):
        """A shape, and whether it is an anonymous member."""
        roll = self.random.random()
        if roll < 0.2 and depth < 3:
            inner = self.record(depth + 1)
            if roll < 0.04:
                declaration = inner.declaration.replace("@", "@[1]")
                return Shape(declaration, f"{{{inner.initialiser}}}", [inner.value]), False
            return inner, roll > 0.12
        if roll < 0.5:
            return self.bitfield(), False
        shape = self.array() if roll < 0.65 else self.leaf()()
        if self.random.random() < 0.1:
            aligned = f" __attribute__((aligned({self.random.choice([2, 8, 32])})))"
            shape = shape._replace(declaration=shape.declaration + aligned)
        return shape, False

    def record(self, depth):
        is_union = self.random.random() < 0.25
        members = [self.member(depth) for _ in range(self.random.randint(1, 6))]
        live = self.random.randrange(len(members))
        declarations, initialisers, value = [], [], {}
        for index, (shape, is_anonymous) in enumerate(members):
            # A union's arm needs a name to be initialised, unless it is the first.
            name = "" if is_anonymous and not (is_union and index == live > 0) else next(self.names)
            if index and self.random.random() < 0.1:
                declarations.append(f"int : {self.random.choice([0, 3, 17])};")
            declarations.append(shape.declaration.replace("@", name) + ";")
            if not is_union or index == live:
                initialisers.append(f".{name} = {shape.initialiser}" if name else shape.initialiser)
                value |= {name: shape.value} if name else shape.value
        keyword = "union" if is_union else "struct"
        packed = " __attribute__((packed))" * (self.random.random() < 0.3)
        declaration = f"{keyword}{packed} {{ {' '.join(declarations)} }} @"
        return Shape(declaration, "{" + ", ".join(initialisers) + "}", value)

"""Show what a merge saved. Usage: savings.py MERGED INPUT..."""

import sys

import btfkit


def show(label, types, size):
    print(f"{label:<24}{types:>6} types{size:>8} bytes")


def size_of(path):
    btf = btfkit.load(path)
    return len(btf), len(btf.to_bytes())


merged, *inputs = sys.argv[1:]
sizes = [size_of(path) for path in inputs]
for path, size in zip(inputs, sizes, strict=True):
    show(path, *size)
before = [sum(column) for column in zip(*sizes, strict=True)]
after = size_of(merged)
show("together", *before)
show(merged, *after)
types, size = (1 - new / old for new, old in zip(after, before, strict=True))
print(f"saved {types:.0%} of the types and {size:.0%} of the bytes")

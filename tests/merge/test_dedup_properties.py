"""Dedup on generated graphs, against the exact comparison."""

import random

import pytest
from graph_oracle import assert_faithful, assert_minimal, assert_same_types
from type_graphs import related_inputs

import btfkit
from btfkit._records import Kind

BATCHES = [range(start, start + 100) for start in range(0, 500, 100)]


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_standalone(seeds):
    for seed in seeds:
        print("seed", seed)
        inputs = related_inputs(seed)
        merged = btfkit.merge(inputs)
        assert_faithful(inputs, merged)
        assert_minimal(merged)
        assert btfkit.merge(merged).to_bytes() == merged.to_bytes()
        shuffled = random.Random(seed).sample(inputs, len(inputs))
        assert_same_types(btfkit.merge(shuffled), merged)


@pytest.mark.parametrize("seeds", BATCHES, ids=str)
def test_on_a_base(seeds):
    for seed in seeds:
        print("seed", seed)
        base, *inputs = related_inputs(seed)
        merged = btfkit.merge(inputs, base=base)
        assert_faithful(inputs, merged)
        assert_minimal(merged)
        assert_same_types(btfkit.merge(inputs[::-1], base=base), merged)
        again = btfkit.merge(merged, base=base)
        assert_faithful([merged], again)
        assert again.to_bytes() == merged.to_bytes()


def test_a_base_has_all_of_its_own_types():
    for seed in range(300):
        base = btfkit.merge(related_inputs(seed))
        if not base.types(kind=Kind.VAR):
            assert len(btfkit.merge(base, base=base)) == 0, seed


def test_nothing_is_removed_without_dedup():
    inputs = related_inputs(1)
    merged = btfkit.merge(inputs, dedup=False)
    assert len(merged) == sum(map(len, inputs))
    assert_faithful(inputs, merged)

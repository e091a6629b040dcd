//! Merging, with and without a base, against what docs/merging.md promises.
#![no_main]

use std::collections::HashSet;
use std::sync::Arc;

use btfkit_core::dedup::{self, Base, IdMap, Merged, Merger, Scratch};
use btfkit_core::format::{Appender, Btf, Kind, Type, string_slots, type_slots};
use btfkit_fuzz::{assert_reads_back, control, input, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|data: &[u8]| {
    let (mut choices, mut tables) = input::read(data);
    let base = choices.flag().then(|| tables.next_maybe_split(choices.flag())).flatten();
    let split_on = |split: bool| base.as_ref().filter(|_| split);
    let mut inputs: Vec<_> =
        std::iter::from_fn(|| tables.next_on(split_on(choices.flag()))).take(6).collect();
    let Some(byte_order) = inputs.first().map(|btf| btf.byte_order()) else { return };
    // Without the base, a split input brings its own along.
    let base = base.filter(|_| choices.byte() % 8 != 7);
    let below = base.clone().map(|base| Base::new(base).expect("its kinds are known"));

    let joined = dedup::concatenate(&inputs, Appender::new(base, byte_order)).expect("it fits");
    let merged = merge(&inputs, below.as_ref());
    for Merged { btf, id_maps, .. } in [&joined, &merged] {
        assert_reads_back(btf);
        inputs.iter().zip(id_maps).for_each(|(input, map)| assert_faithful(input, map, btf));
    }
    let whole = merge(&inputs, below.as_ref()).btf;
    assert_eq!(whole.words(), merged.btf.words(), "a part of the base serves as all of it does");
    // Nothing tags a FWD. Its tag moves to the definition, where it may give that a scope.
    let tags_a_fwd = |ty: Type| ty.kind() == Kind::DeclTag && ty.target().kind() == Kind::Fwd;
    if inputs.iter().any(|btf| (1..btf.end_id()).any(|id| tags_a_fwd(btf.get(id)))) {
        return;
    }
    let count = merged.btf.end_id();
    let again = merge(&[Arc::new(merged.btf)], below.as_ref());
    assert_eq!(again.btf.end_id(), count, "a second merge removes nothing");
    inputs.reverse();
    assert_eq!(merge(&inputs, below.as_ref()).btf.end_id(), count, "order does not matter");
});

fn merge(inputs: &[Arc<Btf>], base: Option<&Base>) -> Merged {
    let (merger, mut scratch) = (Merger::new(base), Scratch::default());
    for (order, input) in (0..).zip(inputs) {
        merger.add_btf(order, input, &mut scratch).expect("any table merges");
    }
    merger.finish(inputs[0].byte_order(), None, &control()).expect("any table merges")
}

/// No walk from an old type and its new one finds a difference, but for a declaration.
fn assert_faithful(input: &Btf, map: &IdMap, output: &Btf) {
    let mut pending: Vec<_> = input.own_ids().map(|id| (id, map.get(id))).collect();
    for &(old, new) in &pending {
        let is_lost = output.get(new).is_declaration() && !input.get(old).is_declaration();
        assert!(!is_lost, "{} became a declaration", input.get(old));
    }
    let mut seen = HashSet::new();
    while let Some(pair) = pending.pop() {
        if !seen.insert(pair) {
            continue;
        }
        let (old, new) = (input.get(pair.0), output.get(pair.1));
        let base_wins = new.id < output.first_id() && new.is_declaration();
        if old.is_declaration() || base_wins {
            assert_eq!(
                (flavour(old), old.name()),
                (flavour(new), new.name()),
                "{old} became {new}"
            );
        } else {
            assert!(content(old) == content(new), "{old} became {new}");
            pending.extend(old.references().zip(new.references()));
        }
    }
}

fn flavour(ty: Type<'_>) -> Kind {
    match ty.kind() {
        Kind::Fwd if ty.kind_flag() => Kind::Union,
        Kind::Fwd => Kind::Struct,
        Kind::Enum64 => Kind::Enum,
        kind => kind,
    }
}

/// The words of a record that are neither ids nor offsets, and its strings.
fn content(ty: Type<'_>) -> (Vec<u32>, Vec<&[u8]>) {
    let mut words = ty.words.to_vec();
    type_slots(ty.info()).chain(string_slots(ty.info())).for_each(|slot| words[slot] = 0);
    (words, string_slots(ty.info()).map(|slot| ty.btf.string(ty.words[slot])).collect())
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::tables(data, size, max_size, seed)
});

//! The worked examples of each step's module, and the rules around them.

use super::*;
use crate::format::sketch::sketch;
use crate::format::{Kind, TypeId};

/// `struct panel { struct valve *v; }` is type 1, and `valve` type 3, in each of these.
const BRASS: &str = "struct panel v:2; ptr 3; struct valve brass:4; int long";
const STEEL: &str = "struct panel v:2; ptr 3; struct valve steel:4; int long";
const DECLARED: &str = "struct panel v:2; ptr 3; fwd valve";
const OTHER_STEEL: &str = "struct pump v:2; ptr 3; struct valve steel:4; int long";

fn merge_on(base: Option<&str>, inputs: &[&str]) -> Merged {
    // The padding makes a base large enough to be digested only in part, the first time.
    let padded = |base| sketch(&format!("{base}; int {}", "x".repeat(1000)), None);
    let [first, second] = merge_twice(base.map(padded), inputs);
    assert_eq!(first.btf.words(), second.btf.words());
    let [merged, _] = merge_twice(base.map(|base| sketch(base, None)), inputs);
    merged
}

fn merge_twice(base: Option<Arc<Btf>>, inputs: &[&str]) -> [Merged; 2] {
    let base = base.map(|base| Base::new(base).unwrap());
    [(); 2].map(|()| {
        let merger = Merger::new(base.as_ref());
        for (order, input) in (0..).zip(inputs) {
            merger.add_btf(order, &sketch(input, None), &mut Scratch::default()).unwrap();
        }
        merger.finish(ByteOrder::NATIVE, None, &Control::new(Some(1))).unwrap()
    })
}

fn merge(inputs: &[&str]) -> Merged {
    merge_on(None, inputs)
}

/// The new id of type `old` of each input.
fn ids(merged: &Merged, old: TypeId) -> Vec<TypeId> {
    merged.id_maps.iter().map(|map| map.get(old)).collect()
}

#[test]
fn a_cycle_has_one_shape_however_it_is_numbered() {
    let merged = merge(&["struct list next:2; ptr 1", "ptr 2; struct list next:1"]);
    assert_eq!(merged.btf.own_ids().len(), 2);
    assert_eq!(ids(&merged, 1), [1, 2]);
}

#[test]
fn a_cycle_with_no_anchor_is_merged_too() {
    let merged = merge(&["typedef state 2; ptr 1", "typedef state 2; ptr 1", "typedef x 2; ptr 1"]);
    assert_eq!(ids(&merged, 1), [1, 1, 3]);
}

#[test]
fn a_declaration_binds_to_the_only_definition() {
    let merged = merge(&[DECLARED, BRASS]);
    assert_eq!((ids(&merged, 1), merged.btf.own_ids().len()), (vec![1, 1], 4));
    assert_eq!(merged.btf.get(ids(&merged, 3)[0]).kind(), Kind::Struct);
}

#[test]
fn namesakes_split_every_type_that_reaches_them() {
    let room = |panel| format!("{panel}; struct room p:6; ptr 1");
    let merged = merge(&[&room(BRASS), &room(STEEL), &room(BRASS)]);
    assert_eq!(ids(&merged, 5), [5, 10, 5]);
    assert_eq!(ids(&merged, 4), [4, 4, 4]);
}

#[test]
fn a_declaration_follows_its_context_in_any_order() {
    let merged = merge(&[OTHER_STEEL, DECLARED, BRASS]);
    let valves = ids(&merged, 3);
    assert!(valves[1] == valves[2] && valves[1] != valves[0]);
    assert_eq!(merge(&[BRASS, DECLARED, OTHER_STEEL]).btf.end_id(), merged.btf.end_id());
}

#[test]
fn conflicting_contexts_leave_a_declaration_alone() {
    let merged = merge(&[BRASS, STEEL, DECLARED]);
    assert_eq!(merged.btf.get(ids(&merged, 3)[2]).kind(), Kind::Fwd);
}

#[test]
fn the_base_wins_where_either_side_only_declares() {
    let merged = merge_on(Some(BRASS), &[DECLARED]);
    assert_eq!((ids(&merged, 3), merged.btf.own_ids().len()), (vec![3], 0));
    let merged = merge_on(Some(DECLARED), &[BRASS]);
    let written: Vec<_> = merged.btf.own_types().map(|ty| ty.name()).collect();
    assert_eq!((ids(&merged, 1), written), (vec![1], vec![&b"valve"[..], b"long"]));
}

#[test]
fn a_namesake_of_the_base_is_written_with_all_that_reaches_it() {
    let merged = merge_on(Some(BRASS), &[STEEL]);
    assert_eq!([1, 2, 3, 4].map(|old| ids(&merged, old)[0]), [5, 6, 7, 4]);
}

#[test]
fn a_new_struct_gets_a_pointer_that_reaches_the_definition() {
    let merged = merge_on(Some(DECLARED), &[OTHER_STEEL]);
    let pointer = merged.btf.get(ids(&merged, 2)[0]);
    assert!(pointer.id >= merged.btf.first_id());
    assert_eq!(pointer.target().kind(), Kind::Struct);
}

#[test]
fn variables_are_never_folded() {
    let merged = merge(&["var count 2; int long", "var count 2; int long"]);
    assert_eq!((ids(&merged, 1), ids(&merged, 2)), (vec![1, 3], vec![2, 2]));
}

#[test]
fn a_base_is_digested_whole_from_its_second_merge_on_and_only_once() {
    let btf = sketch(&format!("{BRASS}; int {}", "x".repeat(1000)), None);
    let digest_after_a_merge = || {
        let merger = Merger::new(Some(&Base::new(btf.clone()).unwrap()));
        merger.add_btf(0, &sketch(STEEL, None), &mut Scratch::default()).unwrap();
        merger.finish(ByteOrder::NATIVE, None, &Control::new(Some(1))).unwrap();
        btf.as_base.digest.get().cloned()
    };
    assert!(digest_after_a_merge().is_none());
    assert!(Arc::ptr_eq(&digest_after_a_merge().unwrap(), &digest_after_a_merge().unwrap()));
}

#[test]
fn an_excerpt_leaves_out_what_no_input_can_reach() {
    let base = sketch(&format!("{BRASS}; struct pump v:2; ptr 5"), None);
    let reached = |input| {
        let input = sketch(input, None);
        excerpt::Excerpt::within_reach(&base, &excerpt::Keys::of(&[Whole::new(&input)])).ids
    };
    assert_eq!(reached(STEEL), [0, 1, 2, 3, 4]);
    assert_eq!(reached(DECLARED), [0, 1, 2, 3]);
}

#[test]
fn the_base_s_types_keep_its_ids_whether_or_not_a_new_type_needs_them() {
    let base = format!("{BRASS}; ptr 4; ptr 1");
    let module =
        "int long; ptr 1; struct valve brass:1; ptr 3; struct panel v:4; ptr 5; struct new p:6";
    let merged = merge_on(Some(&base), &[module]);
    let expected = [0, 4, 5, 3, 2, 1, 6, 7];
    assert_eq!(merged.id_maps[0].to_vec(), expected);
    assert_eq!((0..8).map(|id| merged.id_maps[0].get(id)).collect::<Vec<_>>(), expected);
    assert_eq!(merged.btf.get(7).references().collect::<Vec<_>>(), [6]);
}

#[test]
fn a_difference_from_the_base_spreads_up_a_chain_of_any_length() {
    for depth in 1..12 {
        // Each holder comes before what it holds, so a scan gets one step further at most.
        let holders = (1..=depth).map(|id| format!("struct s{id} next:{}; ", id + 1));
        let holders: String = holders.collect();
        let [base, other] =
            ["a", "b"].map(|it| format!("{holders}struct end {it}:{}; int long", depth + 2));
        assert_eq!(merge_on(Some(&base), &[&other]).btf.own_ids().len(), depth + 1);
    }
}

//! Queries, and reading and writing values. The last choices are the bytes to read.
#![no_main]

use std::cell::Cell;

use btfkit_core::codec::{Failure, Maker, NameId, Options, Plan, Value};
use btfkit_core::format::Type;
use btfkit_core::query::{self, Index, Kinds};
use btfkit_fuzz::{input, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

/// Larger values only take longer.
const MAX_BYTES: usize = 1 << 12;
const MAX_PARTS: usize = 1 << 13;

fuzz_target!(|data: &[u8]| {
    let (mut choices, mut tables) = input::read(data);
    let Some(btf) = tables.next_maybe_split(choices.flag()) else { return };
    let index = Index::new(btf.clone());
    let options = Options { whole_strings: choices.flag(), enum_names: choices.flag() };
    let types = [choices.id(&btf), choices.id(&btf), btf.end_id() - 1].map(|id| btf.get(id));
    let mut foreign = Value::Signed(-1);
    for ty in types {
        ask_about(&index, ty);
        if let Ok(plan) = Plan::compile(&index, ty.id, options)
            && plan.size() <= MAX_BYTES
            && let Some(value) = read_and_write(&plan, choices.rest(), &foreign)
        {
            foreign = value;
        }
    }
    for name in [choices.rest(), types[0].name()] {
        look_up(&index, name);
    }
});

fn ask_about(index: &Index, ty: Type<'_>) {
    let _ = (ty.btf.size_of(ty.id), query::alignment(ty.btf, ty.id), index.placement(ty.id));
    assert!(index.all_decl_tags(ty.id).all(|tag| tag.target().id == ty.id));
    for (position, member) in ty.members().enumerate().take(8) {
        let _ = query::place_member(ty, position, member);
        let _ = query::find_member(ty, ty.btf.string(member.name));
    }
    let _ = query::find_member(ty, b"absent");
}

fn look_up(index: &Index, name: &[u8]) {
    let btf = index.btf();
    let all = query::matches(btf, name, Kinds::NAMED);
    assert!(query::best_matches(btf, name, Kinds::NAMED).iter().all(|id| all.contains(id)));
    query::glob_matches(btf, name, Kinds::NAMED);
    query::near_names(btf, name, Kinds::NAMED);
    index.enumerators(name);
    index.near_enumerators(name);
}

/// `foreign` is a value of another type, which must be written or refused.
fn read_and_write(plan: &Plan, pattern: &[u8], foreign: &Value) -> Option<Value> {
    let count = |bytes| plan.unpack(&Counter(Cell::new(MAX_PARTS)), bytes);
    let _ = (plan.pack(foreign), count(pattern));
    let mut bytes = pattern.repeat(plan.size() / pattern.len().max(1) + 1);
    bytes.resize(bytes.len().max(plan.size()), 0);
    if let Err(Failure::Maker(_)) = count(&bytes) {
        return None;
    }
    let value = plan.unpack_value(&bytes).ok()?;
    if let Ok(packed) = plan.pack(&value) {
        assert!(plan.check_length(packed.len()).is_ok(), "what is written is long enough to read");
        assert!(plan.is_flexible() || packed.len() == plan.size());
    }
    Some(value)
}

/// Makes nothing, and stops at too many parts: an array of empty elements has millions in no bytes.
struct Counter(Cell<usize>);

type Counted = Result<(), ()>;

impl Counter {
    fn count(&self) -> Counted {
        self.0.get().checked_sub(1).map(|left| self.0.set(left)).ok_or(())
    }
}

#[rustfmt::skip]
impl Maker for Counter {
    type Value = ();
    type Record = ();
    type Error = ();

    fn unsigned(&self, _: u128) -> Counted { self.count() }
    fn signed(&self, _: i128) -> Counted { self.count() }
    fn bool(&self, _: bool) {}
    fn float(&self, _: f64) {}
    fn enumerator(&self, _: NameId) {}
    fn text(&self, _: &[u8]) -> Counted { self.count() }
    fn bytes(&self, _: &[u8]) -> Counted { self.count() }
    fn list(&self, _: Vec<()>) -> Counted { self.count() }
    fn new_record(&self) { self.0.set(self.0.get().saturating_sub(1)) }
    fn set(&self, (): &mut (), _: NameId, (): ()) -> Counted { self.count() }
    fn finish_record(&self, (): ()) {}
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::tables(data, size, max_size, seed)
});

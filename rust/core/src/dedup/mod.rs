//! Merging and deduplication.
//!
//! Each type is named by its content, so inputs are independent of each other and only the first
//! copy of a type is kept.
//!
//! 1. [`shape`]: a type's *shape* is a 128-bit hash of its record's [`encoding`], with strings by
//!    content and children by their hash. A named struct, union or enum is an *anchor*: a reference
//!    to it counts only its flavour and name. That cuts every cycle that C can make, and makes a
//!    declaration look like its definition.
//! 2. [`matching`]: anchors that the base has are *pinned* to the base's type. That takes a
//!    [`digest`] of the [`base`], or of an [`excerpt`] of it. Most of the base's types then
//!    [`settle`], and go no further.
//! 3. [`intern`]: a record is copied only when its shape is new. Of an input, only the [`runs`] of its
//!    shapes remain.
//! 4. [`resolve`]: if every name has one definition, shapes are types. Otherwise `struct panel {
//!    struct valve *v; }` has one shape, but is two types if two valves differ. Only the types
//!    around such names become a [`graph`], in which [`refine`] splits classes while [`bind`] ties
//!    declarations to definitions.
//! 5. [`reuse`] finds the other types that the base has, and [`write`] emits the rest in order of
//!    first appearance, so that the bytes do not depend on threads.
//!
//! VARs, DATASECs and LOCSECs are places, not types: each has a shape of its own.

mod base;
mod batches;
mod bind;
mod digest;
mod edges;
mod encoding;
mod excerpt;
mod graph;
mod index;
mod input;
mod intern;
mod lists;
mod matching;
mod refine;
mod resolve;
mod reuse;
mod runs;
mod settle;
mod shape;
#[cfg(test)]
mod tests;
mod texts;
mod tokens;
mod write;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

pub use base::Base;
pub use input::Input;
pub use write::IdMap;

use crate::format::{Appender, Btf, ByteOrder};
use crate::{Control, Result};
use base::InUse;
use digest::Digest;
use input::{Flattened, Whole};
use intern::{Instances, Table};

/// Each needs a further level of namesakes in the base, so only made-up input takes more than one.
const MAX_FURTHER_PASSES: usize = 16;

/// So many strings take longer to compare than a thread takes to start.
const WORTH_A_THREAD: usize = 10_000;

pub struct Merged {
    pub btf: Btf,
    /// One for each input, by rising `order`.
    pub id_maps: Vec<IdMap>,
    /// Equal types may have stayed apart: the inputs must be merged again without [`tokens`].
    pub has_twin_tokens: bool,
}

impl Merged {
    /// Folds the base in. Its declarations then meet their definitions, if `deduplicate` is set.
    pub fn standalone(self, deduplicate: bool, control: &Control) -> Result<Self> {
        if self.btf.base().is_none() {
            return Ok(self);
        }
        if !deduplicate {
            return Ok(Self { btf: self.btf.standalone()?, ..self });
        }
        let (btf, next) = dedup(&self.btf.standalone()?, control)?;
        Ok(self.then(btf, next))
    }

    /// The result after a further step, which made `btf` from this one's table.
    fn then(self, btf: Btf, next: IdMap) -> Self {
        let next = Arc::new(next);
        let id_maps = self.id_maps.into_iter().map(|map| map.then(next.clone())).collect();
        Self { btf, id_maps, ..self }
    }
}

/// Buffers that one thread reuses from input to input.
#[derive(Default)]
pub struct Scratch {
    hashes: shape::Hashes,
    edges: edges::Edges,
    interning: intern::Scratch,
}

/// Takes inputs from any number of threads.
pub struct Merger {
    base: Option<InUse>,
    shapes: Table,
    inputs: Mutex<Vec<Instances>>,
    next_serial: AtomicU64,
    /// Some type may turn out to be the base's once its declarations are bound.
    undecided: AtomicBool,
}

impl Merger {
    pub fn new(base: Option<&Base>) -> Self {
        Self::on(base.map(InUse::new))
    }

    fn on(base: Option<InUse>) -> Self {
        Self {
            base,
            shapes: Table::new(),
            inputs: Mutex::default(),
            next_serial: AtomicU64::new(digest::SERIAL + 1),
            undecided: AtomicBool::new(false),
        }
    }

    fn digest(&self) -> Option<&Digest> {
        self.base.as_ref().map(InUse::digest)
    }

    /// Adds standalone types. `order` places the input among the others, and must be unique.
    pub fn add(&self, order: u64, input: &impl Input, scratch: &mut Scratch) -> Result<()> {
        if self.base.as_ref().is_some_and(|base| base.put_aside(order, input)) {
            return Ok(());
        }
        self.add_part(order, input, Part::all_of(input), scratch)
    }

    /// Adds a table. If it is split on another base than the merger's, that base comes with it.
    pub fn add_btf(&self, order: u64, btf: &Btf, scratch: &mut Scratch) -> Result<()> {
        btf.require_known_kinds()?;
        btf.require_known_header()?;
        if btf.base().is_none() {
            return self.add(order, &Whole::new(btf), scratch);
        }
        let input = Flattened::new(btf, self.digest());
        self.add_part(order, &input, input.part(), scratch)
    }

    fn add_part(
        &self,
        order: u64,
        input: &impl Input,
        part: Part,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (base, serial) = (self.digest(), self.next_serial.fetch_add(1, Relaxed));
        let Scratch { hashes, edges, interning } = scratch;
        hashes.keeps_order = base.is_some();
        hashes.compute(input, serial, base.map(|base| (base, part)));
        if let Some(base) = base {
            edges.fill(input, hashes);
            self.undecided.fetch_or(matching::pin(input, hashes, edges, base), Relaxed);
            settle::settle(hashes, edges, part.own, base);
        }
        let instances = intern::intern(&self.shapes, order, input, part, hashes, interning)?;
        self.inputs.lock().unwrap_or_else(PoisonError::into_inner).push(instances);
        Ok(())
    }

    pub fn finish(
        mut self,
        byte_order: ByteOrder,
        pointer_size: Option<u32>,
        control: &Control,
    ) -> Result<Merged> {
        let waiting = self.base.as_mut().map(InUse::take_waiting).unwrap_or_default();
        control.map(waiting.len(), Scratch::default, |scratch, index| {
            let input = &waiting[index];
            self.add_part(input.order, input, Part::all_of(input), scratch)
        })?;
        drop(waiting);
        let (base, mut undecided) = (self.digest().cloned(), self.undecided.load(Relaxed));
        let mut merged = self.write(byte_order, pointer_size, control)?;
        for _ in 0..MAX_FURTHER_PASSES {
            if !undecided {
                break;
            }
            control.check()?;
            let again = Self::on(base.clone().map(InUse::again));
            again.add_btf(0, &merged.btf, &mut Scratch::default())?;
            undecided = again.undecided.load(Relaxed);
            let mut smaller = again.write(byte_order, pointer_size, control)?;
            if smaller.btf.end_id() >= merged.btf.end_id() {
                break;
            }
            merged = merged.then(smaller.btf, smaller.id_maps.remove(0));
        }
        Ok(merged)
    }

    fn write(
        self,
        byte_order: ByteOrder,
        pointer_size: Option<u32>,
        control: &Control,
    ) -> Result<Merged> {
        let base = self.digest().cloned();
        let shapes = self.shapes.into_shapes()?;
        let mut inputs = self.inputs.into_inner().unwrap_or_else(PoisonError::into_inner);
        inputs.sort_unstable_by_key(|input| input.order);
        let is_large = shapes.strings.len() >= WORTH_A_THREAD;
        let (classes, (are_unique, first_texts)) = control.both(
            is_large,
            || resolve::resolve(&shapes, &mut inputs, control),
            || {
                let firsts = shapes.strings.firsts();
                (shapes.tokens.are_unique(&firsts), firsts)
            },
        );
        let classes = classes?;
        let mut table = Appender::new(base.as_ref().map(|base| base.btf().clone()), byte_order);
        table.set_pointer_size(pointer_size);
        let in_base = base.map(|base| reuse::base_ids(&classes, &base));
        let id_maps = write::write(&classes, in_base, inputs, first_texts, &mut table, control)?;
        drop(classes);
        drop(shapes);
        Ok(Merged { btf: table.finish()?, id_maps, has_twin_tokens: !are_unique })
    }
}

/// Which of an input's types are its own, and where the others came from.
#[derive(Clone, Copy)]
struct Part<'a> {
    /// The id that the first type had. Lower ones are the base's, and keep their numbers.
    first_id: u32,
    own: usize,
    /// The base's id for each type that follows the own ones.
    imported: &'a [u32],
}

impl Part<'_> {
    fn all_of(input: &impl Input) -> Self {
        Self { first_id: 1, own: input.offsets().len(), imported: &[] }
    }
}

/// Deduplicates one table on its own base.
pub fn dedup(btf: &Btf, control: &Control) -> Result<(Btf, IdMap)> {
    let base = btf.base().cloned().map(Base::new).transpose()?;
    let merger = Merger::new(base.as_ref());
    merger.add_btf(0, btf, &mut Scratch::default())?;
    let mut merged = merger.finish(btf.byte_order(), btf.known_pointer_size(), control)?;
    Ok((merged.btf, merged.id_maps.remove(0)))
}

/// Appends tables with nothing removed.
pub fn concatenate(inputs: &[Arc<Btf>], mut table: Appender) -> Result<Merged> {
    let mut id_maps = Vec::new();
    for btf in inputs {
        btf.require_known_header()?;
        let (old, new) = (input::first_unshared_id(btf, table.base()), table.next_id());
        for id in old..btf.end_id() {
            table.copy(btf.get(id), |id| if id < old { id } else { id - old + new })?;
        }
        id_maps.push(IdMap::shifted(old..btf.end_id(), new));
    }
    Ok(Merged { btf: table.finish()?, id_maps, has_twin_tokens: false })
}

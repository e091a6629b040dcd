//! The table of distinct shapes, and what remains of an input once it is in there.

use std::sync::{PoisonError, RwLock};

use hashbrown::HashTable;

use super::digest::Group;
use super::input::{Input, children, exact_string, record};
use super::shape::{Hash, Hashes, Role};
use super::{Digest, Part};
use crate::format::{Info, MAX_INDEX, StringPool, TypeId, record_words, string_slots, type_slots};
use crate::{Error, Result};

/// Numbers a shape or a name. 0 is void. Which number is which depends on the order of threads.
pub(super) type ShapeId = u32;

#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// Where its record starts; for a pinned type, the base's id.
    start: u32,
    /// What records hold to refer to it: its name if it is an anchor, else itself.
    pub reference: ShapeId,
    pub role: Role,
    pub in_base: Group,
}

impl Shape {
    pub fn pinned_id(&self) -> Option<TypeId> {
        (self.role == Role::Pinned).then_some(self.start)
    }
}

/// All that a lookup needs of a shape. Inputs share runs of types, which lie side by side here.
#[derive(Clone, Copy, Default)]
struct Slot {
    hash: [u64; 2],
    id: ShapeId,
    reference: ShapeId,
}

fn halves(hash: Hash) -> [u64; 2] {
    [hash as u64, (hash >> 64) as u64]
}

pub(super) struct Shapes {
    index: HashTable<ShapeId>,
    slots: Vec<Slot>,
    pub all: Vec<Shape>,
    /// Records whose ids are references, and whose string offsets number strings of the pool.
    words: Vec<u32>,
    pub strings: StringPool,
}

impl Shapes {
    pub fn new() -> Self {
        Self {
            index: HashTable::new(),
            slots: vec![Slot::default()],
            all: vec![Shape::default()],
            words: vec![0; 3],
            strings: StringPool::new(),
        }
    }

    /// Void's record stands in for names and pinned types.
    #[inline]
    pub fn record(&self, id: ShapeId) -> &[u32] {
        let shape = &self.all[id as usize];
        let rest = &self.words[if shape.role == Role::Pinned { 0 } else { shape.start as usize }..];
        &rest[..record_words(Info(rest[1]))]
    }

    #[inline]
    fn find(&self, hash: Hash) -> Option<Slot> {
        let id =
            self.index.find(hash as u64, |&id| self.slots[id as usize].hash == halves(hash))?;
        Some(self.slots[*id as usize])
    }

    /// Adds a shape with no record yet. Without a name it is its own reference.
    fn insert(&mut self, hash: Hash, name: Option<ShapeId>, role: Role) -> Slot {
        let id = self.all.len() as ShapeId;
        let slot = Slot { hash: halves(hash), id, reference: name.unwrap_or(id) };
        self.all.push(Shape { reference: slot.reference, role, ..Shape::default() });
        self.slots.push(slot);
        self.index.insert_unique(hash as u64, id, |&id| self.slots[id as usize].hash[0]);
        slot
    }

    fn insert_type(&mut self, hashes: &Hashes, id: usize) -> Slot {
        let (shape, reference) = (hashes.shape[id], hashes.reference[id]);
        let name = (reference != shape).then(|| {
            self.find(reference).unwrap_or_else(|| self.insert(reference, None, Role::Name)).id
        });
        self.insert(shape, name, hashes.role[id])
    }

    fn store(&mut self, input: &impl Input, record: &[u32], references: &[ShapeId]) -> Result<u32> {
        let (start, info) = (self.words.len(), Info(record[1]));
        if start + record.len() > MAX_INDEX as usize / 4 {
            return Err(Error::limit(format!("the limit is {MAX_INDEX} bytes of distinct types")));
        }
        self.words.extend_from_slice(record);
        for slot in string_slots(info) {
            self.words[start + slot] = self.strings.intern(exact_string(input, record[slot]))?;
        }
        for slot in type_slots(info) {
            self.words[start + slot] = references[record[slot] as usize];
        }
        Ok(start as u32)
    }
}

/// An edge that cannot be told from shapes: its target is not the input's first with its reference.
#[derive(Clone, Copy)]
pub(super) struct Detour {
    pub from: TypeId,
    /// Counts the type slots of the record.
    pub position: u32,
    pub to: TypeId,
}

/// The types of one input.
pub(super) struct Instances {
    pub order: u64,
    pub first_id: TypeId,
    /// The input's own types; any others, after them, came from the base.
    pub own: usize,
    /// The shape of each type, void first. `resolve` turns them into classes.
    pub shapes: Vec<ShapeId>,
    /// In order of `from` and `position`.
    pub detours: Vec<Detour>,
}

#[derive(Default)]
pub(super) struct Scratch {
    references: Vec<ShapeId>,
    missing: Vec<TypeId>,
    /// A bit for each reference; all clear between inputs.
    seen: Vec<u64>,
    is_twin: Vec<bool>,
}

pub(super) fn intern(
    table: &RwLock<Shapes>,
    order: u64,
    input: &impl Input,
    part: Part,
    hashes: &Hashes,
    base: Option<&Digest>,
    scratch: &mut Scratch,
) -> Result<Instances> {
    let Scratch { references, missing, .. } = scratch;
    let mut shapes = vec![0; hashes.shape.len()];
    references.resize(shapes.len(), 0);
    missing.clear();
    let known = table.read().unwrap_or_else(PoisonError::into_inner);
    for id in 1..shapes.len() {
        match known.find(hashes.shape[id]) {
            Some(slot) => (shapes[id], references[id]) = (slot.id, slot.reference),
            None => missing.push(id as TypeId),
        }
    }
    drop(known);
    if !missing.is_empty() {
        let mut table = table.write().unwrap_or_else(PoisonError::into_inner);
        missing.retain(|&id| {
            let known = table.find(hashes.shape[id as usize]);
            let slot = known.unwrap_or_else(|| table.insert_type(hashes, id as usize));
            (shapes[id as usize], references[id as usize]) = (slot.id, slot.reference);
            known.is_none()
        });
        for id in missing.iter().map(|&id| id as usize) {
            let start = match hashes.role[id] {
                Role::Pinned => hashes.pin[id],
                _ => table.store(input, record(input, id as TypeId), references)?,
            };
            let shape = &mut table.all[shapes[id] as usize];
            (shape.start, shape.in_base) =
                (start, base.map_or(0, |base| base.group(hashes.shape[id])));
        }
    }
    let detours = scratch.detours(input, hashes);
    Ok(Instances { order, first_id: part.first_id, own: part.own, shapes, detours })
}

impl Scratch {
    fn detours(&mut self, input: &impl Input, hashes: &Hashes) -> Vec<Detour> {
        let references = &self.references[..=input.offsets().len()];
        let words = references.iter().max().map_or(0, |&last| last as usize / 64 + 1);
        self.seen.resize(words.max(self.seen.len()), 0);
        self.is_twin.clear();
        self.is_twin.extend(references.iter().map(|&reference| {
            let (word, bit) = (&mut self.seen[reference as usize / 64], 1 << (reference % 64));
            std::mem::replace(word, *word | bit) & bit != 0
        }));
        references.iter().for_each(|&reference| self.seen[reference as usize / 64] = 0);
        let mut detours = Vec::new();
        if self.is_twin.contains(&true) {
            let unpinned = |&id: &TypeId| hashes.role[id as usize] != Role::Pinned;
            for from in (1..references.len() as TypeId).filter(unpinned) {
                for (position, to) in (0..).zip(children(record(input, from))) {
                    if self.is_twin[to as usize] {
                        detours.push(Detour { from, position, to });
                    }
                }
            }
        }
        detours.shrink_to_fit();
        detours
    }
}

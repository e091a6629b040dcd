//! The table of distinct shapes, and what remains of an input once it is in there.

use std::sync::{Mutex, PoisonError, RwLock};

use super::digest::Group;
use super::index::Index;
use super::input::{Input, each_child, exact_string, record};
use super::shape::{Hashes, Role};
use super::texts::Texts;
use super::{Digest, Part};
use crate::format::{Info, MAX_INDEX, TypeId, record_words, string_slots, type_slots};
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

/// What the threads of a merge share. Storing records is slow, and must not hold up lookups.
pub(super) struct Table {
    index: RwLock<Index>,
    /// An error once a record did not fit: the index then has shapes that were never stored.
    shapes: Mutex<Result<Shapes>>,
}

impl Table {
    pub fn new() -> Self {
        let shapes =
            Shapes { all: vec![Shape::default()], words: vec![0; 3], strings: Texts::new() };
        Self { index: RwLock::new(Index::new()), shapes: Mutex::new(Ok(shapes)) }
    }

    pub fn into_shapes(self) -> Result<Shapes> {
        self.shapes.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Shapes {
    pub all: Vec<Shape>,
    /// Records whose ids are references, and whose string offsets are ids in `strings`.
    words: Vec<u32>,
    pub strings: Texts,
}

impl Shapes {
    /// Void's record stands in for names and pinned types.
    #[inline]
    pub fn record(&self, id: ShapeId) -> &[u32] {
        let shape = &self.all[id as usize];
        let rest = &self.words[if shape.role == Role::Pinned { 0 } else { shape.start as usize }..];
        &rest[..record_words(Info(rest[1]))]
    }

    /// Threads store their shapes in any order.
    fn set(&mut self, id: ShapeId, shape: Shape) {
        self.all.resize(self.all.len().max(id as usize + 1), Shape::default());
        self.all[id as usize] = shape;
    }

    fn store(&mut self, input: &impl Input, record: &[u32], references: &[ShapeId]) -> Result<u32> {
        let (start, info) = (self.words.len(), Info(record[1]));
        if start + record.len() > MAX_INDEX as usize / 4 {
            return Err(Error::limit(format!("the limit is {MAX_INDEX} bytes of distinct types")));
        }
        self.words.extend_from_slice(record);
        for slot in string_slots(info) {
            self.words[start + slot] = self.strings.add(exact_string(input, record[slot]))?;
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
    table: &Table,
    order: u64,
    input: &impl Input,
    part: Part,
    hashes: &Hashes,
    base: Option<&Digest>,
    scratch: &mut Scratch,
) -> Result<Instances> {
    let Scratch { references, missing, .. } = scratch;
    references.resize(hashes.shape.len(), 0);
    missing.clear();
    let index = table.index.read().unwrap_or_else(PoisonError::into_inner);
    let mut shapes: Vec<_> = hashes.shape.iter().map(|&hash| index.guess(hash)).collect();
    shapes[0] = 0;
    let types = hashes.shape.iter().zip(shapes.iter_mut().zip(&mut references[..]));
    for (id, (&hash, (shape, reference))) in types.enumerate().skip(1) {
        let guess = index.entry(*shape);
        match if guess.is(hash) { Some(guess) } else { index.find(hash) } {
            Some(entry) => (*shape, *reference) = (entry.id, entry.reference),
            None => missing.push(id as TypeId),
        }
    }
    let mut known = index.len();
    drop(index);
    if !missing.is_empty() {
        let mut index = table.index.write().unwrap_or_else(PoisonError::into_inner);
        missing.retain(|&id| {
            let (shape, name) = (hashes.shape[id as usize], hashes.reference[id as usize]);
            let known = index.find(shape);
            let entry = known.unwrap_or_else(|| {
                let name = (name != shape)
                    .then(|| index.find(name).unwrap_or_else(|| index.insert(name, None)).id);
                index.insert(shape, name)
            });
            (shapes[id as usize], references[id as usize]) = (entry.id, entry.reference);
            known.is_none()
        });
        known = index.len();
        drop(index);
        let mut stored = table.shapes.lock().unwrap_or_else(PoisonError::into_inner);
        let store = |stored: &mut Shapes| {
            for id in missing.iter().map(|&id| id as usize) {
                let (role, reference) = (hashes.role[id], references[id]);
                let start = match role {
                    Role::Pinned => hashes.pin[id],
                    _ => stored.store(input, record(input, id as TypeId), references)?,
                };
                let in_base = base.map_or(0, |base| base.group(hashes.shape[id]));
                // For a type with no name, the second replaces the first.
                stored.set(reference, Shape { reference, role: Role::Name, ..Shape::default() });
                stored.set(shapes[id], Shape { start, reference, role, in_base });
            }
            Ok(())
        };
        if let Err(error) = stored.as_mut().map_err(|error| error.clone()).and_then(store) {
            *stored = Err(error.clone());
            return Err(error);
        }
    }
    let detours = scratch.detours(input, hashes, known);
    Ok(Instances { order, first_id: part.first_id, own: part.own, shapes, detours })
}

impl Scratch {
    /// Every reference is below `known`.
    fn detours(&mut self, input: &impl Input, hashes: &Hashes, known: usize) -> Vec<Detour> {
        let references = &self.references[..=input.offsets().len()];
        self.seen.resize(known.div_ceil(64).max(self.seen.len()), 0);
        self.is_twin.clear();
        let seen = &mut self.seen[..];
        for (id, &reference) in references.iter().enumerate() {
            let (word, bit) = (&mut seen[reference as usize / 64], 1 << (reference % 64));
            if std::mem::replace(word, *word | bit) & bit != 0 {
                self.is_twin.resize(references.len(), false);
                self.is_twin[id] = true;
            }
        }
        if seen.len() < references.len() * 4 {
            seen.fill(0);
        } else {
            references.iter().for_each(|&reference| seen[reference as usize / 64] = 0);
        }
        let mut detours = Vec::new();
        if !self.is_twin.is_empty() {
            let unpinned = |&id: &TypeId| hashes.role[id as usize] != Role::Pinned;
            for from in (1..references.len() as TypeId).filter(unpinned) {
                let mut position = 0;
                each_child(record(input, from), |to| {
                    if self.is_twin[to as usize] {
                        detours.push(Detour { from, position, to });
                    }
                    position += 1;
                });
            }
        }
        detours.shrink_to_fit();
        detours
    }
}

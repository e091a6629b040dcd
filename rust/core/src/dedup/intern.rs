//! The table of distinct shapes, and what remains of an input once it is in there.

use std::sync::{Mutex, PoisonError, RwLock};

use super::Part;
use super::digest::Group;
use super::index::Index;
use super::input::{Input, each_child, record};
use super::runs::{Marks, Runs, SETTLED};
use super::shape::{Hashes, Role};
use super::texts::Texts;
use super::tokens::Tokens;
use crate::control::{exclusively, patiently};
use crate::format::{Field, Info, MAX_INDEX, TypeId, record_words, rewrite};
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
    /// For a pinned type, that of one of the types that were pinned to it, or 0.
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
        let shapes = Shapes {
            all: vec![Shape::default()],
            words: vec![0; 3],
            strings: Texts::new(),
            tokens: Tokens::default(),
        };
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
    pub tokens: Tokens,
}

impl Shapes {
    /// Void's record stands in for names and pinned types.
    #[inline]
    pub fn record(&self, id: ShapeId) -> &[u32] {
        let shape = &self.all[id as usize];
        let rest = &self.words[if shape.role == Role::Pinned { 0 } else { shape.start as usize }..];
        &rest[..record_words(Info(rest[1]))]
    }

    /// The size of all the records.
    pub fn words(&self) -> usize {
        self.words.len()
    }

    fn store(&mut self, input: &impl Input, record: &[u32], references: &[ShapeId]) -> Result<u32> {
        let start = self.words.len();
        if start + record.len() > MAX_INDEX as usize / 4 {
            return Err(Error::limit(format!("the limit is {MAX_INDEX} bytes of distinct types")));
        }
        self.words.extend_from_slice(record);
        rewrite(
            &mut self.words[start..],
            #[inline(always)]
            |field, word| match field {
                Field::String => self.strings.add(input.string(word)),
                _ => Ok(references[word as usize]),
            },
        )?;
        self.tokens.note(input, record, &self.words[start..]);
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
    /// The shape of each type, void first; for a settled one, its id in the base.
    pub shapes: Runs,
    /// From `resolve`, by rising id: the class of each type whose shape does not tell it.
    pub classes: Vec<(TypeId, u32)>,
    /// In order of `from` and `position`.
    pub detours: Vec<Detour>,
}

#[derive(Default)]
pub(super) struct Scratch {
    shapes: Vec<ShapeId>,
    references: Vec<ShapeId>,
    missing: Vec<TypeId>,
    runs: Vec<(TypeId, ShapeId)>,
    /// A mark for each reference; all clear between inputs.
    seen: Marks,
}

pub(super) fn intern(
    table: &Table,
    order: u64,
    input: &impl Input,
    part: Part,
    hashes: &Hashes,
    scratch: &mut Scratch,
) -> Result<Instances> {
    let index = patiently(|| table.index.try_read(), || table.index.read());
    scratch.look_up(&index, hashes);
    let mut known = index.len();
    drop(index);
    if !scratch.missing.is_empty() {
        let mut index = patiently(|| table.index.try_write(), || table.index.write());
        exclusively(|| scratch.insert(&mut index, hashes));
        known = index.len();
        drop(index);
        let mut stored = patiently(|| table.shapes.try_lock(), || table.shapes.lock());
        let store =
            |stored: &mut Shapes| exclusively(|| scratch.store(stored, input, hashes, known));
        if let Err(error) = stored.as_mut().map_err(|error| error.clone()).and_then(store) {
            *stored = Err(error.clone());
            return Err(error);
        }
    }
    Ok(Instances {
        order,
        first_id: part.first_id,
        own: part.own,
        shapes: Runs::of(&scratch.shapes, &mut scratch.runs),
        classes: Vec::new(),
        detours: scratch.detours(input, part, hashes, known),
    })
}

impl Scratch {
    #[inline(never)]
    fn look_up(&mut self, index: &Index, hashes: &Hashes) {
        let Self { shapes, references, missing, .. } = self;
        let (all, settled) = (&hashes.shape[..], &hashes.settled[..]);
        references.clear();
        missing.clear();
        if settled.is_empty() {
            shapes.resize(all.len(), 0);
            index.find_all(all, shapes);
            references.extend(shapes.iter().map(|&shape| index.reference(shape)));
            missing.extend((0..).zip(&*shapes).skip(1).filter(|it| *it.1 == 0).map(|it| it.0));
            return;
        }
        shapes.clear();
        shapes.extend(settled.iter().map(|id| id | SETTLED));
        shapes.resize(all.len(), SETTLED);
        shapes[0] = 0;
        references.resize(all.len(), 0);
        for (id, shape) in shapes.iter_mut().enumerate().filter(|it| *it.1 == SETTLED) {
            *shape = index.find(all[id]).unwrap_or(0);
            references[id] = index.reference(*shape);
            missing.extend((*shape == 0).then_some(id as TypeId));
        }
    }

    /// Numbers the missing shapes, and keeps those that no other thread has added meanwhile.
    #[inline(never)]
    fn insert(&mut self, index: &mut Index, hashes: &Hashes) {
        let Self { shapes, references, missing, .. } = self;
        let names = || {
            let ids = missing.iter().map(|&id| id as usize);
            ids.filter(|&id| hashes.reference[id] != hashes.shape[id])
        };
        index.reserve(missing.len() + names().count());
        names().for_each(|id| index.prefetch(hashes.reference[id]));
        // Names come first, so that they break no run of shapes.
        names().for_each(|id| references[id] = index.insert(hashes.reference[id], None).0);
        missing.retain(|&id| {
            let (shape, name) = (hashes.shape[id as usize], references[id as usize]);
            let (number, is_new) = index.insert(shape, (name != 0).then_some(name));
            (shapes[id as usize], references[id as usize]) = (number, index.reference(number));
            is_new
        });
    }

    #[inline(never)]
    fn store(
        &self,
        stored: &mut Shapes,
        input: &impl Input,
        hashes: &Hashes,
        known: usize,
    ) -> Result<()> {
        // Threads store their shapes in any order.
        stored.all.resize(stored.all.len().max(known), Shape::default());
        for id in self.missing.iter().map(|&id| id as usize) {
            let (role, reference) = (hashes.role[id], self.references[id]);
            let start = match role {
                Role::Pinned => hashes.pin[id],
                _ => stored.store(input, record(input, id as TypeId), &self.references)?,
            };
            let in_base = hashes.group.get(id).copied().unwrap_or(0);
            // For a type with no name, the second replaces the first.
            stored.all[reference as usize] =
                Shape { reference, role: Role::Name, ..Shape::default() };
            stored.all[self.shapes[id] as usize] = Shape { start, reference, role, in_base };
        }
        Ok(())
    }

    /// Those of `ids` whose reference an earlier one has too.
    fn twins(&mut self, ids: impl Iterator<Item = TypeId> + Clone) -> Vec<TypeId> {
        let (references, seen) = (&self.references[..], &mut self.seen);
        // A settled type has no reference.
        let ids = ids.filter(|&id| references[id as usize] != 0);
        let twins = ids.clone().filter(|&id| seen.insert(references[id as usize])).collect();
        ids.for_each(|id| _ = seen.take(references[id as usize]));
        twins
    }

    /// Every reference is below `known`.
    #[inline(never)]
    fn detours(
        &mut self,
        input: &impl Input,
        part: Part,
        hashes: &Hashes,
        known: usize,
    ) -> Vec<Detour> {
        self.seen.grow(known);
        let end = input.offsets().len() as TypeId + 1;
        // Two plain types of one shape lead to the same anchors, unless two of those share a name.
        let imported = part.own as TypeId + 1..end;
        if self.twins(hashes.anchors.iter().copied().chain(imported)).is_empty() {
            return Vec::new();
        }
        let (mut is_twin, mut detours) = (vec![false; end as usize], Vec::new());
        self.twins(1..end).into_iter().for_each(|id| is_twin[id as usize] = true);
        for from in (1..end).filter(|&id| {
            hashes.role[id as usize] != Role::Pinned && self.references[id as usize] != 0
        }) {
            let mut position = 0;
            each_child(record(input, from), |to| {
                if is_twin[to as usize] {
                    detours.push(Detour { from, position, to });
                }
                position += 1;
            });
        }
        detours.shrink_to_fit();
        detours
    }
}

//! Numbering the classes, and writing them.

use std::ops::Range;
use std::sync::Arc;

use super::Merged;
use super::intern::Instances;
use super::resolve::{BOUND, ClassId, Classes};
use super::runs::{Marks, Runs, SETTLED};
use super::texts::TextId;
use crate::Result;
use crate::format::{Appender, Field, Info, TypeId, rewrite, type_slots};

/// The new id of each type of one input.
#[derive(Clone)]
pub struct IdMap {
    own: Range<TypeId>,
    new: NewIds,
}

#[derive(Clone)]
enum NewIds {
    Consecutive(TypeId),
    /// Looked up on demand, since most callers never ask.
    ByClass {
        shapes: Runs,
        classes: Vec<(TypeId, ClassId)>,
        ids: Arc<[TypeId]>,
    },
    Composed(Box<IdMap>, Arc<IdMap>),
}

impl IdMap {
    pub(super) fn shifted(own: Range<TypeId>, first_new: TypeId) -> Self {
        Self { own, new: NewIds::Consecutive(first_new) }
    }

    /// This map, and then `next`.
    pub(super) fn then(self, next: Arc<Self>) -> Self {
        Self { own: 0..self.end_id(), new: NewIds::Composed(Box::new(self), next) }
    }

    /// One past the input's last id.
    pub fn end_id(&self) -> TypeId {
        self.own.end
    }

    /// Void and the base's types keep their ids. Panics from `end_id` on.
    #[inline]
    pub fn get(&self, old: TypeId) -> TypeId {
        assert!(old < self.own.end, "the input has no type {old}");
        let Some(index) = old.checked_sub(self.own.start) else { return old };
        match &self.new {
            NewIds::Composed(first, next) => next.get(first.get(old)),
            NewIds::Consecutive(first) => first + index,
            NewIds::ByClass { shapes, classes, ids } => {
                let class = match classes.binary_search_by_key(&(index + 1), |&(id, _)| id) {
                    Ok(position) => classes[position].1 & !BOUND,
                    Err(_) => shapes.get(index + 1),
                };
                if class & SETTLED == 0 { ids[class as usize] } else { class ^ SETTLED }
            }
        }
    }

    /// What `get` gives for each id, which is quicker than asking for each.
    pub fn to_vec(&self) -> Vec<TypeId> {
        let NewIds::ByClass { shapes, classes, ids } = &self.new else {
            return (0..self.end_id()).map(|old| self.get(old)).collect();
        };
        // Void comes first among the shapes, and stands in for the id before the first own one.
        let before = self.own.start - 1;
        let mut all: Vec<_> = (0..before).collect();
        for (_, run) in shapes.iter() {
            match run.start & SETTLED {
                0 => all.extend(&ids[run.start as usize..run.end as usize]),
                _ => all.extend(run.map(|id| id ^ SETTLED)),
            }
        }
        for &(id, class) in classes {
            all[(before + id) as usize] = ids[(class & !BOUND) as usize];
        }
        all[before as usize] = before;
        all.truncate(self.end_id() as usize);
        all
    }
}

/// In place of the first string that equals one, it marks the offset at which that was written.
const WRITTEN: u32 = 1 << 31;

/// `texts` has, for each string, the first that equals it.
pub(super) fn write(
    classes: &Classes,
    in_base: Option<Vec<TypeId>>,
    inputs: Vec<Instances>,
    mut texts: Vec<TextId>,
    mut table: Appender,
) -> Result<Merged> {
    let mut ids = in_base.unwrap_or_else(|| vec![0; classes.len()]);
    let written = number(classes, &inputs, &mut ids, table.next_id());
    texts[0] = WRITTEN;
    let strings = &classes.shapes.strings;
    table.reserve(written.len(), classes.shapes.words(), strings.byte_len());
    let mut record = Vec::new();
    for class in written {
        record.clear();
        record.extend_from_slice(classes.record(class));
        rewrite(
            &mut record,
            #[inline(always)]
            |field, word| {
                // A reference has the id of what it means.
                let Field::String = field else { return Ok(ids[word as usize]) };
                let own = texts[word as usize];
                let first = if own & WRITTEN == 0 { own } else { word };
                if texts[first as usize] & WRITTEN == 0 {
                    texts[first as usize] = WRITTEN | table.distinct_string(strings.get(first))?;
                }
                Result::Ok(texts[first as usize] & !WRITTEN)
            },
        )?;
        if !classes.is_shape(class) {
            for (slot, child) in type_slots(Info(record[1])).zip(classes.children(class)) {
                record[slot] = ids[child as usize];
            }
        }
        table.push(&record)?;
    }
    let ids: Arc<[TypeId]> = ids.into();
    let id_maps = inputs.into_iter().map(|input| IdMap {
        own: input.first_id..input.first_id + input.own as TypeId,
        new: NewIds::ByClass { shapes: input.shapes, classes: input.classes, ids: ids.clone() },
    });
    Ok(Merged { id_maps: id_maps.collect(), btf: table.finish()? })
}

/// Gives ids to the classes that have none, in order of first appearance, and lists those.
fn number(
    classes: &Classes,
    inputs: &[Instances],
    ids: &mut [TypeId],
    first_id: TypeId,
) -> Vec<ClassId> {
    let is_alias =
        |class: usize| classes.meaning.get(class).is_some_and(|&meant| meant as usize != class);
    let mut waiting = Marks::new(ids.len());
    for (class, &id) in ids.iter().enumerate().skip(1) {
        waiting.set_if(class as ClassId, id == 0 && !is_alias(class));
    }
    let (mut written, mut new) = (Vec::with_capacity(ids.len()), Vec::new());
    for input in inputs {
        for (first_id, shapes) in input.shapes.merged() {
            let mut start = shapes.start;
            while let Some(shape) = waiting.first_in(start..shapes.end) {
                waiting.take(shape);
                new.push((first_id + (shape - shapes.start), shape));
                start = shape + 1;
            }
        }
        // A bound declaration is out of range: its definition has a place of its own.
        new.extend(input.classes.iter().filter(|&&(_, class)| waiting.take(class)));
        new.sort_by_key(|&(id, _)| id);
        for (_, class) in new.drain(..) {
            ids[class as usize] = first_id + written.len() as TypeId;
            written.push(class);
        }
    }
    for (id, &meant) in classes.meaning.iter().enumerate() {
        ids[id] = ids[meant as usize];
    }
    written
}

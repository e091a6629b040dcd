//! Numbering the classes, and writing them.

use std::ops::Range;
use std::sync::Arc;

use super::Merged;
use super::intern::Instances;
use super::resolve::{BOUND, ClassId, Classes};
use super::texts::TextId;
use crate::Result;
use crate::format::{Appender, Info, TypeId, string_slots, type_slots};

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
        classes: Vec<ClassId>,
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
            NewIds::ByClass { classes, ids } => {
                ids[(classes[index as usize + 1] & !BOUND) as usize]
            }
        }
    }
}

pub(super) fn write(
    classes: &Classes,
    in_base: Option<Vec<TypeId>>,
    inputs: Vec<Instances>,
    first_texts: &[TextId],
    mut table: Appender,
) -> Result<Merged> {
    let mut ids = in_base.unwrap_or_else(|| vec![0; classes.len()]);
    let written = number(classes, &inputs, &mut ids, table.next_id());
    let mut offsets = vec![0; classes.shapes.strings.len()];
    let mut record = Vec::new();
    for class in written {
        record.clear();
        record.extend_from_slice(classes.record(class));
        let info = Info(record[1]);
        for slot in string_slots(info) {
            let number = first_texts[record[slot] as usize];
            let offset = &mut offsets[number as usize];
            if number != 0 && *offset == 0 {
                *offset = table.distinct_string(classes.shapes.strings.get(number))?;
            }
            record[slot] = *offset;
        }
        if classes.is_shape(class) {
            // A reference has the id of what it means.
            type_slots(info).for_each(|slot| record[slot] = ids[record[slot] as usize]);
        } else {
            for (slot, child) in type_slots(info).zip(classes.children(class)) {
                record[slot] = ids[child as usize];
            }
        }
        table.push(&record)?;
    }
    let ids: Arc<[TypeId]> = ids.into();
    let id_maps = inputs.into_iter().map(|input| IdMap {
        own: input.first_id..input.first_id + input.own as TypeId,
        new: NewIds::ByClass { classes: input.shapes, ids: ids.clone() },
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
    let mut waiting: Vec<bool> =
        (0..ids.len()).map(|class| class != 0 && ids[class] == 0 && !is_alias(class)).collect();
    let mut written = Vec::new();
    for input in inputs {
        for &class in &input.shapes {
            // A bound declaration is out of range: its definition has a place of its own.
            if waiting.get(class as usize) == Some(&true) {
                waiting[class as usize] = false;
                ids[class as usize] = first_id + written.len() as TypeId;
                written.push(class);
            }
        }
    }
    for (id, &meant) in classes.meaning.iter().enumerate() {
        ids[id] = ids[meant as usize];
    }
    written
}

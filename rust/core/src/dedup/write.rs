//! Numbering the classes, and writing them.

use std::ops::Range;
use std::sync::Arc;

use super::WORTH_A_THREAD;
use super::intern::Instances;
use super::resolve::{BOUND, ClassId, Classes};
use super::runs::{Marks, Runs, SETTLED};
use super::texts::TextId;
use crate::format::{Appender, Field, Info, TypeId, rewrite, string_slots, type_slots};
use crate::{Control, Result};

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
        ids: Arc<Vec<TypeId>>,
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

/// Marks the offset at which a string was written, in place of the first string that equals it.
const WRITTEN: u32 = 1 << 31;

/// Fills `table`. `texts` has, for each string, the first that equals it.
pub(super) fn write(
    classes: &Classes,
    in_base: Option<Vec<TypeId>>,
    inputs: Vec<Instances>,
    mut texts: Vec<TextId>,
    table: &mut Appender,
    control: &Control,
) -> Result<Vec<IdMap>> {
    let mut ids = in_base.unwrap_or_else(|| vec![0; classes.len()]);
    let written = number(classes, &inputs, &mut ids, table.next_id());
    let (base, byte_order) = (table.base().cloned(), table.byte_order());
    let (has_strings, records) = control.both(
        texts.len() >= WORTH_A_THREAD,
        || write_strings(classes, &written, &mut texts, table),
        || write_records(classes, &written, &ids, Appender::new(base.clone(), byte_order)),
    );
    has_strings?;
    table.adopt(records?, |text| texts[text as usize] & !WRITTEN)?;
    let ids = Arc::new(ids);
    let id_maps = inputs.into_iter().map(|input| IdMap {
        own: input.first_id..input.first_id + input.own as TypeId,
        new: NewIds::ByClass { shapes: input.shapes, classes: input.classes, ids: ids.clone() },
    });
    Ok(id_maps.collect())
}

/// Leaves the offset of each string that is used in `texts`.
fn write_strings(
    classes: &Classes,
    written: &[ClassId],
    texts: &mut [TextId],
    table: &mut Appender,
) -> Result<()> {
    let strings = &classes.shapes.strings;
    table.reserve(0, 0, strings.byte_len());
    texts[0] = WRITTEN;
    for &class in written {
        let record = classes.record(class);
        for text in string_slots(Info(record[1])).map(|slot| record[slot] as usize) {
            let first = if texts[text] & WRITTEN == 0 { texts[text] as usize } else { text };
            if texts[first] & WRITTEN == 0 {
                texts[first] = WRITTEN | table.distinct_string(strings.get(first as TextId))?;
            }
            texts[text] = texts[first];
        }
    }
    Ok(())
}

/// The records keep the numbers of their strings.
fn write_records(
    classes: &Classes,
    written: &[ClassId],
    ids: &[TypeId],
    mut table: Appender,
) -> Result<Appender> {
    table.reserve(written.len(), classes.shapes.words(), classes.shapes.strings.byte_len());
    for &class in written {
        let id = table.push(classes.record(class))?;
        let record = table.record_mut(id);
        if classes.is_shape(class) {
            // A reference has the id of what it means.
            rewrite(
                record,
                #[inline(always)]
                |field, word| Ok(if let Field::Type = field { ids[word as usize] } else { word }),
            )?;
        } else {
            for (slot, child) in type_slots(Info(record[1])).zip(classes.children(class)) {
                record[slot] = ids[child as usize];
            }
        }
    }
    Ok(table)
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

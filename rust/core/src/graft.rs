//! Copying types from other tables into a small one, pruned as LLVM's BPF back end prunes.
//!
//! `task_struct` reaches most of a kernel through its pointers. LLVM stops at a named struct or
//! union behind a member's pointer, and writes a declaration, unless something else needs that
//! type whole. It does not stop behind a tagged pointer, an array element or a parameter.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::dedup::{IdMap, Input, Merger, Scratch, dedup};
use crate::format::{
    Appender, Btf, Info, Kind, MAX_INDEX, Type, TypeId, record_words, string_slots, type_slots,
};
use crate::query::Index;
use crate::{Control, Error, Result};

/// How a type was reached. Each depth copies at least what those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    BehindMemberPointer,
    Member,
    Whole,
    /// What its members point to, such as a map's key and value, is whole too.
    MapDefinition,
    Everything,
}

/// A type to copy, and the record of the small table that stands in for it.
pub struct Wanted<'a> {
    pub stand_in: TypeId,
    pub source: &'a Index,
    pub id: TypeId,
    pub depth: Depth,
}

/// `own` with its stand-ins replaced by copies and deduplicated, and the new id of each of its types.
pub fn graft(own: &Btf, wanted: &[Wanted<'_>], control: &Control) -> Result<(Btf, Vec<TypeId>)> {
    let first_id = own.first_id();
    let mut selections: Vec<Selection> = Vec::new();
    let mut selection_of = HashMap::new();
    let mut replacements = vec![None; own.own_ids().len()];
    for want in wanted {
        let index =
            *selection_of.entry(std::ptr::from_ref(want.source.btf())).or_insert_with(|| {
                selections.push(Selection::new(want.source, own));
                selections.len() - 1
            });
        selections[index].reach(want.source.btf().try_get(want.id)?.id, want.depth);
        if let Some(position) = want.stand_in.checked_sub(first_id)
            && let Some(replacement) = replacements.get_mut(position as usize)
        {
            *replacement = Some((index, want.id));
        }
    }

    // The kept records come first, then each source's.
    let kept = replacements.iter().filter(|replacement| replacement.is_none()).count();
    let mut next_copy = first_id + kept as TypeId;
    let orders: Vec<_> = selections.iter_mut().map(|it| it.number(&mut next_copy)).collect();
    let mut next_kept = first_id..;
    let new_ids: Vec<TypeId> = (replacements.iter())
        .filter_map(|replacement| match *replacement {
            Some((index, id)) => Some(selections[index].new_id(id)),
            None => next_kept.next(),
        })
        .collect();

    let mut draft = Draft::default();
    let new_id = |id: TypeId| id.checked_sub(first_id).map_or(id, |at| new_ids[at as usize]);
    for (ty, _) in own.own_types().zip(&replacements).filter(|(_, it)| it.is_none()) {
        draft.push(ty.btf, ty.words, new_id)?;
    }
    for (selection, order) in selections.iter().zip(orders) {
        order.into_iter().try_for_each(|id| selection.copy(id, &mut draft))?;
    }
    let (btf, merged) = draft.dedup(own, control)?;
    Ok((btf, new_ids.into_iter().map(|id| merged.get(id)).collect()))
}

/// Renumbered records whose strings stay in their sources, so that only dedup copies them.
#[derive(Default)]
struct Draft<'a> {
    words: Vec<u32>,
    offsets: Vec<u32>,
    /// A record's string words index this. Each runs on to the end of its source's section.
    strings: Vec<&'a [u8]>,
}

impl<'a> Draft<'a> {
    fn push(
        &mut self,
        btf: &'a Btf,
        record: &[u32],
        new_id: impl Fn(TypeId) -> TypeId,
    ) -> Result<()> {
        let (start, info) = (self.words.len(), Info(record[1]));
        if info.kind() == Kind::Unknown {
            btf.require_known_kinds()?;
        }
        if start + record.len() > MAX_INDEX as usize / 4 {
            return Err(Error::limit(format!("the limit is {MAX_INDEX} bytes of types")));
        }
        self.offsets.push(start as u32);
        self.words.extend_from_slice(record);
        for slot in string_slots(info) {
            let (section, at) = btf.locate_string(record[slot]);
            self.words[start + slot] = self.strings.len() as u32;
            self.strings.push(&section[at..]);
        }
        for slot in type_slots(info) {
            self.words[start + slot] = new_id(record[slot]);
        }
        Ok(())
    }

    /// The result has the base, byte order and pointer size of `like`.
    fn dedup(mut self, like: &Btf, control: &Control) -> Result<(Btf, IdMap)> {
        let Some(base) = like.base() else {
            let merger = Merger::new(None);
            merger.add(0, &self, &mut Scratch::default())?;
            let mut merged =
                merger.finish(like.byte_order(), like.known_pointer_size(), control)?;
            return Ok((merged.btf, merged.id_maps.remove(0)));
        };
        // Only a table can refer to a base.
        let mut table = Appender::new(Some(base.clone()), like.byte_order());
        table.set_pointer_size(like.known_pointer_size());
        for &start in &self.offsets {
            let rest = &mut self.words[start as usize..];
            let info = Info(rest[1]);
            for slot in string_slots(info) {
                let text = self.strings[rest[slot] as usize].split(|&byte| byte == 0).next();
                rest[slot] = table.string(text.unwrap_or_default())?;
            }
            table.push(&rest[..record_words(info)])?;
        }
        dedup(&table.finish()?, control)
    }
}

impl Input for Draft<'_> {
    fn words(&self) -> &[u32] {
        &self.words
    }

    fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    fn string(&self, offset: u32) -> &[u8] {
        self.strings[offset as usize]
    }
}

/// What is copied from one table.
struct Selection<'a> {
    source: &'a Index,
    /// Ids below this are void, or in a base that the result shares, and stay as they are.
    first_copied: TypeId,
    reached: HashMap<TypeId, (Depth, TypeId)>,
}

impl<'a> Selection<'a> {
    fn new(source: &'a Index, own: &Btf) -> Self {
        let is_shared = |table: &&Btf| source.btf().chain().any(|it| std::ptr::eq(it, *table));
        let first_copied = own.chain().skip(1).find(is_shared).map_or(1, Btf::end_id);
        Self { source, first_copied, reached: HashMap::with_capacity(512) }
    }

    fn reach(&mut self, root: TypeId, depth: Depth) {
        let btf = self.source.btf();
        let mut pending = vec![(root, depth)];
        while let Some((id, depth)) = pending.pop() {
            if id < self.first_copied {
                continue;
            }
            match self.reached.entry(id) {
                Entry::Occupied(known) if known.get().0 >= depth => continue,
                entry => entry.insert((depth, 0)),
            };
            let ty = btf.get(id);
            if is_pruned(ty, depth) {
                continue;
            }
            pending.extend(ty.references().map(|next| (next, depth_below(ty, depth, next))));
            if ty.kind().is_composite() || ty.kind() == Kind::Typedef {
                pending.extend(self.source.all_decl_tags(id).map(|tag| (tag.id, Depth::Member)));
            }
        }
    }

    /// Gives out new ids in the source's order, and returns the old ones in that order.
    fn number(&mut self, next_id: &mut TypeId) -> Vec<TypeId> {
        let mut entries: Vec<_> = self.reached.iter_mut().map(|(&id, it)| (id, it)).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        for (_, (_, new_id)) in &mut entries {
            *new_id = *next_id;
            *next_id += 1;
        }
        entries.into_iter().map(|entry| entry.0).collect()
    }

    fn new_id(&self, id: TypeId) -> TypeId {
        self.reached.get(&id).map_or(id, |&(_, new_id)| new_id)
    }

    fn copy(&self, id: TypeId, draft: &mut Draft<'a>) -> Result<()> {
        let ty = self.source.btf().get(id);
        let declaration = Info::new(Kind::Fwd, ty.kind() == Kind::Union, 0);
        match declaration.filter(|_| is_pruned(ty, self.reached[&id].0)) {
            Some(info) => draft.push(ty.btf, &[ty.name_offset(), info.0, 0], |id| id),
            None => draft.push(ty.btf, ty.words, |id| self.new_id(id)),
        }
    }
}

fn is_pruned(ty: Type<'_>, depth: Depth) -> bool {
    depth == Depth::BehindMemberPointer && ty.kind().is_composite() && !ty.name().is_empty()
}

/// The depth of `next`, which `ty` refers to.
fn depth_below(ty: Type<'_>, depth: Depth, next: TypeId) -> Depth {
    let next_kind = || ty.btf.get(next).kind();
    match (ty.kind(), depth) {
        // A tag is reached from its target, which needs no more for it.
        (Kind::DeclTag, _) => Depth::BehindMemberPointer,
        (_, Depth::Everything) => Depth::Everything,
        (Kind::Struct | Kind::Union, Depth::MapDefinition) => match next_kind() {
            // An array of inner maps, or a definition inside a wrapper.
            Kind::Array | Kind::Struct | Kind::Union => Depth::MapDefinition,
            _ => Depth::Whole,
        },
        (Kind::Struct | Kind::Union, _) => Depth::Member,
        (Kind::Ptr, Depth::Member) if next_kind() != Kind::TypeTag => Depth::BehindMemberPointer,
        (Kind::FuncProto, _) => Depth::Whole,
        (Kind::Array, _) => depth.max(Depth::Whole),
        _ => depth,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::format::ByteOrder;

    #[test]
    fn a_table_can_be_its_own_source() {
        let mut table = Appender::new(None, ByteOrder::NATIVE);
        for name in [b"a", b"b", b"c"] {
            table.add(Kind::Fwd, name, false, 0, 0, &[]).unwrap();
        }
        let source = Index::new(Arc::new(table.finish().unwrap()));
        let wanted = Wanted { stand_in: 1, source: &source, id: 2, depth: Depth::Whole };
        let (btf, ids) = graft(source.btf(), &[wanted], &Control::new(Some(1))).unwrap();
        let names: Vec<_> = ids.into_iter().map(|id| btf.get(id).name()).collect();
        assert_eq!(names, [b"b", b"b", b"c"]);
    }
}

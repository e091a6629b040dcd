//! Copying types from other tables into a small one, pruned as LLVM's BPF back end prunes.

use hashbrown::HashMap;

use super::prune::{Depth, reach};
use crate::dedup::{IdMap, Input, Merger, Scratch, dedup};
use crate::format::{
    Appender, Btf, Info, Kind, MAX_INDEX, TypeId, record_words, scope, string_slots, type_slots,
};
use crate::query::Index;
use crate::{Control, Error, Result};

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
    let mut sources: Vec<(&Index, Vec<_>)> = Vec::new();
    let mut index_of = HashMap::new();
    let mut replacements = vec![None; own.own_ids().len()];
    for want in wanted {
        let index = *index_of.entry(std::ptr::from_ref(want.source.btf())).or_insert_with(|| {
            sources.push((want.source, Vec::new()));
            sources.len() - 1
        });
        sources[index].1.push((want.source.btf().try_get(want.id)?.id, want.depth));
        if let Some(position) = want.stand_in.checked_sub(first_id)
            && let Some(replacement) = replacements.get_mut(position as usize)
        {
            *replacement = Some((index, want.id));
        }
    }

    // The kept records come first, then each source's.
    let kept = replacements.iter().filter(|replacement| replacement.is_none()).count();
    let mut next_copy = first_id + kept as TypeId;
    let selections: Vec<_> = (sources.into_iter())
        .map(|(source, roots)| Selection::new(source, roots, own, &mut next_copy))
        .collect();
    let mut next_kept = first_id..;
    let new_ids: Vec<TypeId> = (replacements.iter())
        .filter_map(|replacement| match *replacement {
            Some((index, id)) => Some(selections[index].new_id(id)),
            None => next_kept.next(),
        })
        .collect();

    let mut draft = Draft { words: Vec::new(), offsets: Vec::new(), strings: vec![b""] };
    let new_id = |id: TypeId| id.checked_sub(first_id).map_or(id, |at| new_ids[at as usize]);
    for (ty, _) in own.own_types().zip(&replacements).filter(|(_, it)| it.is_none()) {
        draft.push(ty.btf, ty.words, new_id)?;
    }
    selections.iter().try_for_each(|selection| selection.copy(&mut draft))?;
    let (btf, merged) = draft.dedup(own, control)?;
    Ok((btf, new_ids.into_iter().map(|id| merged.get(id)).collect()))
}

/// Renumbered records whose strings stay in their sources, so that only dedup copies them.
struct Draft<'a> {
    words: Vec<u32>,
    offsets: Vec<u32>,
    /// A record's string words index this. The first is empty, and each other runs on to the end of
    /// its source's section.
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
    source: &'a Btf,
    /// In the source's order.
    copied: Vec<(TypeId, Depth)>,
    new_ids: HashMap<TypeId, TypeId>,
    /// The qualified names of the pruned types whose bare name could be bound to a namesake.
    declared_as: HashMap<TypeId, Vec<u8>>,
}

impl<'a> Selection<'a> {
    fn new(index: &'a Index, roots: Vec<(TypeId, Depth)>, own: &Btf, next_id: &mut TypeId) -> Self {
        let source: &Btf = index.btf();
        // Void, and the types of a base that the result shares, stay as they are.
        let is_shared = |table: &&Btf| source.chain().any(|it| std::ptr::eq(it, *table));
        let first_copied = own.chain().skip(1).find(is_shared).map_or(1, Btf::end_id);
        let (mut copied, mut declared_as) = (Vec::new(), HashMap::new());
        for (id, depth) in reach(source, first_copied, roots) {
            copied.push((id, depth));
            let ty = source.get(id);
            if depth.prunes(ty)
                && index.all_decl_tags(id).any(|tag| scope::given_by(tag).is_some())
                && source.ids_named_of(ty.name(), [Kind::Struct, Kind::Union]).len() > 1
            {
                declared_as.insert(id, index.qualified_name(ty).into_owned());
            }
            if !depth.prunes(ty) && (ty.kind().is_composite() || ty.kind() == Kind::Typedef) {
                copied.extend(index.all_decl_tags(id).map(|tag| (tag.id, depth)));
            }
        }
        copied.sort_unstable();
        copied.dedup_by_key(|&mut (id, _)| id);
        let new_ids = copied.iter().map(|&(id, _)| id).zip(*next_id..).collect();
        *next_id += copied.len() as TypeId;
        Self { source, copied, new_ids, declared_as }
    }

    fn new_id(&self, id: TypeId) -> TypeId {
        self.new_ids.get(&id).copied().unwrap_or(id)
    }

    fn copy<'s>(&'s self, draft: &mut Draft<'s>) -> Result<()> {
        self.copied.iter().try_for_each(|&(id, depth)| {
            let ty = self.source.get(id);
            match Info::new(Kind::Fwd, ty.kind() == Kind::Union, 0).filter(|_| depth.prunes(ty)) {
                Some(info) => {
                    draft.push(ty.btf, &[ty.name_offset(), info.0, 0], |id| id)?;
                    if let Some((name, last)) =
                        self.declared_as.get(&id).zip(draft.strings.last_mut())
                    {
                        *last = name;
                    }
                    Ok(())
                }
                None => draft.push(ty.btf, ty.words, |id| self.new_id(id)),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::format::ByteOrder;
    use crate::format::sketch::sketch;

    #[test]
    fn the_first_record_keeps_its_name() {
        let own = sketch("struct list next:2; ptr 3; fwd list", None);
        let (btf, ids) = graft(&own, &[], &Control::new(Some(1))).unwrap();
        assert_eq!((btf.get(1).name(), ids), (&b"list"[..], vec![1, 2, 1]));
    }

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

//! What dedup reads: records numbered from 1, and their strings.

use std::sync::Arc;

use hashbrown::HashMap;
use wide::u8x16;

use super::{Digest, Part};
use crate::format::{Btf, Field, Info, Kind, TypeId, record_words, string_at, type_slots};

/// Records of known kinds, in native byte order, whose ids are all in range.
pub trait Input {
    fn words(&self) -> &[u32];

    /// Where each record starts in `words`; the first has id 1.
    fn offsets(&self) -> &[u32];

    /// Any key will do for an offset, but 0 is empty. A NUL byte ends the string, so the slice may
    /// run on past it: that is the quickest form, since it spares the search for the end.
    fn string(&self, offset: u32) -> &[u8];

    /// It must be the same for all inputs of a merge, which then has no base.
    fn has_tokens(&self) -> bool {
        false
    }

    /// The name of a member or an enumerator and 0, or else an empty one and its token.
    #[inline(always)]
    fn item_name(&self, offset: u32) -> (&[u8], u32) {
        (self.string(offset), 0)
    }
}

/// The words from a record's start on.
#[inline(always)]
pub(super) fn words_from(input: &impl Input, id: TypeId) -> &[u32] {
    &input.words()[input.offsets()[id as usize - 1] as usize..]
}

#[inline]
pub(super) fn record(input: &impl Input, id: TypeId) -> &[u32] {
    let rest = words_from(input, id);
    &rest[..record_words(Info(rest[1]))]
}

#[inline]
pub(super) fn children(record: &[u32]) -> impl ExactSizeIterator<Item = u32> + Clone {
    type_slots(Info(record[1])).map(|slot| record[slot])
}

/// As `children`, for the walks that see every record.
#[inline(always)]
pub(super) fn each_child(record: &[u32], mut visit: impl FnMut(u32)) {
    each_child_at(
        record,
        #[inline(always)]
        |_, child| visit(child),
    );
}

/// As `each_child`, with the position of each one's word.
#[inline(always)]
pub(super) fn each_child_at(record: &[u32], mut visit: impl FnMut(usize, u32)) {
    Info(record[1]).with_layout(
        #[inline(always)]
        |layout| {
            // The walk leaves out the info word, which comes before any id.
            let mut slot = 0;
            layout.walk(
                record,
                #[inline(always)]
                |field, word| {
                    slot += 1;
                    if let Field::Type = field {
                        visit(slot, word);
                    }
                },
            );
        },
    );
}

/// A name is read as a block of this size, which beats a loop up to its end.
pub(super) const BLOCK: usize = 32;

/// A bit for each NUL byte.
#[inline(always)]
pub(super) fn nuls_of(block: &[u8; BLOCK]) -> u32 {
    let nuls = |half| bytemuck::pod_read_unaligned::<u8x16>(half).simd_eq(u8x16::ZERO).to_bitmask();
    nuls(&block[..16]) | nuls(&block[16..]) << 16
}

pub(super) fn exact_string(input: &impl Input, offset: u32) -> &[u8] {
    string_at(input.string(offset), 0)
}

/// A standalone table, read where it is.
pub(super) struct Whole<'a> {
    words: &'a [u32],
    offsets: &'a [u32],
    strings: &'a [u8],
}

impl<'a> Whole<'a> {
    pub fn new(btf: &'a Btf) -> Self {
        Self { words: btf.words(), offsets: btf.offsets(), strings: btf.strings() }
    }
}

impl Input for Whole<'_> {
    #[inline]
    fn words(&self) -> &[u32] {
        self.words
    }

    #[inline]
    fn offsets(&self) -> &[u32] {
        self.offsets
    }

    #[inline]
    fn string(&self, offset: u32) -> &[u8] {
        &self.strings[offset as usize..]
    }
}

/// The first id of `btf` that `base` does not hold too.
pub(super) fn first_unshared_id(btf: &Btf, base: Option<&Arc<Btf>>) -> TypeId {
    let same = |a: &Btf, b: &Btf| {
        std::ptr::eq(a, b) || a.words() == b.words() && a.strings() == b.strings()
    };
    let same_chain = |a: &Btf, b: &Btf| {
        a.own_ids() == b.own_ids() && a.chain().zip(b.chain()).all(|(a, b)| same(a, b))
    };
    let is_shared =
        |table: &&Btf| base.is_some_and(|base| base.chain().any(|b| same_chain(table, b)));
    btf.chain().skip(1).find(is_shared).map_or(1, Btf::end_id)
}

/// A split table as a standalone input.
///
/// The base's types that it uses follow its own, as far as the nearest anchors and places. Each of
/// those is a record of kind void, which stands for the base's type.
pub(super) struct Flattened<'a> {
    btf: &'a Btf,
    first_id: TypeId,
    words: Vec<u32>,
    offsets: Vec<u32>,
    imported: Vec<TypeId>,
}

impl<'a> Flattened<'a> {
    pub fn new(btf: &'a Btf, base: Option<&Digest>) -> Self {
        let first_id = first_unshared_id(btf, base.map(Digest::btf));
        let own = btf.end_id() - first_id;
        let mut flat =
            Self { btf, first_id, words: Vec::new(), offsets: Vec::new(), imported: Vec::new() };
        let mut new_ids = HashMap::new();
        while flat.offsets.len() < own as usize + flat.imported.len() {
            let (position, start) = (flat.offsets.len(), flat.words.len());
            flat.offsets.push(start as u32);
            let import = position.checked_sub(own as usize).map(|index| flat.imported[index]);
            if import.zip(base).is_some_and(|(id, base)| base.stands_alone(id)) {
                flat.words.extend([0, Kind::Void as u32, 0]);
                continue;
            }
            let ty = btf.get(import.unwrap_or(first_id + position as u32));
            flat.words.extend(ty.words);
            for slot in type_slots(ty.info()) {
                flat.words[start + slot] = match ty.words[slot] {
                    0 => 0,
                    id if id >= first_id => id - first_id + 1,
                    id => *new_ids.entry(id).or_insert_with(|| {
                        flat.imported.push(id);
                        own + flat.imported.len() as u32
                    }),
                };
            }
        }
        flat
    }

    pub fn part(&self) -> Part<'_> {
        let own = self.offsets.len() - self.imported.len();
        Part { first_id: self.first_id, own, imported: &self.imported }
    }
}

impl Input for Flattened<'_> {
    fn words(&self) -> &[u32] {
        &self.words
    }

    fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    fn string(&self, offset: u32) -> &[u8] {
        let (strings, at) = self.btf.locate_string(offset);
        &strings[at..]
    }
}

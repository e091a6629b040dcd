//! The type table: the wire form in native byte order, with an index from id to record.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::names::Names;
use super::strings::{StringIndex, string_at};
use super::{Buffer, ByteOrder, Header, Info, Kind, StrOffset, Type, TypeId};
use crate::{Error, Result};

/// An immutable table. Every id and string offset in it is in range; cycles are possible.
pub struct Btf {
    /// The whole blob. Only its type section is in native byte order.
    pub(super) blob: Buffer,
    pub(super) header: Header,
    /// The word at which each own record starts in the type section, then the section's end.
    pub(super) starts: Vec<u32>,
    pub(super) base: Option<Arc<Btf>>,
    pub(super) first_id: TypeId,
    pub(super) first_string: StrOffset,
    /// The first record whose kind is known only from the layout section.
    pub(super) unknown: Option<TypeId>,
    pub(super) has_long_strings: bool,
    pub(super) pointer_size: OnceLock<Option<u32>>,
    pub(super) is_distilled: OnceLock<bool>,
    pub(super) names: Names,
    pub(super) string_index: OnceLock<StringIndex>,
    pub(crate) as_base: AsBase,
}

/// What dedup remembers of a table that others are split on.
#[derive(Default)]
pub(crate) struct AsBase {
    pub was_used: AtomicBool,
    pub digest: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Btf {
    pub fn base(&self) -> Option<&Arc<Btf>> {
        self.base.as_ref()
    }

    /// This table, then its base, then that one's base.
    pub fn chain(&self) -> impl Iterator<Item = &Btf> {
        std::iter::successors(Some(self), |table| table.base.as_deref())
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.header.byte_order
    }

    /// The length of what `to_bytes` gives.
    pub fn byte_len(&self) -> usize {
        self.blob.bytes().len()
    }

    #[inline]
    pub fn first_id(&self) -> TypeId {
        self.first_id
    }

    /// One past the last id, which is the number of types with void and the base's.
    #[inline]
    pub fn end_id(&self) -> TypeId {
        self.first_id + self.starts.len() as u32 - 1
    }

    pub fn own_ids(&self) -> Range<TypeId> {
        self.first_id..self.end_id()
    }

    pub fn own_types(&self) -> impl ExactSizeIterator<Item = Type<'_>> + DoubleEndedIterator {
        self.own_ids().map(|id| self.get(id))
    }

    /// Visits the own types of some kinds, which are picked from each run without a branch.
    #[inline(always)]
    pub(super) fn each_of<const N: usize>(&self, kinds: [Kind; N], mut visit: impl FnMut(TypeId)) {
        const RUN: usize = 256;
        let (words, mut picked) = (self.words(), [0u8; RUN]);
        for (first, run) in self.own_ids().step_by(RUN).zip(self.offsets().chunks(RUN)) {
            let mut count = 0;
            for (position, &start) in run.iter().enumerate() {
                picked[count % RUN] = position as u8;
                count += usize::from(Info(words[start as usize + 1]).is_any(kinds));
            }
            picked[..count].iter().for_each(|&at| visit(first + u32::from(at)));
        }
    }

    /// Every type but void, the base's first.
    pub fn all_types(&self) -> impl ExactSizeIterator<Item = Type<'_>> + DoubleEndedIterator {
        (1..self.end_id()).map(|id| self.get(id))
    }

    /// The type of an id that this table or its base holds; 0 gives void.
    ///
    /// Panics if it is out of range: for an id from elsewhere use `try_get`.
    #[inline]
    pub fn get(&self, id: TypeId) -> Type<'_> {
        let mut table = self;
        while id < table.first_id {
            match &table.base {
                Some(base) => table = base,
                None => return Type { btf: self, id, words: &[0; 3] },
            }
        }
        let index = (id - table.first_id) as usize;
        let record = table.starts[index] as usize..table.starts[index + 1] as usize;
        Type { btf: self, id, words: &table.words()[record] }
    }

    pub fn try_get(&self, id: TypeId) -> Result<Type<'_>> {
        if id >= self.end_id() {
            let last = self.end_id() - 1;
            return Err(Error::format(format!("there is no type [{id}]: the last is [{last}]")));
        }
        Ok(self.get(id))
    }

    /// The own type section.
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.blob.words()[self.header.types.start / 4..self.header.types.end / 4]
    }

    /// Where each own record starts in `words`.
    #[inline]
    pub fn offsets(&self) -> &[u32] {
        &self.starts[..self.starts.len() - 1]
    }

    /// The own string section.
    #[inline]
    pub fn strings(&self) -> &[u8] {
        &self.blob.bytes()[self.header.strings.clone()]
    }

    #[inline]
    pub fn first_string(&self) -> StrOffset {
        self.first_string
    }

    /// One past the last string offset.
    #[inline]
    pub fn end_string(&self) -> StrOffset {
        self.first_string + self.header.strings.len() as u32
    }

    /// The section that holds `offset`, and the position in it.
    #[inline]
    pub fn locate_string(&self, offset: StrOffset) -> (&[u8], usize) {
        let mut table = self;
        while let Some(base) = table.base.as_deref().filter(|_| offset < table.first_string) {
            table = base;
        }
        (table.strings(), (offset - table.first_string) as usize)
    }

    /// Empty if `offset` is out of range. It need not be UTF-8.
    #[inline]
    pub fn string(&self, offset: StrOffset) -> &[u8] {
        let (strings, at) = self.locate_string(offset);
        string_at(strings, at)
    }

    /// As `string`, reading no more than `most` bytes of it.
    #[inline]
    pub fn string_start(&self, offset: StrOffset, most: usize) -> &[u8] {
        let (strings, at) = self.locate_string(offset);
        string_at(&strings[..strings.len().min(at + most)], at)
    }

    pub(super) fn find_string(&self, text: &[u8], hash: u32) -> Option<StrOffset> {
        self.chain().find_map(|table| {
            let index = table.string_index.get_or_init(|| StringIndex::of(table.strings()));
            Some(table.first_string + index.find(table.strings(), text, hash)?)
        })
    }

    /// Refuses a table with a kind whose words have no known meaning, so that none is misread.
    pub fn require_known_kinds(&self) -> Result<()> {
        let Some(id) = self.chain().find_map(|table| table.unknown) else { return Ok(()) };
        let number = self.get(id).info().kind_number();
        Err(Error::usage(format!(
            "type [{id}] is of kind {number}, which btfkit can skip and copy but not rewrite \
             (it knows kinds 1 to {})",
            Kind::LAST as u8
        )))
    }

    /// Refuses a header with fields of a later format. A copy would lose what they locate.
    pub fn require_known_header(&self) -> Result<()> {
        let further = self.blob.bytes().get(Header::LEN_WITH_LAYOUT..self.header.len);
        if further.unwrap_or_default().iter().any(|&byte| byte != 0) {
            return Err(Error::usage(
                "its header has fields of a later format, which btfkit would lose by rewriting it",
            ));
        }
        Ok(())
    }

    /// The blob, with only its type section in native byte order.
    pub fn stored_bytes(&self) -> &[u8] {
        self.blob.bytes()
    }

    /// The blob as it was read or made, in `byte_order`.
    pub fn to_bytes(&self, byte_order: ByteOrder) -> Result<Cow<'_, [u8]>> {
        let mut bytes = Cow::Borrowed(self.blob.bytes());
        let swap_words = |bytes: &mut [u8]| bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
        if byte_order != ByteOrder::NATIVE {
            swap_words(&mut bytes.to_mut()[self.header.types.clone()]);
        }
        if byte_order != self.byte_order() {
            self.require_known_kinds()?;
            let bytes = bytes.to_mut();
            bytes.swap(0, 1);
            swap_words(&mut bytes[4..self.header.len]);
            bytes[self.header.layout.clone()]
                .chunks_exact_mut(4)
                .for_each(|entry| entry.swap(2, 3));
        }
        Ok(bytes)
    }

    /// Gives the memory back, for reading the next input into.
    pub fn into_buffer(self) -> Buffer {
        self.blob
    }
}

impl std::fmt::Debug for Btf {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Btf({:?})", self.own_ids())
    }
}

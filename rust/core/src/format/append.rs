//! The one way to make a table: strings are interned, and no value wraps silently.

use std::sync::Arc;

use super::strings::{StringIndex, StringNumbers, check_strings_len, hash};
use super::{
    Btf, Buffer, ByteOrder, Field, Header, Info, Kind, MAX_INDEX, StrOffset, Type, TypeId,
    record_words, rewrite, string_slots, type_slots,
};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct NewMember<'a> {
    pub name: &'a [u8],
    pub type_id: TypeId,
    pub bit_offset: u64,
    /// 0 unless it is a bitfield.
    pub bitfield_size: u32,
}

pub struct Appender {
    base: Option<Arc<Btf>>,
    byte_order: ByteOrder,
    pointer_size: Option<u32>,
    first_id: TypeId,
    first_string: StrOffset,
    words: Vec<u32>,
    starts: Vec<u32>,
    layout: Vec<u8>,
    strings: Vec<u8>,
    index: StringIndex,
    /// So many bytes of strings, from the start, are not in the index, and are searched.
    unindexed: usize,
    searches: u32,
}

/// Indexing the strings of a table costs about as much as this many searches.
const SEARCHES_BEFORE_INDEX: u32 = 32;

impl Appender {
    pub fn new(base: Option<Arc<Btf>>, byte_order: ByteOrder) -> Self {
        Self {
            byte_order,
            pointer_size: None,
            first_id: base.as_ref().map_or(1, |base| base.end_id()),
            first_string: base.as_ref().map_or(0, |base| base.end_string()),
            words: Vec::new(),
            starts: Vec::new(),
            layout: Vec::new(),
            strings: if base.is_some() { Vec::new() } else { vec![0] },
            index: StringIndex::default(),
            unindexed: 0,
            searches: 0,
            base,
        }
    }

    /// Starts as a copy of `btf`, with the same ids and string offsets.
    pub fn extending(btf: &Btf) -> Self {
        Self {
            pointer_size: btf.known_pointer_size(),
            words: btf.words().to_vec(),
            starts: btf.offsets().to_vec(),
            layout: if btf.unknown.is_some() { btf.layout_section().to_vec() } else { Vec::new() },
            strings: btf.strings().to_vec(),
            unindexed: btf.strings().len(),
            ..Self::new(btf.base.clone(), btf.byte_order())
        }
    }

    pub fn base(&self) -> Option<&Arc<Btf>> {
        self.base.as_ref()
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.byte_order
    }

    pub fn set_pointer_size(&mut self, size: Option<u32>) {
        self.pointer_size = size;
    }

    /// Makes room for at most so many types, words and bytes of strings, so that nothing moves.
    pub(crate) fn reserve(&mut self, types: usize, words: usize, strings: usize) {
        self.starts.reserve_exact(types);
        self.words.reserve_exact(words + (Header::MIN_LEN + strings).div_ceil(4));
        self.strings.reserve_exact(strings);
    }

    /// The id that the next type gets. A record may refer to an id that is added later.
    pub fn next_id(&self) -> TypeId {
        self.first_id + self.starts.len() as u32
    }

    /// The offset of `text`: the base's copy, an earlier one, or a new one.
    pub fn string(&mut self, text: &[u8]) -> Result<StrOffset> {
        if text.is_empty() {
            return Ok(0);
        }
        if memchr::memchr(0, text).is_some() {
            let shown = String::from_utf8_lossy(text);
            return Err(Error::usage(format!("a BTF string cannot hold a NUL byte: {shown:?}")));
        }
        let hash = hash(text);
        if let Some(at) = self.search(text).or_else(|| self.index.find(&self.strings, text, hash)) {
            return Ok(self.first_string + at);
        }
        if let Some(offset) = self.base.as_ref().and_then(|base| base.find_string(text, hash)) {
            return Ok(offset);
        }
        let at = self.append_string(text)?;
        self.index.insert(at, hash);
        Ok(self.first_string + at)
    }

    #[inline]
    fn search(&mut self, text: &[u8]) -> Option<u32> {
        if self.unindexed == 0 {
            return None;
        }
        self.searches += 1;
        if self.searches > SEARCHES_BEFORE_INDEX {
            (self.index, self.unindexed) = (StringIndex::of(&self.strings), 0);
            return None;
        }
        let (strings, framed) = (&self.strings[..self.unindexed], [b"\0", text, b"\0"].concat());
        let is_first = strings.starts_with(&framed[1..]);
        if is_first {
            Some(0)
        } else {
            memchr::memmem::find(strings, &framed).map(|at| at as u32 + 1)
        }
    }

    /// As `string`, for a caller that never brings the same text twice, nor an empty one.
    #[inline]
    pub(crate) fn distinct_string(&mut self, text: &[u8]) -> Result<StrOffset> {
        match self.base.as_ref().and_then(|base| base.find_string(text, hash(text))) {
            Some(offset) => Ok(offset),
            None => Ok(self.first_string + self.append_string(text)?),
        }
    }

    #[inline]
    fn append_string(&mut self, text: &[u8]) -> Result<u32> {
        let at = self.strings.len();
        check_strings_len(at + text.len())?;
        self.strings.extend_from_slice(text);
        self.strings.push(0);
        Ok(at as u32)
    }

    /// Adds a whole record, whose string offsets came from `string`.
    #[inline]
    pub fn push(&mut self, record: &[u32]) -> Result<TypeId> {
        let info = Info(record.get(1).copied().unwrap_or(0));
        if matches!(info.kind(), Kind::Void | Kind::Unknown) || record.len() != record_words(info) {
            let (kind, len) = (info.kind().name(), record.len());
            return Err(Error::usage(format!("{len} words do not make a {kind} record")));
        }
        let id = self.next_id();
        if id >= MAX_INDEX || self.words.len() + record.len() > MAX_INDEX as usize / 4 {
            return Err(Error::limit(format!("the limit is {MAX_INDEX} bytes of types")));
        }
        self.starts.push(self.words.len() as u32);
        self.words.extend_from_slice(record);
        Ok(id)
    }

    /// Adds a record from its parts; `vlen` is the number of items in `tail`, or a FUNC's linkage.
    pub fn add(
        &mut self,
        kind: Kind,
        name: &[u8],
        kind_flag: bool,
        vlen: usize,
        size_or_type: u32,
        tail: &[u32],
    ) -> Result<TypeId> {
        let info = Info::new(kind, kind_flag, vlen).ok_or_else(|| {
            let (kind, name) = (kind.name(), String::from_utf8_lossy(name));
            Error::limit(format!(
                "{kind} {name:?} has {vlen} items; the limit is {}",
                Info::MAX_VLEN
            ))
        })?;
        let head = [self.string(name)?, info.0, size_or_type];
        self.push(&[&head, tail].concat())
    }

    /// Adds a struct or union, with the kind flag if it has a bitfield.
    pub fn composite(
        &mut self,
        kind: Kind,
        name: &[u8],
        size: u32,
        members: &[NewMember],
    ) -> Result<TypeId> {
        let kind_flag = members.iter().any(|member| member.bitfield_size != 0);
        let offset_bits = if kind_flag { 24 } else { 32 };
        let mut tail = Vec::with_capacity(members.len() * 3);
        for member in members {
            if member.bit_offset >> offset_bits != 0 || member.bitfield_size > 0xFF {
                let (name, member) =
                    (String::from_utf8_lossy(name), String::from_utf8_lossy(member.name));
                return Err(Error::usage(format!(
                    "BTF cannot hold the offset or width of member {member:?} of {name:?}"
                )));
            }
            let place = member.bitfield_size << 24 | member.bit_offset as u32;
            tail.extend([self.string(member.name)?, member.type_id, place]);
        }
        self.add(kind, name, kind_flag, members.len(), size, &tail)
    }

    /// Copies a type of another table, with its strings; `new_id` renumbers all references but void.
    pub fn copy(
        &mut self,
        ty: Type<'_>,
        mut new_id: impl FnMut(TypeId) -> TypeId,
    ) -> Result<TypeId> {
        if ty.kind() == Kind::Unknown {
            ty.btf.require_known_kinds()?;
        }
        let start = self.words.len();
        let id = self.push(ty.words)?;
        for slot in string_slots(ty.info()) {
            self.words[start + slot] = self.string(ty.btf.string(ty.words[slot]))?;
        }
        for slot in type_slots(ty.info()).filter(|&slot| ty.words[slot] != 0) {
            self.words[start + slot] = new_id(ty.words[slot]);
        }
        Ok(id)
    }

    /// As `copy` for each of `types`, into an empty table. An appender must have made `btf`, on the
    /// same base. So its strings are distinct, and none is hashed.
    pub(crate) fn start_with<'a>(
        &mut self,
        btf: &'a Btf,
        types: impl Iterator<Item = Type<'a>>,
        new_id: impl Fn(TypeId) -> TypeId,
    ) -> Result<()> {
        // The slack is for what is added afterwards.
        self.reserve(
            btf.offsets().len() * 9 / 8,
            btf.words().len() * 9 / 8,
            btf.strings().len() * 9 / 8,
        );
        let numbers = StringNumbers::of(btf.strings());
        let (mut offsets, mut record) = (vec![0; numbers.len()], Vec::new());
        let (first_string, own) = (btf.first_string, btf.first_string.max(1)..);
        for ty in types {
            record.clear();
            record.extend_from_slice(ty.words);
            rewrite(
                &mut record,
                #[inline(always)]
                |field, word| match field {
                    Field::String if own.contains(&word) => {
                        let offset = &mut offsets[numbers.at(word - first_string)];
                        if *offset == 0 {
                            *offset = first_string + self.append_string(btf.string(word))?;
                        }
                        Ok(*offset)
                    }
                    Field::String => Ok(word),
                    _ => Ok(new_id(word)),
                },
            )?;
            self.push(&record)?;
        }
        self.unindexed = self.strings.len();
        Ok(())
    }

    /// Copies the own types of a table, and gives the new id of the first.
    ///
    /// If it is split, its base must be this appender's, or have been copied here before.
    pub fn append_table(&mut self, btf: &Btf) -> Result<TypeId> {
        let (old, new) = (btf.first_id(), self.next_id());
        for ty in btf.own_types() {
            self.copy(ty, |id| if id < old { id } else { id - old + new })?;
        }
        Ok(new)
    }

    /// Takes the records of `other` into a table that has only strings. They hold keys in place of
    /// string offsets.
    pub(crate) fn adopt(
        &mut self,
        other: Self,
        offset_of: impl Fn(u32) -> StrOffset,
    ) -> Result<()> {
        (self.words, self.starts) = (other.words, other.starts);
        for id in self.first_id..self.next_id() {
            rewrite(
                self.record_mut(id),
                #[inline(always)]
                |field, word| Ok(if let Field::String = field { offset_of(word) } else { word }),
            )?;
        }
        Ok(())
    }

    /// The words of an own record, to change in place; its length must stay the same.
    #[inline]
    pub fn record_mut(&mut self, id: TypeId) -> &mut [u32] {
        let index = (id - self.first_id) as usize;
        let end = self.starts.get(index + 1).map_or(self.words.len(), |&end| end as usize);
        &mut self.words[self.starts[index] as usize..end]
    }

    /// Fails if a record refers to an id that was never added.
    pub fn finish(self) -> Result<Btf> {
        let Self { mut words, layout, strings, .. } = self;
        let header = Header::packed(self.byte_order, words.len() * 4, layout.len(), strings.len());
        let total_words = header.end().div_ceil(4);
        words.reserve_exact(total_words - words.len());
        words.splice(0..0, std::iter::repeat_n(0, header.len / 4));
        words.resize(total_words, 0);
        words.shrink_to_fit();
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        header.write(bytes);
        bytes[header.layout.clone()].copy_from_slice(&layout);
        bytes[header.strings.clone()].copy_from_slice(&strings);
        let blob = Buffer::from_words(words, header.end());
        Ok(Btf::assemble(blob, header, self.base)?.with_pointer_size(self.pointer_size))
    }
}

impl Btf {
    /// The same types, the base's included, in a table that needs no base. Ids and string offsets
    /// stay, so what was split on this table fits that one.
    pub fn standalone(&self) -> Result<Btf> {
        self.require_known_kinds()?;
        let mut whole = Appender::new(None, self.byte_order());
        whole.set_pointer_size(self.shown_pointer_size());
        let mut sections: Vec<_> = self.chain().map(Btf::strings).collect();
        sections.reverse();
        whole.strings = sections.concat();
        for ty in self.all_types() {
            whole.push(ty.words)?;
        }
        whole.finish()
    }

    /// This rewrite of `original`, with the string section of that if it has as many types and no
    /// new string. Split BTF names its base's strings by offset, and would misread them otherwise.
    pub fn with_strings_of(self, original: &Btf) -> Result<Btf> {
        if self.own_ids() != original.own_ids() || self.first_string != original.first_string {
            return Ok(self);
        }
        let mut table = Appender {
            pointer_size: self.known_pointer_size(),
            words: Vec::with_capacity(self.byte_len() / 4 + 1),
            strings: original.strings().to_vec(),
            ..Appender::new(self.base.clone(), self.byte_order())
        };
        let (mut record, mut is_indexed) = (Vec::new(), false);
        for (ty, old) in self.own_types().zip(original.own_types()) {
            record.clear();
            record.extend_from_slice(ty.words);
            for slot in string_slots(ty.info()).filter(|&slot| ty.words[slot] >= self.first_string)
            {
                let text = self.string(ty.words[slot]);
                // Most names stand where they stood, which spares hashing them.
                record[slot] = match old.words.get(slot) {
                    _ if text.is_empty() => 0,
                    Some(&at) if at >= self.first_string && original.string_is(at, text) => at,
                    _ => {
                        if !std::mem::replace(&mut is_indexed, true) {
                            table.index = StringIndex::of(original.strings());
                        }
                        table.string(text)?
                    }
                };
            }
            table.push(&record)?;
        }
        if table.strings.len() == original.strings().len() { table.finish() } else { Ok(self) }
    }
}

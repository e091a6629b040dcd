//! The BTF records of one task, in buffers that the next task reuses.

use std::ops::Range;

use crate::dedup::Input;
use crate::dwarf::read::{Names, Tree};
use crate::format::{Info, Kind, TypeId, string_slots};
use crate::limits::MAX_UNIT_WORDS;
use crate::{Error, Result};

/// Marks the key of a string that was made here, and is not a name in the tree.
const MADE: u32 = 1 << 31;

/// Records with reserved ids are written in order; others can be added meanwhile, and follow them
/// in the end.
#[derive(Default)]
pub struct Records {
    words: Vec<u32>,
    offsets: Vec<u32>,
    reserved: u32,
    added_words: Vec<u32>,
    added_offsets: Vec<u32>,
    text: Vec<u8>,
    strings: Vec<Range<usize>>,
}

/// Records, with the tree that holds their names.
pub struct Unit<'a> {
    pub records: &'a Records,
    pub tree: &'a Tree<'a>,
    pub has_tokens: bool,
    /// Its names are in the one `.debug_str` whose offsets are tokens.
    pub gives_tokens: bool,
}

/// The second word of a record with `vlen` items.
#[inline]
pub fn info(kind: Kind, kind_flag: bool, vlen: usize) -> Result<u32> {
    Info::new(kind, kind_flag, vlen).map(|info| info.0).ok_or_else(|| {
        Error::limit(format!("a {} has {vlen} items; the limit is {}", kind.name(), Info::MAX_VLEN))
    })
}

/// The second word of a record that has no items.
pub fn plain(kind: Kind) -> u32 {
    (kind as u32) << 24
}

pub const KIND_FLAG: u32 = 1 << 31;

impl Records {
    pub fn start(&mut self, reserved: u32) {
        self.reserved = reserved;
        self.words.clear();
        self.offsets.clear();
        self.added_words.clear();
        self.added_offsets.clear();
        self.text.clear();
        self.strings.clear();
    }

    /// Starts the record of the next reserved id.
    #[inline]
    pub fn begin(&mut self, name: u32, info: u32, size_or_type: u32) {
        self.offsets.push(self.words.len() as u32);
        self.words.extend_from_slice(&[name, info, size_or_type]);
    }

    /// Sets the second word of the record that was last begun.
    #[inline]
    pub fn set_info(&mut self, info: u32) {
        let start = self.offsets[self.offsets.len() - 1] as usize;
        self.words[start + 1] = info;
    }

    /// How many have been begun.
    #[inline]
    pub fn begun(&self) -> usize {
        self.offsets.len()
    }

    /// Takes back all that were begun but the first `count`.
    pub fn truncate(&mut self, count: usize) {
        if let Some(&start) = self.offsets.get(count) {
            self.words.truncate(start as usize);
            self.offsets.truncate(count);
        }
    }

    /// Continues the record that was last begun.
    #[inline]
    pub fn extend<const WORDS: usize>(&mut self, words: [u32; WORDS]) {
        self.words.extend_from_slice(&words);
    }

    /// Adds a record that has no items.
    pub fn add(&mut self, kind: Kind, name: u32, size_or_type: u32, tail: &[u32]) -> TypeId {
        self.add_with(name, plain(kind), size_or_type, tail)
    }

    pub fn add_int(&mut self, name: u32, size: u32, encoding: u32, bits: u32) -> TypeId {
        self.add(Kind::Int, name, size, &[encoding << 24 | bits])
    }

    pub fn add_with(&mut self, name: u32, info: u32, size_or_type: u32, tail: &[u32]) -> TypeId {
        self.added_offsets.push(self.added_words.len() as u32);
        self.added_words.extend_from_slice(&[name, info, size_or_type]);
        self.added_words.extend_from_slice(tail);
        self.reserved + self.added_offsets.len() as u32
    }

    /// Of a FUNC that was added, with its prototype.
    pub fn parameter_count(&self, function: TypeId) -> usize {
        let record = |id: TypeId| {
            &self.added_words[self.added_offsets[(id - self.reserved - 1) as usize] as usize..]
        };
        Info(record(record(function)[2])[1]).vlen()
    }

    /// The key of a string that is not a name in the tree.
    pub fn string(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return 0;
        }
        self.strings.push(self.text.len()..self.text.len() + text.len());
        self.text.extend_from_slice(text);
        MADE | (self.strings.len() as u32 - 1)
    }

    /// The text of a key that `string` gave.
    #[inline(always)]
    pub fn made(&self, key: u32) -> Option<&[u8]> {
        (key & MADE != 0).then(|| &self.text[self.strings[(key ^ MADE) as usize].clone()])
    }

    /// Gives the items of finished records new names, in place of those from the tree.
    pub fn rename_items(&mut self, new_name: impl Fn(u32) -> Option<Vec<u8>>) {
        for position in 0..self.offsets.len() {
            let start = self.offsets[position] as usize;
            for slot in string_slots(Info(self.words[start + 1])).skip(1) {
                let key = self.words[start + slot];
                if let Some(name) = (key & MADE == 0).then(|| new_name(key)).flatten() {
                    self.words[start + slot] = self.string(&name);
                }
            }
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.words.len() + self.added_words.len() > MAX_UNIT_WORDS {
            return Err(Error::limit("one unit's types exceed the limit of 512 MiB"));
        }
        let start = self.words.len() as u32;
        self.offsets.extend(self.added_offsets.iter().map(|offset| start + offset));
        self.words.extend_from_slice(&self.added_words);
        Ok(())
    }
}

impl Input for Unit<'_> {
    fn words(&self) -> &[u32] {
        &self.records.words
    }

    fn offsets(&self) -> &[u32] {
        &self.records.offsets
    }

    #[inline(always)]
    fn string(&self, key: u32) -> &[u8] {
        match self.records.made(key) {
            None => self.tree.names.unbounded(key),
            Some(text) => text,
        }
    }

    fn has_tokens(&self) -> bool {
        self.has_tokens
    }

    #[inline(always)]
    fn item_name(&self, key: u32) -> (&[u8], u32) {
        let token = if self.gives_tokens { Names::token(key) } else { 0 };
        (self.string(key ^ token), token)
    }
}

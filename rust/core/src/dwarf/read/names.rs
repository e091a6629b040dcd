//! The names of a tree's nodes.
//!
//! A kernel's entries name 4 MiB of strings millions of times. So the key of a name is its place
//! in `.debug_str`, and nothing looks for its end until dedup hashes it.

use std::hint::select_unpredictable;

use crate::Result;
use crate::dwarf::repeats::FREE_NAME_BYTES;
use crate::format::string_at;
use crate::limits::Budget;

/// Marks the key of a name that is not in `.debug_str`, or is too far into it.
const LISTED: u32 = 1 << 30;

/// `.debug_str`, with a map of its long strings, which have to be paid for.
pub struct Strings<'a> {
    bytes: &'a [u8],
    /// For no name, and then for each block of `FREE_NAME_BYTES`: every string that starts in it
    /// ends before the next block does.
    is_short: Vec<bool>,
}

impl<'a> Strings<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let keyed = &bytes[..bytes.len().min(LISTED as usize - 1)];
        let is_short =
            keyed.chunks(FREE_NAME_BYTES).skip(1).map(|it| memchr::memchr(0, it).is_some());
        Self { bytes, is_short: [true].into_iter().chain(is_short).collect() }
    }
}

pub struct Names<'a> {
    strings: &'a [u8],
    is_short: &'a [bool],
    /// It starts with the empty name and with `strings`, so that finding a name needs no branch.
    listed: Vec<&'a [u8]>,
}

impl<'a> Names<'a> {
    pub fn new(strings: &'a Strings<'a>) -> Self {
        Self {
            strings: strings.bytes,
            is_short: &strings.is_short,
            listed: vec![&[0; 64], strings.bytes],
        }
    }

    /// The key of the string at `offset` in `.debug_str`.
    #[inline(always)]
    pub fn at(&mut self, offset: u64, budget: &Budget) -> Result<u32> {
        match self.by_place(offset.saturating_add(1)) {
            Some(key) => Ok(key),
            None => Ok(self.list(budget.string(self.strings, offset)?)),
        }
    }

    /// Takes 0 or one more than an offset, and gives it back if it is a key.
    #[inline(always)]
    pub fn by_place(&self, key: u64) -> Option<u32> {
        let block = key.saturating_add(FREE_NAME_BYTES as u64 - 1) / FREE_NAME_BYTES as u64;
        self.is_short.get(usize::try_from(block).ok()?)?.then_some(key as u32)
    }

    /// The key of any other name, which may run on past a NUL byte.
    #[inline]
    pub fn list(&mut self, name: &'a [u8]) -> u32 {
        if matches!(name, [] | [0, ..]) {
            return 0;
        }
        self.listed.push(name);
        LISTED | (self.listed.len() as u32 - 1)
    }

    /// A name, and perhaps a NUL byte and whatever follows it.
    #[inline(always)]
    pub fn unbounded(&self, key: u32) -> &'a [u8] {
        let (index, start) = select_unpredictable(
            key < LISTED,
            (key.min(1), key.saturating_sub(1)),
            (key ^ LISTED, 0),
        );
        &self.listed[index as usize][start as usize..]
    }

    /// The key, if it tells a place in `.debug_str`, or else 0.
    #[inline(always)]
    pub fn token(key: u32) -> u32 {
        select_unpredictable(key < LISTED, key, 0)
    }

    pub fn get(&self, key: u32) -> &'a [u8] {
        string_at(self.unbounded(key), 0)
    }
}

//! Finding a string by its offset, and an offset by its string.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use crate::limits::{Budget, MAX_LONG_STRINGS, MAX_NEW_STRINGS};
use crate::{Error, Result};

/// The string that starts at `at`, without its NUL. Empty if `at` is out of range.
#[inline]
pub(crate) fn string_at(strings: &[u8], at: usize) -> &[u8] {
    let rest = strings.get(at..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

#[inline]
pub(super) fn starts_at(strings: &[u8], at: usize, text: &[u8]) -> bool {
    strings.get(at + text.len()) == Some(&0) && strings[at..].starts_with(text)
}

#[inline]
pub(super) fn hash(text: &[u8]) -> u32 {
    xxh3_64(text) as u32
}

/// The offsets of the distinct strings of one section. Hashes are kept, so growing reads no string.
#[derive(Default)]
pub(super) struct StringIndex(HashTable<(u32, u32)>);

#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl StringIndex {
    pub fn of(strings: &[u8]) -> Self {
        let count = memchr::memchr_iter(0, strings).count();
        // A section of NULs holds one string, however long it is.
        let mut index = Self(HashTable::with_capacity(count.min(strings.len() / 8)));
        let mut start = 0;
        for end in memchr::memchr_iter(0, strings) {
            let text = &strings[start..end];
            let hash = hash(text);
            if index.find(strings, text, hash).is_none() {
                index.insert(start as u32, hash);
            }
            start = end + 1;
        }
        index
    }

    #[inline]
    pub fn find(&self, strings: &[u8], text: &[u8], hash: u32) -> Option<u32> {
        let same =
            |&(at, other): &(u32, u32)| other == hash && starts_at(strings, at as usize, text);
        self.0.find(spread(hash), same).map(|&(at, _)| at)
    }

    #[inline]
    pub fn insert(&mut self, at: u32, hash: u32) {
        self.0.insert_unique(spread(hash), (at, hash), |&(_, hash)| spread(hash));
    }
}

/// Numbers the strings of a section. For each 32 bytes: the NULs before them, and a bit for each own.
pub(super) struct StringNumbers(Vec<(u32, u32)>);

impl StringNumbers {
    pub fn of(strings: &[u8]) -> Self {
        let (mut count, mut blocks) = (0, Vec::with_capacity(strings.len() / 32 + 2));
        for block in strings.chunks(32) {
            let nuls = block.iter().rfold(0u32, |nuls, &byte| nuls << 1 | u32::from(byte == 0));
            blocks.push((count, nuls));
            count += nuls.count_ones();
        }
        blocks.push((count, 0));
        Self(blocks)
    }

    pub fn len(&self) -> usize {
        self.0[self.0.len() - 1].0 as usize
    }

    /// The number of the string that starts at `offset`.
    #[inline]
    pub fn at(&self, offset: u32) -> usize {
        let (before, nuls) = self.0[offset as usize / 32];
        (before + (nuls & ((1 << (offset % 32)) - 1)).count_ones()) as usize
    }
}

#[inline]
pub(crate) fn check_strings_len(len: usize) -> Result<()> {
    if len > MAX_NEW_STRINGS {
        return Err(Error::limit(format!("the limit is {} MiB of strings", MAX_NEW_STRINGS >> 20)));
    }
    Ok(())
}

pub(super) const LONG_STRING: usize = 1024;

/// Any number of records can share one huge string, and whatever reads them pays for each use.
pub(super) struct LongStrings(Budget);

impl Default for LongStrings {
    fn default() -> Self {
        let refusal = "its long strings, counted at each use, are past the limit of 256 MiB";
        Self(Budget::new(MAX_LONG_STRINGS as u64, refusal))
    }
}

impl LongStrings {
    pub fn count(&self, text: &[u8]) -> Result<()> {
        if text.len() >= LONG_STRING { self.0.spend(text.len()) } else { Ok(()) }
    }
}

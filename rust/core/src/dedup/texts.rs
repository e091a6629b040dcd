//! The strings of the stored records.
//!
//! Threads take turns to add them, and a copy is quicker than a lookup. So short strings are stored
//! as often as they come, up to a budget, and equal ones are found once, at the end.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64;

use super::input::{BLOCK, nuls_of};
use crate::Result;
use crate::format::{check_strings_len, string_at};
use crate::memory::{AHEAD, fill_with_zeros, prefetch};

/// Numbers a stored string. 0 is the empty one.
pub(super) type TextId = u32;

/// From this length on a string is stored once, since any number of records may share it.
const LONG: usize = 64;

/// Once the strings take this much memory, short ones are stored once too.
const COPY_BUDGET: usize = 96 << 20;

/// What a string takes besides its bytes, here and in the writer.
const OVERHEAD: usize = 16;

pub(super) struct Texts {
    bytes: Vec<u8>,
    /// Where each string starts, then the end.
    starts: Vec<u32>,
    shared: HashTable<(TextId, u64)>,
}

impl Texts {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), starts: vec![0, 0], shared: HashTable::new() }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// What they would take in a string section, were they all distinct.
    pub fn byte_len(&self) -> usize {
        self.bytes.len() + self.len()
    }

    #[inline]
    pub fn get(&self, id: TextId) -> &[u8] {
        &self.bytes[self.starts[id as usize] as usize..self.starts[id as usize + 1] as usize]
    }

    /// Takes `text` as far as its first NUL or its end.
    #[inline(always)]
    pub fn add(&mut self, text: &[u8]) -> Result<TextId> {
        match text.first_chunk().map(|block| (block, nuls_of(block).trailing_zeros() as usize)) {
            Some((_, 0)) => Ok(0),
            Some((block, len @ ..BLOCK)) if self.may_copy() => {
                self.bytes.extend_from_slice(block);
                self.bytes.truncate(self.bytes.len() - BLOCK + len);
                self.starts.push(self.bytes.len() as u32);
                Ok(self.len() as TextId - 1)
            }
            _ => self.add_exact(string_at(text, 0)),
        }
    }

    #[inline]
    fn may_copy(&self) -> bool {
        self.bytes.len() + self.len() * OVERHEAD < COPY_BUDGET
    }

    #[inline(never)]
    fn add_exact(&mut self, text: &[u8]) -> Result<TextId> {
        if text.is_empty() {
            return Ok(0);
        }
        if text.len() < LONG && self.may_copy() {
            return self.append(text);
        }
        let hash = xxh3_64(text);
        if let Some(&(id, _)) = self.shared.find(hash, |&(id, _)| self.get(id) == text) {
            return Ok(id);
        }
        let id = self.append(text)?;
        self.shared.insert_unique(hash, (id, hash), |&(_, hash)| hash);
        Ok(id)
    }

    #[inline]
    fn append(&mut self, text: &[u8]) -> Result<TextId> {
        // Copies do not count. The writer holds the result to the exact limit.
        check_strings_len((self.bytes.len() + text.len()).saturating_sub(COPY_BUDGET))?;
        self.bytes.extend_from_slice(text);
        self.starts.push(self.bytes.len() as u32);
        Ok(self.len() as TextId - 1)
    }

    /// For each string, the first that equals it.
    pub fn firsts(&self) -> Vec<TextId> {
        // As in `Index`, a bucket's high bits hold more of the hash. The empty string has none.
        let mut buckets = Vec::new();
        fill_with_zeros(&mut buckets, (self.len() * 3 / 2).next_power_of_two());
        let mask = buckets.len() as u32 - 1;
        let mut firsts: Vec<_> =
            (0..self.len() as TextId).map(|id| xxh3_64(self.get(id)) as u32).collect();
        firsts[0] = 0;
        for id in 1..firsts.len() {
            prefetch(&buckets, firsts.get(id + AHEAD).map_or(0, |hash| hash & mask) as usize);
            let (hash, text) = (firsts[id], self.get(id as TextId));
            let mut at = hash & mask;
            while let bucket @ 1.. = buckets[at as usize]
                && (bucket ^ hash > mask || self.get(bucket & mask) != text)
            {
                at = (at + 1) & mask;
            }
            let bucket = &mut buckets[at as usize];
            *bucket = if *bucket == 0 { hash & !mask | id as u32 } else { *bucket };
            firsts[id] = *bucket & mask;
        }
        firsts
    }
}

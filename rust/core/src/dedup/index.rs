//! Numbering hashes.
//!
//! A lookup is two dependent cache misses. Unlike a general hash table, this one can take the first
//! step for all of an input's types before the second, so that the misses overlap.

use super::encoding::Hash;
use super::intern::ShapeId;

/// All that a lookup needs of a shape. Inputs share runs of types, which lie side by side here.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    hash: [u64; 2],
    pub id: ShapeId,
    /// What records hold to refer to it: its name if it is an anchor, else itself.
    pub reference: ShapeId,
}

impl Entry {
    #[inline]
    pub fn is(&self, hash: Hash) -> bool {
        self.hash == [hash as u64, (hash >> 64) as u64]
    }
}

pub(super) struct Index {
    /// Open addressing, at most half full; 0 is a free bucket. The oldest shapes are the most
    /// common, and get their first choice.
    buckets: Vec<ShapeId>,
    entries: Vec<Entry>,
}

impl Index {
    pub fn new() -> Self {
        Self { buckets: vec![0; 256], entries: vec![Entry::default()] }
    }

    /// One past the last number.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The number that `hash` most likely has.
    #[inline]
    pub fn guess(&self, hash: Hash) -> ShapeId {
        self.buckets[hash as usize & (self.buckets.len() - 1)]
    }

    #[inline]
    pub fn entry(&self, id: ShapeId) -> Entry {
        self.entries[id as usize]
    }

    pub fn find(&self, hash: Hash) -> Option<Entry> {
        let mask = self.buckets.len() - 1;
        let probes = (hash as usize & mask..).map(|bucket| self.buckets[bucket & mask]);
        probes.take_while(|&id| id != 0).map(|id| self.entry(id)).find(|entry| entry.is(hash))
    }

    /// Numbers a new hash. Without a name it is its own reference.
    pub fn insert(&mut self, hash: Hash, name: Option<ShapeId>) -> Entry {
        let id = self.entries.len() as ShapeId;
        let entry =
            Entry { hash: [hash as u64, (hash >> 64) as u64], id, reference: name.unwrap_or(id) };
        self.entries.push(entry);
        let mut unplaced = id as usize;
        if self.entries.len() * 2 > self.buckets.len() {
            (self.buckets, unplaced) = (vec![0; self.buckets.len() * 2], 1);
        }
        let mask = self.buckets.len() - 1;
        for entry in &self.entries[unplaced..] {
            let mut bucket = entry.hash[0] as usize & mask;
            while self.buckets[bucket] != 0 {
                bucket = (bucket + 1) & mask;
            }
            self.buckets[bucket] = entry.id;
        }
        entry
    }
}

//! Numbering hashes.
//!
//! A lookup is two dependent cache misses. But numbers are given in order, and inputs share runs of
//! types, so seven hashes in eight are found in the entry after the last one's.

use std::ops::Range;

use super::encoding::Hash;
use super::intern::ShapeId;
use crate::memory::{AHEAD, fill_with_zeros, prefetch};

/// So many searches are under way at once, each in a lane of so many hashes.
const LANES: usize = 64;
const LANE: usize = 48;

pub(super) struct Index {
    /// Open addressing, at most half full; 0 is a free bucket. The oldest shapes are the most
    /// common, and get their first choice. A number leaves the high bits free, and those hold more
    /// of the hash, so that a search seldom reads another shape's entry.
    buckets: Vec<u32>,
    hashes: Vec<Hash>,
    /// What records hold to refer to each: its name if it is an anchor, else itself.
    references: Vec<ShapeId>,
}

impl Index {
    pub fn new() -> Self {
        Self { buckets: vec![0; 256], hashes: vec![0], references: vec![0] }
    }

    /// One past the last number.
    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    #[inline]
    pub fn reference(&self, number: ShapeId) -> ShapeId {
        self.references[number as usize]
    }

    #[inline]
    fn mask(&self) -> u32 {
        (self.buckets.len() - 1) as u32
    }

    #[inline]
    pub fn prefetch(&self, hash: Hash) {
        prefetch(&self.buckets, hash as usize & self.mask() as usize);
    }

    /// Gives each hash but the first its number, or 0.
    ///
    /// The lanes take turns to follow one run, so that the cache misses between runs overlap.
    #[inline(never)]
    pub fn find_all(&self, hashes: &[Hash], numbers: &mut [ShapeId]) {
        let (mask, numbers) = (self.mask(), &mut numbers[..hashes.len()]);
        let mut lanes: [Range<usize>; LANES] = std::array::from_fn(|_| 0..0);
        for first in (1..hashes.len()).step_by(LANES * LANE) {
            let mut busy = 0;
            for start in (first..hashes.len()).step_by(LANE).take(LANES) {
                self.prefetch(hashes[start]);
                lanes[busy] = start..hashes.len().min(start + LANE);
                busy += 1;
            }
            while busy > 0 {
                for lane in &lanes[..busy] {
                    let likely = self.buckets[hashes[lane.start] as usize & mask as usize] & mask;
                    prefetch(&self.hashes, likely as usize);
                    prefetch(&self.hashes, likely as usize + 4);
                }
                for position in 0..std::mem::take(&mut busy) {
                    let Range { start, end } = lanes[position];
                    let next = start + self.run(&hashes[start..end], &mut numbers[start..end]);
                    self.prefetch(hashes[next.min(end - 1)]);
                    lanes[busy] = next..end;
                    busy += usize::from(next < end);
                }
            }
        }
    }

    /// Numbers the run at the start of `hashes`, and gives its length.
    #[inline(always)]
    fn run(&self, hashes: &[Hash], numbers: &mut [ShapeId]) -> usize {
        let first = self.search(hashes[0]).unwrap_or(0);
        numbers[0] = first;
        let known = &self.hashes[first as usize..];
        let (most, mut len) = (known.len().min(hashes.len()), 1);
        while len < most && known[len] == hashes[len] {
            numbers[len] = first + len as ShapeId;
            len += 1;
        }
        len
    }

    #[inline]
    pub fn find(&self, hash: Hash) -> Option<ShapeId> {
        self.search(hash).ok()
    }

    /// The number, or else the free bucket for it.
    #[inline(always)]
    fn search(&self, hash: Hash) -> Result<ShapeId, usize> {
        let mask = self.mask();
        let mut at = hash as usize & mask as usize;
        while let bucket @ 1.. = self.buckets[at] {
            if bucket ^ hash as u32 <= mask && self.hashes[(bucket & mask) as usize] == hash {
                return Ok(bucket & mask);
            }
            at = (at + 1) & mask as usize;
        }
        Err(at)
    }

    /// Makes room for `more` new hashes.
    pub fn reserve(&mut self, more: usize) {
        let len = (2 * (self.len() + more)).next_power_of_two();
        if len <= self.buckets.len() {
            return;
        }
        fill_with_zeros(&mut self.buckets, len);
        for (number, &hash) in self.hashes.iter().enumerate().skip(1) {
            self.prefetch(self.hashes.get(number + AHEAD).copied().unwrap_or(0));
            let mut at = hash as usize & (len - 1);
            while self.buckets[at] != 0 {
                at = (at + 1) & (len - 1);
            }
            self.buckets[at] = hash as u32 & !self.mask() | number as u32;
        }
    }

    /// The number of a hash, and whether it is new. There must be room for it. Without a name it is
    /// its own reference.
    #[inline]
    pub fn insert(&mut self, hash: Hash, name: Option<ShapeId>) -> (ShapeId, bool) {
        match self.search(hash) {
            Ok(number) => (number, false),
            Err(at) => {
                let number = self.len() as ShapeId;
                self.buckets[at] = hash as u32 & !self.mask() | number;
                self.hashes.push(hash);
                self.references.push(name.unwrap_or(number));
                (number, true)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_lanes_find_what_single_searches_do() {
        // Many share their first bucket.
        let hash = |n: u128| n.wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835) & !3;
        let mut index = Index::new();
        for n in 1..5000 {
            index.reserve(1);
            assert_eq!(index.insert(hash(n), None), (n as ShapeId, true));
        }
        let wanted: Vec<_> = (0..9000).map(|at| (at / 7 * 1237 + at % 7) % 6000 + 1).collect();
        let mut found = vec![0; wanted.len()];
        index.find_all(&wanted.iter().map(|&n| hash(n)).collect::<Vec<_>>(), &mut found);
        let expected = wanted.iter().map(|&n| if n < 5000 { n as ShapeId } else { 0 });
        assert!(found.into_iter().eq([0].into_iter().chain(expected.skip(1))));
    }
}

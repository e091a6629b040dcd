//! Finding types by name.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::strings::{hash, starts_at};
use super::{Btf, Kind, StrOffset, TypeId};

/// Building the index of a kernel costs about as much as this many scans.
const SCANS_BEFORE_INDEX: u32 = 8;

/// Names are hashed by this many bytes at most, so that huge ones cannot make indexing slow.
const HASHED_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Names {
    scans: AtomicU32,
    index: OnceLock<Index>,
}

/// Chained buckets of own types, each chain in rising order; positions count from 1.
struct Index {
    heads: Vec<u32>,
    next: Vec<u32>,
}

impl Index {
    fn of(btf: &Btf) -> Self {
        let count = btf.offsets().len();
        let mut index =
            Self { heads: vec![0; count.next_power_of_two()], next: vec![0; count + 1] };
        for (position, &start) in btf.offsets().iter().enumerate().rev() {
            let (strings, at) = btf.locate_string(btf.words()[start as usize]);
            let head = &strings[at..strings.len().min(at + HASHED_BYTES)];
            let name = &head[..memchr::memchr(0, head).unwrap_or(head.len())];
            if !name.is_empty() {
                let bucket = index.bucket(name);
                index.next[position + 1] = index.heads[bucket];
                index.heads[bucket] = position as u32 + 1;
            }
        }
        index
    }

    fn bucket(&self, name: &[u8]) -> usize {
        hash(&name[..name.len().min(HASHED_BYTES)]) as usize & (self.heads.len() - 1)
    }
}

impl Btf {
    /// The ids of all types of that name, the base's too, in rising order.
    pub fn ids_named(&self, name: &[u8]) -> Vec<TypeId> {
        self.ids_named_by(name, |table, ids| ids.extend(table.scan_for(name)))
    }

    /// As `ids_named`, for two kinds alone. It is quicker if those are a small part of the table.
    pub fn ids_named_of(&self, name: &[u8], kinds: [Kind; 2]) -> Vec<TypeId> {
        let mut ids = self.ids_named_by(name, |table, ids| table.scan_kinds_for(name, kinds, ids));
        ids.retain(|&id| self.get(id).info().is_any(kinds));
        ids
    }

    fn ids_named_by(&self, name: &[u8], scan: impl Fn(&Btf, &mut Vec<TypeId>)) -> Vec<TypeId> {
        let mut ids = Vec::new();
        if name.is_empty() || name.contains(&0) {
            return ids;
        }
        for table in self.chain() {
            let Names { scans, index } = &table.names;
            if index.get().is_none() && scans.fetch_add(1, Relaxed) < SCANS_BEFORE_INDEX {
                scan(table, &mut ids);
            } else {
                table.look_up(name, &mut ids);
            }
        }
        ids.sort_unstable();
        ids
    }

    fn look_up(&self, name: &[u8], ids: &mut Vec<TypeId>) {
        let (words, offsets) = (self.words(), self.offsets());
        let is_named = |position: usize| self.string_is(words[offsets[position] as usize], name);
        let index = self.names.index.get_or_init(|| Index::of(self));
        let mut position = index.heads[index.bucket(name)];
        while position != 0 {
            if is_named(position as usize - 1) {
                ids.push(self.first_id + position - 1);
            }
            position = index.next[position as usize];
        }
    }

    /// Reads only the names of those kinds.
    fn scan_kinds_for(&self, name: &[u8], kinds: [Kind; 2], ids: &mut Vec<TypeId>) {
        let (words, offsets) = (self.words(), self.offsets());
        self.each_of(kinds, |id| {
            if self.string_is(words[offsets[(id - self.first_id) as usize] as usize], name) {
                ids.push(id);
            }
        });
    }

    /// Finds where the name is spelled, so that only offsets are compared with each type.
    fn scan_for(&self, name: &[u8]) -> impl Iterator<Item = TypeId> {
        let (ended, mut places) = ([name, b"\0"].concat(), Vec::new());
        for table in self.chain() {
            let found = memchr::memmem::find_iter(table.strings(), &ended);
            places.extend(found.map(|at| table.first_string + at as StrOffset));
        }
        places.sort_unstable();
        // The low bits of an offset turn nearly every type away at once.
        let mut filter = [false; 1 << 12];
        places.iter().for_each(|&at| filter[at as usize % (1 << 12)] = true);
        let words = self.words();
        self.own_ids().zip(self.offsets()).filter_map(move |(id, &start)| {
            let at = words[start as usize];
            (filter[at as usize % filter.len()] && places.binary_search(&at).is_ok()).then_some(id)
        })
    }

    /// Whether the string at `offset` is `text`, which holds no NUL; quicker than fetching it.
    #[inline]
    pub fn string_is(&self, offset: StrOffset, text: &[u8]) -> bool {
        let (strings, at) = self.locate_string(offset);
        strings.get(at) == text.first().or(Some(&0)) && starts_at(strings, at, text)
    }
}

//! Hashing the types of one input.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_128;

use super::input::{Input, children, exact_string, record};
use super::{Digest, Part};
use crate::format::{Info, Kind, TypeId};

pub(super) type Hash = u128;

/// Types that lead into a cycle with no anchor are anchors themselves, all of this one name.
const CYCLE: Hash = 1;

/// Tags that say which variant of a Rust enum is live. Unlike other tags they are part of their
/// target, since two enums may differ in nothing else.
const VARIANT_TAG: &[u8] = b"rust:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Referred to by its shape.
    #[default]
    Plain,
    /// A VAR or DATASEC.
    Place,
    Definition,
    Declaration,
    /// A type of the base, which has no children here.
    Pinned,
    /// No type, but what references to anchors point at.
    Name,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    New,
    Open,
    Done,
}

/// What is known of each type of an input, by id.
#[derive(Default)]
pub(super) struct Hashes {
    pub shape: Vec<Hash>,
    /// What a reference to the type contributes: its name if it is an anchor, else its shape.
    pub reference: Vec<Hash>,
    pub role: Vec<Role>,
    /// The base's id for each pinned type. Empty without a base.
    pub pin: Vec<TypeId>,
    pub variant_tags: BTreeMap<TypeId, BTreeSet<Hash>>,
    visit: Vec<Visit>,
    stack: Vec<TypeId>,
    bytes: Bytes,
}

/// A hash that no record has, since a record's bytes never start with a zero info word.
fn special(what: u32, a: u64, b: u32) -> Hash {
    xxh3_128(bytemuck::bytes_of(&[0, what, a as u32, (a >> 32) as u32, b]))
}

impl Hashes {
    /// `serial` tells this input's places from those of every other.
    pub fn compute(&mut self, input: &impl Input, serial: u64, base: Option<(&Digest, Part)>) {
        self.reset(input.offsets().len() + 1, base.is_some());
        self.name_anchors(input, serial);
        if let Some((base, part)) = base {
            self.adopt_imports(input, base, part);
        }
        for id in 1..self.visit.len() as u32 {
            if self.visit[id as usize] == Visit::New {
                self.hash_from(input, id);
            }
        }
        for id in 1..self.visit.len() as u32 {
            if matches!(self.role[id as usize], Role::Definition | Role::Declaration) {
                self.shape[id as usize] = self.hash_record(input, id);
            }
        }
    }

    fn reset(&mut self, len: usize, with_base: bool) {
        fn fill<T: Clone>(values: &mut Vec<T>, len: usize, value: T) {
            values.clear();
            values.resize(len, value);
        }
        // Each of these is written before it is read, but for void's.
        self.shape.resize(len, 0);
        self.reference.resize(len, 0);
        fill(&mut self.role, len, Role::Plain);
        fill(&mut self.visit, len, Visit::New);
        fill(&mut self.pin, if with_base { len } else { 0 }, 0);
        self.visit[0] = Visit::Done;
        self.variant_tags.clear();
    }

    fn name_anchors(&mut self, input: &impl Input, serial: u64) {
        let words = input.words();
        for (index, &start) in input.offsets().iter().enumerate() {
            let (id, head) = (index + 1, &words[start as usize..][..3]);
            let info = Info(head[1]);
            let (flavour, role) = match info.kind() {
                kind @ (Kind::Struct | Kind::Union) => (kind, Role::Definition),
                Kind::Fwd if info.kind_flag() => (Kind::Union, Role::Declaration),
                Kind::Fwd => (Kind::Struct, Role::Declaration),
                Kind::Enum | Kind::Enum64 if info.vlen() == 0 => (Kind::Enum, Role::Declaration),
                Kind::Enum | Kind::Enum64 => (Kind::Enum, Role::Definition),
                Kind::Var | Kind::Datasec => {
                    self.shape[id] = special(0, serial, id as u32);
                    self.settle(id, Role::Place, self.shape[id]);
                    continue;
                }
                Kind::DeclTag => {
                    self.note_tag(input, record(input, id as u32));
                    continue;
                }
                _ => continue,
            };
            let name = input.string(head[0]);
            if name.first().is_some_and(|&byte| byte != 0) {
                self.bytes.clear();
                self.bytes.put(0u32.to_ne_bytes());
                self.bytes.put([flavour as u8]);
                self.bytes.put_string(name);
                self.settle(id, role, self.bytes.hash());
            }
        }
    }

    fn settle(&mut self, id: usize, role: Role, reference: Hash) {
        (self.role[id], self.reference[id], self.visit[id]) = (role, reference, Visit::Done);
    }

    fn note_tag(&mut self, input: &impl Input, tag: &[u32]) {
        let text = exact_string(input, tag[0]);
        if text.starts_with(VARIANT_TAG) {
            let hash = xxh3_128(&[&tag[3].to_ne_bytes(), text].concat());
            self.variant_tags.entry(tag[2]).or_default().insert(hash);
        }
    }

    fn adopt_imports(&mut self, input: &impl Input, base: &Digest, part: Part) {
        for (id, &origin) in (part.own as u32 + 1..).zip(part.imported) {
            if Info(record(input, id)[1]).kind() == Kind::Void {
                self.visit[id as usize] = Visit::Done;
                self.pin_to(id, base.original(origin), base);
            } else if let Some(tags) = base.hashes().variant_tags.get(&origin) {
                self.variant_tags.entry(id).or_default().extend(tags);
            }
        }
    }

    /// Makes a type stand for the base's `origin`. The id after the last adds a type.
    pub fn pin_to(&mut self, id: TypeId, origin: TypeId, base: &Digest) {
        let id = id as usize;
        if id == self.shape.len() {
            self.shape.push(0);
            self.reference.push(0);
            self.role.push(Role::Pinned);
            self.pin.push(0);
        }
        (self.role[id], self.pin[id]) = (Role::Pinned, origin);
        self.reference[id] = base.hashes().reference[origin as usize];
        self.shape[id] = match base.hashes().role[origin as usize] {
            Role::Place => self.reference[id],
            _ => special(1, 0, origin),
        };
    }

    /// Hashes `root` and the plain types below it, children first.
    fn hash_from(&mut self, input: &impl Input, root: TypeId) {
        let mut id = root;
        loop {
            let (mut ready, mut cyclic) = (true, false);
            let first_visit =
                std::mem::replace(&mut self.visit[id as usize], Visit::Open) == Visit::New;
            for child in children(record(input, id)) {
                match self.visit[child as usize] {
                    Visit::Done => cyclic |= self.reference[child as usize] == CYCLE,
                    Visit::Open => cyclic = true,
                    Visit::New => {
                        debug_assert!(first_visit);
                        if std::mem::take(&mut ready) {
                            self.stack.push(id);
                        }
                        self.stack.push(child);
                    }
                }
            }
            if ready && cyclic {
                self.settle(id as usize, Role::Definition, CYCLE);
            } else if ready {
                self.shape[id as usize] = self.hash_record(input, id);
                self.settle(id as usize, Role::Plain, self.shape[id as usize]);
            }
            loop {
                let Some(next) = self.stack.pop() else { return };
                id = next;
                if self.visit[id as usize] != Visit::Done {
                    break;
                }
            }
        }
    }

    #[inline]
    fn hash_record(&mut self, input: &impl Input, id: TypeId) -> Hash {
        let (record, bytes) = (record(input, id), &mut self.bytes);
        let layout = Info(record[1]).kind().layout();
        let put_word = |bytes: &mut Bytes, word: u32, is_type: bool| match is_type {
            true => bytes.put(self.reference[word as usize].to_ne_bytes()),
            false => bytes.put(word.to_ne_bytes()),
        };
        bytes.clear();
        bytes.put(record[1].to_ne_bytes());
        bytes.put_string(input.string(record[0]));
        put_word(bytes, record[2], layout.third_is_type);
        let (fixed, items) = record[3..].split_at(layout.fixed.into());
        for (position, &word) in (0..).zip(fixed) {
            put_word(bytes, word, position < layout.fixed_types);
        }
        for item in items.chunks_exact(usize::from(layout.item).max(1)) {
            if layout.item_named {
                bytes.put_string(input.string(item[0]));
            }
            for position in u8::from(layout.item_named)..layout.item {
                put_word(bytes, item[usize::from(position)], Some(position) == layout.item_type);
            }
        }
        for tag in self.variant_tags.get(&id).into_iter().flatten() {
            bytes.put(tag.to_ne_bytes());
        }
        bytes.hash()
    }
}

/// What is hashed. Strings are copied in whole blocks, which beats finding their end first.
#[derive(Default)]
struct Bytes {
    data: Vec<u8>,
}

impl Bytes {
    /// A longer string is hashed on its own, so that a record's bytes stay in proportion to it.
    const LONG: usize = 256;

    fn clear(&mut self) {
        self.data.clear();
    }

    fn hash(&self) -> Hash {
        xxh3_128(&self.data)
    }

    #[inline]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.data.extend_from_slice(&bytes);
    }

    /// Puts `text` as far as its first NUL or its end, and a NUL.
    #[inline]
    fn put_string(&mut self, text: &[u8]) {
        if let Some(block) = text.first_chunk::<32>()
            && let Some(len) = first_nul(block)
        {
            let end = self.data.len() + len + 1;
            self.data.extend_from_slice(block);
            self.data.truncate(end);
        } else {
            self.put_any_string(text);
        }
    }

    fn put_any_string(&mut self, text: &[u8]) {
        let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
        self.data.extend_from_slice(&text[..text.len().min(Self::LONG)]);
        self.data.push(0);
        if text.len() >= Self::LONG {
            self.put(xxh3_128(text).to_ne_bytes());
        }
    }
}

#[inline]
fn first_nul(block: &[u8; 32]) -> Option<usize> {
    let nuls = wide::u8x32::from(*block).simd_eq(wide::u8x32::ZERO).to_bitmask();
    (nuls != 0).then(|| nuls.trailing_zeros() as usize)
}

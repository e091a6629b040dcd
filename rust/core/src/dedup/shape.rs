//! Hashing the types of one input.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_128;

use super::input::{Input, children, exact_string, record};
use super::{Digest, Part};
use crate::format::{Field, Info, Kind, TypeId};

pub(super) type Hash = u128;

/// Types that lead into a cycle with no anchor are anchors themselves, all of this one name.
const CYCLE: Hash = 2;

/// The reference of a type that is not hashed yet, and of one whose children are being hashed.
const NEW: Hash = 0;
const OPEN: Hash = 1;

const VOID: Hash = 3;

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
    anchors: Vec<TypeId>,
    stack: Vec<TypeId>,
    bytes: Vec<u8>,
}

#[inline(always)]
fn is_empty(text: &[u8]) -> bool {
    text.first().is_none_or(|&byte| byte == 0)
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
        for id in 1..self.reference.len() as TypeId {
            if self.reference[id as usize] == NEW && !self.hash_plain(input, id) {
                self.hash_from(input, id);
            }
        }
        while let Some(id) = self.anchors.pop() {
            self.shape[id as usize] = self.hash_record(input, id).0;
        }
    }

    fn reset(&mut self, len: usize, with_base: bool) {
        fn fill<T: Clone>(values: &mut Vec<T>, len: usize, value: T) {
            values.clear();
            values.resize(len, value);
        }
        self.shape.resize(len, VOID);
        fill(&mut self.reference, len, NEW);
        fill(&mut self.role, len, Role::Plain);
        fill(&mut self.pin, if with_base { len } else { 0 }, 0);
        self.reference[0] = VOID;
        self.variant_tags.clear();
    }

    fn name_anchors(&mut self, input: &impl Input, serial: u64) {
        let mut space = [0; 8 + Bytes::STRING];
        for (id, &start) in (1..).zip(input.offsets()) {
            let head = &input.words()[start as usize..][..2];
            let info = Info(head[1]);
            let (flavour, role) = match info.kind() {
                kind @ (Kind::Struct | Kind::Union) => (kind, Role::Definition),
                Kind::Fwd if info.kind_flag() => (Kind::Union, Role::Declaration),
                Kind::Fwd => (Kind::Struct, Role::Declaration),
                Kind::Enum | Kind::Enum64 if info.vlen() == 0 => (Kind::Enum, Role::Declaration),
                Kind::Enum | Kind::Enum64 => (Kind::Enum, Role::Definition),
                Kind::Var | Kind::Datasec => {
                    let (id, unique) = (id as usize, special(0, serial, id));
                    (self.role[id], self.shape[id], self.reference[id]) =
                        (Role::Place, unique, unique);
                    continue;
                }
                Kind::DeclTag => {
                    self.note_tag(input, record(input, id));
                    continue;
                }
                _ => continue,
            };
            let name = input.string(head[0]);
            if is_empty(name) {
                continue;
            }
            let mut bytes = Bytes { space: &mut space, len: 0 };
            bytes.put(bytemuck::cast::<_, [u8; 8]>([0, flavour as u32 | 1 << 8]));
            bytes.put_string(name);
            self.add_anchor(id as usize, role, bytes.hash());
        }
    }

    fn add_anchor(&mut self, id: usize, role: Role, name: Hash) {
        (self.role[id], self.reference[id]) = (role, name);
        self.anchors.push(id as TypeId);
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

    /// Hashes a plain type if its children allow it, as they nearly always do.
    #[inline(always)]
    fn hash_plain(&mut self, input: &impl Input, id: TypeId) -> bool {
        let (hash, ready) = self.hash_record(input, id);
        if ready {
            (self.shape[id as usize], self.reference[id as usize]) = (hash, hash);
        }
        ready
    }

    /// Hashes `root` and the plain types below it, children first.
    #[inline(never)]
    fn hash_from(&mut self, input: &impl Input, root: TypeId) {
        self.stack.push(root);
        while let Some(&id) = self.stack.last() {
            if !matches!(self.reference[id as usize], NEW | OPEN) {
                self.stack.pop();
                continue;
            }
            self.reference[id as usize] = OPEN;
            let (depth, mut cyclic) = (self.stack.len(), false);
            for child in children(record(input, id)) {
                match self.reference[child as usize] {
                    NEW => self.stack.push(child),
                    OPEN | CYCLE => cyclic = true,
                    _ => {}
                }
            }
            if self.stack.len() > depth {
                continue;
            }
            if cyclic {
                self.add_anchor(id as usize, Role::Definition, CYCLE);
            } else {
                let hash = self.hash_record(input, id).0;
                (self.shape[id as usize], self.reference[id as usize]) = (hash, hash);
            }
        }
    }

    /// The hash, and whether every child is known to be hashed and outside any cycle.
    #[inline(always)]
    fn hash_record(&mut self, input: &impl Input, id: TypeId) -> (Hash, bool) {
        let words = &input.words()[input.offsets()[id as usize - 1] as usize..];
        let info = Info(words[1]);
        // Two types in five are these, which need no buffer.
        if matches!(info.kind(), Kind::Ptr | Kind::Const) && is_empty(input.string(words[0])) {
            let target = self.reference[words[2] as usize];
            let bytes = [u64::from(info.0) << 32, target as u64, (target >> 64) as u64];
            return (xxh3_128(bytemuck::bytes_of(&bytes)), target > CYCLE);
        }
        let room = (info.vlen() + 2) * (Bytes::STRING + 2 * size_of::<Hash>());
        if self.bytes.len() < room {
            self.bytes = vec![0; room * 2];
        }
        let mut bytes = Bytes { space: &mut self.bytes, len: 0 };
        let mut least = u64::MAX;
        let references = &self.reference[..];
        bytes.put(info.0.to_ne_bytes());
        info.kind().with_layout(
            #[inline(always)]
            |layout| {
                layout.walk(
                    &words[..layout.words(info.vlen())],
                    #[inline(always)]
                    |field, word| match field {
                        Field::Value => bytes.put(word.to_ne_bytes()),
                        Field::String => bytes.put_string(input.string(word)),
                        Field::Type => {
                            let reference = references[word as usize];
                            least = least.min(reference as u64);
                            bytes.put(reference.to_ne_bytes());
                        }
                    },
                );
            },
        );
        let mut hash = bytes.hash();
        if !self.variant_tags.is_empty() {
            hash = self.with_variant_tags(id, hash);
        }
        (hash, Hash::from(least) > CYCLE)
    }

    fn with_variant_tags(&self, id: TypeId, hash: Hash) -> Hash {
        let tags = self.variant_tags.get(&id).into_iter().flatten();
        tags.fold(hash, |hash, &tag| xxh3_128(bytemuck::bytes_of(&[0, hash, tag])))
    }
}

/// What is hashed. Strings are copied in whole blocks, which beats finding their end first.
struct Bytes<'a> {
    space: &'a mut [u8],
    len: usize,
}

impl Bytes<'_> {
    const BLOCK: usize = 32;

    /// The most that a string takes: one that fills a block is followed by its hash.
    const STRING: usize = Self::BLOCK + size_of::<Hash>();

    #[inline(always)]
    fn hash(&self) -> Hash {
        xxh3_128(&self.space[..self.len])
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.space[self.len..][..N].copy_from_slice(&bytes);
        self.len += N;
    }

    /// Puts `text` as far as its first NUL or its end.
    #[inline(always)]
    fn put_string(&mut self, text: &[u8]) {
        let block = text.first_chunk().copied().unwrap_or_else(|| padded(text));
        self.put(block);
        match first_nul(&block) {
            Some(len) => self.len -= Self::BLOCK - len - 1,
            None => self.put(hash_of_long(text).to_ne_bytes()),
        }
    }
}

#[inline(never)]
fn padded(text: &[u8]) -> [u8; Bytes::BLOCK] {
    let mut block = [0; Bytes::BLOCK];
    block[..text.len()].copy_from_slice(text);
    block
}

#[inline(never)]
fn hash_of_long(text: &[u8]) -> Hash {
    xxh3_128(&text[..memchr::memchr(0, text).unwrap_or(text.len())])
}

#[inline(always)]
fn first_nul(block: &[u8; Bytes::BLOCK]) -> Option<usize> {
    let nuls = wide::u8x32::from(*block).simd_eq(wide::u8x32::ZERO).to_bitmask();
    (nuls != 0).then(|| nuls.trailing_zeros() as usize)
}

//! The bytes that stand for a record or a name, and their hash.
//!
//! No two things have the same bytes: a record's start with its info word, which is never zero and
//! fixes the place of all that follows, and every other form starts with a zero word.

use wide::u8x16;
use xxhash_rust::xxh3::xxh3_128;

use super::input::Input;
use crate::format::{Field, Info, Kind, Layout};

pub(super) type Hash = u128;

/// Strings are copied in whole blocks, which beats finding their end first.
const BLOCK: usize = 32;

/// The most that a string takes: one that fills a block is followed by its hash.
const STRING: usize = BLOCK + size_of::<Hash>();

/// The most that a record's head, or one of its items, takes.
const PART: usize = STRING + 3 * size_of::<Hash>();

/// A longer record is hashed in pieces, each of which starts with the hash of the one before.
const PIECE: usize = 4096;

/// Where a record's bytes are put together.
pub(super) struct Space([u8; PIECE + PART]);

impl Default for Space {
    fn default() -> Self {
        Self([0; PIECE + PART])
    }
}

#[inline(always)]
pub(super) fn is_empty(text: &[u8]) -> bool {
    text.first().is_none_or(|&byte| byte == 0)
}

/// A hash that no record and no name has. `what` is 0 or 1.
pub(super) fn special(what: u32, a: u64, b: u32) -> Hash {
    xxh3_128(bytemuck::bytes_of(&[0, what, a as u32, (a >> 32) as u32, b]))
}

#[inline(always)]
pub(super) fn hash_name(flavour: Kind, name: &[u8]) -> Hash {
    let mut space = [0; PART];
    let mut part = Part { space: &mut space, len: 0 };
    part.put(bytemuck::cast::<_, [u8; 8]>([0, flavour as u32 | 1 << 8]));
    let len = part.end_with(name);
    xxh3_128(&space[..len])
}

/// Hashes the record at the start of `words`, with what `reference` gives for each id in it.
#[inline(always)]
pub(super) fn hash_record(
    input: &impl Input,
    words: &[u32],
    layout: &Layout,
    Space(space): &mut Space,
    mut reference: impl FnMut(u32) -> Hash,
) -> Hash {
    let info = Info(words[1]);
    let record = &words[..layout.words(info.vlen())];
    let name = input.string(record[0]);
    // Two types in five are pointers and qualifiers, which need no buffer.
    if layout == Kind::Ptr.layout() && is_empty(name) {
        let (head, target) = (bytemuck::cast([0, info.0]), reference(record[2]));
        return xxh3_128(bytemuck::bytes_of(&[head, target as u64, (target >> 64) as u64]));
    }
    let mut head = Part::at(space, 0);
    head.put(info.0.to_ne_bytes());
    layout.walk_head(record, |field, word| head.put_field(field, word, &mut reference));
    let mut len = head.end_with(name);
    for item in layout.items(record) {
        if len > PIECE {
            len = start_next_piece(space, len);
        }
        let mut part = Part::at(space, len);
        layout.walk_item(item, |field, word| part.put_field(field, word, &mut reference));
        len += if layout.item_named { part.end_with(input.string(item[0])) } else { part.len };
    }
    xxh3_128(&space[..len])
}

#[inline(always)]
fn start_next_piece(space: &mut [u8], len: usize) -> usize {
    let hash = xxh3_128(&space[..len]);
    let mut part = Part::at(space, 0);
    part.put(bytemuck::cast::<_, [u8; 8]>([0u32, 2]));
    part.put(hash.to_ne_bytes());
    part.len
}

/// Space of a fixed size with the string last, so that no store in it needs a bounds check.
struct Part<'a> {
    space: &'a mut [u8; PART],
    len: usize,
}

impl<'a> Part<'a> {
    #[inline(always)]
    fn at(space: &'a mut [u8], start: usize) -> Self {
        Self { space: space[start..].first_chunk_mut().expect("there is room"), len: 0 }
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.space[self.len..][..N].copy_from_slice(&bytes);
        self.len += N;
    }

    #[inline(always)]
    fn put_field(&mut self, field: Field, word: u32, reference: &mut impl FnMut(u32) -> Hash) {
        match field {
            Field::Value => self.put(word.to_ne_bytes()),
            Field::Type => self.put(reference(word).to_ne_bytes()),
            Field::String => {}
        }
    }

    /// Puts `text` as far as its first NUL or its end, and gives the length of the part.
    #[inline(always)]
    fn end_with(self, text: &[u8]) -> usize {
        let space = &mut self.space[self.len..][..STRING];
        if let Some(block) = text.first_chunk::<BLOCK>()
            && let Some(nul) = first_nul(block)
        {
            space[..BLOCK].copy_from_slice(block);
            return self.len + nul + 1;
        }
        self.len + put_any_string(space, text)
    }
}

#[inline(never)]
fn put_any_string(space: &mut [u8], text: &[u8]) -> usize {
    let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    if text.len() < BLOCK {
        space[..text.len()].copy_from_slice(text);
        space[text.len()] = 0;
        return text.len() + 1;
    }
    space[..BLOCK].copy_from_slice(&text[..BLOCK]);
    space[BLOCK..].copy_from_slice(&xxh3_128(text).to_ne_bytes());
    STRING
}

#[inline(always)]
fn first_nul(block: &[u8; BLOCK]) -> Option<usize> {
    let nuls = |half| bytemuck::pod_read_unaligned::<u8x16>(half).simd_eq(u8x16::ZERO).to_bitmask();
    let nuls = nuls(&block[..16]) | nuls(&block[16..]) << 16;
    (nuls != 0).then(|| nuls.trailing_zeros() as usize)
}

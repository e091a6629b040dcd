//! The hash of a record or a name.
//!
//! It is NH, the hash inside UMAC: each 16 bytes are added to a key of their own, the two halves
//! are multiplied, and the products are summed. Two different things collide for at most one choice
//! of keys in 2^64, and each process draws its own. Unlike a library's hash of bytes, it takes the
//! fields from where they lie, and no product waits for another.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::input::{BLOCK, Input, nuls_of};
use crate::format::{Field, Info, Kind, Layout};

pub(super) type Hash = u128;

/// A shorter name leaves the block's last word free. A longer one is hashed first.
const SHORT: usize = BLOCK - 4;

/// A longer list is hashed in pieces, each of which starts with the hash of the one before.
const PIECE: usize = 32;

/// It is set in every hash.
pub(super) const HASHED: Hash = 1 << 127;

/// For a record's head, or for one of its items.
type Keys = [u128; 4];

pub(super) struct Hasher {
    head: Keys,
    items: [Keys; PIECE],
    pub void: Hash,
}

/// Stands in the place of a record's info word, which is never as small.
#[derive(Clone, Copy)]
enum Form {
    Name = 1,
    Place,
    Pinned,
    Tag,
    Tagged,
    Piece,
}

#[inline(always)]
pub(super) fn is_empty(text: &[u8]) -> bool {
    text.first().is_none_or(|&byte| byte == 0)
}

impl Hasher {
    pub fn get() -> &'static Self {
        static HASHER: LazyLock<Hasher> = LazyLock::new(|| {
            let (random, mut count) = (RandomState::new(), 0u32..);
            let mut half = || u128::from(random.hash_one(count.next()));
            let mut keys = || [(); 4].map(|()| half() << 64 | half());
            Hasher { head: keys(), void: keys()[0] | HASHED, items: [(); PIECE].map(|()| keys()) }
        });
        &HASHER
    }

    #[inline(always)]
    fn form(&self, form: Form, name: &[u8], values: [u32; 3], references: [Hash; 2]) -> Hash {
        let values = [form as u32, values[0], values[1], values[2]];
        mixed(Part { values, value_count: 4, references, id_count: 2 }.sum(&self.head, Some(name)))
    }

    #[inline(always)]
    pub fn name(&self, flavour: Kind, name: &[u8]) -> Hash {
        let values = [(Form::Name as u32) | (flavour as u32) << 8, 0, 0, 0];
        mixed(Part { values, value_count: 1, ..Part::default() }.sum(&self.head, Some(name)))
    }

    /// Stands for one type of one input alone.
    pub fn place(&self, serial: u64, id: u32) -> Hash {
        self.form(Form::Place, NO_NAME, [id, serial as u32, (serial >> 32) as u32], [0; 2])
    }

    /// Stands for a type of the base.
    #[inline]
    pub fn pinned(&self, id: u32) -> Hash {
        self.form(Form::Pinned, NO_NAME, [id, 0, 0], [0; 2])
    }

    pub fn tag(&self, component: u32, text: &[u8]) -> Hash {
        self.form(Form::Tag, text, [component, 0, 0], [0; 2])
    }

    pub fn tagged(&self, hash: Hash, tag: Hash) -> Hash {
        self.form(Form::Tagged, NO_NAME, [0; 3], [hash, tag])
    }

    /// Hashes the record at the start of `words`, with what `reference` gives for each id in it.
    /// `may_have_name` is false only if the record's name is known to be empty.
    #[inline(always)]
    pub fn record(
        &self,
        input: &impl Input,
        words: &[u32],
        layout: &Layout,
        may_have_name: bool,
        mut reference: impl FnMut(u32) -> Hash,
    ) -> Hash {
        let info = Info(words[1]);
        let record = &words[..layout.words(info.vlen())];
        let mut head = Part::default();
        head.add(Field::Value, info.0, &mut reference);
        layout.walk_head(record, |field, word| head.add(field, word, &mut reference));
        let mut sum = head.sum(&self.head, may_have_name.then(|| input.string(record[0])));
        let mut items = layout.items(record);
        loop {
            for (keys, item) in self.items.iter().zip(&mut items) {
                let mut part = Part::default();
                layout.walk_item(item, |field, word| part.add(field, word, &mut reference));
                let name = layout.item_named.then(|| input.string(item[0]));
                sum = sum.wrapping_add(part.sum(keys, name));
            }
            if items.len() == 0 {
                return mixed(sum);
            }
            sum = self.form(Form::Piece, NO_NAME, [0; 3], [mixed(sum), 0]);
        }
    }
}

const NO_NAME: &[u8] = &[0; BLOCK];

/// A head or an item, but for its name. None has more than four values or two ids.
#[derive(Default)]
struct Part {
    values: [u32; 4],
    value_count: usize,
    references: [Hash; 2],
    id_count: usize,
}

impl Part {
    #[inline(always)]
    fn add(&mut self, field: Field, word: u32, reference: &mut impl FnMut(u32) -> Hash) {
        match field {
            Field::Value => {
                self.values[self.value_count] = word;
                self.value_count += 1;
            }
            Field::Type => {
                self.references[self.id_count] = reference(word);
                self.id_count += 1;
            }
            Field::String => {}
        }
    }

    /// A member takes two products. Its reference can share a block with its name, since no input
    /// can tell how two references differ.
    #[inline(always)]
    fn sum(self, keys: &Keys, name: Option<&[u8]>) -> u128 {
        let [start, end] = name.map_or([0; 2], |name| block_of(name, keys));
        let [a, b, c, d] = self.values;
        let sum = product(start ^ self.references[0], keys[0])
            .wrapping_add(product(end | u128::from(a) << 96, keys[1]));
        let further = u128::from(b) | u128::from(c) << 32 | u128::from(d) << 64;
        match (self.value_count, self.id_count) {
            (..2, ..2) => sum,
            (_, ..2) => sum.wrapping_add(product(further, keys[2])),
            _ => sum
                .wrapping_add(product(further, keys[2]))
                .wrapping_add(product(self.references[1], keys[3])),
        }
    }
}

/// Takes `text` as far as its first NUL or its end.
#[inline(always)]
fn block_of(text: &[u8], keys: &Keys) -> [u128; 2] {
    static MASKS: [[u8; BLOCK]; 2] = [[0xFF; BLOCK], [0; BLOCK]];
    if let Some(block) = text.first_chunk()
        && let len @ ..SHORT = nuls_of(block).trailing_zeros() as usize
    {
        let mask = &MASKS.as_flattened()[BLOCK - len..][..BLOCK];
        let mask: [u128; 2] = bytemuck::pod_read_unaligned(mask);
        let [start, end]: [u128; 2] = bytemuck::cast(*block);
        return [u128::from_le(start & mask[0]), u128::from_le(end & mask[1])];
    }
    block_of_any(text, keys)
}

#[cold]
fn block_of_any(text: &[u8], keys: &Keys) -> [u128; 2] {
    let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    if text.len() >= SHORT {
        // No short name has a byte there.
        return [xxh3_128_with_seed(text, keys[3] as u64), 1 << (8 * (SHORT - 17))];
    }
    let mut block = [0; BLOCK];
    block[..text.len()].copy_from_slice(text);
    bytemuck::cast::<_, [u128; 2]>(block).map(u128::from_le)
}

#[inline(always)]
fn product(block: u128, key: u128) -> u128 {
    let keyed = block.wrapping_add(key);
    u128::from(keyed as u64) * (keyed >> 64)
}

/// Tables use the low bits, which in a sum of products are not spread evenly.
#[inline(always)]
fn mixed(sum: u128) -> Hash {
    (sum ^ (sum >> 64)) | HASHED
}

//! The hash of a record or a name.
//!
//! It is NH, the hash inside UMAC: each 16 bytes are added to a key of their own, the two halves
//! are multiplied, and the products are summed. Unlike a library's hash of bytes, it takes the
//! fields from where they lie, and no product waits for another.
//!
//! Each process draws its own keys, so that an input cannot aim at a collision. For records that
//! differ in a few bits, NH alone has about 64 bits of strength. So the XOR of all blocks is
//! multiplied too, and counts with its halves swapped. That leaves the rare pairs whose
//! differences cancel, such as two enums with their values swapped.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::input::{BLOCK, Input, nuls_of};
use super::tokens;
use crate::format::{Field, Info, Kind, Layout, string_at};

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
    of_blocks: u128,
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
    LongName,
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
            let [of_blocks, void, ..] = keys();
            Hasher {
                head: keys(),
                items: [(); PIECE].map(|()| keys()),
                of_blocks,
                void: void | HASHED,
            }
        });
        &HASHER
    }

    #[inline(always)]
    fn finish(&self, sum: Sum) -> Hash {
        sum.products.wrapping_add(product(sum.blocks, self.of_blocks).rotate_left(64)) | HASHED
    }

    #[inline(always)]
    fn start(&self, head: Part, name: Option<&[u8]>) -> Sum {
        let mut sum = Sum::default();
        head.add_to(&mut sum, &self.head, name.map(|text| (text, 0)));
        sum
    }

    #[inline(always)]
    fn form(
        &self,
        form: Form,
        name: Option<&[u8]>,
        values: [u32; 3],
        references: [Hash; 2],
    ) -> Hash {
        let values = [form as u32, values[0], values[1], values[2]];
        self.finish(self.start(Part { values, value_count: 4, references, id_count: 2 }, name))
    }

    #[inline(always)]
    pub fn name(&self, flavour: Kind, name: &[u8]) -> Hash {
        let values = [(Form::Name as u32) | (flavour as u32) << 8, 0, 0, 0];
        self.finish(self.start(Part { values, value_count: 1, ..Part::default() }, Some(name)))
    }

    /// Stands for one type of one input alone.
    pub fn place(&self, serial: u64, id: u32) -> Hash {
        self.form(Form::Place, None, [id, serial as u32, (serial >> 32) as u32], [0; 2])
    }

    /// Stands for a type of the base.
    #[inline]
    pub fn pinned(&self, id: u32) -> Hash {
        self.form(Form::Pinned, None, [id, 0, 0], [0; 2])
    }

    pub fn tag(&self, component: u32, text: &[u8]) -> Hash {
        self.form(Form::Tag, Some(text), [component, 0, 0], [0; 2])
    }

    pub fn tagged(&self, hash: Hash, tag: Hash) -> Hash {
        self.form(Form::Tagged, None, [0; 3], [hash, tag])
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
        let mut sum = self.start(head, may_have_name.then(|| input.string(record[0])));
        let mut items = layout.items(record);
        loop {
            for (keys, item) in self.items.iter().zip(&mut items) {
                let mut part = Part::default();
                layout.walk_item(item, |field, word| part.add(field, word, &mut reference));
                let name = match tokens::apply_to(layout) {
                    true => Some(input.item_name(item[0])),
                    false => layout.item_named.then(|| (input.string(item[0]), 0)),
                };
                part.add_to(&mut sum, keys, name);
            }
            if items.len() == 0 {
                return self.finish(sum);
            }
            let before = self.form(Form::Piece, None, [0; 3], [self.finish(sum), 0]);
            sum = Sum { products: before, blocks: 0 };
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    products: u128,
    blocks: u128,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, block: u128, key: u128) {
        self.products = self.products.wrapping_add(product(block, key));
        self.blocks ^= block;
    }
}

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

    /// A member fits two blocks. Its reference can share a block with its name, since no input
    /// can tell how two references differ.
    #[inline(always)]
    fn add_to(self, sum: &mut Sum, keys: &Keys, name: Option<(&[u8], u32)>) {
        let [start, end] = name.map_or([0; 2], |(text, _)| block_of(text));
        // No name has bytes here and none before.
        let end = end | name.map_or(0, |(_, token)| u128::from(token));
        let [a, b, c, d] = self.values;
        sum.add(start ^ self.references[0], keys[0]);
        sum.add(end | u128::from(a) << 96, keys[1]);
        if self.value_count > 1 {
            sum.add(u128::from(b) | u128::from(c) << 32 | u128::from(d) << 64, keys[2]);
        }
        if self.id_count > 1 {
            sum.add(self.references[1], keys[3]);
        }
    }
}

/// Takes `text` as far as its first NUL or its end.
#[inline(always)]
fn block_of(text: &[u8]) -> [u128; 2] {
    static MASKS: [[u8; BLOCK]; 2] = [[0xFF; BLOCK], [0; BLOCK]];
    if let Some(block) = text.first_chunk()
        && let len @ ..SHORT = nuls_of(block).trailing_zeros() as usize
    {
        let mask = &MASKS.as_flattened()[BLOCK - len..][..BLOCK];
        let mask: [u128; 2] = bytemuck::pod_read_unaligned(mask);
        let [start, end]: [u128; 2] = bytemuck::cast(*block);
        return [u128::from_le(start & mask[0]), u128::from_le(end & mask[1])];
    }
    block_of_any(text)
}

#[cold]
fn block_of_any(text: &[u8]) -> [u128; 2] {
    let text = string_at(text, 0);
    let padded = |piece: &[u8]| {
        let mut block = [0; BLOCK];
        block[..piece.len()].copy_from_slice(piece);
        bytemuck::cast::<_, [u128; 2]>(block).map(u128::from_le)
    };
    if text.len() < SHORT {
        return padded(text);
    }
    let hasher = Hasher::get();
    let hash = text.chunks(BLOCK).map(padded).fold(hasher.void, |before, [start, end]| {
        hasher.form(Form::LongName, None, [0; 3], [before ^ start, end])
    });
    // No short name has a byte there.
    [hash, 1 << (8 * (SHORT - 17))]
}

#[inline(always)]
fn product(block: u128, key: u128) -> u128 {
    let keyed = block.wrapping_add(key);
    u128::from(keyed as u64) * (keyed >> 64)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::format::{record_words, string_slots};

    struct Names(Vec<u8>);

    impl Input for Names {
        fn words(&self) -> &[u32] {
            &[]
        }

        fn offsets(&self) -> &[u32] {
            &[]
        }

        fn string(&self, offset: u32) -> &[u8] {
            &self.0[offset as usize..]
        }
    }

    #[test]
    fn every_word_of_every_kind_counts_in_its_own_place() {
        let (hasher, names) = (Hasher::get(), Names(b"\0a\0".to_vec()));
        let mut seen = HashSet::new();
        for kind in (1..=Kind::LAST as u8).map(Kind::from_number) {
            for vlen in [0, 1, 2, PIECE, PIECE + 1, 2 * PIECE + 1] {
                let info = Info::new(kind, false, vlen).unwrap();
                for slot in 0..record_words(info) {
                    let is_name = string_slots(info).any(|it| it == slot);
                    for word in if is_name || slot == 1 { &[1][..] } else { &[1, 1 << 31] } {
                        let mut record = vec![0; record_words(info)];
                        (record[slot], record[1]) = (*word, info.0);
                        let reference = |id| hasher.pinned(id);
                        let hash = hasher.record(&names, &record, kind.layout(), true, reference);
                        assert!(seen.insert(hash), "{kind:?} {record:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn a_name_counts_whole_and_up_to_its_end_alone() {
        let hash = |name: &[u8]| Hasher::get().name(Kind::Struct, name);
        let mut seen = HashSet::new();
        for len in 0..2 * BLOCK {
            for changed in 0..=len {
                let name: Vec<_> = (0..len).map(|at| b'a' + u8::from(at == changed)).collect();
                assert!(seen.insert(hash(&name)));
                assert_eq!(hash(&name), hash(&[&name[..], b"\0", &[b'x'; BLOCK]].concat()));
            }
        }
    }
}

//! The kinds, and the one table that says which words of a record are ids and which are strings.

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Kind {
    /// Id 0 alone; it has no record in a file.
    Void,
    Int,
    Ptr,
    Array,
    Struct,
    Union,
    Enum,
    Fwd,
    Typedef,
    Volatile,
    Const,
    Restrict,
    Func,
    FuncProto,
    Var,
    Datasec,
    Float,
    DeclTag,
    TypeTag,
    Enum64,
    LocParam,
    LocProto,
    Locsec,
    /// Known only from a layout section, which gives its length but not its meaning. The number is
    /// btfkit's own: the last that a 32-bit set of kinds can hold.
    Unknown = 31,
}

/// A record is three words (name, info, size or type), `fixed` more, then `vlen` items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub third_is_type: bool,
    pub fixed: u8,
    /// How many of the fixed words, from the first, are ids.
    pub fixed_types: u8,
    /// Words in an item.
    pub item: u8,
    /// Whether an item starts with a name.
    pub item_named: bool,
    /// A bit for each word of an item that is an id, of which there are at most two.
    pub item_types: u8,
}

/// What a word of a record holds.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Value,
    Type,
    String,
}

impl Layout {
    #[inline(always)]
    pub fn words(&self, vlen: usize) -> usize {
        3 + usize::from(self.fixed) + vlen * usize::from(self.item)
    }

    #[inline(always)]
    fn type_slots(&self, vlen: usize) -> impl ExactSizeIterator<Item = usize> + Clone + use<> {
        let first = 3 - usize::from(self.third_is_type);
        let leading = usize::from(self.third_is_type) + usize::from(self.fixed_types);
        let word = self.item_types.trailing_zeros() as usize;
        let items = if self.item_types == 0 { 0 } else { vlen };
        // With two ids in an item, `pairs` is 1 and the second lies `gap` words after the first.
        let second = self.item_types & self.item_types.wrapping_sub(1);
        let (pairs, gap) = (usize::from(second != 0), second.trailing_zeros() as usize - word);
        let (start, stride) = (self.words(0) + word, usize::from(self.item));
        (0..leading + (items << pairs)).map(move |n| match n.checked_sub(leading) {
            None => first + n,
            Some(n) if pairs == 0 => start + n * stride,
            Some(n) => start + n / 2 * stride + n % 2 * gap,
        })
    }

    /// Visits each word of a record, but for the info word.
    #[inline(always)]
    pub(crate) fn walk(&self, record: &[u32], mut visit: impl FnMut(Field, u32)) {
        self.walk_head(record, &mut visit);
        for item in self.items(record) {
            self.walk_item(item, &mut visit);
        }
    }

    /// As `walk`, up to the items.
    #[inline(always)]
    pub(crate) fn walk_head(&self, record: &[u32], mut visit: impl FnMut(Field, u32)) {
        visit(Field::String, record[0]);
        visit(id_if(self.third_is_type), record[2]);
        for (position, &word) in (0..).zip(&record[3..self.words(0)]) {
            visit(id_if(position < self.fixed_types), word);
        }
    }

    #[inline(always)]
    pub(crate) fn items<'a>(&self, record: &'a [u32]) -> std::slice::ChunksExact<'a, u32> {
        let items = if self.item == 0 { &[] } else { &record[self.words(0)..] };
        items.chunks_exact(self.item.max(1).into())
    }

    #[inline(always)]
    pub(crate) fn walk_item(&self, item: &[u32], mut visit: impl FnMut(Field, u32)) {
        let field = |position: u8| id_if(self.item_types >> position & 1 != 0);
        visit(if self.item_named { Field::String } else { field(0) }, item[0]);
        for position in 1..self.item {
            visit(field(position), item[usize::from(position)]);
        }
    }
}

#[inline(always)]
fn id_if(is_type: bool) -> Field {
    if is_type { Field::Type } else { Field::Value }
}

const SIZED: Layout = Layout {
    third_is_type: false,
    fixed: 0,
    fixed_types: 0,
    item: 0,
    item_named: false,
    item_types: 0,
};
const REFERENCE: Layout = Layout { third_is_type: true, ..SIZED };
const MEMBERS: Layout = Layout { item: 3, item_named: true, item_types: 0b10, ..SIZED };

/// What the records of a kind stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Type,
    Place,
    /// Something that is said of code, or of another record.
    Remark,
}

type Row = (Kind, &'static str, Layout, Sort);

/// By number.
const KINDS: &[Row] = &[
    (Kind::Void, "VOID", SIZED, Sort::Type),
    (Kind::Int, "INT", Layout { fixed: 1, ..SIZED }, Sort::Type),
    (Kind::Ptr, "PTR", REFERENCE, Sort::Type),
    (Kind::Array, "ARRAY", Layout { fixed: 3, fixed_types: 2, ..SIZED }, Sort::Type),
    (Kind::Struct, "STRUCT", MEMBERS, Sort::Type),
    (Kind::Union, "UNION", MEMBERS, Sort::Type),
    (Kind::Enum, "ENUM", Layout { item: 2, item_named: true, ..SIZED }, Sort::Type),
    (Kind::Fwd, "FWD", SIZED, Sort::Type),
    (Kind::Typedef, "TYPEDEF", REFERENCE, Sort::Type),
    (Kind::Volatile, "VOLATILE", REFERENCE, Sort::Type),
    (Kind::Const, "CONST", REFERENCE, Sort::Type),
    (Kind::Restrict, "RESTRICT", REFERENCE, Sort::Type),
    (Kind::Func, "FUNC", REFERENCE, Sort::Remark),
    (Kind::FuncProto, "FUNC_PROTO", Layout { third_is_type: true, item: 2, ..MEMBERS }, Sort::Type),
    (Kind::Var, "VAR", Layout { fixed: 1, ..REFERENCE }, Sort::Place),
    (Kind::Datasec, "DATASEC", Layout { item: 3, item_types: 0b1, ..SIZED }, Sort::Place),
    (Kind::Float, "FLOAT", SIZED, Sort::Type),
    (Kind::DeclTag, "DECL_TAG", Layout { fixed: 1, ..REFERENCE }, Sort::Remark),
    (Kind::TypeTag, "TYPE_TAG", REFERENCE, Sort::Type),
    (Kind::Enum64, "ENUM64", Layout { item: 3, item_named: true, ..SIZED }, Sort::Type),
    (Kind::LocParam, "LOC_PARAM", Layout { fixed: 1, item: 1, ..SIZED }, Sort::Remark),
    (Kind::LocProto, "LOC_PROTO", Layout { item: 1, item_types: 0b1, ..SIZED }, Sort::Remark),
    (Kind::Locsec, "LOCSEC", Layout { item: 3, item_types: 0b11, ..SIZED }, Sort::Place),
];

/// `KINDS`, filled up so that every `Kind` indexes it.
const ROWS: [Row; Kind::Unknown as usize + 1] = {
    let mut rows = [(Kind::Unknown, "UNKNOWN", SIZED, Sort::Remark); _];
    rows.split_at_mut(KINDS.len()).0.copy_from_slice(KINDS);
    rows
};

impl Kind {
    /// The known kinds are `Int` to this one.
    pub const LAST: Self = KINDS[KINDS.len() - 1].0;

    #[inline]
    pub const fn from_number(number: u8) -> Self {
        const BY_NUMBER: [Kind; 256] = {
            let (mut kinds, mut number) = ([Kind::Unknown; 256], 0);
            while number < KINDS.len() {
                kinds[number] = KINDS[number].0;
                number += 1;
            }
            kinds
        };
        BY_NUMBER[number as usize]
    }

    /// The kernel's name for it, without `BTF_KIND_`.
    pub fn name(self) -> &'static str {
        ROWS[self as usize].1
    }

    #[inline]
    pub fn layout(self) -> &'static Layout {
        &ROWS[self as usize].2
    }

    /// Whether a value, a pointer or a typedef can be of such a type.
    #[inline]
    pub fn is_type(self) -> bool {
        ROWS[self as usize].3 == Sort::Type
    }

    /// Whether each such record stands for storage or code of its own, and so equals no other.
    #[inline]
    pub const fn is_place(self) -> bool {
        matches!(ROWS[self as usize].3, Sort::Place)
    }

    /// Whether it is one of the kinds that describe inlined calls.
    #[inline]
    pub fn is_location(self) -> bool {
        matches!(self, Self::LocParam | Self::LocProto | Self::Locsec)
    }

    #[inline]
    pub fn is_composite(self) -> bool {
        matches!(self, Self::Struct | Self::Union)
    }

    #[inline]
    pub fn is_enum(self) -> bool {
        matches!(self, Self::Enum | Self::Enum64)
    }

    /// A qualifier or a type tag.
    #[inline]
    pub fn is_modifier(self) -> bool {
        matches!(self, Self::Const | Self::Volatile | Self::Restrict | Self::TypeTag)
    }

    /// A modifier or a typedef.
    #[inline]
    pub fn is_alias(self) -> bool {
        self.is_modifier() || self == Self::Typedef
    }
}

/// The second word of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Info(pub u32);

impl Info {
    pub const MAX_VLEN: u32 = 0xFF_FFFF;

    /// `None` if `vlen` does not fit.
    #[inline]
    pub fn new(kind: Kind, kind_flag: bool, vlen: usize) -> Option<Self> {
        let head = u32::from(kind_flag) << 31 | (kind as u32) << 24;
        (vlen <= Self::MAX_VLEN as usize).then_some(Self(head | vlen as u32))
    }

    #[inline]
    pub fn kind_number(self) -> u8 {
        (self.0 >> 24) as u8 & 0x7F
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_number(self.kind_number())
    }

    #[inline(always)]
    pub fn is_known(self) -> bool {
        (Kind::Int as u8..=Kind::LAST as u8).contains(&self.kind_number())
    }

    /// The layout of a known kind, or the lengths that a layout section gives for another.
    pub fn layout_by(self, section: &[u8]) -> Option<Layout> {
        if self.kind() != Kind::Unknown {
            return self.is_known().then(|| *self.kind().layout());
        }
        let &[fixed, item, ..] = section.get(usize::from(self.kind_number()) * 4..)? else {
            return None;
        };
        let layout = Layout { fixed: fixed / 4, item: item / 4, ..SIZED };
        (fixed % 4 == 0 && item % 4 == 0).then_some(layout)
    }

    #[inline(always)]
    pub(crate) fn is_any<const N: usize>(self, kinds: [Kind; N]) -> bool {
        let set = kinds.iter().fold(0u64, |set, &kind| set | 1 << kind as u8);
        set >> self.kind_number().min(63) & 1 != 0
    }

    /// Calls `work` with the layout, which for the common kinds is a constant: the compiler then
    /// makes a loop for each. It serves the walks that see every word of every input.
    ///
    /// A `match` would become an indirect jump, which is predicted far worse than these tests.
    #[inline(always)]
    pub(crate) fn with_layout<T>(self, work: impl FnOnce(&Layout) -> T) -> T {
        use Kind::*;
        if self.is_any([Ptr, Typedef, Const, Func]) {
            work(Ptr.layout())
        } else if self.is_any([Struct, Union]) {
            work(Struct.layout())
        } else if self.is_any([FuncProto]) {
            work(FuncProto.layout())
        } else if self.is_any([Array]) {
            work(Array.layout())
        } else if self.is_any([Fwd]) {
            work(Fwd.layout())
        } else if self.is_any([Enum]) {
            work(Enum.layout())
        } else {
            work(self.kind().layout())
        }
    }

    #[inline]
    pub fn kind_flag(self) -> bool {
        self.0 >> 31 != 0
    }

    /// The number of items, or a FUNC's linkage.
    #[inline]
    pub fn vlen(self) -> usize {
        (self.0 & Self::MAX_VLEN) as usize
    }
}

/// The length of a record of a known kind.
#[inline]
pub fn record_words(info: Info) -> usize {
    info.kind().layout().words(info.vlen())
}

/// Replaces each id and string offset of a record of a known kind, in their order.
#[inline(always)]
pub(crate) fn rewrite(
    record: &mut [u32],
    mut new: impl FnMut(Field, u32) -> Result<u32>,
) -> Result<()> {
    Info(record[1]).with_layout(
        #[inline(always)]
        |layout| {
            let (head, items) = record.split_at_mut(layout.words(0));
            head[0] = new(Field::String, head[0])?;
            for slot in layout.type_slots(0) {
                head[slot] = new(Field::Type, head[slot])?;
            }
            for item in items.chunks_exact_mut(layout.item.max(1).into()) {
                if layout.item_named {
                    item[0] = new(Field::String, item[0])?;
                }
                for slot in (0..item.len()).filter(|slot| layout.item_types >> slot & 1 != 0) {
                    item[slot] = new(Field::Type, item[slot])?;
                }
            }
            Ok(())
        },
    )
}

/// The positions in a record that hold type ids.
#[inline]
pub fn type_slots(info: Info) -> impl ExactSizeIterator<Item = usize> + Clone {
    info.kind().layout().type_slots(info.vlen())
}

/// The positions in a record that hold string offsets, its own name first.
#[inline]
pub fn string_slots(info: Info) -> impl ExactSizeIterator<Item = usize> + Clone {
    let layout = info.kind().layout();
    let items = if layout.item_named { info.vlen() } else { 0 };
    let (start, stride) = (usize::from(3 + layout.fixed), usize::from(layout.item));
    (0..items + 1).map(move |n| if n == 0 { 0 } else { start + (n - 1) * stride })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_indexed_by_kind() {
        for (number, (kind, ..)) in KINDS.iter().enumerate() {
            assert_eq!(*kind as usize, number);
            assert!(kind.layout().item_types.count_ones() <= 2);
            assert_eq!(
                Info::new(*kind, false, 0).unwrap().with_layout(|layout| *layout),
                *kind.layout()
            );
        }
    }

    #[test]
    fn an_item_can_hold_two_ids() {
        let layout = Layout { fixed: 1, item: 3, item_types: 0b101, ..SIZED };
        let mut walked = Vec::new();
        layout.walk(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], |field, word| {
            walked.extend(matches!(field, Field::Type).then_some(word as usize));
        });
        assert_eq!(walked, [4, 6, 7, 9]);
        assert_eq!(layout.type_slots(2).collect::<Vec<_>>(), walked);
    }

    #[test]
    fn a_layout_section_gives_the_length_of_an_unknown_kind() {
        let section = [&[0; 23 * 4][..], &[4, 8, 0, 0], &[4, 6, 0, 0]].concat();
        let words = |number: u32| Info(number << 24).layout_by(&section).map(|it| it.words(2));
        assert_eq!([0, 4, 23, 24, 25].map(words), [None, Some(9), Some(8), None, None]);
    }

    #[test]
    fn slots_follow_the_wire_format() {
        let slots = |kind, vlen| {
            let info = Info::new(kind, false, vlen).unwrap();
            (type_slots(info).collect::<Vec<_>>(), string_slots(info).collect::<Vec<_>>())
        };
        assert_eq!(slots(Kind::Array, 0), (vec![3, 4], vec![0]));
        assert_eq!(slots(Kind::Struct, 2), (vec![4, 7], vec![0, 3, 6]));
        assert_eq!(slots(Kind::FuncProto, 2), (vec![2, 4, 6], vec![0, 3, 5]));
        assert_eq!(slots(Kind::Datasec, 2), (vec![3, 6], vec![0]));
        assert_eq!(slots(Kind::Func, 2), (vec![2], vec![0]));
    }
}

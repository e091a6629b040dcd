//! Reading the entries that have a fixed layout, as nearly all of a kernel's do.
//!
//! What entry comes next is hard to predict, so little here branches on what an entry has.

use std::hint::select_unpredictable;

use super::names::Names;
use super::plan::{Layout, Naming, Plan, Slot, WINDOW};
use super::tree::{Buffers, Loaded, mark};
use super::{Flags, Node, Tag};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Path {
    Slow,
    Any,
    /// It has no children and no size, and any name is in `.debug_str` or is indexed.
    Item,
}

#[repr(align(64))]
#[derive(Clone, Copy)]
struct Row {
    layout: Layout,
    flags: Flags,
    heritage: Flags,
    tag: Tag,
    path: Path,
    is_outline: bool,
    has_children: bool,
}

/// The plans whose code is one byte, by that.
pub struct Quick {
    rows: Box<[Row; 0x80]>,
    has_indexes: bool,
}

impl Quick {
    /// Takes the plans for the codes from 1 on.
    pub fn new<'p>(plans: impl Iterator<Item = &'p Plan>) -> Self {
        let slow = Row {
            layout: Layout::default(),
            flags: Flags::NONE,
            heritage: Flags::NONE,
            tag: Tag::Ignored,
            path: Path::Slow,
            is_outline: false,
            has_children: false,
        };
        let mut quick = Self { rows: Box::new([slow; _]), has_indexes: false };
        for (row, &Plan { tag, flags, heritage, has_children, layout, .. }) in
            quick.rows[1..].iter_mut().zip(plans)
        {
            let is_plain = tag.is_kept() && !tag.is_any([Tag::VariantPart, Tag::Variant]);
            let Some(layout) = layout.filter(|_| is_plain) else { continue };
            let is_item = tag.is_item()
                && !has_children
                && !flags.has(Flags::SIZE)
                && layout.naming != Naming::Inline;
            let path = if is_item { Path::Item } else { Path::Any };
            quick.has_indexes |= layout.naming == Naming::Index;
            let is_outline = !tag.is_item();
            *row = Row { layout, flags, heritage, tag, path, is_outline, has_children };
        }
        quick
    }

    /// Reads entries from `at` on, and gives the place of the first that needs a closer look.
    pub fn read<'a>(
        &self,
        at: usize,
        loaded: &Loaded<'a>,
        names: &mut Names<'a>,
        buffers: &mut Buffers,
    ) -> usize {
        let rows = &*self.rows;
        match self.has_indexes {
            true => Reader::<true> { rows, loaded, names }.read(at, buffers),
            false => Reader::<false> { rows, loaded, names }.read(at, buffers),
        }
    }
}

struct Reader<'r, 'a, const HAS_INDEXES: bool> {
    rows: &'r [Row; 0x80],
    loaded: &'r Loaded<'a>,
    names: &'r mut Names<'a>,
}

impl<'a, const HAS_INDEXES: bool> Reader<'_, 'a, HAS_INDEXES> {
    #[inline(never)]
    fn read(&mut self, mut at: usize, buffers: &mut Buffers) -> usize {
        let bytes = self.loaded.unit.bytes;
        while let Some((row, window)) = entry_at(self.rows, bytes, at) {
            if row.path == Path::Slow {
                if bytes[at] != 0 || !buffers.close() {
                    break;
                }
                at += 1;
                continue;
            }
            let Buffers { nodes, starts, outline, open, inherited, .. } = buffers;
            let index = nodes.len;
            let (Some(slot), Some(in_outline), Some(in_open)) = (
                nodes.all.get_mut(index),
                outline.all.get_mut(outline.len),
                open.all.get_mut(open.len),
            ) else {
                break;
            };
            let is_inline = row.layout.naming == Naming::Inline;
            let Some((name, skipped, window)) = (match is_inline {
                true => self.inline_name(at + 1),
                false => key_of::<HAS_INDEXES>(row, window, self.loaded, self.names)
                    .map(|key| (key, 0, window)),
            }) else {
                break;
            };
            let Some(node) = node_of(row, window, self.loaded, at, index, *inherited) else {
                break;
            };
            *slot = Node { name, byte_size: row.layout.read(Slot::ByteSize, window), ..node };
            mark(starts, node.position);
            (*in_outline, *in_open) = (index as u32, (index as u32, *inherited));
            outline.len += usize::from(row.is_outline);
            open.len += usize::from(row.has_children);
            nodes.len += 1;
            inherited.set(row.heritage);
            at += 1 + skipped + usize::from(row.layout.size);
            if row.has_children | !row.is_outline {
                (at, nodes.len) = read_items::<HAS_INDEXES>(
                    self.rows,
                    self.loaded,
                    self.names,
                    &mut nodes.all,
                    starts,
                    (at, nodes.len),
                    *inherited,
                );
            }
        }
        at
    }

    /// Its key, its bytes with the NUL, and what follows.
    #[inline(always)]
    fn inline_name(&mut self, at: usize) -> Option<(u32, usize, &'a [u8; WINDOW])> {
        let text = &self.loaded.unit.bytes[at..];
        let word = u64::from_le_bytes(*text.first_chunk()?);
        let nuls = word.wrapping_sub(u64::MAX / 0xFF) & !word & (u64::MAX / 0xFF) << 7;
        let len = nuls.trailing_zeros() as usize / 8 + 1;
        let window = text.get(len..).filter(|_| nuls != 0)?.first_chunk()?;
        Some((self.names.list(text), len, window))
    }
}

/// Two entries in three are in runs of members or parameters. Their loop has little to keep track
/// of, and so stays in registers.
#[inline(always)]
fn read_items<const HAS_INDEXES: bool>(
    rows: &[Row; 0x80],
    loaded: &Loaded,
    names: &Names,
    nodes: &mut [Node],
    starts: &mut [u64],
    (mut at, mut index): (usize, usize),
    inherited: Flags,
) -> (usize, usize) {
    while let Some((row, window)) = entry_at(rows, loaded.unit.bytes, at)
        && row.path == Path::Item
        && let Some(slot) = nodes.get_mut(index)
        && let Some(name) = key_of::<HAS_INDEXES>(row, window, loaded, names)
        && let Some(node) = node_of(row, window, loaded, at, index, inherited)
    {
        *slot = Node { name, ..node };
        mark(starts, node.position);
        (at, index) = (at + 1 + usize::from(row.layout.size), index + 1);
    }
    (at, index)
}

/// `None` for the last bytes of a unit.
#[inline(always)]
fn entry_at<'r, 'a>(
    rows: &'r [Row; 0x80],
    bytes: &'a [u8],
    at: usize,
) -> Option<(&'r Row, &'a [u8; WINDOW])> {
    let [code, window @ ..] = bytes.get(at..)?.first_chunk::<{ WINDOW + 1 }>()?;
    Some((rows.get(usize::from(*code))?, window))
}

#[inline(always)]
fn key_of<const HAS_INDEXES: bool>(
    row: &Row,
    window: &[u8; WINDOW],
    loaded: &Loaded,
    names: &Names,
) -> Option<u32> {
    let mut offset = row.layout.read(Slot::Name, window);
    if HAS_INDEXES && row.layout.naming == Naming::Index {
        offset = loaded.unit.string_offset(offset.into())?.try_into().ok()?;
    }
    names.by_place(u64::from(offset) + u64::from(row.layout.naming != Naming::None))
}

/// Without its name and size.
#[inline(always)]
fn node_of(
    row: &Row,
    window: &[u8; WINDOW],
    loaded: &Loaded,
    at: usize,
    index: usize,
    inherited: Flags,
) -> Option<Node> {
    let target = row.layout.read(Slot::Target, window);
    ((target as usize) < loaded.unit.bytes.len()).then(|| Node {
        position: loaded.position + at as u32,
        end: index as u32 + 1,
        name: 0,
        target: select_unpredictable(target == 0, 0, target + loaded.position),
        byte_size: 0,
        bit_size: row.layout.read(Slot::BitSize, window),
        value: row.layout.read(Slot::Value, window).into(),
        flags: row.flags | inherited,
        tag: row.tag,
    })
}

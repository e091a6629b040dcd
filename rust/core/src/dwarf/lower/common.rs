//! The records of a kernel's ordinary types, each written in one pass.
//!
//! A kernel has millions of entries for pointers, prototypes and structs, and almost none needs what
//! other languages do. Each function here gives up at anything unusual, and leaves the type to
//! `write_type`, which would also write the same for all the others.

use super::Lowering;
use super::records::{KIND_FLAG, Records, plain};
use super::types::Scalar;
use crate::Result;
use crate::cpu::at_full_speed;
use crate::dwarf::read::{Flags, Node, Tag, is_c};
use crate::format::{Kind, TypeId};

/// An offset below this fits beside a bitfield's width, in bytes or in bits.
const SMALL_OFFSET: u64 = 1 << 21;

impl Lowering<'_, '_> {
    /// Writes the records of the nodes `types`.
    pub fn write_types(&mut self, types: &[u32], has_scopes: bool) -> Result<()> {
        let (tree, image) = (self.tree, self.context.image);
        let is_ordinary = self.context.rules.is_kernel
            && !has_scopes
            && !self.has_reversed_types
            && image.machine != object::elf::EM_MSP430
            && tree.units().all(|unit| {
                is_c(unit.language) && u32::from(unit.encoding.address_size) == image.pointer_size()
            });
        let mut rest = types.iter().map(|&index| index as usize);
        if !is_ordinary {
            return rest.try_for_each(|index| self.write_type(index));
        }
        loop {
            let mut records = std::mem::take(self.records);
            let unusual = at_full_speed(
                #[inline(always)]
                || self.write_ordinary(&mut rest, &mut records),
            );
            *self.records = records;
            let Some(index) = unusual else { return Ok(()) };
            self.write_type(index)?;
        }
    }

    /// Goes on until a node is unusual, and gives that.
    #[inline(always)]
    fn write_ordinary(
        &self,
        indexes: &mut impl Iterator<Item = usize>,
        records: &mut Records,
    ) -> Option<usize> {
        let (nodes, pointer_size) = (self.tree.nodes(), self.context.image.pointer_size());
        for index in indexes {
            let (node, count) = (&nodes[index], records.begun());
            let below = &nodes[index + 1..node.end as usize];
            let written = if node.tag.is_any([Tag::Pointer, Tag::Const, Tag::Typedef]) {
                self.write_reference(node, below, pointer_size, records)
            } else if node.tag.is_any([Tag::Struct, Tag::Union]) {
                self.write_members(node, below, records)
            } else if node.tag == Tag::Prototype {
                self.write_parameters(node, below, records)
            } else {
                self.write_dimension(node, below, records)
            };
            if written.is_none() {
                records.truncate(count);
                return Some(index);
            }
        }
        None
    }

    /// The id of a node's type, if it has one already.
    #[inline(always)]
    fn known_target(&self, node: &Node) -> Option<TypeId> {
        // No entry is at position 0, which is in a unit's header.
        let id = self.tree.index_at(node.target).map_or(0, |index| self.ids[index]);
        (id != 0 || node.target == 0).then_some(id)
    }

    #[inline(always)]
    fn write_reference(
        &self,
        node: &Node,
        below: &[Node],
        pointer_size: u32,
        records: &mut Records,
    ) -> Option<()> {
        use std::hint::select_unpredictable as select;
        let is_typedef = node.tag == Tag::Typedef;
        let kind = select(node.tag == Tag::Const, Kind::Const, Kind::Ptr);
        let kind = select(is_typedef, Kind::Typedef, kind);
        records.begin(select(is_typedef, node.name, 0), plain(kind), self.known_target(node)?);
        let size = select(node.has(Flags::SIZE), node.byte_size, pointer_size);
        (size == pointer_size && below.is_empty() && !node.has(Flags::ANNOTATION)).then_some(())
    }

    #[inline(always)]
    fn write_members(&self, node: &Node, members: &[Node], records: &mut Records) -> Option<()> {
        if node.has(Flags::ABSTRACT_ORIGIN | Flags::SPECIFICATION | Flags::ANNOTATION)
            || node.byte_size == u32::MAX
        {
            return None;
        }
        let is_union = node.tag == Tag::Union;
        if node.has(Flags::DECLARATION) {
            records.begin(node.name, plain(Kind::Fwd) | if is_union { KIND_FLAG } else { 0 }, 0);
            return (self.tree.own_name(node) != 0).then_some(());
        }
        let kind = if is_union { Kind::Union } else { Kind::Struct };
        records.begin(node.name, 0, node.byte_size);
        let unusual = Flags::DECLARATION
            | Flags::EXTERNAL
            | Flags::BIT_OFFSET
            | Flags::COMPUTED
            | Flags::ANNOTATION;
        let (mut flag, mut last, mut end) = (0, 0, node.end - members.len() as u32);
        for member in members {
            end += 1;
            let offset = (member.value as u32) << if member.has(Flags::IN_BITS) { 0 } else { 3 };
            if member.tag != Tag::Member
                || member.has(unusual)
                || member.end != end
                || member.value >= SMALL_OFFSET
                || std::mem::replace(&mut last, offset) > offset
            {
                return None;
            }
            let mut item = [member.name, self.known_target(member)?, offset];
            if member.bit_size != 0 {
                item[2] |= self.width_of(member)? << 24;
                flag = KIND_FLAG;
            }
            records.extend(item);
        }
        records.set_info(flag | plain(kind) | members.len() as u32);
        Some(())
    }

    #[inline(never)]
    fn width_of(&self, bitfield: &Node) -> Option<u32> {
        let (_, ty) = self.underlying(bitfield)?;
        let is_integer = ty.tag == Tag::Base && matches!(Scalar::of(ty), Scalar::Int { .. });
        is_integer.then(|| bitfield.bit_size.min(ty.byte_size * 8))
    }

    #[inline(always)]
    fn write_parameters(&self, node: &Node, below: &[Node], records: &mut Records) -> Option<()> {
        records.begin(0, plain(Kind::FuncProto) | below.len() as u32, self.known_target(node)?);
        let mut end = node.end - below.len() as u32;
        for parameter in below {
            end += 1;
            if parameter.tag != Tag::Parameter || parameter.end != end {
                return None;
            }
            records.extend([parameter.name, self.known_target(parameter)?]);
        }
        (!node.has(Flags::SIZE)).then_some(())
    }

    #[inline(always)]
    fn write_dimension(&self, node: &Node, below: &[Node], records: &mut Records) -> Option<()> {
        let [range @ Node { tag: Tag::Subrange, .. }] = below else { return None };
        if node.tag != Tag::Array
            || node.has(Flags::LAYOUT | Flags::SIZE)
            || range.has(Flags::LAYOUT)
        {
            return None;
        }
        records.begin(0, plain(Kind::Array), 0);
        let count = self.count_of(range).try_into().ok()?;
        records.extend([self.known_target(node)?, self.index_type?, count]);
        Some(())
    }
}

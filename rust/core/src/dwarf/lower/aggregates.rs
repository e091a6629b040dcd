//! Structs, unions and classes.

use gimli::constants::DW_AT_bit_offset;

use super::Lowering;
use super::records::{KIND_FLAG, info, plain};
use super::types::Scalar;
use crate::Result;
use crate::dwarf::profile::Scoping;
use crate::dwarf::read::{Flags, Node, Tag};
use crate::format::{Kind, TypeId};

/// With the kind flag, a member's offset shares its word with its width.
const OFFSET_BITS: u32 = 24;

pub struct Field {
    /// The index of its node.
    pub node: usize,
    pub name: u32,
    pub type_id: TypeId,
    pub bit_offset: u64,
    /// 0 unless it is a bitfield.
    pub width: u32,
}

impl Lowering<'_, '_> {
    pub fn write_aggregate(&mut self, index: usize, node: &Node) -> Result<()> {
        let name = self.type_name(index)?;
        let is_union = node.tag == Tag::Union;
        // A declaration with no name could not be referred to, and a kernel would refuse it.
        if node.has(Flags::DECLARATION)
            && let name @ 1.. = self.declared_name(index, name)?
        {
            self.records.begin(name, plain(Kind::Fwd) | if is_union { KIND_FLAG } else { 0 }, 0);
            return Ok(());
        }
        let mut fields = std::mem::take(&mut self.fields);
        fields.clear();
        for (child, member) in self.tree.children(index) {
            self.push_field(&mut fields, child, member, name)?;
        }
        if is_union {
            // GCC may count a bitfield from a storage unit that starts before the union, and then
            // not say where that unit is.
            let is_counted = |field: &&mut Field| self.tree.node(field.node).has(Flags::BIT_OFFSET);
            fields.iter_mut().filter(is_counted).for_each(|field| field.bit_offset = 0);
        }
        if self.has_reversed_types {
            self.mend_byte_order(&mut fields, name, is_union)?;
        }
        if self.context.rules.scoping != Scoping::Ignored || self.rust.has(index) {
            self.tell_bases_apart(&mut fields)?;
            self.shrink_sizeless(index, &mut fields);
        }
        if !fields.is_sorted_by_key(|field| field.bit_offset) {
            fields.sort_by_key(|field| field.bit_offset);
        }
        let kind = if is_union { Kind::Union } else { Kind::Struct };
        self.write_fields(index, kind, name, &mut fields)?;
        self.fields = fields;
        self.decl_tags(index, self.ids[index], None)
    }

    /// Puts the scope into the name of each base whose own name another field has too.
    fn tell_bases_apart(&mut self, fields: &mut [Field]) -> Result<()> {
        let tree = self.tree;
        let is_base = |field: &Field| tree.node(field.node).tag == Tag::Inheritance;
        if fields.len() < 2 || !fields.iter().any(is_base) {
            return Ok(());
        }
        let mut counts = hashbrown::HashMap::<_, u32>::new();
        for field in &*fields {
            *counts.entry(tree.name(field.name)).or_default() += 1;
        }
        for field in fields.iter_mut().filter(|field| is_base(field) && field.name != 0) {
            if counts[tree.name(field.name)] > 1
                && let Some((base, _)) = self.underlying(tree.node(field.node))
            {
                let name = self.qualified_name(base)?;
                field.name = self.records.string(&name);
            }
        }
        Ok(())
    }

    /// The nameless field for a variant or a variant part, which lies over its whole parent.
    pub fn overlay(&self, index: usize) -> Field {
        Field { node: index, name: 0, type_id: self.ids[index], bit_offset: 0, width: 0 }
    }

    /// Adds a child of the aggregate named `parent`, if it takes room in it.
    #[inline(always)]
    pub fn push_field(
        &mut self,
        fields: &mut Vec<Field>,
        index: usize,
        node: &Node,
        parent: u32,
    ) -> Result<()> {
        let name = match node.tag {
            Tag::Member if !node.has(Flags::DECLARATION) && !node.has(Flags::EXTERNAL) => {
                self.tree.own_name(node)
            }
            // Named after its class, since the names of its members may be shadowed.
            Tag::Inheritance => {
                self.underlying(node).map_or(0, |(base, _)| self.tree.borrowed_name(base))
            }
            Tag::VariantPart => {
                fields.push(self.overlay(index));
                return Ok(());
            }
            _ => return Ok(()),
        };
        match self.bit_offset(node) {
            Some(bit_offset) => {
                let type_id = self.target_id(node)?;
                fields.push(Field { node: index, name, type_id, bit_offset, width: node.bit_size });
            }
            None => {
                let (parent, name) = (self.shown(parent), self.shown(name));
                self.approximate(format!(
                    "{parent} without {name}, whose offset varies or is past 512 MiB"
                ));
            }
        }
        Ok(())
    }

    /// `None` if the offset is worked out at run time, as a virtual base's is, or takes more than
    /// 32 bits.
    #[inline(always)]
    pub fn bit_offset(&self, member: &Node) -> Option<u64> {
        let mut offset =
            if member.has(Flags::IN_BITS) { member.value } else { member.value.checked_mul(8)? };
        if member.has(Flags::BIT_OFFSET) {
            // The old encoding counts from the most significant bit of a storage unit, and may be
            // negative.
            let from_top = self.tree.number(member, DW_AT_bit_offset)?;
            offset = if self.context.image.big_endian {
                offset.wrapping_add(from_top)
            } else {
                let unit =
                    if member.has(Flags::SIZE) { member } else { self.underlying(member)?.1 };
                let top = offset.wrapping_add(u64::from(unit.byte_size) * 8);
                top.wrapping_sub(from_top).wrapping_sub(member.bit_size.into())
            };
        }
        (!member.has(Flags::COMPUTED) && offset <= u32::MAX.into()).then_some(offset)
    }

    /// Writes the record of the node at `index`, and the tags of its members.
    pub fn write_fields(
        &mut self,
        index: usize,
        kind: Kind,
        name: u32,
        fields: &mut [Field],
    ) -> Result<()> {
        let mut kind_flag = false;
        for field in fields.iter_mut().filter(|field| field.width != 0) {
            field.width = self.value_bits(field);
            kind_flag |= field.width != 0;
        }
        if kind_flag && fields.iter().any(|field| field.bit_offset >> OFFSET_BITS != 0) {
            kind_flag = false;
            for field in fields.iter_mut().filter(|field| field.width != 0) {
                self.narrow_type(field, name);
            }
        }
        let size = self.size_of(self.tree.node(index), name)?;
        self.records.begin(name, info(kind, kind_flag, fields.len())?, size);
        for (position, field) in fields.iter().enumerate() {
            let place = field.width << OFFSET_BITS | field.bit_offset as u32;
            self.records.extend([field.name, field.type_id, place]);
            self.decl_tags(field.node, self.ids[index], Some(position))?;
        }
        Ok(())
    }

    /// A bitfield's width, less the padding that C++ allows beyond its type; 0 if it is no integer.
    fn value_bits(&mut self, field: &Field) -> u32 {
        match self.underlying(self.tree.node(field.node)) {
            Some((_, ty)) if ty.tag == Tag::Enum => field.width.min(self.enum_size(ty).min(16) * 8),
            Some((_, ty))
                if ty.tag == Tag::Base && matches!(Scalar::of(ty), Scalar::Int { .. }) =>
            {
                field.width.min(ty.byte_size * 8)
            }
            _ => {
                let name = self.shown(field.name);
                self.approximate(format!(
                    "bitfield {name}, which is no integer, without its width"
                ));
                0
            }
        }
    }

    /// Moves a bitfield's width into an INT of its own, which leaves all 32 bits to its offset.
    fn narrow_type(&mut self, field: &mut Field, parent: u32) {
        let Some((index, ty)) = self.underlying(self.tree.node(field.node)) else { return };
        let (name, size, encoding) = match Scalar::of(ty) {
            Scalar::Int { encoding } if ty.tag == Tag::Base => {
                (self.tree.borrowed_name(index), ty.byte_size, encoding)
            }
            _ => {
                let (parent, member) = (self.shown(parent), self.shown(field.name));
                self.approximate(format!(
                    "enum bitfield {member} of {parent}, which passes 2 MiB, as an integer"
                ));
                let (size, is_signed) = (self.enum_size(ty), self.is_signed(index, ty));
                let sign = if is_signed { "" } else { "unsigned " };
                let width = ["char", "short", "int", "long long", "__int128"]
                    [size.clamp(1, 16).ilog2() as usize];
                (self.records.string(format!("{sign}{width}").as_bytes()), size, is_signed.into())
            }
        };
        field.type_id = self.records.add_int(name, size, encoding, field.width);
        field.width = 0;
    }
}

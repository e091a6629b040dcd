//! The id of each type, and the records of base types, pointers, qualifiers and enums.

use gimli::Operation;
use gimli::constants::*;

use super::records::{info, plain};
use super::stand_ins::{is_reversed, too_large};
use super::{Lowering, go};
use crate::Result;
use crate::dwarf::read::{Flags, Node, Slice, Tag, Tree, Value};
use crate::format::{Int, Kind, TypeId};
use crate::limits::MAX_CHAIN;

/// What BTF makes of a base type.
#[derive(PartialEq, Eq)]
pub enum Scalar {
    Int { encoding: u32 },
    Float,
    Complex,
    Other,
}

impl Scalar {
    #[allow(non_upper_case_globals)]
    pub fn of(base: &Node) -> Self {
        match (DwAte(base.value as u8), base.byte_size) {
            (DW_ATE_signed | DW_ATE_signed_char, 1 | 2 | 4 | 8 | 16) => {
                Self::Int { encoding: Int::SIGNED }
            }
            (DW_ATE_boolean, 1 | 2 | 4 | 8 | 16) => Self::Int { encoding: Int::BOOL },
            (
                DW_ATE_unsigned | DW_ATE_unsigned_char | DW_ATE_UTF | DW_ATE_UCS | DW_ATE_ASCII
                | DW_ATE_address,
                1 | 2 | 4 | 8 | 16,
            ) => Self::Int { encoding: 0 },
            (DW_ATE_float, 2 | 4 | 8 | 12 | 16) => Self::Float,
            (DW_ATE_complex_float, 4 | 8 | 16 | 24 | 32) => Self::Complex,
            _ => Self::Other,
        }
    }
}

/// Whether a node becomes a record whether or not anything refers to it.
#[inline(always)]
pub fn has_own_record(tree: &Tree, index: usize, node: &Node) -> bool {
    use Tag::*;
    // A `match` would become an indirect jump, which is seldom predicted.
    let always = [Const, Volatile, Restrict, Pointer, Array, String, Prototype, VariantPart];
    let is_defined_here = node.tag.is_any([Struct, Union, Enum]) & !node.has(Flags::SIGNATURE);
    (node.tag.is_any(always) | is_defined_here)
        || node.tag.is_any([Typedef, Base, Variant]) && needs_own_record(tree, index, node)
}

#[inline(never)]
fn needs_own_record(tree: &Tree, index: usize, node: &Node) -> bool {
    match node.tag {
        Tag::Typedef => tree.own_name(node) != 0 && !go::repeats_name(tree, node),
        // clang invents base types for location expressions and for array bounds.
        Tag::Base => {
            let name = tree.name(node.name);
            let is_invented = name.starts_with(b"DW_ATE_") || name == b"__ARRAY_SIZE_TYPE__";
            !is_invented && matches!(Scalar::of(node), Scalar::Int { .. } | Scalar::Float)
        }
        Tag::Variant => super::variants::sole_member(tree, index).is_none(),
        _ => false,
    }
}

/// The entry that a node stands for, if it is no type of its own.
fn stands_for(tree: &Tree, node: &Node) -> Option<Option<usize>> {
    match node.tag {
        Tag::Struct | Tag::Union | Tag::Enum if node.has(Flags::SIGNATURE) => {
            Some(tree.referent(node, DW_AT_signature))
        }
        Tag::Transparent | Tag::Typedef | Tag::Subrange if node.target != 0 => {
            Some(tree.index_at(node.target))
        }
        _ => None,
    }
}

impl<'l> Lowering<'l, '_> {
    /// The id of a node's type.
    #[inline]
    pub fn target_id(&mut self, node: &Node) -> Result<TypeId> {
        if node.target == 0 {
            return Ok(0);
        }
        match self.tree.index_at(node.target) {
            Some(index) if self.ids[index] != 0 => Ok(self.ids[index]),
            index => self.make_id(node, index),
        }
    }

    /// Gives an id to a type that has no record of its own.
    #[cold]
    fn make_id(&mut self, user: &Node, mut next: Option<usize>) -> Result<TypeId> {
        let first = next;
        for steps in 0..MAX_CHAIN {
            let index =
                next.ok_or_else(|| self.tree.fault(user, "has a type that is not there"))?;
            let node = self.tree.node(index);
            if self.ids[index] == 0 {
                if let Some(other) = stands_for(self.tree, node) {
                    next = other;
                    continue;
                }
                self.ids[index] = self.add_type(user, node)?;
            }
            self.tree.budget.spend_items(steps / 8)?;
            self.ids[first.unwrap_or(index)] = self.ids[index];
            return Ok(self.ids[index]);
        }
        Err(self.tree.fault(user, "has a type that is defined by itself"))
    }

    /// A node's type, looking through typedefs and qualifiers.
    pub fn underlying(&self, node: &Node) -> Option<(usize, &'l Node)> {
        // The kernel allows a chain of 32.
        let mut index = self.tree.index_at(node.target)?;
        for _ in 0..64 {
            let node = self.tree.node(index);
            index = match node.tag {
                Tag::Const | Tag::Volatile | Tag::Restrict => self.tree.index_at(node.target)?,
                _ => match stands_for(self.tree, node) {
                    Some(other) => other?,
                    None => return Some((index, node)),
                },
            };
        }
        None
    }

    /// The size of a node's type, if DWARF fixes it.
    pub fn size_of_target(&self, node: &Node) -> Option<u64> {
        let (mut count, mut next) = (1u64, self.underlying(node)?);
        for _ in 0..64 {
            let (index, ty) = next;
            let size = match ty.tag {
                _ if ty.has(Flags::SIZE) => ty.byte_size,
                Tag::Pointer => self.unstated_pointer_size(ty),
                Tag::Enum => self.enum_size(ty),
                Tag::Array => {
                    self.tree.budget.spend_items(ty.end as usize - index).ok()?;
                    count = self.counts(index, ty).into_iter().try_fold(count, u64::checked_mul)?;
                    next = self.underlying(ty)?;
                    continue;
                }
                _ => return None,
            };
            return count.checked_mul(size.into());
        }
        None
    }

    /// One of the attributes that set [`Flags::LAYOUT`].
    #[inline]
    pub fn layout_attribute(&self, node: &Node, name: DwAt) -> Option<Value<'l>> {
        node.has(Flags::LAYOUT).then(|| self.tree.attribute(node, name))?
    }

    /// The steps of one of a node's expressions, as far as they can be read.
    pub fn operations<'c>(
        &self,
        node: &Node,
        code: &'c [u8],
    ) -> impl Iterator<Item = Operation<Slice<'c>>> + use<'c> {
        let unit = self.tree.unit(node);
        let (mut rest, encoding) =
            (Slice::new(code, unit.catalog.sections.endian()), unit.encoding);
        std::iter::from_fn(move || Operation::parse(&mut rest, encoding).ok())
    }

    fn add_type(&mut self, user: &Node, node: &Node) -> Result<TypeId> {
        let name = self.tree.name(node.name);
        let (key, pointer_size) = (self.base_name(node), self.unstated_pointer_size(node));
        let size = match (node.tag, Scalar::of(node)) {
            (Tag::Base, Scalar::Int { encoding }) => {
                let size = node.byte_size;
                return Ok(self.records.add_int(key, size, encoding, size * 8));
            }
            (Tag::Base, Scalar::Float) => return self.add_float(key, node.byte_size),
            (Tag::Base, Scalar::Complex) if !is_reversed(self.tree, node) => {
                return self.add_complex(node);
            }
            // Rust's `()` and `!`.
            (Tag::Base, _) if node.byte_size == 0 => {
                return Ok(self.records.add(Kind::Struct, key, 0, &[]));
            }
            (Tag::Transparent | Tag::Typedef, _) => return Ok(0),
            (Tag::Unspecified, _) if matches!(name, b"" | b"void") => return Ok(0),
            (Tag::Unspecified, _) if name == b"decltype(nullptr)" => {
                if pointer_size == self.context.image.pointer_size() {
                    return Ok(self.records.add(Kind::Ptr, 0, 0, &[]));
                }
                pointer_size
            }
            (Tag::MemberPointer, _) if !node.has(Flags::SIZE) => {
                let to_method =
                    self.underlying(node).is_some_and(|(_, target)| target.tag == Tag::Prototype);
                if to_method { 2 * pointer_size } else { pointer_size }
            }
            (
                Tag::Base | Tag::MemberPointer | Tag::Unspecified | Tag::Subrange | Tag::Foreign,
                _,
            ) => self.size_of(node, node.name)?,
            _ => return Err(self.tree.fault(user, "has a type that is no type")),
        };
        let what = match node.tag {
            Tag::MemberPointer => "a pointer to a member".into(),
            _ => self.shown(node.name),
        };
        self.add_stand_in(&what, size)
    }

    pub fn size_of(&self, node: &Node, name: u32) -> Result<u32> {
        if node.byte_size == u32::MAX {
            return Err(too_large(&format!("type {}", self.shown(name))));
        }
        Ok(node.byte_size)
    }

    /// Writes the record of a node that [`has_own_record`].
    pub fn write_type(&mut self, index: usize) -> Result<()> {
        let node = self.tree.node(index);
        let (kind, name) = match node.tag {
            // Go's func value has a size: it points to a closure, and not to code. Its entry does not
            // tell results from arguments.
            Tag::Pointer | Tag::Prototype if node.tag == Tag::Pointer || node.has(Flags::SIZE) => {
                let size = self.pointer_size(index, node);
                if size != self.context.image.pointer_size() {
                    return self.write_stand_in("a pointer of another size than the file's", size);
                }
                if node.tag == Tag::Prototype || go::is_endless(self.tree, index) {
                    self.records.begin(0, plain(Kind::Ptr), 0);
                    return Ok(());
                }
                (Kind::Ptr, 0)
            }
            Tag::Const => (Kind::Const, 0),
            Tag::Volatile => (Kind::Volatile, 0),
            Tag::Restrict => (Kind::Restrict, 0),
            Tag::Typedef => (Kind::Typedef, node.name),
            Tag::Array | Tag::String => return self.write_array(index, node),
            Tag::Enum => return self.write_enum(index, node),
            Tag::Prototype => return self.write_prototype(index, node),
            Tag::VariantPart => return self.write_variant_part(index, node),
            Tag::Base if node.byte_size > 1 && is_reversed(self.tree, node) => {
                let what = format!("{} in the other byte order", self.shown(node.name));
                return self.write_stand_in(&what, node.byte_size);
            }
            Tag::Base => {
                let (name, size) = (self.base_name(node), node.byte_size);
                match Scalar::of(node) {
                    Scalar::Int { encoding } => self.write_int(name, size, encoding),
                    _ if self.context.rules.features.float => {
                        self.records.begin(name, plain(Kind::Float), size);
                    }
                    _ if size.is_power_of_two() => self.write_int(name, size, 0),
                    _ => return self.write_stand_in(&self.shown(node.name), size),
                }
                return Ok(());
            }
            _ => return self.write_aggregate(index, node),
        };
        let mut target = self.target_id(node)?;
        if self.tree.may_be_annotated(index) && self.context.rules.features.type_tag {
            for text in self.tree.annotations(index, b"btf_type_tag")? {
                let text = self.records.string(text);
                target = self.records.add(Kind::TypeTag, text, target, &[]);
            }
        }
        self.records.begin(name, plain(kind), target);
        if kind == Kind::Typedef {
            self.decl_tags(index, self.ids[index], None)?;
        }
        Ok(())
    }

    pub fn add_float(&mut self, name: u32, size: u32) -> Result<TypeId> {
        match self.context.rules.features.float {
            true => Ok(self.records.add(Kind::Float, name, size, &[])),
            false if size.is_power_of_two() => Ok(self.records.add_int(name, size, 0, size * 8)),
            false => self.add_stand_in("a floating-point number", size),
        }
    }

    fn write_int(&mut self, name: u32, size: u32, encoding: u32) {
        self.records.begin(name, plain(Kind::Int), size);
        self.records.extend([encoding << 24 | (size * 8)]);
    }

    /// Whether a base type or an enum is signed.
    pub fn is_signed(&self, index: usize, node: &Node) -> bool {
        let has_sign =
            |node: &Node| [DW_ATE_signed, DW_ATE_signed_char].contains(&DwAte(node.value as u8));
        if node.has(Flags::VALUE) {
            return has_sign(node);
        }
        match self.underlying(node) {
            Some((_, base)) => has_sign(base),
            // DWARF 2 gives an enum no type.
            None => self.tree.children(index).any(|(_, enumerator)| {
                matches!(
                    self.tree.attribute(enumerator, DW_AT_const_value),
                    Some(Value::Signed(..0))
                )
            }),
        }
    }

    /// An enum may leave its size to its type, and a declared one may have neither.
    pub fn enum_size(&self, node: &Node) -> u32 {
        match node.has(Flags::SIZE) {
            true => node.byte_size,
            false => self.underlying(node).map_or(4, |(_, base)| base.byte_size),
        }
    }

    fn write_enum(&mut self, index: usize, node: &Node) -> Result<()> {
        let key = self.type_name(index)?;
        let (size, is_signed) = (self.enum_size(node), self.is_signed(index, node));
        if size == 16 {
            self.approximate(format!("enum {} as a 16-byte integer", self.shown(key)));
            let key = match (self.is_rust_in_kernel(index), is_signed) {
                (true, true) => self.records.string(b"__int128"),
                (true, false) => self.records.string(b"unsigned __int128"),
                _ if key == 0 => self.records.string(b"enum"),
                _ => key,
            };
            self.write_int(key, size, is_signed.into());
            return Ok(());
        }
        if !matches!(size, 1 | 2 | 4 | 8) {
            // Rust gives an enum of one variant no size.
            if size != 0 {
                let name = self.shown(key);
                self.approximate(format!("enum {name} as an empty struct of {size} bytes"));
            }
            let size = self.size_of(node, key)?;
            self.records.begin(key, plain(Kind::Struct), size);
            return Ok(());
        }
        let children = self.tree.children(index).map(|(_, child)| child);
        let enumerators = children.filter(|child| child.tag == Tag::Enumerator);
        let count = enumerators.clone().count();
        // The flag of a signed enum came with ENUM64, and an older kernel refuses it too.
        let is_modern = self.context.rules.features.enum64;
        let kind = if size == 8 && count > 0 && is_modern { Kind::Enum64 } else { Kind::Enum };
        self.records.begin(key, info(kind, is_signed && is_modern, count)?, size);
        let unused = 64 - 8 * size;
        for enumerator in enumerators {
            let raised = enumerator.value << unused;
            let value = if is_signed { (raised as i64 >> unused) as u64 } else { raised >> unused };
            self.records.extend([enumerator.name, value as u32]);
            if kind == Kind::Enum64 {
                self.records.extend([(value >> 32) as u32]);
            }
        }
        Ok(())
    }

    fn write_prototype(&mut self, index: usize, node: &Node) -> Result<()> {
        let parameters = super::functions::parameters(self.tree, index);
        let returned = self.target_id(node)?;
        self.records.begin(0, info(Kind::FuncProto, false, parameters.clone().count())?, returned);
        for (_, parameter) in parameters {
            let id = self.target_id(parameter)?;
            self.records.extend([parameter.name, id]);
        }
        Ok(())
    }
}

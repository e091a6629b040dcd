//! What a type stands for behind typedefs and qualifiers, and how large it is.

use super::{Appender, Btf, Info, Int, Kind, Member, Type, TypeId};
use crate::limits::MAX_CHAIN;
use crate::{Error, Result};

impl Btf {
    /// Looks through typedefs, qualifiers and type tags.
    pub fn resolve(&self, id: TypeId) -> Result<Type<'_>> {
        let mut ty = self.get(id);
        for _ in 0..=MAX_CHAIN {
            if !ty.kind().is_alias() {
                return Ok(ty);
            }
            ty = ty.target();
        }
        Err(self.too_long(id))
    }

    /// The size in bytes; `None` for void, a FWD, a function or a tag. A VAR has its type's.
    pub fn size_of(&self, id: TypeId) -> Result<Option<u64>> {
        let (mut ty, mut count) = (self.get(id), 1u64);
        let times = |count: u64, factor: u32| {
            count.checked_mul(factor.into()).ok_or_else(|| {
                Error::format(format!("the size of {} does not fit in 64 bits", self.get(id)))
            })
        };
        for _ in 0..=MAX_CHAIN {
            match ty.kind() {
                Kind::Void | Kind::Fwd | Kind::FuncProto => return Ok(None),
                kind if !kind.is_type() && !matches!(kind, Kind::Var | Kind::Datasec) => {
                    return Ok(None);
                }
                Kind::Ptr => return times(count, self.pointer_size()).map(Some),
                kind if kind.layout().third_is_type => ty = ty.target(),
                _ => match ty.array() {
                    Some(array) => {
                        (ty, count) = (self.get(array.element), times(count, array.count)?)
                    }
                    None => return times(count, ty.size()).map(Some),
                },
            }
        }
        Err(self.too_long(id))
    }

    fn too_long(&self, id: TypeId) -> Error {
        Error::limit(format!(
            "{} leads into a cycle, or past the limit of {MAX_CHAIN} typedefs, qualifiers and \
             array dimensions",
            self.get(id)
        ))
    }

    /// The bit offset of a member of `parent`, and its width if it is a bitfield.
    ///
    /// Without the kind flag, a bitfield's width and a further offset are in its own INT.
    pub fn member_bits(&self, parent: Type<'_>, member: Member) -> Result<(u64, Option<u32>)> {
        let offset = u64::from(member.bit_offset);
        if member.bitfield_size != 0 {
            return Ok((offset, Some(member.bitfield_size)));
        }
        let ty = self.resolve(member.type_id)?;
        Ok(match ty.int().filter(|_| !parent.kind_flag()) {
            Some(int) => {
                let offset = offset + u64::from(int.bit_offset);
                let whole = u64::from(int.bits) == u64::from(ty.size()) * 8 && offset % 8 == 0;
                (offset, (!whole).then_some(int.bits))
            }
            None => (offset, None),
        })
    }

    /// BTF does not store it. Unless the container gave it, it is read off the types, or else is 8.
    pub fn pointer_size(&self) -> u32 {
        self.shown_pointer_size().unwrap_or(8)
    }

    /// `None` if neither the container nor the types show it.
    pub fn shown_pointer_size(&self) -> Option<u32> {
        *self.pointer_size.get_or_init(|| {
            (self.base.as_ref().and_then(|base| base.shown_pointer_size()))
                .or_else(|| self.size_of_long())
                .or_else(|| self.room_for_pointers())
        })
    }

    /// The pointer size, if it was given or has been worked out already.
    pub fn known_pointer_size(&self) -> Option<u32> {
        self.pointer_size.get().copied().flatten()
    }

    pub fn with_pointer_size(mut self, size: Option<u32>) -> Self {
        self.pointer_size = size.map(|size| Some(size).into()).unwrap_or_default();
        self
    }

    /// Adds a `long` to a table of 4-byte pointers that has none. Raw BTF does not state the size
    /// of a pointer: readers take it from `long`, and without one assume their own.
    pub fn keeping_pointer_size(self) -> Result<Self> {
        if self.pointer_size() != 4
            || self.chain().any(|table| table.size_of_long().is_some())
            || !self.own_types().any(|ty| ty.kind() == Kind::Ptr)
        {
            return Ok(self);
        }
        let mut table = Appender::extending(&self);
        table.add(Kind::Int, b"long", false, 0, 4, &[Int::SIGNED << 24 | 32])?;
        table.finish()
    }

    fn size_of_long(&self) -> Option<u32> {
        let is_long = |name: &[u8]| {
            let words = name.split(|&byte| byte == b' ');
            let mut rest = words.filter(|word| !matches!(*word, b"signed" | b"unsigned" | b"int"));
            matches!(rest.next(), Some(b"long" | b"usize" | b"isize")) && rest.next().is_none()
        };
        let is_int =
            |&(_, &start): &(_, &u32)| Info(self.words()[start as usize + 1]).is_any([Kind::Int]);
        let mut ints =
            self.own_ids().zip(self.offsets()).filter(is_int).map(|(id, _)| self.get(id));
        ints.find(|ty| matches!(ty.size(), 4 | 8) && is_long(ty.name())).map(Type::size)
    }

    /// 4 if some struct or union leaves its pointers just four bytes each; 8 if all have more.
    fn room_for_pointers(&self) -> Option<u32> {
        use Kind::*;
        // The bits that a type would take if it were made of narrow pointers; 0 if it has none.
        let held = |id| self.get(id).element().filter(|it| it.0.kind() == Ptr);
        let narrow_bits = |id| held(id).map_or(0, |(_, count)| count.min(u32::MAX.into()) * 32);
        // There are more members than types, and most types can be told by their kind.
        let (words, first_id) = (self.words(), self.first_id);
        let by_kind = |&start: &u32| 32 * u64::from(Info(words[start as usize + 1]).is_any([Ptr]));
        let mut bits: Vec<_> = self.offsets().iter().map(by_kind).collect();
        self.each_of([Array, Typedef, Const, Volatile, Restrict, TypeTag], |id| {
            bits[(id - first_id) as usize] = narrow_bits(id);
        });
        let mut holders = Vec::new();
        self.each_of([Struct, Union], |id| holders.push(id));
        let mut any_bits = 0;
        for ty in holders.into_iter().map(|id| self.get(id)) {
            let (mut end, is_struct) = (u64::from(ty.size()) * 8, ty.kind() == Struct);
            for member in ty.members().rev() {
                let own = bits.get(member.type_id.wrapping_sub(first_id) as usize);
                let bits = own.copied().unwrap_or_else(|| narrow_bits(member.type_id));
                let start = u64::from(member.bit_offset);
                any_bits |= bits;
                if start + bits == end && bits != 0 {
                    return Some(4);
                }
                end = if is_struct { start } else { end };
            }
        }
        (any_bits != 0).then_some(8)
    }
}

impl Type<'_> {
    /// The type that a typedef, qualifier or array stands for, and how many of it.
    pub(crate) fn held_by_value(self) -> Option<(Self, u32)> {
        match self.array() {
            Some(array) => Some((self.btf.get(array.element), array.count)),
            None => self.kind().is_alias().then(|| (self.target(), 1)),
        }
    }

    /// This type and each that gives the one before it its size. A cycle has no end.
    pub(crate) fn size_chain(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |ty| match ty.kind() {
            Kind::Var => Some(ty.target()),
            _ => Some(ty.held_by_value()?.0),
        })
    }

    /// The end of a chain of typedefs, qualifiers and arrays, and how many of it the chain holds.
    /// `None` if the chain is longer than a kernel follows.
    pub(crate) fn element(self) -> Option<(Self, u64)> {
        const KERNEL_RESOLVE_DEPTH: usize = 32;
        let (mut ty, mut count) = (self, 1u64);
        for _ in 0..KERNEL_RESOLVE_DEPTH {
            let Some((inner, times)) = ty.held_by_value() else { return Some((ty, count)) };
            (ty, count) = (inner, count.saturating_mul(times.into()));
        }
        None
    }
}

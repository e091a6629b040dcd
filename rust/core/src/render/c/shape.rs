//! The size and alignment that a compiler for BPF gives each type as the header prints it.

use super::layout::Layout;
use super::{Effort, is_named, scalar};
use crate::format::{Btf, Kind, Type, TypeId};
use crate::{Error, Result};

/// Compilers refuse an array from 2^61 bytes on, and an offset in bits must fit in 64.
const MAX_SIZE: u64 = 1 << 56;

#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// `None` for a type that cannot be a member or an element.
    pub size: Option<u64>,
    pub align: u8,
    /// The type behind typedefs, qualifiers and tags.
    pub resolved: TypeId,
}

pub struct Shapes<'a> {
    pub btf: &'a Btf,
    /// Those of a 32-bit machine print as integers.
    pub has_narrow_pointers: bool,
    shapes: Vec<Shape>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

impl<'a> Shapes<'a> {
    pub fn of(btf: &'a Btf, effort: &Effort) -> Result<Self> {
        let count = btf.end_id() as usize;
        let has_narrow_pointers = btf.pointer_size() == 4;
        let mut this = Self { btf, has_narrow_pointers, shapes: vec![Shape::default(); count] };
        let mut visits = vec![Visit::New; count];
        // Each type on the path, and how many of its parts have been visited.
        let mut path = Vec::new();
        for root in 1..btf.end_id() {
            if visits[root as usize] == Visit::New {
                path.push((root, 0));
            }
            while let Some((id, next)) = path.last_mut() {
                effort.step()?;
                let ty = btf.get(*id);
                visits[ty.id as usize] = Visit::Open;
                let Some(part) = part(ty, *next) else {
                    this.shapes[ty.id as usize] = this.measure(ty);
                    visits[ty.id as usize] = Visit::Done;
                    path.pop();
                    continue;
                };
                *next += 1;
                match visits[part as usize] {
                    Visit::New => path.push((part, 0)),
                    Visit::Open => return Err(cycle(btf.get(part))),
                    Visit::Done => {}
                }
            }
        }
        Ok(this)
    }

    #[inline]
    pub fn get(&self, id: TypeId) -> Shape {
        self.shapes[id as usize]
    }

    #[inline]
    pub fn resolve(&self, id: TypeId) -> Type<'a> {
        self.btf.get(self.get(id).resolved)
    }

    fn measure(&self, ty: Type) -> Shape {
        let shape = |size, align| Shape { size, align, resolved: ty.id };
        let scalar = |size: u64| shape(Some(size), size as u8);
        let bytes = shape(Some(ty.size().into()), 1);
        if is_alias(ty) {
            return self.get(ty.target().id);
        }
        if let Some(array) = ty.array() {
            let element = self.get(array.element);
            let size = element.size.and_then(|size| size.checked_mul(array.count.into()));
            return shape(size.filter(|&size| size <= MAX_SIZE), element.align);
        }
        match ty.kind() {
            Kind::Ptr => scalar(if self.has_narrow_pointers { 4 } else { 8 }),
            _ if is_opaque(ty) => bytes,
            Kind::Int | Kind::Float => scalar(ty.size().into()),
            Kind::Enum | Kind::Enum64 => scalar(scalar::enum_size(ty)),
            Kind::Struct | Kind::Union => Shape { align: Layout::of(self, ty).align, ..bytes },
            _ => shape(None, 1),
        }
    }
}

/// A number of a size that BPF lacks, which prints as plain bytes.
pub fn is_opaque(ty: Type) -> bool {
    match ty.kind() {
        Kind::Int | Kind::Float => scalar::spelling(ty).is_none(),
        Kind::Enum | Kind::Enum64 => ty.size() != 0 && scalar::enum_size(ty) != ty.size().into(),
        _ => false,
    }
}

/// A typedef, a qualifier or a tag.
pub fn is_alias(ty: Type) -> bool {
    ty.kind().is_modifier() || ty.kind() == Kind::Typedef
}

/// An alias with no name of its own to print.
pub fn is_transparent(ty: Type) -> bool {
    ty.kind().is_modifier() || ty.kind() == Kind::Typedef && !is_named(ty)
}

/// The types that `ty` holds by value, one by one.
fn part(ty: Type, index: usize) -> Option<TypeId> {
    match ty.array() {
        Some(array) => (index == 0).then_some(array.element),
        None if is_alias(ty) => (index == 0).then(|| ty.target().id),
        None => ty.member(index).map(|member| member.type_id),
    }
}

pub fn cycle(ty: Type) -> Error {
    Error::format(format!("{ty} is part of itself, in a cycle with no pointer; C cannot say that"))
}

//! Cuts a table down to what some roots need, as LLVM's BPF back end does.
//!
//! A program that uses one field of `task_struct` would otherwise carry half the kernel. So a named
//! struct or union that is reached only through a member's pointer becomes a declaration. A map's
//! definition is the exception: its members are pointers that stand for the key and the value.

use super::subset::{Fate, Fates, NewIds};
use crate::Result;
use crate::format::{Appender, Btf, Kind, Type, TypeId};

/// How a type was reached.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Direct,
    Member,
    MemberPointer,
    MapDefinition,
}

/// Keeps `roots`, and `maps` with the keys, values and inner maps that they name.
pub fn prune(
    btf: &Btf,
    roots: impl IntoIterator<Item = TypeId>,
    maps: impl IntoIterator<Item = TypeId>,
) -> Result<(Appender, NewIds)> {
    let mut fates = Fates::new(btf, |_| Fate::Drop);
    let mut routes_taken = vec![0u8; btf.own_ids().len()];
    let mut pending: Vec<_> = roots.into_iter().map(|id| (id, Route::Direct)).collect();
    pending.extend(maps.into_iter().map(|id| (id, Route::MapDefinition)));
    while let Some((id, route)) = pending.pop() {
        let Some(index) = id.checked_sub(btf.first_id()) else { continue };
        let taken = &mut routes_taken[index as usize];
        if *taken & 1 << route as u8 != 0 {
            continue;
        }
        *taken |= 1 << route as u8;
        let ty = btf.get(id);
        if route == Route::MemberPointer && ty.kind().is_composite() && !ty.name().is_empty() {
            fates.set(id, fates.of(id).max(Fate::Declare));
            continue;
        }
        fates.set(id, Fate::Keep);
        pending.extend(ty.references().map(|child| (child, onward(route, ty, btf.get(child)))));
    }
    fates.apply(btf)
}

fn onward(route: Route, parent: Type, child: Type) -> Route {
    match (parent.kind(), route) {
        (Kind::Struct, Route::MapDefinition)
            if matches!(child.kind(), Kind::Struct | Kind::Array) =>
        {
            route
        }
        (Kind::Struct, Route::MapDefinition) => Route::Direct,
        (Kind::Struct | Kind::Union, _) => Route::Member,
        (Kind::Array | Kind::Var, Route::MapDefinition) => route,
        (Kind::Array | Kind::FuncProto, _) => Route::Direct,
        // The verifier needs the pointee of a tagged pointer, such as a kptr.
        (Kind::Ptr, Route::Member) if child.kind() != Kind::TypeTag => Route::MemberPointer,
        _ => route,
    }
}

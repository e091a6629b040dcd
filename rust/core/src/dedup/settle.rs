//! Which of an input's types need not be merged at all.
//!
//! Most of a module's types are the kernel's. If the input alone shows that, and nothing else in it
//! refers to the type, then it bears on no other, and only its id in the base is kept.

use super::Digest;
use super::edges::{Edges, spread_up};
use super::shape::{Hashes, Role};
use crate::format::TypeId;

/// Fills `hashes.settled`, once the anchors are pinned. The first `own` types are the input's.
#[inline(never)]
pub(super) fn settle(hashes: &mut Hashes, edges: &Edges, own: usize, base: &Digest) {
    let (groups, len) = (&hashes.group[..], hashes.group.len());
    let (roles, pins) = (&hashes.role[..len], &hashes.pin[..len]);
    // As in `reuse`: whether a type of the base that is like its parent may refer to another type.
    let is_open = |id: usize| match roles[id] {
        Role::Plain => id != 0 && !base.is_unique(groups[id]),
        Role::Pinned => !base.is_undeclared(groups[id]),
        _ => true,
    };
    let mut is_needed: Vec<_> = (0..len).map(is_open).collect();
    let (of_plain, of_others) = edges.split();
    spread_up(of_plain, &mut is_needed);
    for (id, is_needed) in is_needed.iter_mut().enumerate() {
        *is_needed = *is_needed & (roles[id] != Role::Pinned) | (id > own);
    }
    for edge in of_plain.iter().chain(of_others).rev() {
        let parent = edge.parent as usize;
        if is_needed[parent] && roles[parent] != Role::Pinned {
            is_needed[edge.child as usize] = true;
        }
    }
    let in_base = |id: usize| -> TypeId {
        match (is_needed[id], roles[id]) {
            (true, _) => 0,
            (false, Role::Pinned) => pins[id],
            (false, _) => base.first(groups[id], 1),
        }
    };
    hashes.settled.push(0);
    hashes.settled.extend((1..len).map(in_base));
}

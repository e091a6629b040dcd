//! An input's references as one flat list, which is many times quicker to scan than its records.

use super::input::{Input, each_child, record};
use super::shape::Hashes;
use crate::format::TypeId;

#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    pub parent: TypeId,
    pub child: TypeId,
}

/// Those of one parent are together. Those of plain types come first, children before parents, so
/// that one scan takes a fact as far up as the next anchors and places.
#[derive(Default)]
pub(super) struct Edges {
    room: Vec<Edge>,
    of_plain: usize,
    len: usize,
}

impl Edges {
    /// `hashes` must have kept its order.
    #[inline(never)]
    pub fn fill(&mut self, input: &impl Input, hashes: &Hashes) {
        // No record has as many ids as words.
        self.room.resize(self.room.len().max(input.words().len()), Edge::default());
        self.of_plain = self.add(input, &hashes.order, 0);
        let len = self.add(input, &hashes.anchors, self.of_plain);
        self.len = self.add(input, &hashes.places, len);
    }

    fn add(&mut self, input: &impl Input, parents: &[TypeId], mut len: usize) -> usize {
        let room = &mut self.room[..];
        for &parent in parents {
            each_child(
                record(input, parent),
                #[inline(always)]
                |child| {
                    room[len] = Edge { parent, child };
                    len += 1;
                },
            );
        }
        len
    }

    pub fn all(&self) -> &[Edge] {
        &self.room[..self.len]
    }

    /// Those of plain types, and the others.
    pub fn split(&self) -> (&[Edge], &[Edge]) {
        self.all().split_at(self.of_plain)
    }
}

/// Marks each type that has a marked child.
#[inline(never)]
pub(super) fn spread_up(edges: &[Edge], marks: &mut [bool]) {
    for edge in edges {
        if marks[edge.child as usize] {
            marks[edge.parent as usize] = true;
        }
    }
}

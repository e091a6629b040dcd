//! The types around the names in doubt, with their edges recovered from shapes.

use super::input::children;
use super::intern::{Instances, ShapeId, Shapes};
use super::lists::Lists;
use super::shape::Role;
use crate::format::TypeId;

pub(super) type Node = u32;

#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    /// Counts the type slots of the parent's record.
    pub position: u32,
    pub node: Node,
}

/// Holds only the edges in which two types of one shape can differ.
pub(super) struct Graph {
    pub shapes: Vec<ShapeId>,
    pub edges: Lists<Edge>,
}

impl Graph {
    pub fn nodes(&self) -> std::ops::Range<Node> {
        0..self.shapes.len() as Node
    }

    pub fn parents(&self) -> Lists<Edge> {
        Lists::grouped(self.shapes.len(), |emit| {
            for node in self.nodes() {
                self.edges
                    .get(node)
                    .iter()
                    .for_each(|edge| emit(edge.node, Edge { node, ..*edge }));
            }
        })
    }
}

/// The names in doubt, and the shapes that lead to one with no other anchor between.
pub(super) struct Selection<'a> {
    shapes: &'a Shapes,
    /// For each reference, the shapes that hold it.
    holders: Lists<ShapeId>,
    /// References that may mean several types: the names in doubt, and plain shapes that hold one.
    doubtful: Vec<bool>,
    /// Shapes that hold a doubtful reference.
    holds_doubt: Vec<bool>,
}

impl<'a> Selection<'a> {
    pub fn new(shapes: &'a Shapes) -> Self {
        let count = shapes.all.len();
        let holders = Lists::grouped(count, |emit| {
            for id in 1..count as ShapeId {
                children(shapes.record(id)).for_each(|reference| emit(reference, id));
            }
        });
        Self { shapes, holders, doubtful: vec![false; count], holds_doubt: vec![false; count] }
    }

    pub fn is_doubtful(&self, reference: ShapeId) -> bool {
        self.doubtful[reference as usize]
    }

    /// Doubts `names`, and the names of the anchors up to `steps` anchors above them.
    pub fn doubt(&mut self, mut names: Vec<ShapeId>, steps: usize) {
        for _ in 0..=steps {
            let mut pending = std::mem::take(&mut names);
            if pending.is_empty() {
                break;
            }
            while let Some(reference) = pending.pop() {
                if std::mem::replace(&mut self.doubtful[reference as usize], true) {
                    continue;
                }
                for &holder in self.holders.get(reference) {
                    self.holds_doubt[holder as usize] = true;
                    let shape = &self.shapes.all[holder as usize];
                    let list =
                        if shape.role == Role::Definition { &mut names } else { &mut pending };
                    list.push(shape.reference);
                }
            }
        }
    }

    /// The graph, and for each input the ids of its nodes, in the graph's order.
    pub fn graph(&self, inputs: &[Instances]) -> (Graph, Lists<TypeId>) {
        let all = &self.shapes.all;
        let selected: Vec<bool> = all
            .iter()
            .zip(&self.holds_doubt)
            .map(|(shape, &holds)| holds || self.is_doubtful(shape.reference))
            .collect();
        let mut doubts = Lists::new();
        for id in 0..all.len() as ShapeId {
            let record = self.shapes.record(if self.holds_doubt[id as usize] { id } else { 0 });
            doubts
                .push((0u32..).zip(children(record)).filter(|&(_, child)| self.is_doubtful(child)));
        }
        let mut graph = Graph { shapes: Vec::new(), edges: Lists::new() };
        let mut origins = Lists::new();
        let (mut first_with, mut node_of) = (vec![0; all.len()], Vec::new());
        for (index, input) in (0..).zip(inputs) {
            origins.push(
                (0..)
                    .zip(&input.shapes)
                    .filter(|&(_, &shape)| selected[shape as usize])
                    .map(|(id, _)| id),
            );
            let (ids, first_node) = (origins.get(index), graph.nodes().end);
            node_of.resize(node_of.len().max(input.shapes.len()), 0);
            for (offset, &id) in ids.iter().enumerate().rev() {
                node_of[id as usize] = first_node + offset as Node;
                first_with[all[input.shapes[id as usize] as usize].reference as usize] =
                    node_of[id as usize];
            }
            let mut detours = input.detours.iter().peekable();
            for &id in ids {
                let shape = input.shapes[id as usize];
                graph.shapes.push(shape);
                graph.edges.push(doubts.get(shape).iter().map(|&(position, reference)| {
                    while detours
                        .next_if(|detour| (detour.from, detour.position) < (id, position))
                        .is_some()
                    {}
                    let node = match detours.peek() {
                        Some(detour) if (detour.from, detour.position) == (id, position) => {
                            node_of[detour.to as usize]
                        }
                        _ => first_with[reference as usize],
                    };
                    Edge { position, node }
                }));
            }
        }
        (graph, origins)
    }
}

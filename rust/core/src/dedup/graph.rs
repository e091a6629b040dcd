//! The types around the names in doubt, with their edges recovered from shapes.

use super::input::{children, each_child};
use super::intern::{Instances, ShapeId, Shapes};
use super::lists::Lists;
use super::runs::Marks;
use super::shape::Role;
use crate::format::TypeId;
use crate::memory::fill_with_zeros;
use crate::{Control, Result};

pub(super) type Node = u32;

/// The id and shape of each of one input's nodes.
type Origins = Vec<(TypeId, ShapeId)>;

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
        let reversed =
            |node| self.edges.get(node).iter().map(move |edge| (edge.node, Edge { node, ..*edge }));
        Lists::grouped(self.shapes.len(), self.nodes().flat_map(reversed))
    }
}

/// The names in doubt, and the shapes that lead to one with no other anchor between.
pub(super) struct Selection<'a> {
    shapes: &'a Shapes,
    /// For each reference, where the list of the shapes that hold it starts in `holders`.
    first_holder: Vec<u32>,
    /// A shape, and where the list goes on; 0 ends it.
    holders: Vec<(ShapeId, u32)>,
    /// References that may mean several types: the names in doubt, and plain shapes that hold one.
    doubtful: Vec<bool>,
    /// Shapes whose types are nodes: those that are or hold a doubtful reference.
    selected: Marks,
}

impl<'a> Selection<'a> {
    pub fn new(shapes: &'a Shapes) -> Self {
        let count = shapes.all.len();
        let (mut first_holder, mut holders) = (Vec::new(), Vec::with_capacity(shapes.words() / 2));
        fill_with_zeros(&mut first_holder, count);
        holders.push((0, 0));
        for id in 1..count as ShapeId {
            each_child(shapes.record(id), |reference| {
                let first = &mut first_holder[reference as usize];
                holders.push((id, std::mem::replace(first, holders.len() as u32)));
            });
        }
        let (doubtful, selected) = (vec![false; count], Marks::new(count));
        Self { shapes, first_holder, holders, doubtful, selected }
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
                let mut next = self.first_holder[reference as usize];
                while next != 0 {
                    let holder;
                    (holder, next) = self.holders[next as usize];
                    self.selected.insert(holder);
                    let shape = &self.shapes.all[holder as usize];
                    let list =
                        if shape.role == Role::Definition { &mut names } else { &mut pending };
                    list.push(shape.reference);
                }
            }
        }
        for (id, shape) in (0..).zip(&self.shapes.all) {
            if self.doubtful[shape.reference as usize] {
                self.selected.insert(id);
            }
        }
    }

    fn nodes_of(&self, input: &Instances) -> Origins {
        let mut nodes = Vec::new();
        for (first_id, shapes) in input.shapes.merged() {
            let mut start = shapes.start;
            while let Some(shape) = self.selected.first_in(start..shapes.end) {
                nodes.push((first_id + (shape - shapes.start), shape));
                start = shape + 1;
            }
        }
        nodes
    }

    /// The graph, and for each input its nodes, in the graph's order.
    pub fn graph(&self, inputs: &[Instances], control: &Control) -> Result<(Graph, Vec<Origins>)> {
        let all = &self.shapes.all;
        // For each shape met, the position and the reference of its doubtful children. List 0
        // stands for a shape that has not been met.
        let (mut doubts, mut list_of) = (Lists::<(u32, ShapeId)>::new(), vec![0; all.len()]);
        doubts.push([]);
        let mut graph = Graph { shapes: Vec::new(), edges: Lists::new() };
        let origins =
            control.map(inputs.len(), || (), |(), index| Ok(self.nodes_of(&inputs[index])))?;
        let (mut first_with, mut node_of) = (vec![0; all.len()], Vec::new());
        for (input, ids) in inputs.iter().zip(&origins) {
            let first_node = graph.nodes().end;
            node_of.resize(node_of.len().max(input.shapes.len()), 0);
            for (offset, &(id, shape)) in ids.iter().enumerate().rev() {
                node_of[id as usize] = first_node + offset as Node;
                first_with[all[shape as usize].reference as usize] = node_of[id as usize];
            }
            let mut detours = input.detours.iter().peekable();
            for &(id, shape) in ids {
                graph.shapes.push(shape);
                if list_of[shape as usize] == 0 {
                    let all = (0..).zip(children(self.shapes.record(shape)));
                    list_of[shape as usize] = doubts.len();
                    doubts.push(all.filter(|&(_, child)| self.is_doubtful(child)));
                }
                let doubts = doubts.get(list_of[shape as usize]);
                graph.edges.push(doubts.iter().map(|&(position, reference)| {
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
        Ok((graph, origins))
    }
}

//! From shapes to classes: sets of input types that are one type.
//!
//! Only the types around a name in doubt are refined. With two valves, the first graph holds them,
//! the pointers to them and the panels that hold those. If the panels split, `panel` is in doubt
//! too, and the next attempt adds the rooms that point to one. It ends when no new name splits.

use super::graph::{Edge, Graph, Node, Selection};
use super::input::children;
use super::intern::{Instances, Shape, ShapeId, Shapes};
use super::lists::Lists;
use super::refine::{Refined, refine};
use super::shape::Role;
use crate::{Control, Result};

/// A shape's number, or the number of shapes plus a node of the final graph.
pub(super) type ClassId = u32;

/// Marks the class of a declaration that became its definition.
pub(super) const BOUND: ClassId = 1 << 31;

/// Attempts that add only the names that split. A kernel's modules settle within these; after them
/// the doubt spreads twice as far each time, so that a long chain takes few attempts.
const CAUTIOUS_ATTEMPTS: u32 = 4;

pub(super) struct Classes<'a> {
    pub shapes: &'a Shapes,
    /// For a shape or name that means one type, its class.
    pub meaning: Vec<ClassId>,
    graph: Graph,
}

impl Classes<'_> {
    pub fn len(&self) -> usize {
        self.meaning.len() + self.graph.shapes.len()
    }

    /// Whether the class is a whole shape, whose record's references each mean one class.
    pub fn is_shape(&self, class: ClassId) -> bool {
        self.node(class).is_none()
    }

    fn node(&self, class: ClassId) -> Option<Node> {
        class.checked_sub(self.meaning.len() as ClassId)
    }

    fn shape_id(&self, class: ClassId) -> ShapeId {
        self.node(class).map_or(class, |node| self.graph.shapes[node as usize])
    }

    pub fn shape(&self, class: ClassId) -> &Shape {
        &self.shapes.all[self.shape_id(class) as usize]
    }

    #[inline]
    pub fn record(&self, class: ClassId) -> &[u32] {
        self.shapes.record(self.shape_id(class))
    }

    pub fn children(&self, class: ClassId) -> impl Iterator<Item = ClassId> + Clone {
        let mut edges =
            self.node(class).map_or(&[][..], |node| self.graph.edges.get(node)).iter().peekable();
        (0..).zip(children(self.record(class))).map(move |(position, reference)| {
            match edges.next_if(|edge| edge.position == position) {
                Some(edge) => self.meaning.len() as ClassId + edge.node,
                None => self.meaning[reference as usize],
            }
        })
    }
}

/// Finds the classes. Each of `inputs` is told those that its shapes alone do not tell.
pub(super) fn resolve<'a>(
    shapes: &'a Shapes,
    inputs: &mut [Instances],
    control: &Control,
) -> Result<Classes<'a>> {
    let (mut meaning, mut names) = sole_meanings(shapes);
    let mut graph = Graph { shapes: Vec::new(), edges: Lists::new() };
    if names.is_empty() {
        return Ok(Classes { shapes, meaning, graph });
    }
    let mut selection = Selection::new(shapes);
    let (mut attempt, mut steps) = (0, 0);
    let total: usize = inputs.iter().map(|input| input.shapes.len()).sum();
    let (origins, mut refined) = loop {
        selection.doubt(names, steps);
        let origins;
        (graph, origins) = selection.graph(inputs, control)?;
        let refined = refine(&graph, shapes, control)?;
        names = split_names(&graph, &refined, shapes, &selection);
        if names.is_empty() {
            break (origins, refined);
        }
        attempt += 1;
        steps = match attempt {
            _ if graph.shapes.len() > total / 16 => usize::MAX,
            ..CAUTIOUS_ATTEMPTS => 0,
            _ => steps * 2 + 1,
        };
    };
    // A declaration may have stayed only for a split that later proved needless, so the result is
    // refined again, as a second merge would refine it, until it shrinks no more.
    let mut final_node: Vec<Node> = graph.nodes().collect();
    loop {
        let (smaller, new_node) = quotient(&graph, &refined);
        if smaller.shapes.len() == graph.shapes.len() {
            break;
        }
        final_node.iter_mut().for_each(|node| *node = new_node[*node as usize]);
        graph = smaller;
        refined = refine(&graph, shapes, control)?;
    }
    let first_class = meaning.len() as ClassId;
    let mut nodes = final_node.into_iter();
    for (input, mut types) in inputs.iter_mut().zip(origins) {
        for ((_, shape), node) in types.iter_mut().zip(&mut nodes) {
            let bound = if graph.shapes[node as usize] == *shape { 0 } else { BOUND };
            meaning[*shape as usize] = first_class + node;
            *shape = (first_class + node) | bound;
        }
        input.classes = types;
    }
    // A settled name, and its declarations, follow their definition into the graph.
    for id in 0..meaning.len() {
        if let Some(&class) = meaning.get(meaning[id] as usize) {
            meaning[id] = class;
        }
    }
    Ok(Classes { shapes, meaning, graph })
}

/// What each shape and name means if shapes are types, and the names that mean several shapes.
fn sole_meanings(shapes: &Shapes) -> (Vec<ClassId>, Vec<ShapeId>) {
    let mut meaning: Vec<ClassId> = (0..shapes.all.len() as ClassId).collect();
    let mut ambiguous = Vec::new();
    let anchors = || (0..).zip(&shapes.all).filter(|(id, shape)| shape.reference != *id);
    let role = |id: ShapeId| shapes.all[id as usize].role;
    for declarations in [false, true] {
        for (id, shape) in
            anchors().filter(|&(id, _)| (role(id) == Role::Declaration) == declarations)
        {
            let name = shape.reference;
            match role(meaning[name as usize]) {
                Role::Name => meaning[name as usize] = id,
                Role::Definition | Role::Pinned if declarations => {
                    meaning[id as usize] = meaning[name as usize]
                }
                _ => ambiguous.push(name),
            }
        }
    }
    (meaning, ambiguous)
}

/// The names taken to mean one type whose definitions fell into several classes.
fn split_names(
    graph: &Graph,
    refined: &Refined,
    shapes: &Shapes,
    selection: &Selection,
) -> Vec<ShapeId> {
    let mut of_classes: Vec<_> =
        refined.members.iter().map(|&node| graph.shapes[node as usize]).collect();
    of_classes.sort_unstable();
    let split = of_classes.chunk_by(|a, b| a == b).filter(|same| same.len() > 1);
    split
        .map(|same| shapes.all[same[0] as usize].reference)
        .filter(|&name| !selection.is_doubtful(name))
        .collect()
}

/// The graph of classes, without bound declarations, and each old node's place in it.
fn quotient(graph: &Graph, refined: &Refined) -> (Graph, Vec<Node>) {
    let (mut node_of_class, mut members) = (vec![None; refined.members.len()], Vec::new());
    let new_node = refined.labels.iter().map(|&class| {
        *node_of_class[class as usize].get_or_insert_with(|| {
            members.push(refined.members[class as usize]);
            members.len() as Node - 1
        })
    });
    let new_node: Vec<Node> = new_node.collect();
    let mut smaller = Graph { shapes: Vec::new(), edges: Lists::new() };
    for member in members {
        smaller.shapes.push(graph.shapes[member as usize]);
        let edges = graph.edges.get(member).iter();
        smaller.edges.push(edges.map(|edge| Edge { node: new_node[edge.node as usize], ..*edge }));
    }
    (smaller, new_node)
}

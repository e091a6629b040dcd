//! The namespaces, classes, modules and functions around a type, which tell it from its namesakes.

use std::rc::Rc;

use gimli::constants::*;
use hashbrown::{HashMap, HashSet};

use super::Lowering;
use super::languages::RustEntries;
use crate::Result;
use crate::dwarf::profile::Scoping;
use crate::dwarf::read::{self, Flags, Tag, Tree};
use crate::format::{Kind, TypeId, scope};
use crate::limits::{MAX_CHAIN, MAX_ORIGINS};

const NO_PARENT: u32 = u32::MAX;

/// Starts the name of a declaration that no other unit can define. No definition has this scope.
const LOCAL: &[u8] = b"(local)";

/// Empty if the profile ignores scopes.
#[derive(Default)]
pub struct Scopes {
    /// For each node, the nearest one around it that is a scope.
    parents: Vec<u32>,
    /// For each scope met so far, its qualified name and the key of its tag's text.
    known: HashMap<usize, (Rc<[u8]>, u32)>,
}

impl Scopes {
    /// `indexes` rise, and include every type and scope.
    pub fn new(tree: &Tree, indexes: &[u32], rust: &RustEntries) -> Self {
        let (mut parents, mut open) = (vec![NO_PARENT; tree.nodes().len()], Vec::new());
        for &index in indexes {
            while open.pop_if(|&mut outer| tree.node(outer as usize).end <= index).is_some() {}
            parents[index as usize] = open.last().copied().unwrap_or(NO_PARENT);
            let node = tree.node(index as usize);
            let is_scope = match node.tag {
                Tag::Namespace | Tag::Function => true,
                Tag::Struct | Tag::Union | Tag::Enum => !is_c(tree, index as usize, rust),
                _ => false,
            };
            if is_scope {
                open.push(index);
            }
        }
        Self { parents, known: HashMap::new() }
    }

    fn parent(&self, tree: &Tree, index: usize) -> Option<usize> {
        let parent = *self.parents.get(home(tree, index))?;
        (parent != NO_PARENT).then_some(parent as usize)
    }
}

fn is_c(tree: &Tree, index: usize, rust: &RustEntries) -> bool {
    let language = tree.unit(tree.node(index)).language;
    !rust.has(index) && (read::is_c(language) || language == DW_LANG_Rust && !rust.is_empty())
}

/// The entry that lies where the source code declares a type or function.
fn home(tree: &Tree, index: usize) -> usize {
    let origin = |&index: &usize| match tree.node(index) {
        node if node.has(Flags::SIGNATURE) => tree.referent(node, DW_AT_signature),
        node if node.has(Flags::ABSTRACT_ORIGIN) => tree.referent(node, DW_AT_abstract_origin),
        node if node.has(Flags::SPECIFICATION) => tree.referent(node, DW_AT_specification),
        _ => None,
    };
    std::iter::successors(Some(index), origin).take(MAX_ORIGINS).last().unwrap_or(index)
}

fn component(tree: &Tree, index: usize) -> Vec<u8> {
    match (tree.node(index).tag, tree.name(tree.name_key(home(tree, index)))) {
        (Tag::Namespace, b"") => scope::ANONYMOUS_NAMESPACE.to_vec(),
        (_, b"") => b"(anonymous)".to_vec(),
        (Tag::Function, name) => [name, b"()"].concat(),
        (_, name) => name.to_vec(),
    }
}

/// Gives a declaration the id of the definition that names it, and takes it out of `types`.
pub fn join_declarations(tree: &Tree, types: &mut Vec<u32>, ids: &mut [TypeId]) {
    let declaration_of = |&index: &u32| {
        let node = tree.node(index as usize);
        let specifies = node.has(Flags::SPECIFICATION) && !node.has(Flags::DECLARATION);
        let other = specifies.then(|| tree.referent(node, DW_AT_specification))??;
        let declaration = tree.node(other);
        (declaration.tag == node.tag && declaration.has(Flags::DECLARATION))
            .then_some((other, index as usize))
    };
    let pairs: Vec<_> = types.iter().filter_map(declaration_of).collect();
    if pairs.is_empty() {
        return;
    }
    let joined: HashSet<_> = pairs.iter().map(|&(declaration, _)| declaration as u32).collect();
    types.retain(|index| !joined.contains(index));
    (1..).zip(&*types).for_each(|(id, &index)| ids[index as usize] = id);
    pairs.into_iter().for_each(|(declaration, definition)| ids[declaration] = ids[definition]);
}

impl Lowering<'_, '_> {
    /// The scope of a node, and the key of its tag's text.
    fn scope_of(&mut self, index: usize) -> Result<Option<(Rc<[u8]>, u32)>> {
        let (mut unknown, mut next) = (Vec::new(), self.scopes.parent(self.tree, index));
        while let Some(outer) = next.filter(|outer| !self.scopes.known.contains_key(outer)) {
            if unknown.len() == MAX_CHAIN {
                let what = format!("lies within itself, or within over {MAX_CHAIN} scopes");
                return Err(self.tree.fault(self.tree.node(index), &what));
            }
            unknown.push(outer);
            next = self.scopes.parent(self.tree, outer);
        }
        let mut found = next.map(|outer| self.scopes.known[&outer].clone());
        for outer in unknown.into_iter().rev() {
            let around = found.as_ref().map_or(&[][..], |(text, _)| text);
            let text = scope::qualified(around, &component(self.tree, outer));
            self.tree.budget.charge_string(&text)?;
            let key = self.records.string(&[scope::TAG, &text].concat());
            found = Some(self.scopes.known.entry(outer).or_insert((text.into(), key)).clone());
        }
        if let Some((text, _)) = &found {
            self.tree.budget.charge_string(text)?;
        }
        Ok(found)
    }

    /// The name of a type after its scope, or after `::` if it has none.
    pub fn qualified_name(&mut self, index: usize) -> Result<Vec<u8>> {
        let name = self.tree.name(self.tree.borrowed_name(index));
        let around = self.scope_of(index)?;
        Ok([around.as_ref().map_or(&[][..], |(text, _)| text), scope::SEPARATOR, name].concat())
    }

    /// The key of the name of a FWD.
    pub fn declared_name(&mut self, index: usize, name: u32) -> Result<u32> {
        // In C, a declaration in any scope is compatible with another file's definition.
        if self.scopes.parents.is_empty() || is_c(self.tree, index, &self.rust) {
            return Ok(name);
        }
        let around = self.scope_of(index)?;
        let around = around.as_ref().map_or(&[][..], |(text, _)| text);
        let own = self.records.made(name).map_or_else(|| component(self.tree, index), Vec::from);
        let mut text = scope::qualified(around, &own);
        // A function or an anonymous namespace, around the type or around a template argument.
        if name == 0 || memchr::memmem::find(&text, b")::").is_some() || self.hides_arguments(index)
        {
            text = scope::qualified(LOCAL, &text);
        }
        Ok(self.records.string(&text))
    }

    /// clang's `-gsimple-template-names` calls both `Box<int>` and `Box<long>` just `Box`.
    fn hides_arguments(&self, index: usize) -> bool {
        let tree = self.tree;
        let outward = |&index: &usize| self.scopes.parent(tree, index);
        std::iter::successors(Some(index), outward).take(MAX_CHAIN).any(|index| {
            tree.node(index).has(Flags::TEMPLATE) && !component(tree, index).contains(&b'<')
        })
    }

    /// Adds the scope tag of a type that has a record of its own, if it needs one.
    pub fn tag_scope(&mut self, index: usize) -> Result<()> {
        let node = self.tree.node(index);
        let is_recorded = self.context.rules.scoping == Scoping::Recorded;
        let is_wanted = match node.tag {
            Tag::Struct | Tag::Union if node.has(Flags::DECLARATION) => false,
            _ if self.context.rules.is_kernel => {
                self.rust.has(index) && matches!(node.tag, Tag::Struct | Tag::Union)
            }
            Tag::Struct | Tag::Union | Tag::Typedef if is_recorded => true,
            // A kernel refuses a tag on an enum, and plain C is to load as it is.
            Tag::Struct | Tag::Union | Tag::Enum | Tag::Typedef => {
                !is_c(self.tree, index, &self.rust)
            }
            _ => false,
        };
        if is_wanted
            && self.tree.name_key(index) != 0
            && let Some((_, text)) = self.scope_of(index)?
        {
            self.records.add(Kind::DeclTag, text, self.ids[index], &[u32::MAX]);
        }
        Ok(())
    }
}

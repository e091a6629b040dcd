//! A base, hashed once for any number of merges.

use std::sync::Arc;

use hashbrown::HashMap;

use super::encoding::Hash;
use super::input::{Flattened, Input, Whole};
use super::lists::Lists;
use super::matching;
use super::shape::{Hashes, Role};
use crate::Result;
use crate::format::{Btf, TypeId};

/// The serial number of the base, as an input.
pub(super) const SERIAL: u64 = 0;

/// A set of the base's types of one shape: bit n is the nth. Any past the 64th are never reused.
pub(super) type Candidates = u64;

/// The base's types of one shape. 0 is the empty group.
pub(super) type Group = u32;

#[derive(Clone)]
pub struct Digest(Arc<Inner>);

struct Inner {
    btf: Arc<Btf>,
    hashes: Arc<Hashes>,
    /// For each type, the first one that no walk can tell from it. Only those are reused.
    originals: Vec<TypeId>,
    group_of_shape: HashMap<Hash, Group>,
    groups: Lists<TypeId>,
    /// For each type, its original's group and bit.
    places: Vec<(Group, Candidates)>,
    definitions: HashMap<Hash, Vec<TypeId>>,
}

impl Digest {
    pub fn new(btf: Arc<Btf>) -> Result<Self> {
        btf.require_known_kinds()?;
        Ok(match btf.base() {
            None => Self::of(&btf, &Whole::new(&btf)),
            Some(_) => Self::of(&btf, &Flattened::new(&btf, None)),
        })
    }

    fn of(btf: &Arc<Btf>, input: &impl Input) -> Self {
        let mut hashes = Hashes::default();
        hashes.compute(input, SERIAL, None);
        let digest = Self::indexed(btf.clone(), Arc::new(hashes), (0..btf.end_id()).collect());
        match matching::originals(input, &digest) {
            originals if originals == digest.0.originals => digest,
            originals => Self::indexed(btf.clone(), digest.0.hashes.clone(), originals),
        }
    }

    fn indexed(btf: Arc<Btf>, hashes: Arc<Hashes>, originals: Vec<TypeId>) -> Self {
        let mut group_of_shape = HashMap::with_capacity(originals.len());
        let mut definitions = HashMap::<_, Vec<_>>::new();
        let (mut places, mut sizes) = (vec![(0, 0)], vec![0u32]);
        for (id, &original) in originals.iter().enumerate().skip(1) {
            if original as usize != id {
                places.push(places[original as usize]);
                continue;
            }
            let group = *group_of_shape.entry(hashes.shape[id]).or_insert_with(|| {
                sizes.push(0);
                sizes.len() as Group - 1
            });
            places.push((group, Candidates::checked_shl(1, sizes[group as usize]).unwrap_or(0)));
            sizes[group as usize] += 1;
            if hashes.role[id] == Role::Definition {
                definitions.entry(hashes.reference[id]).or_default().push(original);
            }
        }
        let reusable =
            (0..).zip(&places).filter(|&(id, &(_, bit))| bit != 0 && originals[id as usize] == id);
        let groups = Lists::grouped(sizes.len(), reusable.map(|(id, &(group, _))| (group, id)));
        Self(Arc::new(Inner {
            btf,
            hashes,
            originals,
            group_of_shape,
            groups,
            places,
            definitions,
        }))
    }

    pub(super) fn original(&self, id: TypeId) -> TypeId {
        self.0.originals[id as usize]
    }

    pub(super) fn children(&self, id: TypeId) -> impl Iterator<Item = TypeId> {
        self.0.btf.get(id).references().map(|child| self.original(child))
    }

    pub fn btf(&self) -> &Arc<Btf> {
        &self.0.btf
    }

    pub(super) fn hashes(&self) -> &Hashes {
        &self.0.hashes
    }

    /// Whether a type is known by its id alone, rather than by its record.
    pub(super) fn stands_alone(&self, id: TypeId) -> bool {
        matches!(self.0.hashes.role[id as usize], Role::Definition | Role::Place)
    }

    pub(super) fn is_declaration(&self, id: TypeId) -> bool {
        self.0.hashes.role[id as usize] == Role::Declaration
    }

    pub(super) fn definitions(&self, name: Hash) -> &[TypeId] {
        self.0.definitions.get(&name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn group(&self, shape: Hash) -> Group {
        self.0.group_of_shape.get(&shape).copied().unwrap_or(0)
    }

    pub(super) fn everyone(&self, group: Group) -> Candidates {
        let missing = Candidates::BITS - self.0.groups.get(group).len() as u32;
        Candidates::MAX.checked_shr(missing).unwrap_or(0)
    }

    /// The bit of `id` among the candidates of `group`; none if it is in another.
    pub(super) fn bit(&self, group: Group, id: TypeId) -> Candidates {
        let (own_group, bit) = self.0.places[id as usize];
        if own_group == group { bit } else { 0 }
    }

    pub(super) fn first(&self, group: Group, candidates: Candidates) -> TypeId {
        self.0.groups.get(group)[candidates.trailing_zeros() as usize]
    }

    /// Keeps the candidates each of whose children `fits` the child at that position in `children`.
    pub(super) fn filter(
        &self,
        group: Group,
        candidates: Candidates,
        children: impl Iterator<Item = u32> + Clone,
        fits: impl Fn(u32, TypeId) -> bool,
    ) -> Candidates {
        let (mut kept, mut rest) = (candidates, candidates);
        while rest != 0 {
            let theirs = self.children(self.first(group, rest));
            // Types of one shape have void in the same places.
            if !children.clone().zip(theirs).all(|(own, theirs)| theirs == 0 || fits(own, theirs)) {
                kept ^= 1 << rest.trailing_zeros();
            }
            rest &= rest - 1;
        }
        kept
    }
}

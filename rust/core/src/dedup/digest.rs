//! A base, or a part of it, hashed and indexed by shape.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::encoding::Hash;
use super::excerpt::Excerpt;
use super::index::Index as Numbers;
use super::input::{Flattened, Input, Whole};
use super::lists::Lists;
use super::matching;
use super::shape::{Hashes, Role};
use crate::format::{Btf, TypeId};

/// The serial number of the base, as an input.
pub(super) const SERIAL: u64 = 0;

/// A set of the base's types of one shape: bit n is the nth. Any past the 64th are never reused.
pub(super) type Candidates = u64;

/// The base's types of one shape. 0 is the empty group.
pub(super) type Group = u32;

#[derive(Clone)]
pub(super) struct Digest {
    btf: Arc<Btf>,
    content: Arc<Content>,
}

/// A table keeps its own, so this must not hold the table. Lists by type go by its position.
struct Content {
    /// The position of each id. Empty if the digest is whole, and they are the same.
    positions: Vec<TypeId>,
    hashes: Hashes,
    index: Index,
}

struct Index {
    /// For each type, the first one that no walk can tell from it. Only those are reused.
    originals: Vec<TypeId>,
    group_of_shape: Numbers,
    groups: Lists<TypeId>,
    /// For each type, its original's group and bit.
    places: Vec<(Group, Candidates)>,
    definitions: HashMap<Hash, Vec<TypeId>>,
    /// For each group, how many candidates it has, and `UNIQUE`.
    sizes: Vec<u8>,
    /// For each group, whether it is a `UNIQUE` definition of a name that nothing declares.
    undeclared: Vec<bool>,
}

/// Marks a group of one type, which is the only one that a reference like that to it can mean.
const UNIQUE: u8 = 1 << 7;

impl Index {
    /// `ids` and `originals` are by position.
    fn new(hashes: &Hashes, ids: &[TypeId], originals: Vec<TypeId>) -> Self {
        let mut group_of_shape = Numbers::new();
        group_of_shape.reserve(originals.len());
        let mut definitions = HashMap::<_, Vec<_>>::new();
        let (mut places, mut sizes) = (vec![(0, 0)], vec![0u32]);
        for (position, &original) in originals.iter().enumerate().skip(1) {
            if original != ids[position] {
                places.push(places[ids.partition_point(|&id| id < original)]);
                continue;
            }
            let (group, is_new) = group_of_shape.insert(hashes.shape[position], None);
            sizes.extend(is_new.then_some(0));
            places.push((group, Candidates::checked_shl(1, sizes[group as usize]).unwrap_or(0)));
            sizes[group as usize] += 1;
            if hashes.role[position] == Role::Definition {
                definitions.entry(hashes.reference[position]).or_default().push(original);
            }
        }
        let reusable = (0..ids.len()).filter(|&at| places[at].1 != 0 && originals[at] == ids[at]);
        let groups = Lists::grouped(sizes.len(), reusable.map(|at| (places[at].0, ids[at])));
        let size =
            |&size: &u32| if size == 1 { 1 | UNIQUE } else { size.min(Candidates::BITS) as u8 };
        let mut sizes: Vec<_> = sizes.iter().map(size).collect();
        for &namesake in definitions.values().filter(|it| it.len() > 1).flatten() {
            sizes[places[ids.partition_point(|&id| id < namesake)].0 as usize] &= !UNIQUE;
        }
        let with_role = |role| (0..ids.len()).filter(move |&at| hashes.role[at] == role);
        let declared: HashSet<_> =
            with_role(Role::Declaration).map(|at| hashes.reference[at]).collect();
        let mut undeclared = vec![false; sizes.len()];
        for at in with_role(Role::Definition) {
            let group = places[at].0 as usize;
            undeclared[group] =
                sizes[group] & UNIQUE != 0 && !declared.contains(&hashes.reference[at]);
        }
        Self { originals, group_of_shape, groups, places, definitions, sizes, undeclared }
    }
}

impl Digest {
    /// Serves any input. It is made once for each table.
    pub fn whole(btf: &Arc<Btf>) -> Self {
        let content = btf.as_base.digest.get_or_init(|| {
            let ids: Vec<_> = (0..btf.end_id()).collect();
            match btf.base() {
                None => Self::of(btf, &Whole::new(btf), &ids, Vec::new()).content,
                Some(_) => Self::of(btf, &Flattened::new(btf, None), &ids, Vec::new()).content,
            }
        });
        Self { btf: btf.clone(), content: content.clone().downcast().expect("it was made here") }
    }

    /// Serves the inputs that the excerpt was made for.
    pub fn partial(btf: &Arc<Btf>, mut excerpt: Excerpt) -> Self {
        let positions = std::mem::take(&mut excerpt.positions);
        Self::of(btf, &excerpt, &excerpt.ids, positions)
    }

    fn of(btf: &Arc<Btf>, input: &impl Input, ids: &[TypeId], positions: Vec<TypeId>) -> Self {
        let mut hashes = Hashes::default();
        hashes.keeps_order = true;
        hashes.compute(input, SERIAL, None);
        let index = Index::new(&hashes, ids, ids.to_vec());
        let content = Arc::new(Content { positions, hashes, index });
        let mut digest = Self { btf: btf.clone(), content };
        let originals = matching::originals(input, ids, &digest);
        if originals != ids {
            let content = Arc::get_mut(&mut digest.content).expect("nothing shares it yet");
            content.index = Index::new(&content.hashes, ids, originals);
        }
        digest
    }

    /// Where a type is in `hashes`.
    #[inline]
    pub fn position(&self, id: TypeId) -> usize {
        self.content.positions.get(id as usize).map_or(id, |&position| position) as usize
    }

    pub fn original(&self, id: TypeId) -> TypeId {
        self.content.index.originals[self.position(id)]
    }

    pub fn children(&self, id: TypeId) -> impl Iterator<Item = TypeId> {
        self.btf.get(id).references().map(|child| self.original(child))
    }

    pub fn btf(&self) -> &Arc<Btf> {
        &self.btf
    }

    pub fn hashes(&self) -> &Hashes {
        &self.content.hashes
    }

    pub fn role(&self, id: TypeId) -> Role {
        self.hashes().role[self.position(id)]
    }

    /// Whether a type is known by its id alone, rather than by its record.
    pub fn stands_alone(&self, id: TypeId) -> bool {
        matches!(self.role(id), Role::Definition | Role::Place)
    }

    pub fn is_declaration(&self, id: TypeId) -> bool {
        self.role(id) == Role::Declaration
    }

    pub fn definitions(&self, name: Hash) -> &[TypeId] {
        self.content.index.definitions.get(&name).map_or(&[], Vec::as_slice)
    }

    /// The group of each shape.
    pub fn groups(&self, shapes: &[Hash]) -> Vec<Group> {
        let mut groups = vec![0; shapes.len()];
        self.content.index.group_of_shape.find_all(shapes, &mut groups);
        groups
    }

    pub fn group(&self, id: TypeId) -> Group {
        self.content.index.places[self.position(id)].0
    }

    pub fn everyone(&self, group: Group) -> Candidates {
        let size = self.content.index.sizes[group as usize] & !UNIQUE;
        Candidates::MAX.checked_shr(Candidates::BITS - u32::from(size)).unwrap_or(0)
    }

    /// Whether a type of the base that refers to one of this shape refers to its sole candidate, or
    /// else to a declaration of that.
    pub fn is_unique(&self, group: Group) -> bool {
        self.content.index.sizes[group as usize] & UNIQUE != 0
    }

    /// As `is_unique`, for a definition that the base has no declaration of.
    pub fn is_undeclared(&self, group: Group) -> bool {
        self.content.index.undeclared[group as usize]
    }

    /// The bit of `id` among the candidates of `group`; none if it is in another.
    pub fn bit(&self, group: Group, id: TypeId) -> Candidates {
        let (own_group, bit) = self.content.index.places[self.position(id)];
        if own_group == group { bit } else { 0 }
    }

    pub fn first(&self, group: Group, candidates: Candidates) -> TypeId {
        self.content.index.groups.get(group)[candidates.trailing_zeros() as usize]
    }

    /// Keeps the candidates each of whose children `fits` the child at that position in `children`.
    pub fn filter(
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

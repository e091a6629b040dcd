//! Hashing the types of one input.
//!
//! In `struct list { struct list *next; }`, the pointer hashes as "PTR to the struct named list",
//! and the struct as its record with that hash for the member's type. Neither waits for the other,
//! and the pointer has the same shape in an input that only declares `list`.

use std::collections::{BTreeMap, BTreeSet};
use std::hint::select_unpredictable;

use super::batches::{Batch, Batches};
use super::digest::Group;
use super::encoding::{HASHED, Hash, Hasher, is_empty};
use super::input::{Input, children, exact_string, record, words_from};
use super::{Digest, Part};
use crate::cpu::at_full_speed;
use crate::format::{Info, Kind, Layout, TypeId, scope};

/// Types that lead into a cycle with no anchor are anchors themselves, all of this one name.
const CYCLE: Hash = 2;

/// The reference of a type that is not hashed yet, and of one whose children are being hashed.
const NEW: Hash = 0;
const OPEN: Hash = 1;

/// Tags that say which variant of a Rust enum is live. Like scope tags, and unlike others, they
/// are part of their target's identity, since two enums may differ in nothing else.
const VARIANT_TAG: &[u8] = b"rust:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Referred to by its shape.
    #[default]
    Plain,
    /// A VAR, DATASEC or LOCSEC.
    Place,
    Definition,
    Declaration,
    /// A type of the base, which has no children here.
    Pinned,
    /// No type, but what references to anchors point at.
    Name,
}

type IdentityTags = BTreeMap<TypeId, BTreeSet<Hash>>;

/// What is known of each type of an input, by id.
#[derive(Default)]
pub(super) struct Hashes {
    pub shape: Vec<Hash>,
    /// What a reference to the type contributes: its name if it is an anchor, else its shape.
    pub reference: Vec<Hash>,
    pub role: Vec<Role>,
    /// The base's id for each pinned type. Empty without a base.
    pub pin: Vec<TypeId>,
    /// The base's types of each one's shape, once it has been matched. A pinned declaration has
    /// those of the definition.
    pub group: Vec<Group>,
    pub identity_tags: IdentityTags,
    /// The base's id for each type that need not be merged, else 0. Empty without a base.
    pub settled: Vec<TypeId>,
    pub anchors: Vec<TypeId>,
    pub places: Vec<TypeId>,
    /// If it `keeps_order`, the plain types, children first.
    pub order: Vec<TypeId>,
    pub keeps_order: bool,
    batches: Batches,
    scope_tags: Vec<TypeId>,
    stack: Vec<TypeId>,
}

impl Hashes {
    /// `serial` tells this input's places from those of every other.
    pub fn compute(&mut self, input: &impl Input, serial: u64, base: Option<(&Digest, Part)>) {
        self.reset(input.offsets().len() + 1, base.is_some());
        let mut batches = std::mem::take(&mut self.batches);
        batches.fill(input);
        self.identify_all(input, serial, &mut batches);
        self.qualify_anchors(input);
        if let Some((base, part)) = base {
            self.adopt_imports(input, base, part);
            batches.take_done(Batch::Others, |id| self.reference[id as usize] != NEW);
        }
        // This order finds the children of nearly every type hashed, and spares the search.
        loop {
            let before = batches.len();
            self.hash_others(input, &mut batches);
            self.hash_typedefs(input, &mut batches, Batch::Typedefs);
            self.hash_pointers(input, &mut batches);
            self.hash_arrays(input, &mut batches);
            self.hash_unnamed(input, &mut batches);
            self.hash_typedefs(input, &mut batches, Batch::Typedefs);
            self.hash_prototypes(input, &mut batches);
            self.hash_typedefs(input, &mut batches, Batch::Functions);
            if batches.len() * 4 >= before * 3 {
                break;
            }
        }
        for id in batches.left() {
            self.hash_from(input, id);
        }
        self.batches = batches;
        at_full_speed(
            #[inline(always)]
            || self.hash_anchors(input),
        );
    }

    fn reset(&mut self, len: usize, with_base: bool) {
        fn fill<T: Clone>(values: &mut Vec<T>, len: usize, value: T) {
            values.clear();
            values.resize(len, value);
        }
        self.shape.resize(len, NEW);
        fill(&mut self.reference, len, NEW);
        fill(&mut self.role, len, Role::Plain);
        fill(&mut self.pin, if with_base { len } else { 0 }, 0);
        self.set_shape(0, Hasher::get().void);
        self.identity_tags.clear();
        self.group.clear();
        for ids in [&mut self.settled, &mut self.anchors, &mut self.places, &mut self.order] {
            ids.clear();
        }
    }

    #[inline(never)]
    fn identify_all(&mut self, input: &impl Input, serial: u64, batches: &mut Batches) {
        let (hasher, mut plain) = (Hasher::get(), Vec::new());
        for batch in [Batch::Composites, Batch::Declarations, Batch::Marked] {
            for ids in batches.lists(batch) {
                for id in ids.drain(..) {
                    if !self.identify(input, hasher, id, serial) {
                        plain.push(id);
                    }
                }
            }
        }
        batches.lists(Batch::Others)[0].append(&mut plain);
    }

    /// Gives an anchor or a place its reference, and says whether the type is one.
    #[inline(always)]
    fn identify(&mut self, input: &impl Input, hasher: &Hasher, id: TypeId, serial: u64) -> bool {
        let head = &words_from(input, id)[..2];
        let info = Info(head[1]);
        let (flavour, role) = match info.kind() {
            kind if info.is_any([Kind::Struct, Kind::Union]) => (kind, Role::Definition),
            Kind::Fwd if info.kind_flag() => (Kind::Union, Role::Declaration),
            Kind::Fwd => (Kind::Struct, Role::Declaration),
            Kind::Enum | Kind::Enum64 if info.vlen() == 0 => (Kind::Enum, Role::Declaration),
            Kind::Enum | Kind::Enum64 => (Kind::Enum, Role::Definition),
            kind if kind.is_place() => {
                self.role[id as usize] = Role::Place;
                self.places.push(id);
                self.set_shape(id, hasher.place(serial, id));
                return true;
            }
            _ => {
                self.note_tag(input, id);
                return false;
            }
        };
        let name = input.string(head[0]);
        if !is_empty(name) {
            self.add_anchor(id as usize, role, hasher.name(flavour, name));
        }
        !is_empty(name)
    }

    /// For a type that is referred to by its shape.
    #[inline(always)]
    fn set_shape(&mut self, id: TypeId, hash: Hash) {
        (self.shape[id as usize], self.reference[id as usize]) = (hash, hash);
    }

    fn add_anchor(&mut self, id: usize, role: Role, name: Hash) {
        (self.role[id], self.reference[id]) = (role, name);
        self.anchors.push(id as TypeId);
    }

    fn note_tag(&mut self, input: &impl Input, id: TypeId) {
        let tag = record(input, id);
        let text = exact_string(input, tag[0]);
        let is_scope = text.starts_with(scope::TAG) && tag[3] == u32::MAX;
        if is_scope {
            self.scope_tags.push(id);
        }
        if is_scope || text.starts_with(VARIANT_TAG) {
            let hash = Hasher::get().tag(tag[3], text);
            self.identity_tags.entry(tag[2]).or_default().insert(hash);
        }
    }

    /// An anchor with a scope tag goes by its qualified name, which is what a FWD of it has.
    fn qualify_anchors(&mut self, input: &impl Input) {
        for tag in self.scope_tags.drain(..).map(|id| record(input, id)) {
            if matches!(self.role[tag[2] as usize], Role::Definition | Role::Declaration) {
                let head = words_from(input, tag[2]);
                let flavour = match Info(head[1]).kind() {
                    Kind::Fwd => continue,
                    Kind::Enum64 => Kind::Enum,
                    kind => kind,
                };
                let around = &exact_string(input, tag[0])[scope::TAG.len()..];
                let name = scope::qualified(around, exact_string(input, head[0]));
                self.reference[tag[2] as usize] = Hasher::get().name(flavour, &name);
            }
        }
    }

    fn adopt_imports(&mut self, input: &impl Input, base: &Digest, part: Part) {
        for (id, &origin) in (part.own as u32 + 1..).zip(part.imported) {
            if Info(record(input, id)[1]).kind() == Kind::Void {
                self.pin_to(id, base.original(origin), base);
            } else if let Some(tags) =
                base.hashes().identity_tags.get(&(base.position(origin) as u32))
            {
                self.identity_tags.entry(id).or_default().extend(tags);
            }
        }
    }

    /// Makes a type stand for the base's `origin`. The id after the last adds a type.
    pub fn pin_to(&mut self, id: TypeId, origin: TypeId, base: &Digest) {
        let id = id as usize;
        if id == self.shape.len() {
            self.shape.push(0);
            self.reference.push(0);
            self.role.push(Role::Pinned);
            self.pin.push(0);
        }
        (self.role[id], self.pin[id]) = (Role::Pinned, origin);
        self.reference[id] = base.hashes().reference[base.position(origin)];
        self.shape[id] = match base.role(origin) {
            Role::Place => self.reference[id],
            _ => Hasher::get().pinned(origin),
        };
    }

    #[inline(never)]
    fn hash_pointers(&mut self, input: &impl Input, batches: &mut Batches) {
        self.hash_alike::<false>(input, batches, Batch::Pointers, || Kind::Ptr.layout());
    }

    #[inline(never)]
    fn hash_typedefs(&mut self, input: &impl Input, batches: &mut Batches, batch: Batch) {
        self.hash_alike::<true>(input, batches, batch, || Kind::Typedef.layout());
    }

    #[inline(never)]
    fn hash_arrays(&mut self, input: &impl Input, batches: &mut Batches) {
        self.hash_alike::<false>(input, batches, Batch::Arrays, || Kind::Array.layout());
    }

    #[inline(never)]
    fn hash_unnamed(&mut self, input: &impl Input, batches: &mut Batches) {
        self.hash_alike::<false>(input, batches, Batch::Unnamed, || Kind::Struct.layout());
    }

    #[inline(never)]
    fn hash_prototypes(&mut self, input: &impl Input, batches: &mut Batches) {
        self.hash_alike::<false>(input, batches, Batch::Prototypes, || Kind::FuncProto.layout());
    }

    #[inline(always)]
    fn hash_alike<const HAS_NAMES: bool>(
        &mut self,
        input: &impl Input,
        batches: &mut Batches,
        batch: Batch,
        layout: impl Fn() -> &'static Layout,
    ) {
        at_full_speed(
            #[inline(always)]
            || {
                let (hasher, mut plain) = (Hasher::get(), self.plain());
                batches.take_done(
                    batch,
                    #[inline(always)]
                    |id| plain.hash_if_ready(input, hasher, id, layout(), HAS_NAMES),
                );
            },
        );
    }

    #[inline(never)]
    fn hash_others(&mut self, input: &impl Input, batches: &mut Batches) {
        batches.take_done(Batch::Others, |id| self.hash_any_if_ready(input, id));
    }

    #[inline(always)]
    fn hash_any_if_ready(&mut self, input: &impl Input, id: TypeId) -> bool {
        Info(words_from(input, id)[1]).with_layout(
            #[inline(always)]
            |layout| self.plain().hash_if_ready(input, Hasher::get(), id, layout, true),
        )
    }

    #[inline(always)]
    fn plain(&mut self) -> Plain<'_> {
        let shapes = &mut self.shape[..self.reference.len()];
        Plain {
            shapes,
            references: &mut self.reference,
            tags: &self.identity_tags,
            order: self.keeps_order.then_some(&mut self.order),
        }
    }

    #[inline(always)]
    fn hash_anchors(&mut self, input: &impl Input) {
        let (hasher, references) = (Hasher::get(), &self.reference[..]);
        for &id in &self.anchors {
            let words = words_from(input, id);
            let hash = Info(words[1]).with_layout(
                #[inline(always)]
                |layout| hasher.record(input, words, layout, true, |id| references[id as usize]),
            );
            self.shape[id as usize] = with_tags(&self.identity_tags, id, hash);
        }
    }

    /// Hashes `root` and the plain types below it, children first.
    #[inline(never)]
    fn hash_from(&mut self, input: &impl Input, root: TypeId) {
        self.stack.push(root);
        while let Some(&id) = self.stack.last() {
            if !matches!(self.reference[id as usize], NEW | OPEN) {
                self.stack.pop();
                continue;
            }
            self.reference[id as usize] = OPEN;
            let (depth, mut cyclic) = (self.stack.len(), false);
            for child in children(record(input, id)) {
                match self.reference[child as usize] {
                    NEW => self.stack.push(child),
                    OPEN | CYCLE => cyclic = true,
                    _ => {}
                }
            }
            if self.stack.len() > depth {
                continue;
            }
            if cyclic {
                self.add_anchor(id as usize, Role::Definition, CYCLE);
            } else {
                self.hash_any_if_ready(input, id);
            }
        }
    }
}

/// What hashing a plain type needs, as slices that stay in registers.
struct Plain<'a> {
    shapes: &'a mut [Hash],
    references: &'a mut [Hash],
    tags: &'a IdentityTags,
    order: Option<&'a mut Vec<TypeId>>,
}

impl Plain<'_> {
    /// Hashes a type if each child is known to be hashed and outside any cycle.
    #[inline(always)]
    fn hash_if_ready(
        &mut self,
        input: &impl Input,
        hasher: &Hasher,
        id: TypeId,
        layout: &Layout,
        may_have_name: bool,
    ) -> bool {
        let (references, mut common) = (&*self.references, HASHED);
        let hash = hasher.record(
            input,
            words_from(input, id),
            layout,
            may_have_name,
            #[inline(always)]
            |child| {
                common &= references[child as usize];
                references[child as usize]
            },
        );
        let is_ready = common != 0;
        let hash = select_unpredictable(is_ready, with_tags(self.tags, id, hash), NEW);
        (self.shapes[id as usize], self.references[id as usize]) = (hash, hash);
        if let Some(order) = &mut self.order {
            order.push(id);
            order.truncate(order.len() - usize::from(!is_ready));
        }
        is_ready
    }
}

#[inline(always)]
fn with_tags(tags: &IdentityTags, id: TypeId, hash: Hash) -> Hash {
    #[cold]
    fn add(tags: &IdentityTags, id: TypeId, hash: Hash) -> Hash {
        tags.get(&id).into_iter().flatten().fold(hash, |hash, &tag| Hasher::get().tagged(hash, tag))
    }
    if tags.is_empty() { hash } else { add(tags, id, hash) }
}

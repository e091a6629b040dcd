//! An input's types in lists by what they are, since a loop over one such list seldom branches.
//! Even the number of items is the same throughout a list, unless it is large.

use super::encoding::is_empty;
use super::input::Input;
use crate::format::{Info, Kind, TypeId};

/// Records with this many items or more share a list.
const MANY: usize = 11;

#[derive(Clone, Copy)]
pub(super) enum Batch {
    /// Records of one id and no name.
    Pointers,
    /// The same with a name.
    Typedefs,
    Functions,
    Arrays,
    Others,
    /// These and the next may be anchors, places or tags.
    Declarations,
    Marked,
    Composites,
    Unnamed = Self::Composites as isize + MANY as isize + 1,
    Prototypes = Self::Unnamed as isize + MANY as isize + 1,
}

const COUNT: usize = Batch::Prototypes as usize + MANY + 1;

impl Batch {
    const fn of(kind: Kind, has_name: bool) -> Self {
        use Kind::*;
        match kind {
            Ptr | Typedef | Volatile | Const | Restrict | Func | TypeTag if !has_name => {
                Self::Pointers
            }
            Ptr | Typedef | Volatile | Const | Restrict | TypeTag => Self::Typedefs,
            Func => Self::Functions,
            Array if !has_name => Self::Arrays,
            FuncProto if !has_name => Self::Prototypes,
            Struct | Union if has_name => Self::Composites,
            Struct | Union => Self::Unnamed,
            Fwd => Self::Declarations,
            Enum | Enum64 | DeclTag => Self::Marked,
            _ if kind.is_place() => Self::Marked,
            _ => Self::Others,
        }
    }

    /// How many lists it has after the first.
    const fn further(self) -> usize {
        if self as usize >= Self::Composites as usize { MANY } else { 0 }
    }
}

pub(super) struct Batches([Vec<TypeId>; COUNT]);

impl Default for Batches {
    fn default() -> Self {
        Self([const { Vec::new() }; COUNT])
    }
}

impl Batches {
    #[inline(never)]
    pub fn fill(&mut self, input: &impl Input) {
        // The first list and `further`, by twice the kind's number, plus one if there is a name.
        const LISTS: [[u8; 2]; 64] = {
            let (mut lists, mut at) = ([[0; 2]; 64], 0);
            while at < lists.len() {
                let batch = Batch::of(Kind::from_number(at as u8 / 2), at % 2 == 1);
                lists[at] = [batch as u8, batch.further() as u8];
                at += 1;
            }
            lists
        };
        assert!(is_empty(input.string(0)), "an input's string 0 is the empty one");
        self.0.iter_mut().for_each(Vec::clear);
        let words = input.words();
        for (id, &start) in (1..).zip(input.offsets()) {
            let head = &words[start as usize..][..2];
            let info = Info(head[1]);
            let row = usize::from(info.kind_number() % 32) * 2 + usize::from(head[0] != 0);
            let [first, further] = LISTS[row].map(usize::from);
            self.0[first + info.vlen().min(further)].push(id);
        }
    }

    pub fn lists(&mut self, batch: Batch) -> &mut [Vec<TypeId>] {
        &mut self.0[batch as usize..][..=batch.further()]
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    pub fn left(&self) -> impl Iterator<Item = TypeId> {
        self.0.iter().flatten().copied()
    }

    /// Removes the ids for which `work` succeeds, with no branch on that.
    #[inline(always)]
    pub fn take_done(&mut self, batch: Batch, mut work: impl FnMut(TypeId) -> bool) {
        for ids in self.lists(batch) {
            let (list, mut left) = (&mut ids[..], 0);
            for position in 0..list.len() {
                let id = list[position];
                list[left] = id;
                left += usize::from(!work(id));
            }
            ids.truncate(left);
        }
    }
}

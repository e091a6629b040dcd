//! The answer to each record of an object, on a target.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::access::{Access, Question, Subject, enumerator_name};
use super::field::{Field, Gap, search_members, size_of};
use super::names::{describe, name_at, name_of, nearest, shown, without_flavour};
use super::{Budget, Target, relation};
use crate::format::{Btf, ByteOrder, CoreRecord, Kind, Type};
use crate::{Control, Error, ErrorKind, Result};

/// A miss in a struct or enum with more names than this gets no suggestion.
const MAX_NEAR_NAMES: usize = 2000;

/// What a load or store at a field's offset moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Width {
    /// 0 for a bitfield.
    pub bytes: u64,
    /// `Ptr`, or `Int` if unsigned: among those, a load of another size gives the same value.
    pub resizable: Option<Kind>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub value: u64,
    pub width: Width,
    /// The bits of `value` on which every compiler agrees.
    pub certain_bits: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Found(Answer),
    /// The target lacks the subject, and the answer to this question is then 0.
    Absent(String),
    /// The target lacks the subject, and the instruction must not run.
    Missing(String),
    /// There is no one answer. libbpf refuses the whole object.
    Refused(String),
    /// The record makes no sense on any target.
    Invalid(String),
}

#[derive(Clone, Debug)]
pub struct Resolution {
    pub subject: String,
    /// The answer for the object's own types, if it has one.
    pub local: Option<Answer>,
    pub outcome: Outcome,
}

/// A record's subject in one candidate.
pub(super) struct Match<'a> {
    pub root: Type<'a>,
    pub subject: Subject<'a>,
}

type OrWhy<T> = std::result::Result<T, String>;

/// The answer that a compiler leaves in the instruction.
pub fn local_answer(access: &Access<'_>) -> Result<Answer> {
    let order = access.root.btf.byte_order();
    answer(access.question, access.root, &access.subject, order)?
        .map_err(|why| Error::usage(format!("{}: {why}", access.describe())))
}

/// Answers an object's records, whose order matters: see `Resolver`.
pub fn resolve(
    local: &Btf,
    records: &[CoreRecord<'_>],
    target: &Target,
    control: &Control,
) -> Result<Vec<Resolution>> {
    let mut resolver = Resolver::new(local, target);
    let one = |(number, record)| {
        if number % 256 == 0 {
            control.check()?;
        }
        resolver.resolve(record)
    };
    records.iter().enumerate().map(one).collect()
}

/// A candidate that lacks what another has is dropped for the later records of that root, so that
/// a program never reads one field of one struct and another of its namesake.
pub(super) struct Resolver<'a> {
    local: &'a Btf,
    target: &'a Target,
    pub budget: Budget,
    candidates: HashMap<u32, Candidates<'a>>,
}

struct Candidates<'a> {
    left: Vec<Type<'a>>,
    /// The subject of the first record that dropped some.
    narrowed_by: Option<String>,
}

impl<'a> Resolver<'a> {
    pub fn new(local: &'a Btf, target: &'a Target) -> Self {
        Self { local, target, budget: Budget::new(), candidates: HashMap::new() }
    }

    /// A candidate that has matched every record of `root` that any did.
    pub fn survivor(&self, root: Type<'_>) -> Option<Type<'a>> {
        self.candidates.get(&root.id)?.left.first().copied()
    }

    pub fn resolve(&mut self, record: &CoreRecord<'_>) -> Result<Resolution> {
        let invalid =
            |subject, why| Resolution { subject, local: None, outcome: Outcome::Invalid(why) };
        let access = match Access::parse(self.local, record) {
            Ok(access) => access,
            Err(error) => return Ok(invalid(format!("[{}]", record.type_id), error.message)),
        };
        let subject = access.describe();
        self.budget.spend(16 + subject.len())?;
        let local = local_answer(&access).ok();
        let outcome = match local {
            Some(local) if access.question == Question::LocalTypeId => Outcome::Found(local),
            _ if name_of(access.root).is_empty() => {
                let why = "a type with no name cannot be looked for in a kernel";
                return Ok(invalid(subject, why.into()));
            }
            _ => self.search(&access, &subject).map_err(|error| error.context(&subject))?,
        };
        Ok(Resolution { subject, local, outcome })
    }

    fn search(&mut self, access: &Access<'a>, subject: &str) -> Result<Outcome> {
        let candidates = match self.candidates.entry(access.root.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let left = self.target.candidates(access.root, &self.budget)?;
                new.insert(Candidates { left, narrowed_by: None })
            }
        };
        let (mut matches, mut first_miss) = (Vec::new(), None);
        for &candidate in &candidates.left {
            match find(access, candidate, &self.budget)? {
                Ok(found) => matches.push(found),
                Err(miss) => first_miss = first_miss.or(Some(miss)),
            }
        }
        if matches.is_empty() {
            let mut why = match first_miss {
                Some(miss) => miss.explain(&self.budget)?,
                None if matches!(access.subject, Subject::Type) => "not in this kernel".into(),
                None => format!("{} is not in this kernel", describe(access.root)),
            };
            if let Some(earlier) = &candidates.narrowed_by {
                why += &format!("; of several namesakes, only those with {earlier} count");
            }
            let tolerated = access.question.tolerates_absence();
            return Ok(if tolerated { Outcome::Absent(why) } else { Outcome::Missing(why) });
        }
        if matches.len() < candidates.left.len() {
            candidates.left = matches.iter().map(|found| found.root).collect();
            candidates.narrowed_by.get_or_insert_with(|| subject.into());
        }
        Ok(self.agreed_answer(access, &matches)?.map_or_else(Outcome::Refused, Outcome::Found))
    }

    fn agreed_answer(&self, access: &Access<'_>, matches: &[Match<'_>]) -> Result<OrWhy<Answer>> {
        let bit_offset = |found: &Match| match &found.subject {
            Subject::Field(field) => field.bit_offset,
            _ => 0,
        };
        let (first, order) = (&matches[0], self.local.byte_order());
        let mut answers = Vec::new();
        for found in matches {
            self.budget.spend(16)?;
            match answer(access.question, found.root, &found.subject, order)? {
                Ok(answer) => answers.push(answer),
                refusal => return Ok(refusal),
            }
            let (a, b) = (answers[0], answers[answers.len() - 1]);
            let difference = if bit_offset(first) != bit_offset(found) {
                format!("have it at bits {} and {}", bit_offset(first), bit_offset(found))
            } else if a.value != b.value {
                format!("give {} and {}", a.value as i64, b.value as i64)
            } else {
                continue;
            };
            let (name, a, b) = (describe(first.root), first.root.id, found.root.id);
            return Ok(Err(format!("ambiguous: {name} [{a}] and its namesake [{b}] {difference}")));
        }
        let mut agreed = answers[0];
        if is_negative_in_disguise(access, first, self.target) {
            agreed.value = agreed.value as i32 as u64;
        }
        Ok(Ok(agreed))
    }
}

/// Where a kernel could not say that an enum is signed, libbpf's reading holds: all of them are.
pub(super) fn is_negative_in_disguise(access: &Access, found: &Match, target: &Target) -> bool {
    let Subject::Enumerator(ty, index) = found.subject else { return false };
    let has_top_bit = ty.enumerators().nth(index).is_some_and(|item| item.value >> 31 == 1);
    access.question == Question::EnumeratorValue
        && target.lacks_enum_signs
        && ty.kind() == Kind::Enum
        && has_top_bit
}

pub(super) enum Miss<'a> {
    Field(Gap<'a>),
    Enumerator { within: Type<'a>, name: &'a [u8] },
    Type,
}

pub(super) fn find<'a>(
    access: &Access<'a>,
    root: Type<'a>,
    budget: &Budget,
) -> Result<std::result::Result<Match<'a>, Miss<'a>>> {
    budget.spend(4)?;
    let subject = match &access.subject {
        Subject::Type => {
            let strict = access.question == Question::TypeMatches;
            let test = if strict { relation::matches } else { relation::are_compatible };
            test(access.root, root, budget)?.then_some(Subject::Type).ok_or(Miss::Type)
        }
        Subject::Enumerator(local, index) => {
            let name = without_flavour(enumerator_name(*local, *index));
            let within = budget.resolve(root, root.id)?;
            budget.spend(within.enumerators().len() * (1 + name.len() / 8))?;
            let is_wanted =
                |found: &[u8]| found.starts_with(name) && without_flavour(found) == name;
            let index =
                within.enumerators().position(|item| is_wanted(name_at(root.btf, item.name)));
            index
                .map(|index| Subject::Enumerator(within, index))
                .ok_or(Miss::Enumerator { within, name })
        }
        Subject::Field(field) => {
            field.find_in(root, budget)?.map(Subject::Field).map_err(Miss::Field)
        }
    };
    Ok(subject.map(|subject| Match { root, subject }))
}

impl Miss<'_> {
    fn explain(self, budget: &Budget) -> Result<String> {
        let with_hint = |text: &str, wanted, names: &[&[u8]]| {
            let names = if names.len() > MAX_NEAR_NAMES { &[] } else { names };
            budget.spend(names.len() * 8)?;
            Ok(match nearest(wanted, names) {
                Some(near) => format!("{text} (near: {})", shown(near)),
                None => text.to_owned(),
            })
        };
        match self {
            Self::Type => Ok("the kernel's type of this name is different".into()),
            Self::Enumerator { within, name } => {
                let names: Vec<_> =
                    within.enumerators().map(|item| name_at(within.btf, item.name)).collect();
                with_hint("no such enumerator", name, &names)
            }
            Self::Field(Gap::NoMember { within, name }) => {
                let mut names = Vec::new();
                let collect = &mut |name| {
                    names.push(name);
                    names.len() > MAX_NEAR_NAMES
                };
                search_members(within, collect, &mut Vec::new(), budget)?;
                with_hint("no such field", name, &names)
            }
            Self::Field(Gap::OtherType { name, found, wanted }) => {
                let (mut found_text, mut wanted_text) = (describe(found), describe(wanted));
                if found.kind() == Kind::Array && wanted.kind() == Kind::Array {
                    (found_text, wanted_text) = ("an array of another type".into(), "this".into());
                }
                Ok(format!("{} is {found_text} in this kernel, not {wanted_text}", shown(name)))
            }
            Self::Field(Gap::NoElement { within, index }) => Ok(match within.array() {
                Some(array) => format!("no element {index}: the array has {}", array.count),
                None => format!("no element {index}: it is {}", describe(within)),
            }),
        }
    }
}

fn exactly(value: u64) -> Answer {
    Answer { value, width: Width::default(), certain_bits: u64::MAX }
}

fn answer(
    question: Question,
    root: Type,
    subject: &Subject,
    order: ByteOrder,
) -> Result<OrWhy<Answer>> {
    use Question::*;
    let result = match (question, subject) {
        (FieldExists | TypeExists | TypeMatches | EnumeratorExists, _) => Ok(Ok(exactly(1))),
        // A linker may have renumbered the types, and left the instruction as it was.
        (LocalTypeId | TargetTypeId, _) => {
            Ok(Ok(Answer { certain_bits: 0, ..exactly(root.id.into()) }))
        }
        (_, Subject::Type) => size_of(root).map(|size| Ok(exactly(size))),
        (_, Subject::Enumerator(ty, index)) => {
            let value = ty.enumerators().nth(*index).map_or(0, |item| item.value as u64);
            // clang 14 neither marks an enum as signed nor records the high half of its values.
            let certain_bits = if ty.kind() == Kind::Enum { u32::MAX.into() } else { u64::MAX };
            Ok(Ok(Answer { certain_bits, ..exactly(value) }))
        }
        (_, Subject::Field(field)) => field_answer(question, field, order),
    };
    match result {
        Err(error) if error.kind == ErrorKind::Format => Ok(Err(error.message)),
        result => result,
    }
}

fn field_answer(question: Question, field: &Field, order: ByteOrder) -> Result<OrWhy<Answer>> {
    let too_wide = || Ok(Err("no load of up to 8 bytes holds this field".into()));
    let Some(window) = field.window()? else { return too_wide() };
    let is_bitfield = field.bitfield_size.is_some();
    // Compilers differ in which bytes they load for a bitfield.
    let of_window =
        |value| Answer { certain_bits: if is_bitfield { 0 } else { u64::MAX }, ..exactly(value) };
    Ok(Ok(match question {
        Question::ByteOffset if is_bitfield => of_window(window.byte_offset),
        Question::ByteOffset => {
            Answer { width: width_of(field.ty)?, ..exactly(window.byte_offset) }
        }
        Question::ByteSize => of_window(window.byte_size),
        Question::Signed if field.ty.kind().is_enum() => {
            Answer { certain_bits: 0, ..exactly(field.ty.kind_flag().into()) }
        }
        Question::Signed => exactly(field.ty.int().is_some_and(|int| int.is_signed()).into()),
        _ => match field.shifts(&window, order) {
            Some((left, _)) if question == Question::LeftShift => of_window(left),
            Some((_, right)) => exactly(right),
            None => return too_wide(),
        },
    }))
}

/// A load at an array's offset takes its first element.
fn width_of(mut ty: Type) -> Result<Width> {
    // The array's size is known by now, so this chain ends.
    while let Some(array) = ty.array() {
        ty = ty.btf.resolve(array.element)?;
    }
    let resizable = ty.kind() == Kind::Ptr || ty.int().is_some_and(|int| !int.is_signed());
    Ok(Width { bytes: size_of(ty)?, resizable: resizable.then_some(ty.kind()) })
}

//! Decides once per abbreviation which attributes are wanted, and how to get past the others.

use std::ops::Range;

use gimli::constants::*;
use gimli::{AttributeSpecification, UnitHeader};

use super::abbreviations::Abbreviations;
use super::quick::Quick;
use super::{Flags, Slice, Tag};

pub const DW_AT_GNU_ANNOTATION: DwAt = DwAt(0x2139);

/// What to do with an attribute.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Name,
    Target,
    ByteSize,
    BitSize,
    Value,
    Sibling,
    /// A flag of DWARF 2 and 3, which may be present and false.
    Declaration,
    /// A reference that may leave the unit, which then has to be read too.
    Link,
    Skip,
}

#[derive(Clone, Copy)]
pub struct Step {
    /// Bytes of unwanted attributes before this one.
    pub gap: usize,
    pub role: Role,
    pub attribute: AttributeSpecification,
}

/// An integer at a known distance from the start of an entry.
#[derive(Clone, Copy)]
pub enum Slot {
    ByteSize,
    BitSize,
    Value,
    Name,
    /// Or the sibling of an entry that is not kept.
    Target,
}

/// How many bytes a [`Slot`] may look at.
pub const WINDOW: usize = u8::MAX as usize + 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    None,
    Offset,
    Index,
    /// The entry starts with its name, and the layout is of what follows.
    Inline,
}

/// A little-endian entry of fixed size, as most of a kernel's are: it is read without a
/// branch per attribute.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub size: u8,
    pub naming: Naming,
    /// By slot. An absent one has neither mask nor constant.
    starts: [u8; 5],
    masks: [u32; 5],
    constants: [u32; 3],
}

pub struct Plan {
    pub tag: Tag,
    pub has_children: bool,
    pub flags: Flags,
    /// What all the entries under it get.
    pub heritage: Flags,
    pub layout: Option<Layout>,
    /// Indexes [`Plans::steps`].
    pub steps: Range<usize>,
    /// Bytes of unwanted attributes after the last step.
    pub tail: usize,
}

/// An abbreviation table, prepared for one encoding.
pub struct Plans {
    pub abbreviations: Abbreviations,
    pub steps: Vec<Step>,
    /// One for each abbreviation.
    plans: Vec<Plan>,
    pub quick: Quick,
    /// A bit for each tag.
    tags: u64,
}

impl Plans {
    pub fn new(abbreviations: Abbreviations, header: &UnitHeader<Slice>, big_endian: bool) -> Self {
        let mut steps = Vec::with_capacity(abbreviations.attribute_count());
        // To look a form up is quicker than to branch on it.
        let size = |form| {
            AttributeSpecification::new(
                DW_AT_name,
                form,
                (form == DW_FORM_implicit_const).then_some(0),
            )
            .size(header)
        };
        let sizes: [_; DW_FORM_addrx4.0 as usize + 1] =
            std::array::from_fn(|form| size(DwForm(form as u16)));
        let plans = (0..abbreviations.entries.len())
            .map(|index| plan(&abbreviations, index, header, &sizes, big_endian, &mut steps));
        let plans: Vec<_> = plans.collect();
        let in_place = (1..).zip(&abbreviations.entries).take_while(|(code, it)| it.code == *code);
        let quick = Quick::new(plans.iter().zip(in_place).map(|(plan, _)| plan));
        let tags = plans.iter().fold(0, |tags, plan| tags | 1 << plan.tag as u8);
        Self { plans, abbreviations, steps, quick, tags }
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.tags >> tag as u8 & 1 != 0
    }

    #[inline]
    pub fn get(&self, code: u64) -> Option<&Plan> {
        self.plans.get(self.abbreviations.index_of(code)?)
    }
}

fn plan(
    abbreviations: &Abbreviations,
    index: usize,
    header: &UnitHeader<Slice>,
    sizes: &[Option<usize>],
    big_endian: bool,
    steps: &mut Vec<Step>,
) -> Plan {
    let (abbreviation, attributes) =
        (&abbreviations.entries[index], abbreviations.attributes(index));
    // Those that are asked for have small numbers.
    let bit = |name: DwAt| 1u128 << name.0.min(127);
    let names = attributes.iter().fold(0, |names, attribute| names | bit(attribute.name()));
    let has = |name| names & bit(name) != 0;
    let tag = Tag::of(abbreviation.tag, has(DW_AT_byte_size));
    let (value_attribute, mut flags) = match tag {
        Tag::Member | Tag::Inheritance if has(DW_AT_data_bit_offset) => {
            (DW_AT_data_bit_offset, Flags::IN_BITS)
        }
        Tag::Member | Tag::Inheritance => (DW_AT_data_member_location, Flags::NONE),
        Tag::Subrange if has(DW_AT_count) => (DW_AT_count, Flags::COUNT),
        Tag::Subrange => (DW_AT_upper_bound, Flags::NONE),
        Tag::Enumerator => (DW_AT_const_value, Flags::NONE),
        _ => (DW_AT_encoding, Flags::NONE),
    };
    let first_step = steps.len();
    let mut layout = (!big_endian).then(Layout::default);
    let mut gap = 0;
    for attribute in attributes {
        let (role, flag) = match tag {
            Tag::Pruned if attribute.name() == DW_AT_sibling => (Role::Sibling, Flags::NONE),
            _ if !tag.is_kept() => (Role::Skip, Flags::NONE),
            _ if attribute.name() == value_attribute => (Role::Value, Flags::VALUE),
            _ => role_of(attribute),
        };
        flags.set(flag);
        let size = sizes
            .get(usize::from(attribute.form().0))
            .map_or_else(|| attribute.size(header), |&it| it);
        if let Some(fixed) = &mut layout
            && fixed.extend(attribute, role, size).is_none()
        {
            layout = None;
        }
        match (role, size) {
            (Role::Skip, Some(size)) => gap += size,
            _ => steps.push(Step { gap: std::mem::take(&mut gap), role, attribute: *attribute }),
        }
    }
    let has_children = abbreviation.has_children;
    let heritage = match tag {
        Tag::Function if has_children => Flags::LOCAL,
        Tag::Pruned if has_children => Flags::PRUNED,
        _ => Flags::NONE,
    };
    Plan { tag, has_children, flags, heritage, layout, steps: first_step..steps.len(), tail: gap }
}

#[allow(non_upper_case_globals)]
fn role_of(attribute: &AttributeSpecification) -> (Role, Flags) {
    let stays =
        matches!(attribute.form(), DW_FORM_ref1 | DW_FORM_ref2 | DW_FORM_ref4 | DW_FORM_ref_udata);
    let link = if stays { Role::Skip } else { Role::Link };
    match attribute.name() {
        DW_AT_name => (Role::Name, Flags::NONE),
        DW_AT_type => (Role::Target, Flags::NONE),
        DW_AT_byte_size => (Role::ByteSize, Flags::SIZE),
        DW_AT_bit_size => (Role::BitSize, Flags::NONE),
        DW_AT_declaration if attribute.form() == DW_FORM_flag_present => {
            (Role::Skip, Flags::DECLARATION)
        }
        DW_AT_declaration => (Role::Declaration, Flags::DECLARATION),
        DW_AT_abstract_origin => (link, Flags::ABSTRACT_ORIGIN),
        DW_AT_specification => (link, Flags::SPECIFICATION),
        DW_AT_signature => (link, Flags::SIGNATURE),
        DW_AT_GNU_ANNOTATION => (link, Flags::ANNOTATION),
        DW_AT_import | DW_AT_discr => (link, Flags::NONE),
        DW_AT_bit_offset => (Role::Skip, Flags::BIT_OFFSET),
        DW_AT_lower_bound => (Role::Skip, Flags::LOWER_BOUND),
        DW_AT_endianity | DW_AT_ordering | DW_AT_byte_stride | DW_AT_bit_stride
        | DW_AT_data_location | DW_AT_string_length => (Role::Skip, Flags::LAYOUT),
        DW_AT_low_pc | DW_AT_ranges => (Role::Skip, Flags::CODE),
        DW_AT_location => (Role::Skip, Flags::LOCATION),
        DW_AT_linkage_name | DW_AT_MIPS_linkage_name => (Role::Skip, Flags::LINKAGE_NAME),
        DW_AT_inline => (Role::Skip, Flags::INLINE),
        DW_AT_external => (Role::Skip, Flags::EXTERNAL),
        _ => (Role::Skip, Flags::NONE),
    }
}

impl Layout {
    #[inline(always)]
    pub fn read(&self, slot: Slot, entry: &[u8; WINDOW]) -> u32 {
        let at = usize::from(self.starts[slot as usize]);
        let word = u32::from_le_bytes([entry[at], entry[at + 1], entry[at + 2], entry[at + 3]]);
        word & self.masks[slot as usize] | self.constants.get(slot as usize).unwrap_or(&0)
    }

    /// Adds the next attribute, or gives `None` if it has no fixed size or needs more than a masked
    /// load.
    #[allow(non_upper_case_globals)]
    fn extend(
        &mut self,
        attribute: &AttributeSpecification,
        role: Role,
        size: Option<usize>,
    ) -> Option<()> {
        let at = self.size;
        if (role, attribute.form(), at, self.naming)
            == (Role::Name, DW_FORM_string, 0, Naming::None)
        {
            self.naming = Naming::Inline;
            return Some(());
        }
        let size = u8::try_from(size?).ok()?;
        self.size = at.checked_add(size)?;
        let form = attribute.form();
        let is_reference = matches!(form, DW_FORM_ref1 | DW_FORM_ref2 | DW_FORM_ref4);
        let is_constant =
            matches!(form, DW_FORM_data1 | DW_FORM_data2 | DW_FORM_data4 | DW_FORM_implicit_const);
        let slot = match role {
            Role::Skip => return Some(()),
            Role::Name if self.naming != Naming::Inline => {
                self.naming = match form {
                    DW_FORM_strp => Naming::Offset,
                    DW_FORM_strx1 | DW_FORM_strx2 | DW_FORM_strx3 | DW_FORM_strx4 => Naming::Index,
                    _ => return None,
                };
                Slot::Name
            }
            Role::Target | Role::Sibling if is_reference => Slot::Target,
            Role::ByteSize if is_constant => Slot::ByteSize,
            Role::BitSize if is_constant => Slot::BitSize,
            Role::Value if is_constant => Slot::Value,
            _ => return None,
        };
        let mask = u32::try_from(1u64.checked_shl(8 * u32::from(size))? - 1).ok()?;
        (self.starts[slot as usize], self.masks[slot as usize]) = (at, mask);
        if let Some(constant) = self.constants.get_mut(slot as usize) {
            *constant = attribute.implicit_const_value().unwrap_or(0).try_into().ok()?;
        }
        Some(())
    }
}

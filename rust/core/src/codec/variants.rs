//! The tags with which `from-dwarf --variant-tags` says which variant of a Rust enum is live.

use std::ops::RangeInclusive;

use crate::format::Type;
use crate::query::Index;

pub(super) enum Role {
    Discriminant,
    /// Live for these values of the discriminant, which is read as unsigned.
    Variant(RangeInclusive<u128>),
    /// Live when no other variant is.
    Default,
}

/// What the tags on one member of a union say about it.
pub(super) fn roles(index: &Index, union: Type<'_>, member: usize) -> Vec<Role> {
    index.decl_tags(union.id, member as i32).filter_map(parse).collect()
}

fn parse(tag: Type<'_>) -> Option<Role> {
    let text = crate::query::searched_name(tag.btf, tag.name_offset())?;
    match std::str::from_utf8(text).ok()?.strip_prefix("rust:")? {
        "discriminant" => Some(Role::Discriminant),
        "variant=default" => Some(Role::Default),
        other => {
            let values = other.strip_prefix("variant=")?;
            let (low, high) = values.split_once("..=").unwrap_or((values, values));
            Some(Role::Variant(low.parse().ok()?..=high.parse().ok()?))
        }
    }
}

//! Flavours, and names in messages.

use std::borrow::Cow;

use crate::format::{Btf, Kind, StrOffset, Type};

/// Names are compared by this many bytes. The kernel allows 512.
const MAX_NAME: usize = 1024;

pub(super) fn name_at(btf: &Btf, offset: StrOffset) -> &[u8] {
    let (strings, at) = btf.locate_string(offset);
    let head = strings.get(at..strings.len().min(at + MAX_NAME)).unwrap_or_default();
    &head[..memchr::memchr(0, head).unwrap_or(head.len())]
}

pub(super) fn name_of(ty: Type<'_>) -> &[u8] {
    name_at(ty.btf, ty.name_offset())
}

/// Cuts at the last `___` that has something other than an underscore on both sides.
pub(super) fn without_flavour(name: &[u8]) -> &[u8] {
    let is_separator =
        |part: &[u8]| matches!(part, [a, b'_', b'_', b'_', b] if *a != b'_' && *b != b'_');
    name.windows(5).rposition(is_separator).map_or(name, |at| &name[..=at])
}

pub(super) fn shown(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&name[..name.len().min(200)])
}

/// `struct inode`, `u32`, `a pointer`.
pub(super) fn describe(ty: Type<'_>) -> String {
    let keyword = match ty.kind() {
        Kind::Struct => "struct",
        Kind::Union => "union",
        Kind::Fwd => ["struct", "union"][usize::from(ty.kind_flag())],
        Kind::Enum | Kind::Enum64 => "enum",
        Kind::Void => return "void".into(),
        Kind::Ptr => return "a pointer".into(),
        Kind::Array => return "an array".into(),
        kind if name_of(ty).is_empty() => kind.name(),
        _ => return shown(name_of(ty)).into(),
    };
    match name_of(ty) {
        b"" => format!("an anonymous {keyword}"),
        name => format!("{keyword} {}", shown(name)),
    }
}

/// The name that shares the most pairs of letters with `wanted`, if it shares enough.
pub(super) fn nearest<'a>(wanted: &[u8], names: &[&'a [u8]]) -> Option<&'a [u8]> {
    let pairs = |name: &[u8]| -> Vec<[u8; 2]> {
        name.windows(2).take(64).map(|pair| [pair[0], pair[1]]).collect()
    };
    let wanted_pairs = pairs(wanted);
    let percent_shared = |name: &[u8]| {
        let mut unused = pairs(name);
        let total = wanted_pairs.len() + unused.len();
        let mut take =
            |pair| unused.iter().position(|p| p == pair).map(|at| unused.swap_remove(at));
        200 * wanted_pairs.iter().filter(|&pair| take(pair).is_some()).count() / total.max(1)
    };
    // A field that is renamed often keeps its old name as a part.
    let holds = |long: &[u8], part: &[u8]| {
        part.len() >= 4 && (long.starts_with(part) || long.ends_with(part))
    };
    let scored = names.iter().rev().map(|&name| (percent_shared(name), name));
    scored
        .filter(|&(score, name)| score >= 65 || holds(name, wanted) || holds(wanted, name))
        .max_by_key(|&(score, _)| score)
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_proper_separator_starts_a_flavour() {
        for (name, cut) in [
            ("task___old", "task"),
            ("a___b___c", "a___b"),
            ("a____b", "a____b"),
            ("___a", "___a"),
            ("a___", "a___"),
        ] {
            assert_eq!(without_flavour(name.as_bytes()), cut.as_bytes());
        }
    }
}

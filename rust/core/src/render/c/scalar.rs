//! The C types that stand for BTF's integers, floats and enums when compiled for BPF.
//!
//! A name is kept only if it is a C spelling of that size there: a 32-bit machine's `long` prints
//! as `int`, and Rust's `u8` as `unsigned char`.

use crate::format::{Int, Kind, Type};

/// The longest C spelling is `long long unsigned int`.
const MAX_SPELLING: usize = 24;

/// The plain integer type of a size in bytes, if there is one.
pub fn integer(size: u64, is_signed: bool) -> Option<&'static str> {
    let (signed, unsigned) = match size {
        1 => ("signed char", "unsigned char"),
        2 => ("short", "unsigned short"),
        4 => ("int", "unsigned int"),
        8 => ("long long", "unsigned long long"),
        16 => ("__int128", "unsigned __int128"),
        _ => return None,
    };
    Some(if is_signed { signed } else { unsigned })
}

/// The spelling of an INT or a FLOAT; `None` if BPF has no such type.
pub fn spelling(ty: Type<'_>) -> Option<&str> {
    let Some(int) = ty.int() else {
        return match ty.size() {
            4 => Some("float"),
            8 => Some("double"),
            _ => None,
        };
    };
    if is_bool(ty) {
        return Some("_Bool");
    }
    let own = short_name(ty).filter(|name| size_spelled(name) == Some(ty.size()));
    own.or_else(|| integer(ty.size().into(), int.is_signed()))
}

pub fn is_bool(ty: Type) -> bool {
    ty.int().is_some_and(|int| {
        ty.size() == 1 && (int.encoding == Int::BOOL || short_name(ty) == Some("_Bool"))
    })
}

fn short_name(ty: Type<'_>) -> Option<&str> {
    let (strings, at) = ty.btf.locate_string(ty.name_offset());
    let name = strings.get(at..)?;
    let length = name.iter().take(MAX_SPELLING).position(|&byte| byte == 0)?;
    std::str::from_utf8(&name[..length]).ok()
}

/// The size on BPF of the integer type that `name` spells in C.
fn size_spelled(name: &str) -> Option<u32> {
    let (mut signs, mut ints, mut longs, mut others, mut other) = (0, 0, 0, 0, "");
    for word in name.split(' ') {
        match word {
            "signed" | "unsigned" => signs += 1,
            "int" => ints += 1,
            "long" => longs += 1,
            _ => (others, other) = (others + 1, word),
        }
    }
    match (signs, ints, longs, others, other) {
        (..=1, ..=1, 0, 0, _) => Some(4),
        (..=1, ..=1, 1..=2, 0, _) => Some(8),
        (..=1, ..=1, 0, 1, "short") => Some(2),
        (..=1, 0, 0, 1, "char") => Some(1),
        (..=1, 0, 0, 1, "__int128") => Some(16),
        _ => None,
    }
}

/// The size of an enum's C definition. clang gives a declared enum size 0.
pub fn enum_size(ty: Type) -> u64 {
    match ty.size() {
        size @ (1 | 2 | 4 | 8 | 16) => size.into(),
        _ if ty.kind() == Kind::Enum64 => 8,
        _ => 4,
    }
}

/// What makes a compiler give an enum its size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizing {
    Natural,
    Packed,
    /// It is wider than its values need.
    Stated,
}

pub struct EnumForm {
    pub size: u64,
    pub is_signed: bool,
    pub sizing: Sizing,
}

impl EnumForm {
    pub fn of(ty: Type) -> Self {
        let size = enum_size(ty);
        // Before the kind flag meant "signed", -1 in a one-byte enum was stored as 0xFFFFFFFF.
        let is_signed =
            ty.kind_flag() || size < 4 && ty.enumerators().any(|each| (each.value as i32) < 0);
        let mut form = Self { size, is_signed, sizing: Sizing::Natural };
        let values = ty.enumerators().map(|each| form.fit(each.value));
        let (least, most) = values.fold((0, 0), |(least, most), v| (v.min(least), v.max(most)));
        let holds = |size: &u64| match 8 * *size as u32 {
            bits if least < 0 => least >= -(1 << (bits - 1)) && most < 1 << (bits - 1),
            bits => most < 1 << bits,
        };
        let needed = [1, 2, 4].into_iter().find(holds).unwrap_or(8);
        form.sizing = match size {
            _ if size == needed.max(4) => Sizing::Natural,
            _ if size == needed => Sizing::Packed,
            _ => Sizing::Stated,
        };
        form
    }

    /// A value cut to the enum's size, which it would otherwise widen.
    pub fn fit(&self, value: i128) -> i128 {
        let unused = 128 - 8 * self.size as u32;
        match self.is_signed {
            true => value << unused >> unused,
            false => ((value as u128) << unused >> unused) as i128,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_c_spellings_have_a_size() {
        let sizes =
            ["unsigned", "long unsigned int", "short int", "signed char", "__int128 unsigned"];
        assert_eq!(sizes.map(size_spelled), [4, 8, 2, 1, 16].map(Some));
        for name in ["", "u8", "long long long", "char int", "int int", "int; int", "long  int"] {
            assert_eq!(size_spelled(name), None, "{name:?}");
        }
    }
}

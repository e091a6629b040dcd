//! Applies a relocatable file's relocations to a copy of a debug section.

use object::elf;

use crate::elf::image::{Image, SymbolKind};
use crate::elf::{Relocation, damaged};
use crate::{Error, Result};

/// The relocation types that store symbol plus addend, in four bytes and in eight.
fn absolute_types(machine: elf::Machine) -> Option<(&'static [u32], &'static [u32])> {
    Some(match machine {
        elf::EM_X86_64 => (&[10, 11], &[1]),
        elf::EM_386
        | elf::EM_IAMCU
        | elf::EM_68K
        | elf::EM_SH
        | elf::EM_CSKY
        | elf::EM_OPENRISC => (&[1], &[]),
        elf::EM_AARCH64 => (&[258, 1], &[257]),
        elf::EM_ARM => (&[2, 38], &[]),
        // 11 and 12 are from binutils before 2.41; 1 and 10 from LLVM before 13.
        elf::EM_BPF => (&[3, 4, 10, 11], &[1, 2, 12]),
        elf::EM_HEXAGON => (&[6], &[]),
        elf::EM_RISCV | elf::EM_LOONGARCH | elf::EM_ALPHA => (&[1], &[2]),
        elf::EM_MIPS => (&[2], &[18]),
        elf::EM_PPC | elf::EM_PPC64 => (&[1, 24], &[38, 43]),
        elf::EM_S390 => (&[4], &[22]),
        elf::EM_SPARC | elf::EM_SPARC32PLUS | elf::EM_SPARCV9 => (&[3, 23], &[32, 54]),
        _ => return None,
    })
}

/// One half of a distance between two places in code. Where the linker may shrink code, the
/// assembler leaves each distance to a pair of relocations.
enum Term {
    Set,
    Add,
    Subtract,
}

enum Field {
    /// The low bits of as few bytes as hold them.
    Bits(u32),
    Uleb128,
}

/// The types that are neither here nor absolute give thread-local offsets, which are not used.
fn term_of(machine: elf::Machine, kind: u32) -> Option<(Term, Field)> {
    use {Field::*, Term::*};
    const LOONGARCH_BITS: [u32; 5] = [8, 16, 24, 32, 64];
    Some(match (machine, kind) {
        (elf::EM_RISCV, 33..=36) => (Add, Bits(8 << (kind - 33))),
        (elf::EM_RISCV, 37..=40) => (Subtract, Bits(8 << (kind - 37))),
        (elf::EM_RISCV, 53) => (Set, Bits(6)),
        (elf::EM_RISCV, 54..=56) => (Set, Bits(8 << (kind - 54))),
        (elf::EM_RISCV, 60) => (Set, Uleb128),
        (elf::EM_LOONGARCH, 47..=51) => (Add, Bits(LOONGARCH_BITS[kind as usize - 47])),
        (elf::EM_LOONGARCH, 52..=56) => (Subtract, Bits(LOONGARCH_BITS[kind as usize - 52])),
        (elf::EM_LOONGARCH, 105) => (Add, Bits(6)),
        (elf::EM_LOONGARCH, 107) => (Add, Uleb128),
        (elf::EM_RISCV, 52) | (elf::EM_LOONGARCH, 106) => (Subtract, Bits(6)),
        (elf::EM_RISCV, 61) | (elf::EM_LOONGARCH, 108) => (Subtract, Uleb128),
        _ => return None,
    })
}

/// For each section, the relocation section that applies to it, or 0.
pub fn relocation_sections(image: &Image) -> Vec<usize> {
    let mut found = vec![0; image.sections.len()];
    for (index, section) in image.file.sections.iter().enumerate() {
        if image.relocatable
            && matches!(section.kind, elf::SHT_REL | elf::SHT_RELA | elf::SHT_CREL)
            && let Some(slot) = found.get_mut(section.info as usize)
        {
            *slot = index;
        }
    }
    found
}

pub fn apply(image: &Image, relocations: usize, target: &mut [u8]) -> Result<()> {
    let (narrow, wide) = absolute_types(image.machine).ok_or_else(|| {
        Error::format(format!(
            "relocations of ELF machine {} are not supported; link the file first",
            image.machine.0
        ))
    })?;
    let (usual, symbols) = (narrow[0], &image.symbols[..]);
    let is_little_endian = !image.big_endian;
    // Nearly all are offsets of strings, and a module has more bytes of them than of DWARF.
    image.relocations(
        relocations,
        #[inline(always)]
        |entry| {
            if let Relocation { kind, addend: Some(addend), .. } = entry
                && kind == usual
                && is_little_endian
                && let Some(symbol) = symbols.get(entry.symbol as usize)
                && let Some(place) = place_of::<4>(&entry, target)
            {
                *place = (symbol.address.wrapping_add_signed(addend) as u32).to_le_bytes();
                return Ok(());
            }
            apply_any(image, entry, narrow, wide, target)
        },
    )
}

#[inline(never)]
fn apply_any(
    image: &Image,
    entry: Relocation,
    narrow: &[u32],
    wide: &[u32],
    target: &mut [u8],
) -> Result<()> {
    let stored = match entry.kind {
        kind if narrow.contains(&kind) => store::<4>(image, &entry, target),
        kind if wide.contains(&kind) => store::<8>(image, &entry, target),
        kind => term_of(image.machine, kind)
            .map_or(Some(()), |(term, field)| combine(image, &entry, term, field, target)),
    };
    stored.ok_or_else(|| {
        let offset = entry.offset;
        damaged(format_args!("the debug relocation at {offset:#x} has no such place or symbol"))
    })
}

#[inline(always)]
fn place_of<'t, const WIDTH: usize>(
    entry: &Relocation,
    target: &'t mut [u8],
) -> Option<&'t mut [u8; WIDTH]> {
    target.get_mut(usize::try_from(entry.offset).ok()?..)?.first_chunk_mut()
}

/// A field keeps its length, and wraps around until the second half of the pair is applied.
fn combine(
    image: &Image,
    entry: &Relocation,
    term: Term,
    field: Field,
    target: &mut [u8],
) -> Option<()> {
    let symbol = image.symbols.get(entry.symbol as usize)?;
    let value = symbol.address.wrapping_add_signed(entry.addend.unwrap_or(0));
    let rest = target.get_mut(usize::try_from(entry.offset).ok()?..)?;
    let (length, bits) = match field {
        Field::Bits(bits) => (bits.div_ceil(8) as usize, bits.min(8) as usize),
        Field::Uleb128 => (rest.iter().take(10).position(|&byte| byte < 0x80)? + 1, 7),
    };
    let (place, mask) = (rest.get_mut(..length)?, u8::MAX >> (8 - bits));
    let is_reversed = image.big_endian && matches!(field, Field::Bits(_));
    if is_reversed {
        place.reverse();
    }
    let old = place.iter().rfold(0, |sum, &byte| sum << bits | u64::from(byte & mask));
    let mut new = match term {
        Term::Set => value,
        Term::Add => old.wrapping_add(value),
        Term::Subtract => old.wrapping_sub(value),
    };
    for byte in &mut *place {
        *byte = *byte & !mask | new as u8 & mask;
        new >>= bits;
    }
    if is_reversed {
        place.reverse();
    }
    Some(())
}

#[inline(always)]
fn store<const WIDTH: usize>(image: &Image, entry: &Relocation, target: &mut [u8]) -> Option<()> {
    let symbol = image.symbols.get(entry.symbol as usize)?;
    let place = place_of::<WIDTH>(entry, target)?;
    if image.big_endian {
        place.reverse();
    }
    let mut old = [0; 8];
    old[..WIDTH].copy_from_slice(place);
    let addend = match entry.addend {
        Some(addend) => addend as u64,
        // GNU as 2.40 for BPF leaves a global symbol's own value there, where clang leaves 0.
        None if image.machine == elf::EM_BPF && symbol.kind != SymbolKind::Other => 0,
        None => u64::from_le_bytes(old),
    };
    place.copy_from_slice(&symbol.address.wrapping_add(addend).to_le_bytes()[..WIDTH]);
    if image.big_endian {
        place.reverse();
    }
    Some(())
}

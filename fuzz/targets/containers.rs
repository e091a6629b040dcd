//! What Rust reads of containers: ELF files, their compressed sections, and zstd and LZ4 frames.
#![no_main]

use std::sync::Arc;

use btfkit_core::{Error, base, compression, elf};
use btfkit_fuzz::{assert_reads_back, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

/// A frame's reader leaves the limit on its output to the caller.
const MAX_OUTPUT: usize = 4 << 20;

fuzz_target!(|data: &[u8]| {
    if data.starts_with(elf::MAGIC) {
        return open_elf(data);
    }
    for frame in [compression::zstd_frame, compression::lz4_frame] {
        let mut room = MAX_OUTPUT;
        let mut sink = |piece: &[u8]| {
            room = room.checked_sub(piece.len()).ok_or_else(|| Error::limit("enough"))?;
            Ok(())
        };
        if let Ok(len) = frame(data, &mut sink) {
            assert!((1..=data.len()).contains(&len), "a reader of frame after frame moves on");
        }
    }
});

fn open_elf(data: &[u8]) {
    let Ok(btf) = base::open(data, None) else { return };
    assert!(base::has_btf_section(data).is_ok_and(|has| has));
    assert_reads_back(&btf);
    if let Some(distilled) = btf.base().map(Arc::clone)
        && let Ok(rebased) = base::open(data, Some(distilled))
    {
        assert_eq!(rebased.own_ids().len(), btf.own_ids().len());
    }
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::elf(data, size, max_size, seed)
});

//! Unrepaired bytes as BTF (concatenated, split, of unknown kinds) and as `.BTF.ext`.
//!
//! The parts of an input are the BTF, its `.BTF.ext` and its base.
#![no_main]

use std::sync::Arc;

use btfkit_core::base;
use btfkit_core::check::{self, Kernel, Scope, Version};
use btfkit_core::format::{Appender, Btf, ByteOrder, Ext};
use btfkit_core::render::{self, Format};
use btfkit_fuzz::{assert_reads_back, control, input};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    let parts = input::parts(data);
    let base = parts.get(2).and_then(|bytes| Btf::parse(bytes, None).ok()).map(Arc::new);
    for version in [Version(6, 12), Version(7, 4)] {
        let kernel = Kernel { version, types: None, pointer_size: None };
        check::check(parts[0], base.as_deref(), kernel, &control()).expect("damage is a finding");
    }
    let Ok(btf) = Btf::parse(parts[0], base) else { return };
    let _ = base::verify(&btf);
    assert_reads_back(&btf);
    for order in [ByteOrder::Little, ByteOrder::Big] {
        if let Ok(bytes) = btf.to_bytes(order) {
            let swapped = Btf::parse(&bytes, btf.base().cloned()).expect("either order parses");
            assert_eq!(swapped.words(), btf.words());
        }
    }
    // No other target has kinds that only a layout section describes.
    if btf.require_known_kinds().is_err() {
        for format in [Format::Raw, Format::Json, Format::C] {
            let _ = render::render(&btf, format, None, &control(), &mut |_| Ok(()));
        }
        let _ = check::sanitize(&btf, Version(6, 12), Scope::Everything, &control());
        let _ = base::distill(&btf, &[]);
    }
    if let Some(Ok(ext)) = parts.get(1).map(|bytes| Ext::parse(bytes, &btf)) {
        assert_ext_reads_back(&ext, &btf);
    }
});

fn assert_ext_reads_back(ext: &Ext, btf: &Btf) {
    let mut table = Appender::extending(btf);
    let Ok(bytes) = ext.write(&mut table) else { return assert!(ext.has_unknown_fields) };
    let table = table.finish().expect("a copy with more strings is a table");
    let again = Ext::parse(&bytes, &table).expect("the output parses");
    assert_eq!(by_section(again), by_section(ext.clone()));
}

/// Writing groups the records of each section.
fn by_section(mut ext: Ext<'_>) -> Ext<'_> {
    ext.funcs.sort_by_key(|record| record.section);
    ext.lines.sort_by_key(|record| record.section);
    ext.core.sort_by_key(|record| record.section);
    ext
}

//! `check` and `sanitize`, for any version of Linux.
#![no_main]

use btfkit_core::check::{self, Finding, Kernel, Scope, Version};
use btfkit_core::format::Btf;
use btfkit_fuzz::{assert_reads_back, bytes_of, control, input, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

/// The faults that `sanitize` always mends. If another is left, its caller refuses the result.
const MENDED: [&str; 12] = [
    "header",
    "sections",
    "too-new",
    "reserved-field",
    "invalid-name",
    "missing-name",
    "empty-name",
    "unexpected-name",
    "int-encoding",
    "member-order",
    "union-offset",
    "nameless-parameter",
];

fuzz_target!(|data: &[u8]| {
    let (mut choices, mut tables) = input::read(data);
    let version = Version(choices.among(&[6, 5, 7, 4]), u32::from(choices.byte() ^ 12) % 20);
    let Some(btf) = tables.next_maybe_split(choices.flag()) else { return };
    let kernel_types = tables.next_on(None);
    let kernel = Kernel {
        version: version.max(Version(4, 18)),
        types: kernel_types.as_deref(),
        pointer_size: None,
    };
    let reserved = choices.ids(&btf);
    let scopes = [Scope::Everything, Scope::Downgrade, Scope::Object { reserved: &reserved }];
    let scope = choices.among(&scopes);

    let before = faults(&btf, kernel);
    let Ok(sanitized) = check::sanitize(&btf, kernel.version, scope, &control()) else { return };
    assert_reads_back(&sanitized.btf);
    let after = faults(&sanitized.btf, kernel);
    if !matches!(scope, Scope::Everything) {
        return;
    }
    if let Some(fault) = after.first() {
        assert!(!before.is_empty(), "sanitize caused {fault:?}");
        let is_mendable = |fault: &Finding| MENDED.contains(&fault.rule.name);
        // Before 5.1, no type can stand for a bitfield of over 64 bits. Nor is a linkage guessed.
        let may_stay = kernel.version < Version(5, 1) && fault.rule.name == "too-new"
            || btf.own_types().any(|ty| ty.linkage() > Some(2));
        assert!(may_stay || !after.iter().all(is_mendable), "sanitize left {fault:?}");
        return;
    }
    for ty in btf.own_types().filter(|ty| ty.kind().is_composite()) {
        assert_eq!(sanitized.btf.get(ty.id).size(), ty.size(), "{ty} keeps its size");
    }
});

fn faults(btf: &Btf, kernel: Kernel) -> Vec<Finding> {
    let base = btf.base().map(|base| &**base);
    check::check(&bytes_of(btf), base, kernel, &control()).expect("damage is a finding").faults
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::tables(data, size, max_size, seed)
});

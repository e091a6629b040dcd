//! CO-RE and minimal BTF. The tables are an object's, a kernel's and its modules'.
#![no_main]

use btfkit_core::format::{Btf, CoreRecord, Kind, TypeId};
use btfkit_core::relocate::{self, Outcome, Target};
use btfkit_fuzz::input::{self, Choices};
use btfkit_fuzz::{assert_reads_back, control, mutate};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

const TARGET_TYPE_ID: u32 = 7;

fuzz_target!(|data: &[u8]| {
    let (mut choices, mut tables) = input::read(data);
    let Some(local) = tables.next_on(None) else { return };
    let kernel = tables.next_on(None).unwrap_or(local.clone());
    let modules: Vec<_> = std::iter::from_fn(|| tables.next_on(Some(&kernel))).take(2).collect();
    let target = Target::new(&kernel, &modules).expect("the modules are the kernel's");

    let mut questions = Vec::new();
    while !choices.rest().is_empty() && questions.len() < 32 {
        questions.push(question(&mut choices, &local));
    }
    let records: Vec<_> = (questions.iter())
        .map(|&(type_id, kind, ref access)| CoreRecord {
            section: b"",
            byte_offset: 0,
            type_id,
            access,
            kind,
        })
        .collect();
    for record in &records {
        let _ = relocate::local_value(&local, record);
    }
    for ty in local.own_types().filter(|ty| matches!(ty.kind(), Kind::Func | Kind::Var)) {
        let _ = target.symbol(ty.kind(), ty.name(), ty);
    }
    let Ok(whole) = relocate::resolve(&local, &records, &target, &control()) else { return };
    let Ok(minimal) = relocate::minimize(&[(&local, &records)], &target, &control()) else {
        return;
    };
    assert_reads_back(&minimal.btf);
    let target = Target::new(&minimal.btf, &[]).expect("it has no modules");
    let least = relocate::resolve(&local, &records, &target, &control()).expect("it did before");
    for ((record, whole), least) in records.iter().zip(whole).zip(least) {
        if matches!(whole.outcome, Outcome::Found(_)) && record.kind != TARGET_TYPE_ID {
            assert_eq!(least.outcome, whole.outcome, "{}", whole.subject);
        }
    }
});

/// A record's root, kind and access string, which is mostly well formed.
fn question(choices: &mut Choices, local: &Btf) -> (TypeId, u32, Vec<u8>) {
    let (root, kind, steps) = (choices.id(local), choices.byte() % 14, choices.byte());
    let mut step = || match choices.byte() {
        byte @ ..0xF0 => (byte % 16).to_string(),
        0xF0..0xFE => (u32::MAX >> (choices.byte() % 32)).to_string(),
        _ => char::from(choices.byte()).to_string(),
    };
    let access: Vec<_> = (0..=steps % 8).map(|_| step()).collect();
    (root, kind.into(), access.join(":").into_bytes())
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::tables(data, size, max_size, seed)
});

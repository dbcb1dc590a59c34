//! Seeded mutations of real files. PROPTEST_CASES and PROPTEST_RNG_SEED make the search longer or
//! different.

use std::process::Command;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use rocmatrix::amdgpu::bitcode::Bitcode;
use rocmatrix::amdgpu::code_object::{CodeObject, bundle as bundles};
use rocmatrix::amdgpu::target::{self, TargetId};

use super::objects::{OBJECTS, bundle, compressed};
use crate::support::{Output, Project};

/// Several times what the program needs to start, and far below any size that a corrupt field gives.
const DATA_LIMIT_KIB: u32 = 128 << 10;

fn runner(cases: u32) -> TestRunner {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
        config.rng_seed = RngSeed::Fixed(1);
    }
    TestRunner::new(config)
}

fn originals() -> Vec<Vec<u8>> {
    let bare = bundle(&[("gfx900", OBJECTS.version(5)), ("gfx906", &OBJECTS.bitcode)]);
    let others =
        [&OBJECTS.relocatable, &OBJECTS.needy, &OBJECTS.bitcode, &compressed(&bare), &bare];
    OBJECTS.by_version.iter().chain(others).cloned().collect()
}

fn corrupted() -> impl Strategy<Value = Vec<u8>> {
    let extreme =
        prop::sample::select(vec![0, 1, u64::MAX, u64::MAX >> 1, 0xffff_ffff, 1 << 31, 1 << 40]);
    let patch = (any::<Index>(), 0..4usize, prop_oneof![extreme, any::<u64>()], 1..=8usize);
    let originals = originals();
    (
        any::<Index>(),
        prop::collection::vec(patch, 0..6),
        prop::option::weighted(0.2, any::<Index>()),
    )
        .prop_map(move |(original, patches, cut)| {
            let mut file = original.get(&originals).clone();
            for (position, zone, value, width) in patches {
                // Most sizes and offsets are stored near the start or the end of a file.
                let size = file.len();
                let margin = size.min(1024);
                let at = match zone {
                    0 => position.index(size),
                    1 => position.index(128),
                    2 => position.index(margin),
                    _ => size - 1 - position.index(margin),
                };
                for (byte, new) in file[at..].iter_mut().zip(&value.to_le_bytes()[..width]) {
                    *byte = *new;
                }
            }
            file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
            file
        })
}

#[test]
fn no_corrupted_file_makes_a_parser_panic() {
    let check = |file: Vec<u8>| {
        let entries = bundles::entries(&file).unwrap_or_default();
        prop_assert!(entries.iter().map(|entry| entry.bytes.len()).sum::<usize>() <= file.len());
        for file in entries.iter().map(|entry| entry.bytes).chain([file.as_slice()]) {
            let description = format!("{:?}", (Bitcode::parse(file), CodeObject::parse(file)));
            prop_assert!(description.len() < 100 * file.len() + 1000);
        }
        Ok(())
    };
    runner(3000).run(&corrupted(), check).unwrap();
}

#[test]
fn inspect_answers_for_any_corrupted_file_in_little_memory() {
    let project = Project::new();
    let script = format!("ulimit -d {DATA_LIMIT_KIB}; exec \"$0\" inspect \"$1\"");
    let check = |file: Vec<u8>| {
        project.write("file", file);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_rocmatrix")]).arg(project.path("file"));
        let output = Output::of(&mut shell);
        let is_answer = output.code == Some(0) && output.stdout.contains("roblems");
        let is_refusal = output.code == Some(2) && output.stderr.contains("cannot inspect");
        prop_assert!(is_answer || is_refusal, "{output:?}");
        Ok(())
    };
    runner(200).run(&corrupted(), check).unwrap();
}

#[test]
fn no_truncated_object_passes_for_sound() {
    for object in &OBJECTS.by_version {
        for size in (0..object.len()).step_by(7) {
            let is_sound =
                CodeObject::parse(&object[..size]).is_ok_and(|parsed| parsed.problems.is_empty());
            assert!(!is_sound, "cut to {size} bytes");
        }
    }
}

#[test]
fn a_target_id_that_parses_reads_back_the_same() {
    const PIECES: &[&str] = &[
        "gfx",
        "GFX9",
        "gfx90a",
        "10",
        "0",
        "-generic",
        "amdgcn-amd-amdhsa",
        "-",
        ":",
        "+",
        "é",
        " ",
        ":xnack+",
        ":xnack-",
        ":sramecc+",
        "sram-ecc",
        ":wave64",
        "99999999999",
    ];
    let check = |pieces: Vec<&str>| {
        let text = pieces.concat();
        target::version(&text);
        if let Ok(target) = text.parse::<TargetId>() {
            prop_assert_eq!(target.to_string().parse(), Ok(target));
        }
        Ok(())
    };
    runner(3000).run(&prop::collection::vec(prop::sample::select(PIECES), 0..6), check).unwrap();
}

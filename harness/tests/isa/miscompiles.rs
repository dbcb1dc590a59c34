//! Objects that every tool and the loader accept, and that a GPU would still run wrongly.

use std::fs;

use object::{Object, ObjectSection, ObjectSymbol};
use serde_json::Value;

use super::project;
use crate::support::{Project, assert_verdict, repository, verdict};

/// Offsets in a kernel descriptor.
const RSRC2: usize = 52;
const PROPERTIES: usize = 56;

const DISPATCH_POINTER: u32 = 1 << 1;
const QUEUE_POINTER: u32 = 1 << 2;
const WAVE32: u32 = 1 << 10;
const USER_SGPR_COUNT_PLUS_16: u32 = 16 << 1;
const WORKGROUP_ID_X: u32 = 1 << 7;

/// A shipped kernel's manifest, with the lines for `dropped` keys replaced by `added`.
fn edited_manifest(kernel: &str, dropped: &[&str], added: &str) -> String {
    let manifest =
        fs::read_to_string(repository(&format!("kernels/{kernel}/kernel.toml"))).unwrap();
    let kept = manifest.lines().filter(|line| !dropped.iter().any(|key| line.starts_with(key)));
    kept.chain([added]).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_caught(cell: &Value) {
    let is_fault = cell["cause"]["id"] == "memory-fault";
    assert!(verdict(cell) == "fail verify" || is_fault, "{cell:#}");
}

#[test]
fn device_libraries_of_the_wrong_abi_are_caught() {
    let source = repository("kernels/hidden-args/hidden-args.cl");
    for (code_object, right, wrong) in [(4, 400, 500), (6, 600, 400)] {
        let run = |abi| {
            let added =
                format!("source = {source:?}\nlibraries = ['ockl', 'oclc_abi_version_{abi}']");
            project(&edited_manifest("hidden-args", &["source", "libraries"], &added))
                .run_one(&format!("--llvm 22 --code-object {code_object}"))
        };
        assert_verdict(&run(right), "pass shutdown");
        assert_caught(&run(wrong));
    }
}

/// Runs a shipped kernel as built, and then with bits of its descriptor flipped.
fn assert_flips_are_caught(kernel: &str, target: &str, flips: &[(usize, u32)]) {
    let shipped = Project::new();
    let cell =
        shipped.run_one(&format!("--rocm 6.3 --llvm 19 --target {target} --kernel {kernel}"));
    assert_verdict(&cell, "pass shutdown");
    let file = shipped.path("reports/latest").join(cell["object"]["file"].as_str().unwrap());
    let object = fs::read(file).unwrap();

    let project =
        project(&edited_manifest(kernel, &["source", "includes"], "object = 'edited.hsaco'"));
    for &(offset, bits) in flips {
        let mut edited = object.clone();
        let word = &mut edited[descriptor_position(&object) + offset..];
        word.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, flip)| *byte ^= flip);
        project.write("edited.hsaco", edited);
        assert_caught(&project.run_one(&format!("--target {target}")));
    }
}

fn descriptor_position(object: &[u8]) -> usize {
    let file = object::File::parse(object).unwrap();
    let symbol = file.symbols().find(|symbol| symbol.name().unwrap().ends_with(".kd")).unwrap();
    let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
    (section.file_range().unwrap().0 + symbol.address() - section.address()) as usize
}

#[test]
fn a_descriptor_with_the_wrong_wave_size_is_caught() {
    for target in ["gfx1151", "gfx1030:wavefrontsize64+"] {
        assert_flips_are_caught("wave-size", target, &[(PROPERTIES, WAVE32)]);
    }
}

#[test]
fn a_descriptor_with_the_wrong_registers_is_caught() {
    let flips = [
        (PROPERTIES, DISPATCH_POINTER),
        (PROPERTIES, QUEUE_POINTER),
        (RSRC2, USER_SGPR_COUNT_PLUS_16),
        (RSRC2, WORKGROUP_ID_X),
    ];
    for target in ["gfx900", "gfx1151"] {
        assert_flips_are_caught("saxpy", target, &flips);
    }
}

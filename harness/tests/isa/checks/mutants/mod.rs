//! Removes or weakens each wait, `s_nop` and barrier of the shipped kernels in turn.

mod harmless;
mod listing;

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use self::listing::Instruction;
use crate::isa::assert_all_pass;
use crate::kernels::shipped;
use crate::support::{Project, repository};

const S_NOP: u32 = 0xbf80_0000;
/// It is no instruction of any chip.
const ILLEGAL: u32 = 0xbfff_0000;
/// It leads out of any shipped kernel.
const FARTHEST_JUMP: u32 = 0x7fff;

/// A kernel as LLVM built it for one target.
struct Original<'a> {
    kernel: &'a str,
    target: &'a str,
    object: Vec<u8>,
    code: Vec<Instruction>,
}

struct Mutant {
    /// The position of the instruction.
    at: usize,
    /// What the file holds from there on.
    words: Vec<u32>,
}

impl Original<'_> {
    fn mutants_at(&self, at: usize) -> Vec<Mutant> {
        let instruction = &self.code[at];
        let word = instruction.words[0];
        let mut changes = Vec::new();
        if instruction.is(&["s_nop"]) {
            let next = self.code[at..].iter().position(|it| !it.is(&["s_nop"]));
            // Padding aligns a function or a loop, or ends the file.
            if let Some(next) = next.filter(|next| !listing::is_jumped_to(&self.code, at + next)) {
                // Anything in its place would be a wait state, so it goes behind what it protects.
                let moved = self.code[at + 1..=at + next].iter().flat_map(|it| &it.words);
                changes.push(moved.copied().chain([word]).collect());
                changes.extend((word > S_NOP).then(|| vec![word - 1]));
            }
        } else if instruction.is(&["s_wait", "s_barrier"]) {
            changes.push(vec![S_NOP]);
            let counts = instruction.counts(self.target).into_iter();
            changes.extend(counts.map(|(_, bit, _)| vec![word + (1 << bit)]));
        }
        changes.into_iter().map(|words| Mutant { at, words }).collect()
    }

    /// Runs the kernel's own launch on each mutant.
    fn run(&self, mutants: &[Mutant]) -> Vec<Value> {
        let manifest = repository(&format!("kernels/{}/kernel.toml", self.kernel));
        let mut launch: toml::Table = fs::read_to_string(manifest).unwrap().parse().unwrap();
        launch.retain(|key, _| !["source", "includes", "flags", "libraries"].contains(&key));
        let project = Project::new();
        let mut kernels = toml::Table::new();
        for (number, Mutant { at, words }) in mutants.iter().enumerate() {
            let mut object = self.object.clone();
            let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect_vec();
            object[self.code[*at].offset..][..bytes.len()].copy_from_slice(&bytes);
            let name = format!("mutant{number:04}");
            project.write(&name, object);
            launch.insert("object".into(), name.clone().into());
            kernels.insert(name, launch.clone().into());
        }
        let matrix = toml::Table::from_iter([("kernel".into(), kernels.into())]);
        project.write("matrix.toml", matrix.to_string());
        project.run(&format!("--rocm 6.3 --target {}", self.target))
    }

    fn is_harmless(&self, mutant: &Mutant, mut code: Vec<Instruction>) -> bool {
        let Self { kernel, target, .. } = *self;
        let needed = harmless::needed_barriers(&self.code, kernel, target);
        let changed = &mut code[mutant.at];
        if changed.is(&["s_nop"]) || needed.contains(&mutant.at) {
            return false;
        }
        changed.words.clone_from(&mutant.words);
        if changed.words == [S_NOP] {
            changed.text = "s_nop 0".into();
        }
        harmless::no_load_is_used_early(&code, target)
            && harmless::no_write_crosses(&code, target, &needed)
    }

    /// Shows that a word is never executed, or has no effect, since this one in its place would fault.
    fn passes_with(&self, at: usize, word: u32) -> bool {
        self.run(&[Mutant { at, words: vec![word] }])[0]["outcome"] == "pass"
    }

    /// The code without the branches that the launch never takes.
    fn as_launched(&self) -> Vec<Instruction> {
        let mut code = self.code.clone();
        for (at, branch) in code.iter_mut().enumerate().filter(|(_, it)| it.is(&["s_cbranch"])) {
            if self.passes_with(at, branch.words[0] & !0xffff | FARTHEST_JUMP) {
                branch.text = "s_nop 0".into();
            }
        }
        code
    }

    /// A mutant that the listing shows to be harmless is also a test for false alarms.
    fn judge(&self, mutant: &Mutant, cell: &Value) -> Result<&'static str, String> {
        let has_finding = cell["findings"].get(0).is_some();
        match (cell["outcome"].as_str().unwrap(), self.is_harmless(mutant, self.code.clone())) {
            ("fail", false) if has_finding => Ok("failed"),
            ("pass", false) if has_finding => Ok("warned"),
            ("pass", true) => Ok("harmless"),
            ("pass", false)
                if self.passes_with(mutant.at, ILLEGAL)
                    || self.is_harmless(mutant, self.as_launched()) =>
            {
                Ok("harmless on the paths of this launch")
            }
            (outcome, _) => {
                let Instruction { offset, text, .. } = &self.code[mutant.at];
                let (kernel, message) = (self.kernel, &cell["message"]);
                Err(format!(
                    "{kernel} at {offset:#x}, {text} as {:x?}: {outcome} {message}",
                    mutant.words
                ))
            }
        }
    }
}

fn check(target: &str) {
    let project = Project::new();
    let flags = format!("--rocm 6.3 --llvm 19 --target {target} --kernel {}", shipped().join(","));
    let cells = project.run(&flags);
    assert_all_pass(&cells);
    let mut judgements = Vec::new();
    for cell in &cells {
        assert_eq!(cell["findings"].get(0), None);
        let file = project.path("reports/latest").join(cell["object"]["file"].as_str().unwrap());
        let (object, code) = (fs::read(&file).unwrap(), listing::disassemble(&file));
        let original = Original { kernel: cell["kernel"].as_str().unwrap(), target, object, code };
        let mutants = (0..original.code.len()).flat_map(|at| original.mutants_at(at)).collect_vec();
        let runs = mutants.iter().zip_eq(original.run(&mutants));
        judgements.extend(runs.map(|(mutant, cell)| original.judge(mutant, &cell)));
    }
    let (right, wrong): (Vec<_>, Vec<_>) = judgements.into_iter().partition_result();
    println!("{target}: {:?}", right.into_iter().counts());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_mutant_for_gfx942_is_caught_or_harmless() {
    check("gfx942");
}

#[test]
#[ignore = "takes a minute"]
fn each_mutant_for_five_more_chips_is_caught_or_harmless() {
    ["gfx900", "gfx90a", "gfx1030", "gfx1100", "gfx1201"].into_iter().for_each(check);
}

//! Checks the decoder against llvm-objdump, on the objects that other tests build.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::isa::Halt;
use rocmatrix::vgpu::isa::listing::Disassembler;
use serde_json::Value;

use super::{operands, text};
use crate::support::{Output, Project};

/// Padding, and what LLVM puts after a trap on gfx11 in case the trap is ignored.
const NEVER_REACHED: [&str; 4] = ["s_code_end", "s_sendmsg_rtn_b32", "s_sendmsg", "s_sethalt"];

/// From the release that the opcode tables came from, since LLVM respells mnemonics now and then.
pub static OBJDUMP: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = Project::new();
    project
        .rocmatrix("run --device none --rocm 6.3 --llvm 22 --target gfx900 --kernel saxpy")
        .expect(0);
    let clang = PathBuf::from(project.cells()[0]["stages"][0]["command"][0].as_str().unwrap());
    clang.with_file_name("llvm-objdump")
});

/// Every instruction in the cells' objects has llvm-objdump's name, length and registers, and is
/// implemented.
pub fn assert_decoder_agrees(project: &Project, cells: &[Value]) {
    assert_eq!(decoder_problems(project, cells), BTreeSet::new());
}

pub fn decoder_problems(project: &Project, cells: &[Value]) -> BTreeSet<String> {
    let objects = cells.iter().filter_map(|cell| {
        let target: TargetId = cell["target"].as_str()?.parse().unwrap();
        Some((cell["object"]["file"].as_str()?, target.processor))
    });
    let mut checked = 0;
    let mut problems = BTreeSet::new();
    for (file, processor) in objects.unique() {
        let mut objdump = Command::new(&*OBJDUMP);
        objdump.arg("--disassemble").arg(project.path("reports/latest").join(file));
        let listing = Output::of(&mut objdump).expect(0).stdout;
        let disassembler = Disassembler::new(&processor).unwrap();
        for (name, text, words) in listing.lines().filter_map(instruction).unique() {
            let problem = disagreement(&disassembler, &name, text, &words);
            problems.extend(problem.map(|problem| format!("{processor} {text}: {problem}")));
            checked += 1;
        }
    }
    println!("decoded {checked} instructions");
    problems.extend((checked == 0).then(|| "no instruction was built".to_owned()));
    problems
}

/// From a line such as `v_mov_b32_e32 v0, 0x41  // 000000001600: 7E0002FF 00000041`.
fn instruction(line: &str) -> Option<(String, &str, Vec<u32>)> {
    let (text, comment) = line.strip_prefix('\t')?.split_once("//")?;
    let names = text.split("::").filter_map(|half| half.split_whitespace().next());
    let name = names.map(without_encoding).join(" :: ");
    let words =
        comment.split_whitespace().skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
    Some((name, text.trim(), words.collect()))
}

fn without_encoding(name: &str) -> &str {
    ["_dpp", "_sdwa", "_e64", "_e32"]
        .iter()
        .fold(name, |name, suffix| name.trim_end_matches(suffix))
}

fn disagreement(
    disassembler: &Disassembler,
    name: &str,
    text: &str,
    words: &[u32],
) -> Option<String> {
    let lanes = disassembler.default_lanes();
    // The padding lets a decoder that reads too many words show up with a wrong length.
    match disassembler.line(&[words, &[0; 3]].concat()) {
        Err(halt) => Some(halt.to_string()),
        Ok(line) if line.name != name || line.len != 4 * words.len() => {
            Some(format!("read as {} of {} bytes", line.name, line.len))
        }
        Ok(_) if NEVER_REACHED.contains(&name) => None,
        Ok(line) => match &line.halt {
            None => operands::disagreement(&line, text, lanes)
                .or_else(|| text::disagreement(&line.text(lanes), text)),
            Some(Halt::Trap { .. }) => None,
            Some(halt) => Some(halt.to_string()),
        },
    }
}

//! A code object's instructions, as llvm-objdump prints them.

use std::fs;
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection};

use crate::isa::objdump::OBJDUMP;
use crate::support::Output;

#[derive(Clone)]
pub struct Instruction {
    /// In the file.
    pub offset: usize,
    pub text: String,
    pub words: Vec<u32>,
    pub starts_function: bool,
}

impl Instruction {
    pub fn name(&self) -> &str {
        self.text.split(' ').next().unwrap()
    }

    pub fn is(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.text.starts_with(prefix))
    }

    /// The offset to which a branch leads.
    pub fn target(&self) -> usize {
        (self.offset + 4).wrapping_add_signed(4 * isize::from(self.words[0] as i16))
    }

    /// The counters that a wait names, each with the lowest bit and the value of its count.
    pub fn counts(&self, target: &str) -> Vec<(&'static str, u32, u32)> {
        let [vm, lgkm] = if target.starts_with("gfx11") { [10, 4] } else { [0, 8] };
        let mut fields = match self.name() {
            "s_waitcnt" => vec![("vmcnt", vm), ("lgkmcnt", lgkm)],
            "s_wait_loadcnt_dscnt" | "s_wait_storecnt_dscnt" => {
                vec![("loadcnt", 8), ("storecnt", 8), ("dscnt", 0)]
            }
            _ => ["loadcnt", "storecnt", "dscnt", "kmcnt", "vscnt"].map(|name| (name, 0)).into(),
        };
        fields.retain(|(counter, _)| self.is(&["s_wait"]) && self.text.contains(counter));
        let mask =
            if target.starts_with("gfx9") || target.starts_with("gfx10") { 0xf } else { 0x3f };
        let count = |bit: u32| self.words[0] >> bit & mask;
        fields.into_iter().map(|(counter, bit)| (counter, bit, count(bit))).collect()
    }
}

pub fn is_jumped_to(code: &[Instruction], at: usize) -> bool {
    let mut branches = code.iter().filter(|it| it.is(&["s_branch", "s_cbranch"]));
    code[at].starts_function || branches.any(|branch| branch.target() == code[at].offset)
}

pub fn disassemble(file: &Path) -> Vec<Instruction> {
    let bytes = fs::read(file).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let section = elf.section_by_name(".text").unwrap();
    let listing = Output::of(Command::new(&*OBJDUMP).arg("-d").arg(file)).expect(0).stdout;
    let instruction = |(before, line): (&str, &str)| {
        let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
        let (address, words) = comment.split_once(": ")?;
        let address = u64::from_str_radix(address, 16).ok()?;
        Some(Instruction {
            offset: (address - section.address() + section.file_range()?.0) as usize,
            text: text.trim().into(),
            words: words.split(' ').map_while(|it| u32::from_str_radix(it, 16).ok()).collect(),
            starts_function: before.ends_with(">:"),
        })
    };
    listing.lines().zip(listing.lines().skip(1)).filter_map(instruction).collect()
}

//! Shows how the interpreter decodes an instruction, so that tests can compare that with LLVM.

use super::Halt;
use super::action::Action;
pub use super::action::wait::{Counter, Wait};
use super::chip::Chip;
use super::decode::decode;
use super::effects::Effects;
use super::encoding::{Instruction, Parser};
pub use super::machine::wave::AGPR0;

pub struct Line {
    /// As LLVM prints it, without a suffix such as `_e32` or `_sdwa`.
    pub name: String,
    /// In bytes.
    pub len: usize,
    /// Why running the instruction would stop the dispatch, if it always would.
    pub halt: Option<Halt>,
    instruction: Instruction,
    action: Action,
}

impl Line {
    /// What the instruction reads and writes in a wave of 32 or 64 lanes.
    pub fn effects(&self, lanes: usize) -> Effects {
        Effects::of(&self.instruction, &self.action, lanes)
    }

    /// As a finding shows it.
    pub fn text(&self, lanes: usize) -> String {
        super::text::text(&self.instruction, lanes)
    }

    pub fn wait(&self) -> Option<&Wait> {
        if let Action::Wait(wait) = &self.action { Some(wait) } else { None }
    }
}

pub struct Disassembler {
    chip: Chip,
    parser: Parser,
}

impl Disassembler {
    pub fn new(processor: &str) -> Option<Self> {
        Chip::named(processor).map(|chip| Self { chip, parser: Parser::new(chip) })
    }

    /// The size of a wave where nothing asks for another.
    pub fn default_lanes(&self) -> usize {
        if self.chip.is_rdna() { 32 } else { 64 }
    }

    /// Describes the instruction with which `words` begin.
    pub fn line(&self, words: &[u32]) -> Result<Line, Halt> {
        let instruction = self.parser.parse(0, |address| {
            let word = words.get(address as usize / 4).copied();
            word.ok_or(Halt::PageFault { address, write: false })
        })?;
        let (action, halt) = match decode(&instruction) {
            Ok(action) => (action, None),
            Err(halt) => (Action::Nothing, Some(halt)),
        };
        Ok(Line {
            name: instruction.name(),
            len: instruction.len as usize,
            halt,
            instruction,
            action,
        })
    }
}

//! A kernel's instructions, each decoded when a wave first reaches it.

use std::collections::HashMap;

use super::Halt;
use super::chip::Chip;
use super::decode::decode;
use super::encoding::Parser;
use super::machine::wave::{Status, Wave};
use super::machine::{ComputeUnit, Step};

/// A wave that jumps into a large data buffer must not fill the host's memory with decoded steps.
const MAX_STEPS: usize = 1 << 19;

struct Decoded {
    step: Step,
    /// The `pc` after the instruction.
    end: u64,
    /// The address and index of the step that ran next last time: without a jump, and with one.
    successors: [Option<(u64, usize)>; 2],
}

pub struct Program {
    parser: Parser,
    steps: Vec<Decoded>,
    by_address: HashMap<u64, usize>,
}

impl Program {
    pub fn new(chip: Chip) -> Self {
        Self { parser: Parser::new(chip), steps: Vec::new(), by_address: HashMap::new() }
    }

    /// Runs the wave until it stops running, for at most `budget` instructions.
    pub fn advance(
        &mut self,
        wave: &mut Wave,
        unit: &mut ComputeUnit,
        budget: u32,
    ) -> Result<(), Halt> {
        if self.steps.len() > MAX_STEPS {
            self.steps.clear();
            self.by_address.clear();
        }
        let mut index = self.find(wave.pc, unit)?;
        for _ in 0..budget {
            let decoded = &self.steps[index];
            wave.pc = decoded.end;
            unit.clock += 1;
            (decoded.step)(wave, unit)?;
            if wave.status != Status::Running {
                break;
            }
            let slot = usize::from(wave.pc != decoded.end);
            index = match decoded.successors[slot] {
                Some((address, next)) if address == wave.pc => next,
                _ => {
                    let next = self.find(wave.pc, unit)?;
                    self.steps[index].successors[slot] = Some((wave.pc, next));
                    next
                }
            };
        }
        Ok(())
    }

    fn find(&mut self, pc: u64, unit: &mut ComputeUnit) -> Result<usize, Halt> {
        if let Some(&index) = self.by_address.get(&pc) {
            return Ok(index);
        }
        let instruction = self.parser.parse(pc, |address| unit.spaces.read_word(address))?;
        let step = decode(&instruction)?;
        self.by_address.insert(pc, self.steps.len());
        self.steps.push(Decoded { step, end: instruction.end(), successors: [None; 2] });
        Ok(self.steps.len() - 1)
    }
}

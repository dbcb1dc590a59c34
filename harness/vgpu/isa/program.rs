//! A kernel's instructions, decoded a block at a time when a wave first reaches them.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::Halt;
use super::action::Action;
use super::check::nop::{Hazards, Sequence};
use super::check::wait::{Checkpoint, Outstanding, Planner};
use super::check::{Reporter, sgprs};
use super::chip::Chip;
use super::decode::decode;
use super::effects::Effects;
use super::encoding::{Instruction, Parser};
use super::launch::Launch;
use super::lower::{Direct, lower};
use super::machine::ComputeUnit;
use super::machine::wave::{Mode, Status, Wave};
use super::simd::Simd;
use crate::amdgpu::messages::checks::{Check, Checks};

/// A wave that jumps into a large data buffer must not fill the host's memory with instructions.
const MAX_INSTRUCTIONS: usize = 1 << 18;
const MAX_BLOCK_INSTRUCTIONS: usize = 256;

/// Where a block starts, and the mode in which all of it runs.
type Entry = (u64, Mode);

struct Decoded {
    instruction: Instruction,
    action: Action,
}

enum Step {
    Direct(Direct),
    /// The action of the block's instruction with this index.
    Action(usize),
    Checkpoint(Box<Checkpoint>),
}

/// Instructions that always run one after another.
struct Block {
    instructions: Vec<Decoded>,
    steps: Vec<Step>,
    /// It is empty unless hazards are checked.
    sequence: Sequence,
    /// The `pc` after the last instruction.
    end: u64,
    /// The entry and index of the block that ran next last time: without a jump, and with one.
    successors: [Option<(Entry, usize)>; 2],
}

pub struct Program {
    parser: Parser,
    blocks: Vec<Block>,
    by_entry: HashMap<Entry, usize>,
    instruction_count: usize,
    checks_waits: bool,
    hazards: Option<Hazards>,
    /// `None` if any number will do.
    sgpr_limit: Option<usize>,
}

impl Program {
    pub fn new(chip: Chip, launch: &Launch, checks: Checks) -> Self {
        Self {
            parser: Parser::new(chip),
            blocks: Vec::new(),
            by_entry: HashMap::new(),
            instruction_count: 0,
            checks_waits: checks.has(Check::MissingWait),
            hazards: Hazards::of(chip).filter(|_| checks.has(Check::MissingNop)),
            sgpr_limit: launch.declared_sgprs().filter(|_| checks.has(Check::OutOfBounds)),
        }
    }

    /// Runs the wave until it stops running, or until a block ends after `budget` instructions.
    pub fn advance(
        &mut self,
        wave: &mut Wave,
        outstanding: &mut Outstanding,
        unit: &mut ComputeUnit,
        budget: u64,
    ) -> Result<(), Halt> {
        if self.instruction_count > MAX_INSTRUCTIONS {
            self.blocks.clear();
            self.by_entry.clear();
            self.instruction_count = 0;
        }
        let deadline = unit.clock + budget;
        let mut index = self.find(wave, unit)?;
        loop {
            let block = &mut self.blocks[index];
            if let Some(hazards) = &mut self.hazards {
                hazards.enter(&mut block.sequence, wave, &mut unit.reporter);
            }
            wave.pc = block.end;
            unit.clock += block.instructions.len() as u64;
            for step in &block.steps {
                match step {
                    Step::Direct(step) => step(wave),
                    Step::Action(index) => {
                        let decoded = &block.instructions[*index];
                        unit.spaces.accessor.pc = decoded.instruction.pc;
                        decoded.action.run(wave, unit)?;
                    }
                    Step::Checkpoint(checkpoint) => outstanding.pass(checkpoint, wave, unit),
                }
            }
            if wave.status != Status::Running || unit.clock >= deadline {
                return Ok(());
            }
            let (entry, slot) = ((wave.pc, wave.mode), usize::from(wave.pc != block.end));
            index = match block.successors[slot] {
                Some((known, next)) if known == entry => next,
                _ => {
                    let next = self.find(wave, unit)?;
                    self.blocks[index].successors[slot] = Some((entry, next));
                    next
                }
            };
        }
    }

    /// The index of the block that the wave is about to run.
    fn find(&mut self, wave: &Wave, unit: &mut ComputeUnit) -> Result<usize, Halt> {
        let entry = (wave.pc, wave.mode);
        if let Some(&index) = self.by_entry.get(&entry) {
            return Ok(index);
        }
        unit.spaces.accessor.pc = wave.pc;
        let block = self.decode_block(wave, unit)?;
        self.instruction_count += block.instructions.len();
        self.by_entry.insert(entry, self.blocks.len());
        self.blocks.push(block);
        Ok(self.blocks.len() - 1)
    }

    fn decode_block(&self, wave: &Wave, unit: &mut ComputeUnit) -> Result<Block, Halt> {
        let (mut instructions, mut end) = (Vec::new(), wave.pc);
        while instructions.len() < MAX_BLOCK_INSTRUCTIONS {
            let decoded = match self.decode_at(end, wave.mode, unit) {
                Ok(decoded) => decoded,
                Err(halt) if instructions.is_empty() => return Err(halt),
                // The instructions before it must run first. It then starts a block of its own.
                Err(_) => break,
            };
            let is_last = decoded.action.ends_block();
            end = decoded.instruction.end();
            instructions.push(decoded);
            if is_last {
                break;
            }
        }
        let (steps, sequence) = self.prepare(&instructions, wave, &mut unit.reporter);
        Ok(Block { instructions, steps, sequence, end, successors: [None; 2] })
    }

    /// Lowers the instructions, and gives each check what it needs of them.
    fn prepare(
        &self,
        instructions: &[Decoded],
        wave: &Wave,
        reporter: &mut Reporter,
    ) -> (Vec<Step>, Sequence) {
        let (mut steps, mut sequence) = (Vec::new(), Sequence::default());
        let mut planner = self.checks_waits.then(Planner::default);
        for (index, Decoded { instruction, action }) in instructions.iter().enumerate() {
            let effects = LazyCell::new(|| Effects::of(instruction, action, wave.lanes));
            if let Some(planner) = &mut planner {
                let is_last = index + 1 == instructions.len();
                let checkpoint = planner.add(instruction, action, &effects, is_last);
                steps.extend(checkpoint.map(|checkpoint| Step::Checkpoint(checkpoint.into())));
            }
            if let Some(hazards) = &self.hazards {
                hazards.append(&mut sequence, instruction, action, &effects);
            }
            if let Some(limit) = self.sgpr_limit
                && let Some(violation) = sgprs::violation(limit, &effects, instruction.pc, wave.id)
            {
                reporter.report(violation);
            }
            match lower(action, instruction.chip, wave, Simd::widest()) {
                Some(direct) => steps.extend(direct.into_iter().map(Step::Direct)),
                None => steps.push(Step::Action(index)),
            }
        }
        (steps, sequence)
    }

    fn decode_at(&self, pc: u64, mode: Mode, unit: &mut ComputeUnit) -> Result<Decoded, Halt> {
        let instruction = self.parser.parse(pc, |address| unit.spaces.read_word(address))?;
        let instruction = Instruction { mode, ..instruction };
        Ok(Decoded { action: decode(&instruction)?, instruction })
    }
}

//! `missing-nop`: an instruction follows another too closely, where the hardware does not stall.
//!
//! That depends only on the path that a wave takes. So a block is checked once for each [`History`]
//! with which it is entered, and after that a wave only moves from one history to the next.
//!
//! `operand` says what an instruction does with its registers, and `table` which two of those need
//! how many wait states between them.

mod matrix;
mod operand;
mod table;

use std::collections::HashMap;
use std::rc::Rc;

use operand::{Operand, Usage};
use table::Hazard;

use super::registers::Span;
use super::{Kind, Reporter, Severity, Violation, WaveId};
use crate::amdgpu::messages::checks::Check;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::wait::Wait;
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::effects::{Class, Effects};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::wave::Wave;

/// Code with very many paths must not fill the host's memory. Beyond this, a block starts afresh.
const MAX_HISTORIES: usize = 1 << 16;

/// Stands for the last few instructions that a wave ran. By default none of them matters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct History(usize);

/// What a [`History`] stands for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Recent {
    operands: Vec<Earlier>,
    /// Where the wave goes on unless it jumps.
    next_pc: u64,
}

/// An operand that may be the first of a hazard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Earlier {
    operand: Operand,
    /// The wait states since.
    distance: u32,
    is_before_jump: bool,
}

/// One block's instructions, as the table sees them.
#[derive(Default)]
pub struct Sequence {
    steps: Vec<Step>,
    end: u64,
    /// Histories before the block, in order, each with that after it.
    known: Vec<(History, History)>,
}

struct Step {
    pc: u64,
    operands: Vec<Operand>,
    written: Vec<Span>,
    class: Class,
    /// The wait states that it stands for.
    states: u32,
}

/// The hazards of one chip, and the histories that one thread's waves have had.
pub struct Hazards {
    chip: Chip,
    rows: Vec<&'static Hazard>,
    histories: Vec<Rc<Recent>>,
    numbers: HashMap<Rc<Recent>, History>,
}

impl Hazards {
    /// `None` if the table has no row for the chip.
    pub fn of(chip: Chip) -> Option<Self> {
        let rows: Vec<_> = table::rows_of(chip).collect();
        let histories = vec![Rc::default()];
        (!rows.is_empty()).then(|| Self { chip, rows, histories, numbers: HashMap::new() })
    }

    pub fn append(
        &self,
        sequence: &mut Sequence,
        instruction: &Instruction,
        action: &Action,
        effects: &Effects,
    ) {
        let is_in_a_row = |usage: Usage| self.rows.iter().any(|it| it.usages().contains(&usage));
        let mut operands = operand::all_of(instruction, action, effects);
        operands.retain(|operand| is_in_a_row(operand.usage));
        sequence.end = instruction.end();
        sequence.steps.push(Step {
            pc: instruction.pc,
            operands,
            written: effects.writes.iter().filter_map(|used| Span::of(used, effects)).collect(),
            class: effects.class,
            states: wait_states(instruction, action, effects.class),
        });
    }

    /// Call it before the wave runs the block.
    #[inline]
    pub fn enter(&mut self, sequence: &mut Sequence, wave: &mut Wave, reporter: &mut Reporter) {
        let before = wave.history;
        wave.history = match sequence.known.binary_search_by_key(&before, |&(known, _)| known) {
            Ok(index) => sequence.known[index].1,
            Err(index) => {
                let after = self.check(sequence, before, wave.id, reporter);
                sequence.known.insert(index, (before, after));
                after
            }
        };
    }

    #[cold]
    fn check(
        &mut self,
        sequence: &Sequence,
        before: History,
        wave: WaveId,
        reporter: &mut Reporter,
    ) -> History {
        let Recent { mut operands, next_pc } = Recent::clone(&self.histories[before.0]);
        if sequence.steps[0].pc != next_pc {
            operands.iter_mut().for_each(|earlier| earlier.is_before_jump = true);
        }
        for step in &sequence.steps {
            let pairs = operands.iter().flat_map(|a| step.operands.iter().map(move |b| (a, b)));
            let violations =
                pairs.filter_map(|(first, second)| self.violation(first, second, wave));
            if let Some(worst) = violations.max_by_key(|it| it.severity == Severity::Error) {
                reporter.report(worst);
            }
            operands.retain_mut(|earlier| earlier.outlasts(step));
            let firsts = step.operands.iter();
            let firsts = firsts.filter(|it| self.rows.iter().any(|row| row.first == it.usage));
            operands.extend(firsts.map(|&operand| Earlier {
                operand,
                distance: 0,
                is_before_jump: false,
            }));
        }
        self.number(Recent { operands, next_pc: sequence.end })
    }

    fn violation(&self, earlier: &Earlier, second: &Operand, wave: WaveId) -> Option<Violation> {
        let Earlier { operand: first, distance, is_before_jump } = earlier;
        if !first.span.overlaps(second.span) {
            return None;
        }
        let row = self.rows.iter().find(|row| row.usages() == [first.usage, second.usage])?;
        let needed = row.states.between(self.chip, first, second);
        (*distance < needed).then(|| Violation {
            kind: Kind::Check(Check::MissingNop),
            // A jump takes longer than the one wait state that it counts for.
            severity: if *is_before_jump { Severity::Warning } else { row.severity },
            pc: second.pc,
            other_pc: Some(first.pc),
            wave,
            lane: None,
            message: self.message(first, second, needed, *distance),
        })
    }

    fn message(&self, first: &Operand, second: &Operand, needed: u32, distance: u32) -> String {
        let name = first.name_of_shared(second, self.chip);
        let counts_vectors = self.chip.is_rdna() && first.usage != Usage::StoreExec;
        let unit = if counts_vectors { "vector instruction" } else { "wait state" };
        let plural = if needed == 1 { "" } else { "s" };
        format!(
            "{name} is {} too soon after it was {}: that needs {needed} {unit}{plural} between, \
             and has {distance}",
            second.usage.phrase(),
            first.usage.phrase(),
        )
    }

    fn number(&mut self, recent: Recent) -> History {
        if let Some(&history) = self.numbers.get(&recent) {
            return history;
        }
        if recent.operands.is_empty() || self.histories.len() == MAX_HISTORIES {
            return History::default();
        }
        let (recent, history) = (Rc::new(recent), History(self.histories.len()));
        self.histories.push(recent.clone());
        self.numbers.insert(recent, history);
        history
    }
}

impl Earlier {
    /// Moves on by one instruction, and returns whether it can still start a hazard.
    fn outlasts(&mut self, step: &Step) -> bool {
        // A matrix instruction does not start until the one before it has made its passes.
        if let (Some(product), Class::Matrix) = (self.operand.product, step.class) {
            self.distance = self.distance.max(product.passes - 1);
        }
        self.distance = self.distance.saturating_add(step.states);
        let is_replaced = step.written.iter().any(|span| span.overlaps(self.operand.span));
        !is_replaced && self.distance < table::longest_after(&self.operand)
    }
}

/// RDNA's hazards are counted in vector instructions, and end once all of those are done.
fn wait_states(instruction: &Instruction, action: &Action, class: Class) -> u32 {
    const DRAINS: u32 = u32::MAX;
    let waits_for_vectors = matches!(instruction.mnemonic, "s_waitcnt_depctr" | "s_wait_alu")
        && instruction.bits(15, 12) == 0;
    match class {
        _ if !instruction.chip.is_rdna() => match action {
            Action::Wait(Wait::States(states)) => *states,
            _ => 1,
        },
        Class::Vector | Class::Dot | Class::Matrix => 1,
        // Two of these push an earlier one out of their unit.
        Class::Transcendental => table::TRANSCENDENTAL_LATENCY / 2,
        Class::VectorMemory | Class::Flat | Class::Lds => DRAINS,
        Class::Control if waits_for_vectors => DRAINS,
        Class::Scalar | Class::ScalarMemory | Class::Control => 0,
    }
}

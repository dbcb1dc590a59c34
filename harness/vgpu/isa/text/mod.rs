//! An instruction as a finding shows it: LLVM's mnemonic and operands, in LLVM's order.
//!
//! Of the modifiers, it has only those that form an address.

mod arithmetic;
mod memory;
pub mod registers;

use super::action::Action;
use super::action::cross_lane::CrossLane;
use super::chip::Chip;
use super::decode::decode;
use super::effects::{Effects, Registers, Role, Use};
use super::encoding::{Encoding, Instruction, Parser};
use super::launch::Launch;
use super::{Dispatch, Halt, Memory};

/// The code of a kernel that is being dispatched.
pub struct Listing<'a> {
    dispatch: &'a Dispatch,
    memory: &'a dyn Memory,
    chip: Chip,
    launch: Launch,
}

impl<'a> Listing<'a> {
    /// `None` if the dispatch cannot start.
    pub fn of(dispatch: &'a Dispatch, memory: &'a dyn Memory) -> Option<Self> {
        let chip = dispatch.chip().ok()?;
        let launch = Launch::new(dispatch, chip, &mut dispatch.spaces(memory)).ok()?;
        Some(Self { dispatch, memory, chip, launch })
    }

    pub fn descriptor(&self) -> u64 {
        self.launch.descriptor_address()
    }

    /// The address of the kernel's first instruction.
    pub fn entry(&self) -> u64 {
        self.launch.entry()
    }

    pub fn text_at(&self, pc: u64) -> String {
        let mut spaces = self.dispatch.spaces(self.memory);
        match Parser::new(self.chip).parse(pc, |address| spaces.read_word(address)) {
            Ok(instruction) => text(&instruction, self.launch.lanes()),
            Err(Halt::IllegalInstruction { word, .. }) => format!(".long {word:#010x}"),
            Err(Halt::Unsupported(name)) => name,
            Err(_) => "(no code is mapped there)".into(),
        }
    }
}

pub fn text(instruction: &Instruction, lanes: usize) -> String {
    let action = decode(instruction).unwrap_or(Action::Nothing);
    let effects = Effects::of(instruction, &action, lanes);
    let printer = Printer { instruction, effects: &effects };
    let operands = match (&action, instruction.partner) {
        (Action::Pair(pair), Some(partner)) => {
            let halves = [instruction.mnemonic, partner].into_iter().zip(&**pair);
            let halves = halves.map(|(name, alu)| line(name, &printer.arithmetic(alu)));
            return halves.collect::<Vec<_>>().join(" :: ");
        }
        (Action::Pair(pair), None) => printer.pair(pair),
        (Action::Alu(alu), _) => printer.arithmetic(alu),
        (Action::Product(_), _) => printer.product(),
        (Action::CrossLane(CrossLane::ReadLane { source, lane: Some(lane), .. }), _)
        | (Action::CrossLane(CrossLane::WriteLane { source, lane, .. }), _) => {
            printer.lane_move(*source, *lane)
        }
        (Action::Access(access), _) => printer.access(access.address),
        (Action::TransposingLoad(load), _) => printer.access(load.access.address),
        (Action::AsyncCopy(copy), _) => printer.async_copy(copy.from),
        (Action::ScalarAccess(access), _) => printer.scalar_access(access),
        _ if instruction.encoding == Encoding::Ds => printer.lds_access(),
        _ if instruction.encoding == Encoding::Sopp => printer.immediate(),
        _ => printer.named_registers(),
    };
    line(&instruction.name(), &operands)
}

fn line(name: &str, operands: &[String]) -> String {
    format!("{name} {}", operands.join(", ")).trim_end().into()
}

/// Each of its methods gives the operands of one kind of instruction.
struct Printer<'a> {
    instruction: &'a Instruction,
    effects: &'a Effects,
}

impl Printer<'_> {
    fn immediate(&self) -> Vec<String> {
        let value = self.instruction.bits(15, 0);
        let has_none = matches!(self.instruction.mnemonic, "s_endpgm" | "s_barrier");
        Vec::from_iter((!has_none).then(|| registers::integer(value.into())))
    }

    /// What is written comes first, and then what is read.
    fn named_registers(&self) -> Vec<String> {
        let mut operands = self.results();
        operands.extend(self.named(&self.effects.reads, |used| used.role != Role::Implicit));
        operands
    }

    /// Results that lie side by side make one operand.
    fn results(&self) -> Vec<String> {
        let results = self.effects.writes.iter().filter(|used| used.role == Role::Result);
        let results = results.map(|used| used.registers.clone());
        Vec::from_iter(registers::span(results).map(|all| self.registers(&all)))
    }

    fn named(&self, uses: &[Use], is_wanted: impl Fn(&Use) -> bool) -> Vec<String> {
        let wanted = uses.iter().filter(|used| is_wanted(used));
        wanted.map(|used| self.registers(&used.registers)).collect()
    }

    fn registers(&self, registers: &Registers) -> String {
        registers::name(self.instruction.chip, registers)
    }
}

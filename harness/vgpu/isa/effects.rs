//! What an instruction reads and writes, which unit runs it, and which counters track it.

use std::ops::Range;

use super::action::Action;
use super::action::wait::Counter;
use super::encoding::{Encoding, Instruction, Segment};
use super::machine::operand::{OtherBits, Part, Place, Scalar};
use super::machine::wave::{EXEC, HIDDEN_FLAT_SCRATCH, Mode, Sgpr, VCC, Vgpr};

#[derive(Debug, Clone)]
pub struct Effects {
    pub class: Class,
    /// The counters that stay raised until the instruction has completed.
    pub counters: Vec<Counter>,
    pub reads: Vec<Use>,
    pub writes: Vec<Use>,
    /// Whether `m0` may be added to the number of a listed register when the instruction runs.
    pub is_relative: bool,
    /// 32 or 64, which decides how many registers a mask takes.
    pub lanes: usize,
}

/// The kinds of instruction that the manuals' rules on waits and hazards tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Scalar,
    /// Branches, barriers, messages, waits and hints.
    Control,
    Vector,
    Transcendental,
    Dot,
    Matrix,
    ScalarMemory,
    /// Buffer, global and scratch instructions.
    VectorMemory,
    /// It may reach LDS too, so it completes in no fixed order.
    Flat,
    Lds,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Use {
    pub registers: Registers,
    pub role: Role,
    /// The bits of each register that are concerned.
    pub bits: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Registers {
    Scalar(Range<usize>),
    Vector(Range<Vgpr>),
    Scc,
    Mode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// A source of arithmetic, by its position.
    Source(usize),
    /// A part of an address, or a buffer's resource.
    Address,
    /// What a store or an atomic sends to memory.
    Data,
    /// The number of a lane.
    Lane,
    Result,
    /// No field of the instruction names it.
    Implicit,
}

impl Effects {
    pub fn of(instruction: &Instruction, action: &Action, lanes: usize) -> Self {
        let class = class(instruction, action);
        let mut effects = Self {
            class,
            counters: Counter::raised_by(instruction, action, class),
            reads: Vec::new(),
            writes: Vec::new(),
            is_relative: instruction.mode.0 & Mode::INDEXING != 0,
            lanes,
        };
        action.describe(&mut effects);
        effects
    }

    pub fn read(&mut self, role: Role, registers: Registers) {
        self.reads.push(Use { registers, role, bits: u32::MAX });
    }

    pub fn write(&mut self, role: Role, registers: Registers) {
        self.writes.push(Use { registers, role, bits: u32::MAX });
    }

    pub fn read_part(&mut self, role: Role, registers: Registers, part: Part) {
        self.reads.push(Use { registers, role, bits: part.mask() });
    }

    pub fn write_part(&mut self, registers: Registers, part: Part) {
        let bits = if part.rest == OtherBits::Kept { part.mask() } else { u32::MAX };
        self.writes.push(Use { registers, role: Role::Result, bits });
    }

    pub fn read_exec(&mut self) {
        self.read(Role::Implicit, self.mask(EXEC));
    }

    pub fn read_scalar(&mut self, role: Role, scalar: Scalar, bits: u32) {
        let registers = match scalar {
            Scalar::Register(index) => Registers::scalar(index, bits.div_ceil(32) as usize),
            Scalar::Scc => Registers::Scc,
            Scalar::VccIsZero => self.mask(VCC),
            Scalar::ExecIsZero => self.mask(EXEC),
            Scalar::ClampsOverflow => Registers::Mode,
            Scalar::FlatScratchBase { .. } => Registers::scalar(HIDDEN_FLAT_SCRATCH, 2),
            Scalar::Constant(_) | Scalar::Aperture { .. } => return,
        };
        self.read(role, registers);
    }

    /// For an operand of one word.
    pub fn read_place(&mut self, role: Role, place: Place) {
        match place {
            Place::Scalar(scalar) => self.read_scalar(role, scalar, 32),
            Place::Vector(index) => self.read(role, Registers::vector(index, 1)),
            Place::LaneId => {}
        }
    }

    /// The registers that hold a bit for each lane.
    pub fn mask(&self, first: Sgpr) -> Registers {
        Registers::scalar(first, self.lanes / 32)
    }
}

impl Registers {
    pub fn scalar(first: Sgpr, count: usize) -> Self {
        Self::Scalar(usize::from(first)..usize::from(first) + count)
    }

    pub fn vector(first: Vgpr, count: usize) -> Self {
        Self::Vector(first..first + count)
    }
}

fn class(instruction: &Instruction, action: &Action) -> Class {
    use Encoding::*;
    match (instruction.encoding, action) {
        (Smem, _) => Class::ScalarMemory,
        (Ds, _) => Class::Lds,
        (Flat(Segment::Generic), _) => Class::Flat,
        (Flat(_) | Buffer, _) => Class::VectorMemory,
        (Sopp, _) | (_, Action::Control(_) | Action::Wait(_)) => Class::Control,
        (Sop1 | Sop2 | Sopc | Sopk, _) => Class::Scalar,
        (_, Action::Product(_)) => Class::Matrix,
        (_, Action::Alu(alu)) if alu.operation.is_transcendental() => Class::Transcendental,
        _ if instruction.mnemonic.starts_with("v_dot") => Class::Dot,
        _ => Class::Vector,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgpu::isa::chip::Chip;
    use crate::vgpu::isa::machine::wave::Wave;
    use crate::vgpu::isa::samples::{self, Random, VGPRS, scalar_state};

    fn copy(uses: &[Use], from: &Wave, to: &mut Wave) {
        for Use { registers, bits, .. } in uses {
            match registers.clone() {
                Registers::Scalar(range) => {
                    range.for_each(|index| to.set_sgpr(index as Sgpr, from.sgpr(index as Sgpr)));
                }
                Registers::Vector(range) => {
                    for (index, lane) in
                        range.flat_map(|it| (0..from.lanes).map(move |lane| (it, lane)))
                    {
                        let word = from.vgpr(index)[lane] & bits | to.vgpr(index)[lane] & !bits;
                        to.set_lane(index, lane, word);
                    }
                }
                Registers::Scc => to.scc = from.scc,
                Registers::Mode => to.mode = from.mode,
            }
        }
    }

    fn are_same(a: &Wave, b: &Wave) -> bool {
        scalar_state(a) == scalar_state(b) && (0..VGPRS).all(|it| a.vgpr(it) == b.vgpr(it))
    }

    /// A second wave that agrees with the first only in the listed registers gets the same results,
    /// and nothing else changes.
    #[test]
    fn an_instruction_uses_only_the_registers_that_it_lists() {
        let (mut random, memory) = (Random(2), Vec::new());
        let (mut unit, mut checked) = (samples::unit(&memory), 0);
        for (processor, lanes) in [("gfx950", 64), ("gfx1100", 32), ("gfx1250", 32)] {
            let chip = Chip::named(processor).unwrap();
            let [mut first, second] = [0x2f0, 0x200].map(|mode| random.wave(lanes, Mode(mode)));
            let tops = [samples::arithmetic(chip), [0xd8, 0xd9, 0xda, 0xbf].repeat(20)].concat();
            for (instruction, action) in random.instructions(chip, &tops, 2500) {
                let effects = Effects::of(&instruction, &action, lanes);
                // A source of many words has no meaning as a scalar.
                let is_invalid = matches!(&action, Action::Conversion(it) if it.count > 2)
                    && matches!(effects.reads[0].registers, Registers::Scalar(_));
                random.stir(&mut first);
                let (mut wave, mut other) = (first.clone(), second.clone());
                // Inactive lanes keep what the target held, and `v0` stands in for missing registers.
                let v0 =
                    [Use { registers: Registers::vector(0, 1), role: Role::Implicit, bits: !0 }];
                for uses in [&effects.reads[..], &effects.writes, &v0] {
                    copy(uses, &wave, &mut other);
                }
                let mut run = |wave| action.run(wave, &mut unit).is_ok();
                if is_invalid || effects.is_relative || !run(&mut wave) || !run(&mut other) {
                    continue;
                }
                for results in [&wave, &other] {
                    let mut expected = first.clone();
                    copy(&effects.writes, results, &mut expected);
                    expected.pc = results.pc;
                    assert!(are_same(&wave, &expected), "{processor} {action:x?} {effects:x?}");
                }
                checked += 1;
            }
        }
        assert!(checked > 1000, "only {checked} ran");
    }
}

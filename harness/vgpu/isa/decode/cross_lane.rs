//! Vector instructions that pick a lane or a register at run time.

use super::operand::Operand;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::{Bits, join};
use crate::vgpu::isa::encoding::{Encoding, Instruction};
use crate::vgpu::isa::machine::operand::Place;
use crate::vgpu::isa::machine::wave::{M0, Vgpr, Wave};
use crate::vgpu::isa::machine::{ComputeUnit, Step, on_wave};
use crate::vgpu::isa::operation::types::Type;

/// `None` if this is not a cross-lane instruction.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Result<Step, Halt>> {
    let build: fn(&Instruction, &str, Operands) -> Step = match name {
        "readlane_b32" | "readfirstlane_b32" => read_lane,
        "writelane_b32" => write_lane,
        "movrels_b32" | "movreld_b32" | "movrelsd_b32" => relative_move,
        "permlane16_b32" | "permlanex16_b32" | "permlane16_var_b32" | "permlanex16_var_b32" => {
            permute_rows
        }
        "permlane64_b32" => swap_halves,
        "permlane16_swap_b32" | "permlane32_swap_b32" => swap_rows,
        _ => return None,
    };
    Some(Operands::of(instruction).map(|operands| build(instruction, name, operands)))
}

#[derive(Clone, Copy)]
struct Operands {
    sources: [Place; 3],
    target: u32,
}

impl Operands {
    fn of(instruction: &Instruction) -> Result<Self, Halt> {
        if instruction.extension.is_some() {
            return Err(instruction.unsupported_with("SDWA or DPP"));
        }
        let (codes, target) = match instruction.encoding {
            Encoding::Vop3 => (instruction.long_sources(), instruction.bits(7, 0)),
            _ => ([instruction.bits(8, 0), 0, 0], instruction.bits(24, 17)),
        };
        let [a, b, c] = codes.map(|code| instruction.source(Operand::new(code), Type::U32));
        Ok(Self { sources: [a?.place, b?.place, c?.place], target })
    }

    fn value(&self, index: usize, wave: &Wave, unit: &ComputeUnit, lane: usize) -> u32 {
        match self.sources[index] {
            Place::Scalar(scalar) => scalar.word(wave, unit),
            Place::Vector(register) => wave.vgpr(register)[lane],
            Place::LaneId => lane as u32,
        }
    }

    fn selected_lane(&self, wave: &Wave, unit: &ComputeUnit) -> usize {
        self.value(1, wave, unit, 0) as usize % wave.lanes
    }
}

/// Gives each active lane of `target` a new value, if `value` has one, after reading them all.
pub fn gather(
    target: Vgpr,
    value: impl Fn(&Wave, &ComputeUnit, usize) -> Option<u32> + 'static,
) -> Step {
    Box::new(move |wave, unit| {
        let mut values = *wave.vgpr(target);
        for lane in wave.active_lanes() {
            values[lane] = value(wave, unit, lane).unwrap_or(values[lane]);
        }
        if let Some(register) = wave.vgpr_mut(target) {
            *register = values;
        }
        Ok(())
    })
}

fn read_lane(instruction: &Instruction, name: &str, operands: Operands) -> Step {
    let (target, first) = (instruction.sgpr(operands.target), name.contains("first"));
    Box::new(move |wave, unit| {
        let lane = match first {
            true => wave.active_lanes().next().unwrap_or(0),
            false => operands.selected_lane(wave, unit),
        };
        wave.set_sgpr(target, operands.value(0, wave, unit, lane));
        Ok(())
    })
}

fn write_lane(_: &Instruction, _: &str, operands: Operands) -> Step {
    Box::new(move |wave, unit| {
        let lane = operands.selected_lane(wave, unit);
        wave.set_lane(operands.target as Vgpr, lane, operands.value(0, wave, unit, lane));
        Ok(())
    })
}

/// A move with `m0` added to the number of its source, its target or both.
fn relative_move(_: &Instruction, name: &str, operands: Operands) -> Step {
    let (moves_source, moves_target) = (name.starts_with("movrels"), name.ends_with("d_b32"));
    Box::new(move |wave, unit| {
        let offset = wave.sgpr(M0).bits(9, 0) as Vgpr;
        let mut operands = operands;
        if let (Place::Vector(register), true) = (&mut operands.sources[0], moves_source) {
            *register += offset;
        }
        let target = operands.target as Vgpr + if moves_target { offset } else { 0 };
        for lane in wave.active_lanes() {
            wave.set_lane(target, lane, operands.value(0, wave, unit, lane));
        }
        Ok(())
    })
}

/// Each lane picks one of its own row of 16, or with `x` of the neighbouring row.
fn permute_rows(instruction: &Instruction, name: &str, operands: Operands) -> Step {
    let other_row = if name.starts_with("permlanex") { 16 } else { 0 };
    let selects_per_lane = name.contains("_var");
    let (fetches_inactive, reads_zero) = (instruction.bit(11), instruction.bit(12));
    gather(operands.target as Vgpr, move |wave, unit, lane| {
        let value = |index, lane| operands.value(index, wave, unit, lane);
        let selectors = join(value(1, lane), value(2, lane));
        let column = if selects_per_lane { selectors } else { selectors >> (4 * (lane % 16)) };
        let from = (lane & !15 ^ other_row) + column as usize % 16;
        match fetches_inactive || wave.exec().bit(from as u32) {
            true => Some(value(0, from)),
            false => reads_zero.then_some(0),
        }
    })
}

fn swap_halves(_: &Instruction, _: &str, operands: Operands) -> Step {
    gather(operands.target as Vgpr, move |wave, unit, lane| {
        (wave.lanes == 64).then(|| operands.value(0, wave, unit, lane ^ 32))
    })
}

/// The target's odd runs of 16 or 32 lanes change places with the source's even ones.
fn swap_rows(instruction: &Instruction, name: &str, operands: Operands) -> Step {
    let run = if name.starts_with("permlane16") { 16 } else { 32 };
    let source = instruction.vgpr_at(if instruction.encoding == Encoding::Vop3 { 32 } else { 0 });
    let target = operands.target as Vgpr;
    on_wave(move |wave| {
        let (old_source, old_target) = (*wave.vgpr(source), *wave.vgpr(target));
        for lane in wave.active_lanes() {
            let (to, from) =
                if lane & run == 0 { (source, &old_target) } else { (target, &old_source) };
            wave.set_lane(to, lane, from[lane ^ run]);
        }
    })
}

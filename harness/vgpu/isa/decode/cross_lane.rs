//! Vector instructions that pick a lane or a register at run time.

use super::operand::{Operand, TARGET};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::cross_lane::{Columns, CrossLane, RowPermutation};
use crate::vgpu::isa::action::relative_move::{self, RelativeMove};
use crate::vgpu::isa::encoding::{Encoding, Instruction};
use crate::vgpu::isa::machine::operand::Place;
use crate::vgpu::isa::machine::wave::Vgpr;
use crate::vgpu::isa::operation::types::Type;

/// `None` if this is not a cross-lane instruction.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Result<Action, Halt>> {
    let build: fn(&Instruction, &str, Operands) -> Action = match name {
        "readlane_b32" | "readfirstlane_b32" => read_lane,
        "writelane_b32" => write_lane,
        "movrels_b32" | "movreld_b32" | "movrelsd_b32" => relative_move,
        "permlane16_b32" | "permlanex16_b32" | "permlane16_var_b32" | "permlanex16_var_b32" => {
            permute_rows
        }
        "permlane64_b32" => swap_halves,
        "permlane16_swap_b32" | "permlane32_swap_b32" => swap_runs,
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
            Encoding::Vop3 => (instruction.banked_sources(), instruction.bits(7, 0)),
            _ => ([instruction.in_bank(0, instruction.bits(8, 0)), 0, 0], instruction.bits(24, 17)),
        };
        let target = target + instruction.bank(TARGET);
        let [a, b, c] = codes.map(|code| instruction.source(Operand::new(code), Type::U32));
        Ok(Self { sources: [a?.place, b?.place, c?.place], target })
    }
}

fn read_lane(instruction: &Instruction, name: &str, operands: Operands) -> Action {
    let [source, lane, _] = operands.sources;
    let lane = (!name.contains("first")).then_some(lane);
    Action::CrossLane(CrossLane::ReadLane {
        source,
        lane,
        target: instruction.sgpr(operands.target % 256),
    })
}

fn write_lane(_: &Instruction, _: &str, operands: Operands) -> Action {
    let [source, lane, _] = operands.sources;
    Action::CrossLane(CrossLane::WriteLane { source, lane, target: operands.target as Vgpr })
}

fn relative_move(_: &Instruction, name: &str, Operands { sources, target }: Operands) -> Action {
    Action::RelativeMove(RelativeMove {
        operands: relative_move::Operands::Vector { source: sources[0], target: target as Vgpr },
        moves_source: name.starts_with("movrels"),
        moves_target: name.ends_with("d_b32"),
    })
}

fn permute_rows(instruction: &Instruction, name: &str, operands: Operands) -> Action {
    let [source, low, high] = operands.sources;
    Action::CrossLane(CrossLane::PermuteRows(RowPermutation {
        source,
        target: operands.target as Vgpr,
        columns: match name.contains("_var") {
            true => Columns::PerLane(low),
            false => Columns::Packed([low, high]),
        },
        reads_other_row: name.starts_with("permlanex"),
        fetches_inactive: instruction.bit(11),
        reads_zero: instruction.bit(12),
    }))
}

fn swap_halves(_: &Instruction, _: &str, Operands { sources, target }: Operands) -> Action {
    Action::CrossLane(CrossLane::SwapHalves { source: sources[0], target: target as Vgpr })
}

fn swap_runs(instruction: &Instruction, name: &str, operands: Operands) -> Action {
    Action::CrossLane(CrossLane::SwapRuns {
        source: instruction.vgpr_at(if instruction.encoding == Encoding::Vop3 { 32 } else { 0 }),
        target: operands.target as Vgpr,
        run: if name.starts_with("permlane16") { 16 } else { 32 },
    })
}

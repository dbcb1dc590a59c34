//! Scalar arithmetic.

use super::operand::{Operand, SCC, arrange};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::alu::{Alu, Flags};
use crate::vgpu::isa::action::relative_move::{Operands, RelativeMove};
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::encoding::{Encoding, Instruction, LITERAL};
use crate::vgpu::isa::machine::operand::Target;
use crate::vgpu::isa::machine::wave::EXEC;
use crate::vgpu::isa::operation;
use crate::vgpu::isa::operation::types::Type;

pub fn decode(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let [first, second, target] =
        [(7, 0), (15, 8), (22, 16)].map(|(high, low)| instruction.bits(high, low));
    match instruction.encoding {
        Encoding::Sopk => with_immediate(instruction, name, target),
        Encoding::Sop1 if name.contains("exec_") => on_exec(instruction, name, first, target),
        Encoding::Sop1 if name.starts_with("movrel") => {
            relative_move(instruction, name, first, target)
        }
        Encoding::Sop1 => alu(instruction, name, &[first], target).map(Action::Alu),
        _ => alu(instruction, name, &[first, second], target).map(Action::Alu),
    }
}

pub fn alu(
    instruction: &Instruction,
    name: &str,
    fields: &[u32],
    target: u32,
) -> Result<Alu, Halt> {
    let operation = operation::scalar(name).ok_or_else(|| instruction.unsupported())?;
    let fields: Vec<_> = fields.iter().copied().map(Operand::new).collect();
    let operands = arrange(&operation, &fields, Operand::new(target), Operand::new(SCC));
    let sources = instruction.sources(&operation, &operands)?;
    Ok(Alu::new(operation, sources, Target::Scalar(instruction.sgpr(target)), Flags::Scc))
}

/// `addk_i32` is `add_i32` on its target and a 16-bit constant, and so on.
fn with_immediate(instruction: &Instruction, name: &str, target: u32) -> Result<Action, Halt> {
    let trailer = match name.ends_with("_u32") {
        true => instruction.bits(15, 0),
        false => instruction.code.signed_bits(15, 0) as u32,
    };
    let fields: &[u32] = if name.contains("movk") { &[LITERAL] } else { &[target, LITERAL] };
    let name = name.replacen("k_", "_", 1);
    alu(&Instruction { trailer, ..*instruction }, &name, fields, target).map(Action::Alu)
}

/// Combines a source with `exec`, into `exec`. The target gets the old mask or the new one.
fn on_exec(
    instruction: &Instruction,
    name: &str,
    source: u32,
    target: u32,
) -> Result<Action, Halt> {
    let exec = u32::from(EXEC);
    let logic = name.replace("_saveexec", "").replace("_wrexec", "");
    let copy = if name.contains("_wrexec") {
        alu(instruction, &logic, &[source, exec], target)?
    } else {
        let mov = if name.ends_with("b64") { "mov_b64" } else { "mov_b32" };
        alu(instruction, mov, &[exec], target)?
    };
    Ok(copy.paired_with(alu(instruction, &logic, &[source, exec], exec)?))
}

fn relative_move(
    instruction: &Instruction,
    name: &str,
    source: u32,
    target: u32,
) -> Result<Action, Halt> {
    let (stem, ty) = name.split_once('_').unwrap_or_default();
    let ty = Type::parse(ty).ok_or_else(|| instruction.unsupported())?;
    let (source, target) = (instruction.scalar(source, ty)?, instruction.sgpr(target));
    Ok(Action::RelativeMove(RelativeMove {
        operands: Operands::Scalar { source, target, bits: ty.bits },
        moves_source: stem == "movrels",
        moves_target: stem != "movrels",
    }))
}

//! Vector arithmetic, and the few instructions that use its fields in a way of their own.

use super::form::Form;
use super::operand::{Operand, TARGET, ZERO};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::alu::Alu;
use crate::vgpu::isa::encoding::{Encoding, Instruction};
use crate::vgpu::isa::machine::operand::{OtherBits, Part};
use crate::vgpu::isa::operation::{self, float8};

pub fn decode(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let name = match name {
        "nop" | "pipeflush" | "clrexcp" => return Ok(Action::Nothing),
        "swap_b32" | "swap_b16" => return swap(instruction, &name.replace("swap", "mov")),
        "accvgpr_mov_b32" => {
            let [from, to] = [instruction.bits(7, 0), instruction.bits(24, 17)].map(Operand::agpr);
            return Form::new(vec![from], to).build_named(instruction, "mov_b32").map(Action::Alu);
        }
        // A `v_s_` instruction is the ordinary vector operation with scalar operands.
        _ => name.strip_prefix("s_").unwrap_or(name).replace("cmpx_", "cmp_"),
    };
    if name.starts_with("bitop3") {
        return truth_table(instruction, &name);
    }
    if name.contains("fp8") || name.contains("bf8") {
        return eight_bit_float(instruction, &name);
    }
    let operation = operation::vector(&name).ok_or_else(|| instruction.unsupported())?;
    Form::of(instruction, &operation)?.build(instruction, operation).map(Action::Alu)
}

pub fn decode_dual(instruction: &Instruction, names: [&str; 2]) -> Result<Action, Halt> {
    if instruction.encoding == Encoding::Vopd3 {
        let [first, second] = [0, 1].map(|half| long_half(instruction, names[half], half));
        return Ok(first?.paired_with(second?));
    }
    let half = |name, at, target| {
        let first = Operand::new(instruction.bits(at + 8, at));
        let second = Operand::vgpr(instruction.bits(at + 16, at + 9));
        Form::new(vec![first, second], Operand::vgpr(target)).build_named(instruction, name)
    };
    // One target is even and the other odd, so the second's lowest bit is left out.
    let first_target = instruction.bits(63, 56);
    let second_target = instruction.bits(55, 49) << 1 | !first_target & 1;
    Ok(half(names[0], 0, first_target)?.paired_with(half(names[1], 32, second_target)?))
}

/// The first or the second half of gfx1250's longer form of dual issue.
fn long_half(instruction: &Instruction, name: &str, half: usize) -> Result<Alu, Halt> {
    let [first, negations, second, third, target] =
        [[0, 41, 48, 56, 64], [32, 44, 72, 80, 88]][half];
    let byte = |low| instruction.bits(low + 7, low);
    let (operation, third) = match name {
        "bitop2_b32" => {
            (operation::with_truth_table("bitop3_b32", byte(third)), Operand::new(ZERO))
        }
        "cndmask_b32" => (operation::vector(name), Operand::new(byte(third))),
        _ => (operation::vector(name), Operand::vgpr(byte(third))),
    };
    let fields =
        [Operand::new(instruction.bits(first + 8, first)), Operand::vgpr(byte(second)), third];
    let fields =
        (negations..).zip(fields).map(|(at, field)| Operand { neg: instruction.bit(at), ..field });
    let form = Form::new(fields.collect(), Operand::vgpr(byte(target)));
    form.build(instruction, operation.ok_or_else(|| instruction.unsupported())?)
}

fn swap(instruction: &Instruction, mov: &str) -> Result<Action, Halt> {
    if instruction.bank(0) != instruction.bank(TARGET) {
        return Err(instruction.unsupported_with("registers of two banks"));
    }
    let operation = operation::vector(mov).ok_or_else(|| instruction.unsupported())?;
    let forward = Form::of(instruction, &operation)?;
    let backward = Form::new(vec![forward.target], forward.fields[0]);
    Ok(forward.build(instruction, operation)?.paired_with(backward.build_named(instruction, mov)?))
}

/// The truth table is stored in the bits that otherwise hold the float modifiers.
fn truth_table(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let table =
        instruction.bits(60, 59) << 6 | instruction.bits(10, 8) << 3 | instruction.bits(63, 61);
    let operation =
        operation::with_truth_table(name, table).ok_or_else(|| instruction.unsupported())?;
    let mut form = Form::of(instruction, &operation)?;
    form.fields.iter_mut().for_each(|field| (field.abs, field.neg) = (false, false));
    form.build(instruction, operation).map(Action::Alu)
}

fn eight_bit_float(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let operation = float8::find(name, instruction.chip.float8_dialect())
        .ok_or_else(|| instruction.unsupported())?;
    let mut form = Form::of(instruction, &operation)?;
    if form.clamp && instruction.chip.is_gfx1250() {
        return Err(instruction.unsupported_with("clamp"));
    }
    // With no SDWA, gfx12 picks the source's byte by two bits of `op_sel`.
    let reads_byte = name.starts_with("cvt_f32") || name.starts_with("cvt_f16");
    if reads_byte && instruction.encoding == Encoding::Vop3 {
        let byte = instruction.bits(11, 11) << 1 | instruction.bits(12, 12);
        form.fields[0].part = Part::byte(byte, OtherBits::Zero);
    }
    form.build(instruction, operation).map(Action::Alu)
}

//! Packed arithmetic, mixed precision and dot products: the VOP3P encoding.
//!
//! A packed instruction is an ordinary operation done twice, once for each half of its target.

use super::form::{Form, first_source};
use super::operand::{Operand, ZERO};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Part;
use crate::vgpu::isa::operation::dot::{self, PackedModifiers};
use crate::vgpu::isa::operation::types::Type;
use crate::vgpu::isa::operation::{self, float8};

/// For each source, the bit that selects the half it gives to the low result, and to the high one.
const SELECT_BITS: [[u32; 3]; 2] = [[11, 12, 13], [59, 60, 14]];
/// For each source, the bit that negates it for the low result, and for the high one.
const NEGATE_BITS: [[u32; 3]; 2] = [[61, 62, 63], [8, 9, 10]];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let mut form = plain_form(instruction);
    if let Some(name) = name.strip_prefix("pk_") {
        let half = |high| half_form(instruction, name, high).build_named(instruction, name);
        return Ok(half(false)?.paired_with(half(true)?));
    }
    match name {
        "accvgpr_read_b32" => form.fields[0] = Operand::agpr(instruction.bits(39, 32)),
        "accvgpr_write_b32" => form.target = Operand::agpr(instruction.bits(7, 0)),
        _ if name.starts_with("dot4_f32") => {
            let operation = float8::find(name, instruction.chip.float8_dialect());
            let operation = operation.ok_or_else(|| instruction.unsupported())?;
            [form.fields[2].neg, form.fields[2].abs] = NEGATE_BITS.map(|it| instruction.bit(it[2]));
            return Ok(Action::Alu(form.build(instruction, operation)?));
        }
        _ if name.starts_with("dot") => return dot_product(instruction, name),
        _ => return mixed(instruction, name),
    }
    form.build_named(instruction, "mov_b32").map(Action::Alu)
}

/// `pk_fmac_f16`, the one packed instruction in VOP2.
pub fn decode_short(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    if instruction.is_promoted {
        return Err(instruction.unsupported_with("the VOP3 encoding"));
    }
    let half = |high| {
        let select = |operand| select_half(operand, high);
        let first = first_source(instruction, instruction.bits(8, 0));
        let [second, target] = [9, 17].map(|low| Operand::vgpr(instruction.bits(low + 7, low)));
        Form::new(vec![select(first), select(second)], select(target))
            .build_named(instruction, name.trim_start_matches("pk_"))
    };
    Ok(half(false)?.paired_with(half(true)?))
}

fn plain_form(instruction: &Instruction) -> Form {
    let [first, second, third] = instruction.long_sources();
    let fields = vec![first_source(instruction, first), Operand::new(second), Operand::new(third)];
    let mut form = Form::new(fields, Operand::vgpr(instruction.bits(7, 0)));
    form.clamp = instruction.bit(15);
    form
}

fn half_form(instruction: &Instruction, name: &str, high: bool) -> Form {
    let select = if name.ends_with("32") { select_register } else { select_half };
    let mut form = plain_form(instruction);
    // Each half of a move has a source of its own, and both use the low selectors.
    let is_move = name == "mov_b32";
    let selectors = SELECT_BITS[usize::from(high && !is_move)];
    for (index, field) in form.fields.iter_mut().enumerate() {
        *field = select(*field, instruction.bit(selectors[index]));
        field.neg = instruction.bit(NEGATE_BITS[usize::from(high)][index]);
    }
    if is_move && high {
        form.fields.remove(0);
    }
    form.target = select(form.target, high);
    form
}

fn select_half(operand: Operand, high: bool) -> Operand {
    Operand { part: Part::half(high), ..operand }
}

/// The halves of a 64-bit operand are two registers. A constant has only its sign in the upper one.
fn select_register(operand: Operand, high: bool) -> Operand {
    const MINUS_ONE: u32 = 193;
    Operand::new(match operand.code {
        code if !high => code,
        code if code < ZERO || operand.as_vgpr().is_some() => code + 1,
        MINUS_ONE..=208 => MINUS_ONE,
        _ => ZERO,
    })
}

/// `fma_mix` and `mad_mix` compute in `f32`, and each source and the result may have 16 bits.
fn mixed(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let (stem, result) = name.split_once("_mix").ok_or_else(|| instruction.unsupported())?;
    let mut operation =
        operation::vector(&format!("{stem}_f32")).ok_or_else(|| instruction.unsupported())?;
    let half = if result.ends_with("bf16") { Type::BF16 } else { Type::F16 };
    let mut form = plain_form(instruction);
    for (index, (field, ty)) in form.fields.iter_mut().zip(&mut operation.sources).enumerate() {
        if instruction.bit(SELECT_BITS[1][index]) {
            *field = select_half(*field, instruction.bit(SELECT_BITS[0][index]));
            *ty = half;
        }
        [field.neg, field.abs] = NEGATE_BITS.map(|bits| instruction.bit(bits[index]));
    }
    if !result.starts_with("_f32") {
        form.target = select_half(form.target, result.starts_with("hi"));
        operation.result = Some(half);
    }
    form.build(instruction, operation).map(Action::Alu)
}

fn dot_product(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let modifiers = [0, 1].map(|source| PackedModifiers {
        from_high: SELECT_BITS.map(|bits| instruction.bit(bits[source])),
        negated: NEGATE_BITS.map(|bits| instruction.bit(bits[source])),
    });
    let operation =
        dot::with_modifiers(name, modifiers).ok_or_else(|| instruction.unsupported())?;
    let mut form = plain_form(instruction);
    form.fields[2].neg = operation.sources[2].is_float() && instruction.bit(NEGATE_BITS[0][2]);
    form.build(instruction, operation).map(Action::Alu)
}

//! The scaled and the stochastic conversions, whose names say all but which part of a register.

use super::matrix::place;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::matrix::conversion::Conversion;
use crate::vgpu::isa::matrix::element::Element;
use crate::vgpu::isa::matrix::operand::{Operand, Place};
use crate::vgpu::isa::operation::types::Type;

/// Where the exponent of an `f32` starts. The rest of a scale is ignored.
pub const EXPONENT: usize = 23;

/// For a name such as `cvt_scalef32_sr_pk32_fp6_f16`.
pub fn decode(instruction: &Instruction, name: &str) -> Result<Conversion, Halt> {
    let words: Vec<&str> = name.split('_').collect();
    let element = |word| Element::parse(word, instruction.chip.float8_dialect());
    let mut elements = words.iter().filter_map(|word| element(word));
    let (Some(to), Some(from)) = (elements.next(), elements.next()) else {
        return Err(instruction.unsupported());
    };
    if instruction.extension.is_some() || instruction.bit(15) {
        return Err(instruction.unsupported_with("DPP or clamp"));
    }
    let is_stochastic = words.contains(&"sr");
    let (count, sources) = match words[words.len() - 3] {
        // Only this one has no field to spare for a second source.
        "pk" if is_stochastic && words.contains(&"scalef32") => (2, 1),
        "pk" if from == Element::F32 => (2, 2),
        "pk" => (2, 1),
        "2xpk16" => (32, 2),
        word => (word.strip_prefix("pk").and_then(|count| count.parse().ok()).unwrap_or(1), 1),
    };

    let mut fields = (0..).zip(instruction.banked_sources());
    let mut next = |element: Element, ty, first_bit| {
        let (number, code) = fields.next().ok_or_else(|| instruction.illegal())?;
        let operand = Operand::new(place(instruction, code, ty)?, element);
        let (abs, neg) = (instruction.bit(8 + number), instruction.bit(61 + number));
        Ok::<_, Halt>(Operand { first_bit, abs, negated: [neg; 2], ..operand })
    };
    let source_part = part(count / sources * from.bits(), instruction.bits(12, 11));
    let sources = (0..sources).map(|_| next(from, from.as_type(), source_part));
    let sources = sources.collect::<Result<_, _>>()?;
    let word = Element::Integer { bits: 32, is_signed: true };
    let seed = is_stochastic.then(|| next(word, Type::U32, 0)).transpose()?;
    let is_scaled = words.contains(&"scalef32");
    let scale = is_scaled.then(|| next(Element::PowerOfTwo, Type::F32, EXPONENT)).transpose()?;
    let target_part = match count * to.bits() {
        16 => part(16, instruction.bits(14, 14)),
        bits => part(bits, instruction.bits(14, 13)),
    };
    let target = Operand::new(Place::Registers(instruction.vgpr_at(0)), to);
    // A scale has no sign, so its modifiers change nothing.
    let scale = scale.map(|scale| Operand { negated: [false; 2], ..scale });
    Ok(Conversion {
        count,
        sources,
        seed,
        scale,
        target: Operand { first_bit: target_part, ..target },
    })
}

/// The first bit of an operand of so many bits, given its bits of `op_sel`.
fn part(bits: usize, selector: u32) -> usize {
    if bits < 32 { bits * selector as usize % 32 } else { 0 }
}

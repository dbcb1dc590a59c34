//! The instructions of the matrix cores. Each design has its own use for VOP3P's modifiers.

use super::conversion::EXPONENT;
use super::operand::{Operand as Field, V0};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{Gfx11, Gfx12};
use crate::vgpu::isa::encoding::{Instruction, ScalePrefix};
use crate::vgpu::isa::machine::wave::AGPR0;
use crate::vgpu::isa::matrix::element::Element;
use crate::vgpu::isa::matrix::layout::{Family, Layout};
use crate::vgpu::isa::matrix::operand::{Operand, Place};
use crate::vgpu::isa::matrix::shape::Shape;
use crate::vgpu::isa::matrix::{Broadcast, Denormals, Index, Product, Scale};
use crate::vgpu::isa::operation::small_float::Format;
use crate::vgpu::isa::operation::types::Type;

const STEMS: [&str; 4] = ["mfma_", "smfmac_", "wmma_", "swmmac_"];

/// What `f8f6f4` can stand for, by the value of a modifier.
const FORMATS: [Format; 5] = [Format::FP8, Format::BF8, Format::FP6, Format::BF6, Format::FP4];
const SCALE_FORMATS: [Element; 3] =
    [Element::PowerOfTwo, Element::Small(Format::E5M3), Element::Small(Format::FP8)];

/// For each value of `blgp`, the group of 16 lanes from which each group takes its part of B.
const LANE_GROUP_PATTERNS: [[usize; 4]; 8] =
    [[0, 1, 2, 3], [0, 1, 0, 1], [2, 3, 2, 3], [1, 2, 3, 0], [0; 4], [1; 4], [2; 4], [3; 4]];

pub fn is_product(name: &str) -> bool {
    STEMS.iter().any(|stem| name.starts_with(stem))
}

pub fn decode(instruction: &Instruction, name: &str) -> Result<Product, Halt> {
    let chip = instruction.chip;
    let family = match chip.generation {
        Gfx12 if chip.is_gfx1250() => Family::Gfx1250,
        Gfx12 => Family::Gfx12,
        Gfx11 => Family::Gfx11,
        _ => Family::Cdna,
    };
    // The published layouts of gfx1250's sparse forms contradict each other.
    let shape = Shape::parse(name, chip.float8_dialect())
        .filter(|shape| !(shape.is_sparse && family == Family::Gfx1250));
    let mut shape = shape.ok_or_else(|| instruction.unsupported())?;
    if name.ends_with("f8f6f4") {
        [shape.a, shape.b] = formats(instruction, family).ok_or_else(|| instruction.illegal())?;
    }
    let mut product = unmodified(instruction, family, shape)?;
    match family {
        Family::Cdna => add_mfma_modifiers(instruction, name, &mut product),
        _ => add_wmma_modifiers(instruction, &mut product),
    }
    if let Some(prefix) = instruction.scales {
        let [of_a, of_b] = [0, 1].map(|side| scale(instruction, prefix, &shape, side));
        product.scales = Some([of_a?, of_b?]);
    }
    Ok(product)
}

pub fn place(instruction: &Instruction, code: u32, ty: Type) -> Result<Place, Halt> {
    Ok(match Field::new(code).as_vgpr() {
        Some(register) => Place::Registers(register),
        None => Place::Scalar(instruction.scalar(code, ty)?),
    })
}

fn formats(instruction: &Instruction, family: Family) -> Option<[Element; 2]> {
    let [a, b] = match family {
        Family::Cdna => [instruction.bits(10, 8), instruction.bits(63, 61)],
        _ => [instruction.bits(13, 11), instruction.bits(14, 14) << 2 | instruction.bits(60, 59)],
    };
    Some([*FORMATS.get(a as usize)?, *FORMATS.get(b as usize)?].map(Element::Small))
}

fn unmodified(instruction: &Instruction, family: Family, shape: Shape) -> Result<Product, Halt> {
    let [a, b, third] = instruction.banked_sources();
    let operand = |code: u32, element: Element, is_agpr: bool| {
        let bank = if family == Family::Cdna && is_agpr && code >= V0 { AGPR0 as u32 } else { 0 };
        let operand = Operand::new(place(instruction, code + bank, element.as_type())?, element);
        let stride = if code < V0 { 0 } else { operand.stride };
        Ok::<_, Halt>(Operand { stride, ..operand })
    };
    let sums_in_agprs = instruction.chip.has_separate_accumulators() || instruction.bit(15);
    let target = V0 + instruction.vgpr_at(0) as u32;
    let index = Index { place: place(instruction, third, Type::U32)?, set: 0 };
    Ok(Product {
        family,
        shape,
        a: operand(a, shape.a, instruction.bit(59))?,
        b: operand(b, shape.b, instruction.bit(60))?,
        c: operand(if shape.is_sparse { target } else { third }, shape.c, sums_in_agprs)?,
        d: operand(target, shape.d, sums_in_agprs)?,
        index: shape.is_sparse.then_some(index),
        scales: None,
        broadcast: Broadcast { blocks: 1, from: 0 },
        denormals: Denormals::Kept,
        clamp: false,
    })
}

fn add_mfma_modifiers(instruction: &Instruction, name: &str, product: &mut Product) {
    let [cbsz, abid, blgp] =
        [(10, 8), (14, 11), (63, 61)].map(|(high, low)| instruction.bits(high, low) as usize);
    let is_cdna3 = instruction.chip.instruction_set.is_cdna3_or_later();
    if let Some(index) = &mut product.index {
        index.set = if cbsz % 4 == 0 { abid } else { 0 };
    } else if product.shape.a == Element::F64 {
        for (bit, operand) in
            [&mut product.a, &mut product.b, &mut product.c].into_iter().enumerate()
        {
            operand.negated = [is_cdna3 && blgp >> bit & 1 == 1; 2];
        }
    } else if !name.ends_with("f8f6f4") {
        let blocks = product.shape.blocks.min(1 << cbsz);
        product.broadcast = Broadcast { blocks, from: abid % blocks };
        product.b.lane_groups = LANE_GROUP_PATTERNS[blgp];
    }
    let is_cdna2 = instruction.chip.is_cdna2_or_later() && !is_cdna3;
    product.denormals = match product.shape.a {
        Element::F32 => Denormals::ByMode,
        Element::F16 | Element::Bf16 if is_cdna2 => Denormals::Flushed,
        _ => Denormals::Kept,
    };
}

fn add_wmma_modifiers(instruction: &Instruction, product: &mut Product) {
    let [neg_lo, neg_hi] = [61, 8].map(|low| [0, 1, 2].map(|source| instruction.bit(low + source)));
    for (source, operand) in [&mut product.a, &mut product.b].into_iter().enumerate() {
        match &mut operand.element {
            Element::Integer { is_signed, .. } => *is_signed = neg_lo[source],
            Element::F16 | Element::Bf16 => operand.negated = [neg_lo[source], neg_hi[source]],
            Element::F32 => operand.negated = [neg_lo[source]; 2],
            _ => {}
        }
    }
    let is_integer = matches!(product.shape.d, Element::Integer { .. });
    product.clamp = is_integer && instruction.bit(15);
    match &mut product.index {
        Some(index) => index.set = instruction.bits(12, 11) as usize,
        None if !is_integer => (product.c.negated, product.c.abs) = ([neg_lo[2]; 2], neg_hi[2]),
        None => {}
    }
    // gfx11 gives a sum of 16 bits a whole register, and uses one half of that.
    if product.family == Family::Gfx11 && product.shape.d.bits() == 16 {
        for operand in [&mut product.c, &mut product.d].into_iter().filter(|it| it.stride != 0) {
            (operand.stride, operand.first_bit) = (32, 16 * usize::from(instruction.bit(13)));
        }
    }
}

/// The scale of A for `side` 0, and of B for 1.
fn scale(
    instruction: &Instruction,
    ScalePrefix { code, is_fine }: ScalePrefix,
    shape: &Shape,
    side: u32,
) -> Result<Scale, Halt> {
    let place = place(instruction, code.bits(40 + 9 * side, 32 + 9 * side), Type::F32)?;
    let (operand, layout, constant_bit) = if instruction.chip.is_gfx1250() {
        let (format, in_upper_lanes) = match side {
            0 => (code.bits(62, 61), code.bit(11) && shape.m == shape.n),
            _ => (code.bits(9, 8), code.bit(59)),
        };
        let element = *SCALE_FORMATS.get(format as usize).ok_or_else(|| instruction.illegal())?;
        (Operand::new(place, element), Layout::in_one_half(in_upper_lanes), 0)
    } else {
        let byte = code.bits(59 + side, 59 + side) << 1 | code.bits(11 + side, 11 + side);
        let operand = Operand::new(place, Element::PowerOfTwo);
        (
            Operand { first_bit: 8 * byte as usize, ..operand },
            Layout::side_by_side(shape.m),
            EXPONENT,
        )
    };
    let operand = match place {
        Place::Registers(_) => operand,
        Place::Scalar(_) => Operand { first_bit: constant_bit, stride: 0, ..operand },
    };
    Ok(Scale { operand, layout, span: if is_fine { 16 } else { 32 } })
}

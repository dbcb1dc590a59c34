//! The data share instructions.

use super::crossbar;
use super::lds_fields::Fields;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::spaces::Location;
use crate::vgpu::isa::machine::transfer::{Transfer, Width};
use crate::vgpu::isa::machine::wave::{M0, Wave};
use crate::vgpu::isa::machine::{Step, no_effect};
use crate::vgpu::isa::operation::atomic::Atomic;

/// The parts of a mnemonic that mean "two addresses". Each comes with the number of elements that
/// one unit of its offsets stands for.
const PAIRS: [(&str, u32); 4] =
    [("2st64_", 64), ("_2addr_stride64_", 64), ("2_", 1), ("_2addr_", 1)];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Step, Halt> {
    let generation = instruction.chip.generation;
    if generation < Gfx12 && instruction.bit(if instruction.chip.is_rdna() { 17 } else { 16 }) {
        return Err(instruction.unsupported_with("the global data share"));
    }
    let [first, second, target] = [40, 48, 56].map(|low| instruction.data_register(low, 25));
    let fields = Fields {
        address: instruction.vgpr_at(32),
        offset: instruction.bits(15, 0),
        data: [first, second],
        target,
    };
    let step = match name {
        "nop" => Some(no_effect()),
        "swizzle_b32" => Some(crossbar::swizzle(generation, fields)),
        "permute_b32" | "bpermute_b32" | "bpermute_fi_b32" => {
            Some(crossbar::permute(generation, name, fields))
        }
        _ => pair(instruction, name, fields).or_else(|| {
            Some(transfer(name, fields)?.into_step(move |wave, _, lane| {
                locate(generation, wave, fields.address_of(wave, lane, fields.offset))
            }))
        }),
    };
    step.ok_or_else(|| instruction.unsupported())
}

/// On gfx8, `m0` limits how much of LDS can be reached.
fn locate(generation: Generation, wave: &Wave, offset: u32) -> Location {
    if generation == Gfx8 && offset >= wave.sgpr(M0) {
        Location::NOWHERE
    } else {
        Location::Lds(offset)
    }
}

fn transfer(name: &str, Fields { data, target, .. }: Fields) -> Option<Transfer> {
    Some(match name.split_once('_')? {
        ("load", width) => Transfer::Load { width: Width::parse(width)?, to: target },
        ("store", width) => Transfer::Store { width: Width::parse(width)?, from: data[0] },
        _ => Transfer::Atomic {
            atomic: Atomic::find(&name.replace("_rtn", ""))?,
            data,
            old_to: name.contains("_rtn").then_some(target),
        },
    })
}

/// Two transfers, each with its own half of the offset field.
fn pair(instruction: &Instruction, name: &str, fields: Fields) -> Option<Step> {
    let (marker, elements) = PAIRS.into_iter().find(|(marker, _)| name.contains(marker))?;
    let name = name.replacen(marker, "_", 1);
    let first = transfer(&name, fields)?;
    let target = fields.target + first.bytes() / 4;
    let second = transfer(&name, Fields { data: [fields.data[1]; 2], target, ..fields })?;
    let unit_bytes = elements * first.bytes() as u32;
    let offsets =
        [fields.offset.bits(7, 0), fields.offset.bits(15, 8)].map(|units| units * unit_bytes);
    let generation = instruction.chip.generation;
    Some(Box::new(move |wave, unit| {
        wave.active_lanes().try_for_each(|lane| {
            let at = |offset| locate(generation, wave, fields.address_of(wave, lane, offset));
            let locations = offsets.map(at);
            first.run(wave, &mut unit.spaces, lane, locations[0])?;
            second.run(wave, &mut unit.spaces, lane, locations[1])
        })
    }))
}

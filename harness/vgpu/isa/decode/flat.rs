//! Flat, global and scratch memory instructions.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::{Instruction, Segment};
use crate::vgpu::isa::machine::spaces::{Location, SCRATCH_BASE};
use crate::vgpu::isa::machine::transfer::{Transfer, Width};
use crate::vgpu::isa::machine::wave::{HIDDEN_FLAT_SCRATCH, NAMED_FLAT_SCRATCH, Sgpr, Vgpr, Wave};
use crate::vgpu::isa::machine::{Step, no_effect};
use crate::vgpu::isa::operation::atomic::Atomic;

/// The scalar address field's value for "none" on gfx9, and for "no address at all" on gfx10.
const OFF: u32 = 0x7f;

pub fn decode(instruction: &Instruction, segment: Segment, name: &str) -> Result<Step, Halt> {
    if matches!(name, "inv" | "wb" | "wbinv") {
        return Ok(no_effect());
    }
    let fields = Fields::of(instruction, segment);
    let transfer = match fields.loads_into_lds {
        true => load_into_lds(&name.replace("_lds", ""), fields.offset as u32),
        false => transfer(name, fields.data, fields.target, fields.returns),
    };
    let transfer = transfer.ok_or_else(|| instruction.unsupported())?;
    let Fields { vector, scalar, offset, .. } = fields;
    let generation = instruction.chip.generation;

    Ok(match (segment, scalar) {
        (Segment::Global, Some(base)) => transfer.into_step(move |wave, _, lane| {
            let address = wave.sgpr_pair(base).wrapping_add(wave.vgpr(vector)[lane].into());
            Location::Global(address.wrapping_add_signed(offset))
        }),
        (Segment::Global, None) => transfer.into_step(move |wave, _, lane| {
            Location::Global(wave.lane_pair(vector, lane).wrapping_add_signed(offset))
        }),
        (Segment::Scratch, _) => transfer.into_step(move |wave, _, lane| {
            let own = if fields.adds_vector { wave.vgpr(vector)[lane] } else { 0 };
            let shared = scalar.map_or(0, |index| wave.sgpr(index));
            scratch_location(
                generation,
                wave,
                lane,
                own.wrapping_add(shared).wrapping_add(offset as u32),
            )
        }),
        (Segment::Generic, _) => transfer.into_step(move |wave, unit, lane| {
            let address = wave.lane_pair(vector, lane).wrapping_add_signed(offset);
            let is_in = |aperture: u64| address >> 32 == aperture >> 32;
            if is_in(unit.spaces.apertures.lds) {
                Location::Lds(address as u32)
            } else if is_in(unit.spaces.apertures.scratch) {
                scratch_location(generation, wave, lane, address as u32)
            } else {
                Location::Global(address)
            }
        }),
    })
}

/// What a flat or buffer instruction moves. An atomic's second operand follows its first.
pub fn transfer(name: &str, data: Vgpr, target: Vgpr, returns: bool) -> Option<Transfer> {
    Some(match name.split_once('_')? {
        ("load", width) => Transfer::Load { width: Width::parse(width)?, to: target },
        ("store", width) => Transfer::Store { width: Width::parse(width)?, from: data },
        ("atomic", name) => {
            let atomic = Atomic::find(name)?;
            let data = [data, data + atomic.bytes() / 4];
            Transfer::Atomic { atomic, data, old_to: returns.then_some(target) }
        }
        _ => return None,
    })
}

pub fn load_into_lds(name: &str, offset: u32) -> Option<Transfer> {
    Some(Transfer::LoadIntoLds { width: Width::parse(name.strip_prefix("load_")?)?, offset })
}

/// A byte of the lane's own scratch, found through `FLAT_SCRATCH`.
fn scratch_location(generation: Generation, wave: &Wave, lane: usize, offset: u32) -> Location {
    let wave_base = match generation {
        // The upper word counts 256 bytes from the start of the queue's scratch.
        Gfx8 => SCRATCH_BASE + 256 * u64::from(wave.sgpr(NAMED_FLAT_SCRATCH + 1)),
        Gfx9 => wave.sgpr_pair(NAMED_FLAT_SCRATCH),
        Gfx10 | Gfx11 | Gfx12 => wave.sgpr_pair(HIDDEN_FLAT_SCRATCH),
    };
    let base = wave_base.wrapping_add(4 * lane as u64);
    Location::Interleaved { base, offset, stride: 4 * wave.lanes as u32 }
}

#[derive(Clone, Copy)]
struct Fields {
    vector: Vgpr,
    /// For scratch, whether `vector` is part of the address.
    adds_vector: bool,
    scalar: Option<Sgpr>,
    offset: i64,
    data: Vgpr,
    target: Vgpr,
    returns: bool,
    loads_into_lds: bool,
}

impl Fields {
    fn of(instruction: &Instruction, segment: Segment) -> Self {
        let (code, chip) = (instruction.code, instruction.chip);
        let scalar =
            |code| (code != OFF && !instruction.is_null(code)).then(|| instruction.sgpr(code));
        if chip.generation == Gfx12 {
            return Self {
                vector: instruction.vgpr_at(64),
                adds_vector: code.bit(49),
                scalar: scalar(code.bits(6, 0)),
                offset: code.signed_bits(95, 72),
                data: instruction.vgpr_at(55),
                target: instruction.vgpr_at(32),
                returns: code.bit(52),
                loads_into_lds: false,
            };
        }
        let scalar_code = code.bits(54, 48);
        Self {
            vector: instruction.vgpr_at(32),
            adds_vector: match chip.generation {
                Gfx9 if chip.has_architected_scratch() => code.bit(13),
                Gfx8 | Gfx9 => scalar_code == OFF,
                Gfx10 => instruction.is_null(scalar_code),
                Gfx11 | Gfx12 => code.bit(55),
            },
            scalar: scalar(scalar_code),
            offset: match (chip.generation, segment) {
                (Gfx8, _) => 0,
                (Gfx10, Segment::Generic) => code.bits(10, 0).into(),
                (Gfx10, _) => code.signed_bits(11, 0),
                (_, Segment::Generic) => code.bits(11, 0).into(),
                _ => code.signed_bits(12, 0),
            },
            data: instruction.data_register(40, 55),
            target: instruction.data_register(56, 55),
            returns: code.bit(if chip.generation == Gfx11 { 14 } else { 16 }),
            // gfx942 uses this bit for scratch addressing, and has separate opcodes for these loads.
            loads_into_lds: match chip.has_architected_scratch() {
                true => instruction.mnemonic.contains("_lds_"),
                false => chip.generation > Gfx8 && code.bit(13),
            },
        }
    }
}

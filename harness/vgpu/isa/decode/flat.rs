//! Flat, global and scratch memory instructions.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::action::address::Address;
use crate::vgpu::isa::action::gfx1250_address::Gfx1250Address;
use crate::vgpu::isa::action::lds::AsyncCopy;
use crate::vgpu::isa::action::transfer::{Transfer, Width};
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::{Instruction, Segment};
use crate::vgpu::isa::machine::wave::{Sgpr, Vgpr};
use crate::vgpu::isa::matrix::transpose::{Transpose, TransposingLoad};
use crate::vgpu::isa::operation::atomic::Atomic;

/// The scalar address field's value for "none" on gfx9, and for "no address at all" on gfx10.
const OFF: u32 = 0x7f;

pub fn decode(instruction: &Instruction, segment: Segment, name: &str) -> Result<Action, Halt> {
    if matches!(name, "inv" | "wb" | "wbinv") {
        return Ok(Action::Fence);
    }
    if name.starts_with("prefetch") {
        return Ok(Action::Nothing);
    }
    if let Some(transpose) = Transpose::named(instruction.mnemonic) {
        let access = access(instruction, segment, transpose.load)?;
        let target = Fields::of(instruction, segment).target;
        return Ok(Action::TransposingLoad(Box::new(TransposingLoad {
            transpose,
            access,
            target,
        })));
    }
    if let Some((direction, rest)) = name.split_once("_async_") {
        let width = rest.rsplit('_').next().unwrap_or_default();
        return async_copy(
            instruction,
            access(instruction, segment, &format!("{direction}_{width}"))?,
        );
    }
    // Nothing here sleeps until memory changes, so a load has nothing to monitor.
    access(instruction, segment, &name.replace("_monitor", "")).map(Action::Access)
}

/// The register that an ordinary access would load or store holds the address in LDS.
fn async_copy(
    instruction: &Instruction,
    Access { address, transfer }: Access,
) -> Result<Action, Halt> {
    let offset = instruction.code.signed_bits(95, 72) as u32;
    let in_lds = |vector| Address::Lds { vector, offset, is_limited: false };
    let (from, to) = match transfer {
        Transfer::Load { to, .. } => (address, in_lds(to)),
        Transfer::Store { from, .. } => (in_lds(from), address),
        _ => return Err(instruction.unsupported()),
    };
    Ok(Action::AsyncCopy(Box::new(AsyncCopy { from, to, bytes: transfer.bytes() })))
}

fn access(instruction: &Instruction, segment: Segment, name: &str) -> Result<Access, Halt> {
    let fields = Fields::of(instruction, segment);
    let transfer = match fields.loads_into_lds {
        true => {
            load_into_lds(&name.replace("_lds", "").replace("_addtid", ""), fields.offset as u32)
        }
        false => transfer(&name.replace("_addtid", ""), fields.data, fields.target, fields.returns),
    };
    let transfer = transfer.ok_or_else(|| instruction.unsupported())?;
    let Fields { vector, scalar, offset, .. } = fields;
    let generation = instruction.chip.generation;
    let is_scaled = instruction.bit(48);
    let is_as_on_gfx12 = match segment {
        Segment::Global => scalar.is_none(),
        Segment::Scratch => !(is_scaled && fields.adds_vector),
        Segment::Generic => false,
    };
    let address = match segment {
        _ if name.contains("_addtid") => match scalar {
            Some(_) => Address::ByLane { base: scalar, offset },
            None => return Err(instruction.unsupported_with("no base")),
        },
        _ if instruction.chip.is_gfx1250() && !is_as_on_gfx12 => {
            let scale = if is_scaled { transfer.bytes() as u32 } else { 1 };
            Address::Gfx1250(Gfx1250Address::Flat { segment, vector, scalar, scale, offset })
        }
        Segment::Global => Address::Global { vector, base: scalar, offset },
        Segment::Generic => Address::Generic { generation, vector, offset },
        Segment::Scratch => {
            let vector = fields.adds_vector.then_some(vector);
            Address::Scratch { generation, vector, scalar, offset: offset as u32 }
        }
    };
    Ok(Access { address, transfer })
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

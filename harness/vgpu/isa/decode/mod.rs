//! From an instruction's fields to what it does.

mod buffer;
mod control;
mod conversion;
mod cross_lane;
mod flat;
mod form;
mod hardware_register;
mod lds;
mod matrix;
mod operand;
mod packed;
mod scalar;
mod scalar_memory;
mod vector;
mod wait;

pub use self::operand::{FLOAT_CONSTANTS, float_constant};
use super::Halt;
use super::action::Action;
use super::action::access::Access;
use super::action::transfer::Transfer;
use super::chip::Generation;
use super::encoding::{Encoding, Instruction};

/// AMD has respelled many mnemonics without changing their meaning. These rules give each
/// one a single spelling.
const RESPELLINGS: [(&str, &str); 21] = [
    ("_dual_", "_"),
    ("_mad_nc", "_madnc"),
    ("_nc_", "_"),
    ("_num_", "_"),
    ("_not0", "n1"),
    ("_not1", "n2"),
    ("_dx9_zero", "_legacy"),
    ("_add_co_ci", "_addc_co"),
    ("_sub_co_ci", "_subb_co"),
    ("_subrev_co_ci", "_subbrev_co"),
    ("_mad_co", "_mad"),
    ("_pk_rtz", "_pkrtz"),
    ("_pk_norm", "_pknorm"),
    ("_f32_ubyte0", "_byte0_f32_u32"),
    ("_f32_ubyte1", "_byte1_f32_u32"),
    ("_f32_ubyte2", "_byte2_f32_u32"),
    ("_f32_ubyte3", "_byte3_f32_u32"),
    ("_pc_i64", "pc_b64"),
    ("_call_i64", "_call_b64"),
    ("ds_read", "ds_load"),
    ("ds_write", "ds_store"),
];

/// On gfx8 these write a carry. Later chips give the names to instructions that do not.
const GFX8_CARRIES: [&str; 6] =
    ["v_add_u32", "v_sub_u32", "v_subrev_u32", "v_addc_u32", "v_subb_u32", "v_subbrev_u32"];

pub fn decode(instruction: &Instruction) -> Result<Action, Halt> {
    if instruction.is_skipped() {
        return Ok(Action::Nothing);
    }
    let mut action = by_encoding(instruction, &name_of(instruction, instruction.mnemonic))?;
    if let Action::Access(Access { transfer: Transfer::Load { width, .. }, .. }) = &mut action
        && instruction.chip.loads_whole_registers
    {
        width.clear_other_bits();
    }
    Ok(action)
}

fn by_encoding(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    match instruction.encoding {
        Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk | Encoding::Sopp => {
            control::decode(instruction, name)
                .or_else(|| hardware_register::decode(instruction, name))
                .unwrap_or_else(|| scalar::decode(instruction, name))
        }
        Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc | Encoding::Vop3 => {
            if name.starts_with("pk_") {
                return packed::decode_short(instruction, name);
            }
            if name.starts_with("cvt_scalef32") || name.starts_with("cvt_sr") {
                return Ok(Action::Conversion(Box::new(conversion::decode(instruction, name)?)));
            }
            cross_lane::decode(instruction, name)
                .unwrap_or_else(|| vector::decode(instruction, name))
        }
        Encoding::Vop3p if matrix::is_product(name) => {
            Ok(Action::Product(Box::new(matrix::decode(instruction, name)?)))
        }
        Encoding::Vop3p => packed::decode(instruction, name),
        Encoding::Vopd | Encoding::Vopd3 => {
            let partner = name_of(instruction, instruction.partner.unwrap_or_default());
            vector::decode_dual(instruction, [name, &partner])
        }
        Encoding::Smem => scalar_memory::decode(instruction, name),
        Encoding::Ds => lds::decode(instruction, name),
        Encoding::Buffer => buffer::decode(instruction, name),
        Encoding::Flat(segment) => flat::decode(instruction, segment, name),
    }
}

/// The mnemonic after [`RESPELLINGS`], without its first word, which only names the unit.
fn name_of(instruction: &Instruction, mnemonic: &str) -> String {
    let mut name = mnemonic.to_owned();
    for (from, to) in RESPELLINGS.iter().filter(|(from, _)| mnemonic.contains(from)) {
        name = name.replace(from, to);
    }
    if instruction.chip.generation == Generation::Gfx8 && GFX8_CARRIES.contains(&mnemonic) {
        name = name.replace("_u32", "_co_u32");
    }
    name.split_once('_').map(|(_, rest)| rest.into()).unwrap_or_default()
}

//! The data share instructions.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::action::address::Address;
use crate::vgpu::isa::action::crossbar::{Crossbar, Route};
use crate::vgpu::isa::action::lds::Tally;
use crate::vgpu::isa::action::transfer::{Transfer, Width};
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::wave::Vgpr;
use crate::vgpu::isa::matrix::transpose::{Transpose, TransposingLoad};
use crate::vgpu::isa::operation::atomic::Atomic;

/// The parts of a mnemonic that mean "two addresses". Each comes with the number of elements that
/// one unit of its offsets stands for.
const PAIRS: [(&str, u32); 4] =
    [("2st64_", 64), ("_2addr_stride64_", 64), ("2_", 1), ("_2addr_", 1)];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    let generation = instruction.chip.generation;
    if generation < Gfx12 && instruction.bit(if instruction.chip.is_rdna() { 17 } else { 16 }) {
        return Err(instruction.unsupported_with("the global data share"));
    }
    let fields = Fields::of(instruction);
    let action = match name {
        "nop" => Some(Action::Nothing),
        "swizzle_b32" | "permute_b32" | "bpermute_b32" | "bpermute_fi_b32" => {
            Some(Action::Crossbar(fields.crossbar(name)))
        }
        "append" | "consume" => {
            let atomic = Atomic::find(if name == "append" { "add_u32" } else { "sub_u32" });
            let Fields { offset, target, .. } = fields;
            atomic.map(|atomic| Action::Tally(Tally { atomic, offset, target }))
        }
        "load_addtid_b32" | "store_addtid_b32" => {
            let address = Address::ByLane { base: None, offset: fields.offset.into() };
            let access = fields.access(&name.replace("_addtid", ""));
            access.map(|access| Action::Access(Access { address, ..access }))
        }
        _ if let Some(transpose) = Transpose::named(instruction.mnemonic) => {
            let load = |access| TransposingLoad { transpose, access, target: fields.target };
            fields.access(transpose.load).map(|it| Action::TransposingLoad(Box::new(load(it))))
        }
        _ => fields.two_accesses(name).or_else(|| fields.access(name).map(Action::Access)),
    };
    action.ok_or_else(|| instruction.unsupported())
}

#[derive(Clone, Copy)]
struct Fields {
    generation: Generation,
    address: Vgpr,
    offset: u32,
    data: [Vgpr; 2],
    target: Vgpr,
}

impl Fields {
    fn of(instruction: &Instruction) -> Self {
        let [first, second, target] = [40, 48, 56].map(|low| instruction.data_register(low, 25));
        Self {
            generation: instruction.chip.generation,
            address: instruction.vgpr_at(32),
            offset: instruction.bits(15, 0),
            data: [first, second],
            target,
        }
    }

    fn access(self, name: &str) -> Option<Access> {
        let Self { generation, address: vector, offset, data, target } = self;
        let transfer = match name.split_once('_')? {
            ("load", width) => Transfer::Load { width: Width::parse(width)?, to: target },
            ("store", width) => Transfer::Store { width: Width::parse(width)?, from: data[0] },
            _ => Transfer::Atomic {
                atomic: Atomic::find(&name.replace("_rtn", ""))?,
                data,
                old_to: name.contains("_rtn").then_some(target),
            },
        };
        let address = Address::Lds { vector, offset, is_limited: generation == Gfx8 };
        Some(Access { address, transfer })
    }

    /// Each of the two has its own half of the offset field.
    fn two_accesses(self, name: &str) -> Option<Action> {
        let (marker, elements) = PAIRS.into_iter().find(|(marker, _)| name.contains(marker))?;
        let name = name.replacen(marker, "_", 1);
        let transfer = self.access(&name)?.transfer;
        let (words, unit_bytes) = (transfer.bytes() / 4, elements * transfer.bytes() as u32);
        let half = |index: usize, units: u32| {
            let (data, target) = ([self.data[index]; 2], self.target + index * words);
            Self { offset: units * unit_bytes, data, target, ..self }.access(&name)
        };
        let mut both = [half(0, self.offset.bits(7, 0))?, half(1, self.offset.bits(15, 8))?];
        // The one that overwrites the address must come last.
        if transfer.returns_data() && (self.target..self.target + words).contains(&self.address) {
            both.reverse();
        }
        Some(Action::TwoAccesses(Box::new(both)))
    }

    fn crossbar(self, name: &str) -> Crossbar {
        let Self { generation, address, offset, data, target } = self;
        let (route, data) = match name {
            "swizzle_b32" => (Route::Swizzle { pattern: offset }, address),
            _ => (Route::Permute { address, offset, pulls: name.starts_with('b') }, data[0]),
        };
        Crossbar { generation, route, data, target, fetches_inactive: name.contains("_fi_") }
    }
}

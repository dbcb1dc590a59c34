//! The operands of memory instructions.

use super::{Printer, registers};
use crate::vgpu::isa::action::address::{Address, BufferAddress};
use crate::vgpu::isa::action::gfx1250_address::Gfx1250Address;
use crate::vgpu::isa::action::scalar_access::{ScalarAccess, ScalarAddress, ScalarTransfer};
use crate::vgpu::isa::effects::{Registers, Role, Use};
use crate::vgpu::isa::encoding::{Encoding, Segment};
use crate::vgpu::isa::machine::operand::{Place, Scalar};
use crate::vgpu::isa::operation::types::Type;

impl Printer<'_> {
    pub fn access(&self, address: Address) -> Vec<String> {
        match address {
            _ if self.instruction.encoding == Encoding::Ds => self.lds_access(),
            Address::Buffer(buffer) | Address::Gfx1250(Gfx1250Address::Buffer(buffer)) => {
                self.buffer_access(buffer)
            }
            _ => self.flat_access(constant_offset(address)),
        }
    }

    /// The destination comes first, and both addresses have the same offset.
    pub fn async_copy(&self, source: Address) -> Vec<String> {
        let mut operands = self.named(&self.effects.reads, |it| is_address(it) && is_vector(it));
        operands.reverse();
        operands.push(self.scalar_base().unwrap_or("off".into()));
        with_modifiers(operands, [offset_modifier("offset", constant_offset(source))])
    }

    fn flat_access(&self, offset: i64) -> Vec<String> {
        let or_off = |registers: Option<String>| registers.unwrap_or("off".into());
        let base = self.scalar_base();
        let mut operands = self.results();
        if !self.instruction.mnemonic.contains("addtid") {
            operands.push(or_off(self.vector_operand(Role::Address)));
        }
        operands.extend(self.vector_operand(Role::Data));
        if base.is_some() || self.instruction.encoding != Encoding::Flat(Segment::Generic) {
            operands.push(or_off(base));
        }
        with_modifiers(operands, [offset_modifier("offset", offset)])
    }

    fn buffer_access(&self, address: BufferAddress) -> Vec<String> {
        let mut operands =
            Vec::from_iter(self.vector_operand(Role::Data).or_else(|| self.results().pop()));
        operands.extend([
            self.vector_operand(Role::Address).unwrap_or("off".into()),
            self.registers(&Registers::scalar(address.resource, 4)),
            self.place(Place::Scalar(address.scalar_offset), Type::U32),
        ]);
        let modifiers = [
            address.index.map(|_| "idxen".into()),
            address.vector_offset.map(|_| "offen".into()),
            offset_modifier("offset", address.offset.into()),
        ];
        with_modifiers(operands, modifiers)
    }

    pub fn lds_access(&self) -> Vec<String> {
        let mut operands = self.results();
        operands.extend(self.vector_operand(Role::Address));
        operands.extend(self.named(&self.effects.reads, |used| used.role == Role::Data));
        let offset =
            |name, high, low| offset_modifier(name, self.instruction.bits(high, low).into());
        let addresses = self.effects.reads.iter().filter(|used| is_address(used));
        match addresses.count() {
            2 => with_modifiers(operands, [offset("offset0", 7, 0), offset("offset1", 15, 8)]),
            _ => with_modifiers(operands, [offset("offset", 15, 0)]),
        }
    }

    pub fn scalar_access(&self, access: &ScalarAccess) -> Vec<String> {
        let ScalarAddress { is_buffer, base, immediate, register, .. } = access.address;
        let bytes = match access.transfer {
            ScalarTransfer::Load(width) | ScalarTransfer::Store(width) => width.bytes,
            ScalarTransfer::Atomic { atomic, .. } => atomic.bytes() * atomic.operands(),
        };
        let sign = if immediate < 0 { "-" } else { "" };
        let constant = format!("{sign}{:#x}", immediate.unsigned_abs());
        let offset = match (register, self.place(Place::Scalar(register), Type::U32)) {
            (Scalar::Constant(0), _) => constant,
            (_, register) if immediate == 0 => register,
            (_, register) => format!("{register} offset:{constant}"),
        };
        vec![
            self.registers(&Registers::scalar(access.data, bytes.div_ceil(4))),
            self.registers(&Registers::scalar(base, if is_buffer { 4 } else { 2 })),
            offset,
        ]
    }

    fn scalar_base(&self) -> Option<String> {
        self.named(&self.effects.reads, |used| is_address(used) && !is_vector(used)).pop()
    }

    /// All the vector registers that are read in this role, which one field names.
    fn vector_operand(&self, role: Role) -> Option<String> {
        let uses = self.effects.reads.iter().filter(|used| used.role == role && is_vector(used));
        Some(self.registers(&registers::span(uses.map(|used| used.registers.clone()))?))
    }
}

fn constant_offset(address: Address) -> i64 {
    match address {
        Address::Buffer(buffer) | Address::Gfx1250(Gfx1250Address::Buffer(buffer)) => {
            buffer.offset.into()
        }
        Address::Scratch { offset, .. } | Address::Lds { offset, .. } => (offset as i32).into(),
        Address::Global { offset, .. }
        | Address::Generic { offset, .. }
        | Address::ByLane { offset, .. }
        | Address::Gfx1250(Gfx1250Address::Flat { offset, .. }) => offset,
    }
}

fn is_address(used: &Use) -> bool {
    used.role == Role::Address
}

fn is_vector(used: &Use) -> bool {
    matches!(used.registers, Registers::Vector(_))
}

fn offset_modifier(name: &str, offset: i64) -> Option<String> {
    (offset != 0).then(|| format!("{name}:{offset}"))
}

/// No comma stands before a modifier.
fn with_modifiers(
    mut operands: Vec<String>,
    modifiers: impl IntoIterator<Item = Option<String>>,
) -> Vec<String> {
    if let Some(last) = operands.last_mut() {
        last.extend(modifiers.into_iter().flatten().map(|modifier| format!(" {modifier}")));
    }
    operands
}

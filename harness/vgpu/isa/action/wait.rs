//! The counters of outstanding instructions, and the instructions that wait.

use super::Action;
use super::control::Control;
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::chip::Generation::{Gfx10, Gfx12};
use crate::vgpu::isa::effects::Class;
use crate::vgpu::isa::encoding::Instruction;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    /// `vmcnt`, which gfx12 calls `loadcnt`. Before gfx10 it counts stores too.
    Vm,
    /// `vscnt`, which gfx12 calls `storecnt`.
    Vs,
    /// `lgkmcnt`, which gfx12 calls `dscnt`. Before gfx12 it counts scalar accesses and messages too.
    Lgkm,
    Km,
    Export,
    /// gfx1250's `asynccnt`, for copies between global memory and LDS.
    Async,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wait {
    /// Until no counter is above its limit.
    Counters(Vec<(Counter, u32)>),
    /// `s_nop`, with the number of wait states that it stands for.
    States(u32),
}

impl Counter {
    pub fn of_stores(chip: Chip) -> Self {
        if chip.generation >= Gfx10 { Self::Vs } else { Self::Vm }
    }

    pub fn raised_by(instruction: &Instruction, action: &Action, class: Class) -> Vec<Self> {
        let generation = instruction.chip.generation;
        let scalar = if generation >= Gfx12 { Self::Km } else { Self::Lgkm };
        let is_store = match action {
            Action::Access(access) => !access.transfer.returns_data(),
            Action::Fence => instruction.mnemonic.contains("_wb"),
            _ => false,
        };
        let vector = if is_store { Self::of_stores(instruction.chip) } else { Self::Vm };
        match (class, action) {
            (_, Action::Nothing) => vec![],
            (_, Action::AsyncCopy(_)) => vec![Self::Async],
            // This clock is in the scalar unit. The others answer as memory does.
            _ if instruction.mnemonic == "s_get_shader_cycles_u64" => vec![],
            // Before gfx12, RDNA does not count its invalidations.
            (Class::VectorMemory, Action::Fence) if (Gfx10..Gfx12).contains(&generation) => vec![],
            (Class::VectorMemory, _) => vec![vector],
            (Class::Flat, _) => vec![vector, Self::Lgkm],
            (Class::Lds, _) => vec![Self::Lgkm],
            (Class::ScalarMemory, _)
            | (_, Action::Control(Control::Interrupt | Control::ReadClock { .. })) => vec![scalar],
            _ => vec![],
        }
    }
}

//! What the interpreter needs to know about a chip.

use super::operation::float8::Dialect;
use crate::amdgpu::chips::InstructionSet::{self, *};
use crate::amdgpu::chips::Processor;
use crate::amdgpu::target;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Debug, Clone, Copy)]
pub struct Chip {
    pub generation: Generation,
    pub instruction_set: InstructionSet,
    has_large_register_file: bool,
    has_sram_ecc: bool,
    /// Whether a load into one half of a register clears the other half.
    pub loads_whole_registers: bool,
}

impl Chip {
    pub fn named(processor: &str) -> Option<Self> {
        let row = Processor::named(target::representative(processor))?;
        let instruction_set = row.instruction_set?;
        let generation = match instruction_set {
            Gfx803 => Generation::Gfx8,
            Gfx900 | Gfx904 | Gfx906 | Gfx908 | Gfx90a | Gfx942 | Gfx950 => Generation::Gfx9,
            Gfx1010 | Gfx1012 | Gfx1030 => Generation::Gfx10,
            Gfx1100 | Gfx1151 => Generation::Gfx11,
            Gfx1201 | Gfx1250 => Generation::Gfx12,
        };
        Some(Self {
            generation,
            instruction_set,
            has_large_register_file: row.has_large_register_file,
            has_sram_ecc: row.has_sramecc,
            loads_whole_registers: false,
        })
    }

    /// It asks only if the chip has SRAM ECC.
    pub fn with_sram_ecc(self, is_on: impl FnOnce() -> bool) -> Self {
        Self { loads_whole_registers: self.has_sram_ecc && is_on(), ..self }
    }

    pub fn is_rdna(self) -> bool {
        self.generation >= Generation::Gfx10
    }

    /// It has gfx12's encodings, with 1,024 VGPRs, wider literals and new ways to form addresses.
    pub fn is_gfx1250(self) -> bool {
        self.instruction_set == Gfx1250
    }

    pub fn preloads_arguments(self) -> bool {
        self.is_cdna2_or_later() || self.is_gfx1250()
    }

    /// gfx90a and its successors: VGPRs and accumulation registers share one file.
    pub fn is_cdna2_or_later(self) -> bool {
        self.instruction_set.is_cdna2_or_later()
    }

    /// gfx908 has as many accumulation registers as VGPRs, in a second file.
    pub fn has_separate_accumulators(self) -> bool {
        self.instruction_set == Gfx908
    }

    /// Whether the hardware, not the kernel's prologue, points a wave at its scratch.
    pub fn has_architected_scratch(self) -> bool {
        self.generation >= Generation::Gfx11 || self.instruction_set.is_cdna3_or_later()
    }

    /// Whether all three work-item ids arrive in `v0`.
    pub fn packs_work_item_ids(self) -> bool {
        self.generation >= Generation::Gfx11 || self.is_cdna2_or_later()
    }

    /// The VGPRs that a wave gets when its descriptor asks for `blocks` of them.
    pub fn allocated_vgprs(self, blocks: usize, lanes: usize) -> usize {
        let narrow = if lanes == 32 { 2 } else { 1 };
        let block = match self.instruction_set {
            Gfx1250 => 8 * narrow,
            _ if self.is_cdna2_or_later() => 8,
            _ => 4 * narrow,
        };
        let granule = match self.instruction_set {
            _ if self.has_large_register_file => 12 * narrow,
            Gfx1030 | Gfx1100 | Gfx1151 => 8 * narrow,
            _ => block,
        };
        (blocks * block).next_multiple_of(granule)
    }

    pub fn float8_dialect(self) -> Dialect {
        if self.instruction_set == Gfx942 { Dialect::Fnuz } else { Dialect::Ocp }
    }

    /// A wave's scratch is a multiple of this many bytes.
    pub fn scratch_granule(self) -> u64 {
        if self.generation >= Generation::Gfx11 { 256 } else { 1024 }
    }

    pub fn max_lds_bytes(self) -> u32 {
        self.instruction_set.lds_kilobytes() << 10
    }
}

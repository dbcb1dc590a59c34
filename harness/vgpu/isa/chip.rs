//! What the interpreter needs to know about a chip.

use super::operation::float8::Dialect;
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
    /// The chip in `opcodes.txt` that has the same instructions.
    pub family: &'static str,
    /// Whether VGPRs are 192 KiB for each SIMD, which coarsens their allocation.
    has_large_register_file: bool,
}

impl Chip {
    pub fn named(processor: &str) -> Option<Self> {
        use Generation::*;
        let version = target::version(processor)?;
        let (generation, family) = match version {
            (8, _, _) => (Gfx8, "gfx803"),
            (9, 0, 4) => (Gfx9, "gfx904"),
            (9, 0, 6) => (Gfx9, "gfx906"),
            (9, 0, 8) => (Gfx9, "gfx908"),
            (9, 0, 10) => (Gfx9, "gfx90a"),
            (9, 0, _) => (Gfx9, "gfx900"),
            (9, 4, _) => (Gfx9, "gfx942"),
            (9, 5, _) => (Gfx9, "gfx950"),
            (10, 1, 1 | 2) => (Gfx10, "gfx1012"),
            (10, 1, _) => (Gfx10, "gfx1010"),
            (10, 3, _) => (Gfx10, "gfx1030"),
            (11, 0, _) => (Gfx11, "gfx1100"),
            (11, 5, _) => (Gfx11, "gfx1151"),
            (12, 0, _) => (Gfx12, "gfx1201"),
            _ => return None,
        };
        let has_large_register_file = matches!(version, (11, 0, 0 | 1) | (11, 5, 1) | (12, 0, _));
        Some(Self { generation, family, has_large_register_file })
    }

    pub fn is_rdna(self) -> bool {
        self.generation >= Generation::Gfx10
    }

    /// gfx90a and its successors: VGPRs and accumulation registers share one file, and kernel
    /// arguments can be preloaded.
    pub fn is_cdna2_or_later(self) -> bool {
        matches!(self.family, "gfx90a" | "gfx942" | "gfx950")
    }

    /// gfx908 has as many accumulation registers as VGPRs, in a second file.
    pub fn has_separate_accumulators(self) -> bool {
        self.family == "gfx908"
    }

    /// Whether the hardware, not the kernel's prologue, points a wave at its scratch.
    pub fn has_architected_scratch(self) -> bool {
        self.generation >= Generation::Gfx11 || matches!(self.family, "gfx942" | "gfx950")
    }

    /// Whether all three work-item ids arrive in `v0`.
    pub fn packs_work_item_ids(self) -> bool {
        self.generation >= Generation::Gfx11 || self.is_cdna2_or_later()
    }

    /// The VGPRs that a wave gets when its descriptor asks for `blocks` of them.
    pub fn allocated_vgprs(self, blocks: usize, lanes: usize) -> usize {
        let narrow = if lanes == 32 { 2 } else { 1 };
        let block = if self.is_cdna2_or_later() { 8 } else { 4 * narrow };
        let granule = match self.family {
            _ if self.has_large_register_file => 12 * narrow,
            "gfx1030" | "gfx1100" | "gfx1151" => 8 * narrow,
            _ => block,
        };
        (blocks * block).next_multiple_of(granule)
    }

    pub fn float8_dialect(self) -> Dialect {
        if self.family == "gfx942" { Dialect::Fnuz } else { Dialect::Ocp }
    }

    /// A wave's scratch is a multiple of this many bytes.
    pub fn scratch_granule(self) -> u64 {
        if self.generation >= Generation::Gfx11 { 256 } else { 1024 }
    }

    pub fn max_lds_bytes(self) -> u32 {
        if self.family == "gfx950" { 160 << 10 } else { 64 << 10 }
    }
}

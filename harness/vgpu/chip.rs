//! The chips that the virtual GPU can emulate: the rows of `amdgpu::chips` that have a card.

use crate::amdgpu::chips::{CardIdentity, InstructionSet, Processor};
use crate::amdgpu::target;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VirtualChip {
    pub processor: &'static str,
    pub identity: CardIdentity,
    instruction_set: InstructionSet,
}

impl VirtualChip {
    pub fn all() -> impl Iterator<Item = Self> {
        Processor::all().iter().filter_map(|row| {
            Some(Self {
                processor: row.name,
                identity: row.card?,
                instruction_set: row.instruction_set?,
            })
        })
    }

    pub fn named(processor: &str) -> Option<Self> {
        Self::all().find(|chip| chip.processor == processor)
    }

    pub fn by_asic_name(name: &str) -> Option<Self> {
        Self::all().find(|chip| chip.identity.asic_names.contains(&name))
    }

    /// As in `gfx_target_version`: 90010 for gfx90a.
    pub fn kfd_version(&self) -> u32 {
        let (major, minor, stepping) = target::version(self.processor).unwrap_or_default();
        major * 10_000 + minor * 100 + stepping
    }

    pub fn generation(&self) -> u32 {
        self.kfd_version() / 10_000
    }

    /// Whether each process can choose its own xnack mode.
    pub fn switches_xnack(&self) -> bool {
        self.instruction_set.is_cdna2_or_later() || self.is_gfx1250()
    }

    pub fn is_gfx1250(&self) -> bool {
        self.instruction_set == InstructionSet::Gfx1250
    }

    /// Whether it is sold on boards that join several by XGMI. Only then does ROCr offer
    /// fine-grained video memory without being told to.
    pub fn is_in_hive(&self) -> bool {
        self.instruction_set.is_cdna2_or_later()
    }

    pub fn lds_kilobytes(&self) -> u64 {
        self.instruction_set.lds_kilobytes().into()
    }

    /// Whether Linux gives it the counters that a cooperative launch needs.
    pub fn has_global_wave_sync(&self) -> bool {
        self.generation() >= 9 && !self.processor.starts_with("gfx101")
    }

    pub fn is_multi_die(&self) -> bool {
        self.instruction_set.is_cdna3_or_later()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_chip_is_found_again_from_its_topology_version() {
        for chip in VirtualChip::all() {
            assert_eq!(target::from_kfd_version(chip.kfd_version()), chip.processor);
        }
    }
}

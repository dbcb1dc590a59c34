//! The chips that the virtual GPU can play. Adding one of a known generation takes one row.

use crate::amdgpu::target;

#[derive(Debug, PartialEq, Eq)]
pub struct Chip {
    pub processor: &'static str,
    /// The PCI id of one product. Up to gfx10, the runtime knows a chip by this alone.
    pub device_id: u16,
    /// amdgpu's number for the family, which HIP's image code asks for.
    pub family: u32,
    /// The `name` of its topology node, for kernels too old to state `gfx_target_version`.
    pub asic_names: &'static [&'static str],
}

const VOLCANIC: u32 = 130;
const VEGA: u32 = 141;
const RAVEN: u32 = 142;
const NAVI: u32 = 143;
const VAN_GOGH: u32 = 144;
const GC_11_0_0: u32 = 145;
const YELLOW_CARP: u32 = 146;
const GC_11_0_1: u32 = 148;
const GC_10_3_6: u32 = 149;
const GC_11_5_0: u32 = 150;
const GC_12_0_0: u32 = 152;

const fn chip(
    processor: &'static str,
    device_id: u16,
    family: u32,
    asic_names: &'static [&'static str],
) -> Chip {
    Chip { processor, device_id, family, asic_names }
}

#[rustfmt::skip]
pub const CHIPS: &[Chip] = &[
    chip("gfx802",  0x6938, VOLCANIC,    &["tonga"]),
    chip("gfx803",  0x67df, VOLCANIC,    &["polaris10", "polaris11", "polaris12", "fiji", "vegam"]),
    chip("gfx900",  0x687f, VEGA,        &["vega10"]),
    chip("gfx902",  0x15dd, RAVEN,       &["raven"]),
    chip("gfx904",  0x69af, VEGA,        &["vega12"]),
    chip("gfx906",  0x66af, VEGA,        &["vega20"]),
    chip("gfx908",  0x738c, VEGA,        &["arcturus"]),
    chip("gfx90a",  0x740f, VEGA,        &["aldebaran"]),
    chip("gfx90c",  0x1636, RAVEN,       &["renoir"]),
    chip("gfx940",  0x74a0, VEGA,        &[]),
    chip("gfx941",  0x74a1, VEGA,        &[]),
    chip("gfx942",  0x74a1, VEGA,        &[]),
    chip("gfx950",  0x75a0, VEGA,        &[]),
    chip("gfx1010", 0x731f, NAVI,        &["navi10"]),
    chip("gfx1011", 0x7360, NAVI,        &["navi12"]),
    chip("gfx1012", 0x7340, NAVI,        &["navi14"]),
    chip("gfx1013", 0x13fe, NAVI,        &["cyan_skillfish"]),
    chip("gfx1030", 0x73bf, NAVI,        &["sienna_cichlid"]),
    chip("gfx1031", 0x73df, NAVI,        &["navy_flounder"]),
    chip("gfx1032", 0x73ff, NAVI,        &["dimgrey_cavefish"]),
    chip("gfx1033", 0x163f, VAN_GOGH,    &["vangogh"]),
    chip("gfx1034", 0x743f, NAVI,        &["beige_goby"]),
    chip("gfx1035", 0x1681, YELLOW_CARP, &["yellow_carp"]),
    chip("gfx1036", 0x164e, GC_10_3_6,   &[]),
    chip("gfx1100", 0x744c, GC_11_0_0,   &[]),
    chip("gfx1101", 0x747e, GC_11_0_0,   &[]),
    chip("gfx1102", 0x7480, GC_11_0_0,   &[]),
    chip("gfx1103", 0x15bf, GC_11_0_1,   &[]),
    chip("gfx1150", 0x150e, GC_11_5_0,   &[]),
    chip("gfx1151", 0x1586, GC_11_5_0,   &[]),
    chip("gfx1152", 0x1114, GC_11_5_0,   &[]),
    chip("gfx1153", 0x1902, GC_11_5_0,   &[]),
    chip("gfx1200", 0x7590, GC_12_0_0,   &[]),
    chip("gfx1201", 0x7550, GC_12_0_0,   &[]),
];

impl Chip {
    pub fn named(processor: &str) -> Option<&'static Self> {
        CHIPS.iter().find(|chip| chip.processor == processor)
    }

    pub fn by_asic_name(name: &str) -> Option<&'static Self> {
        CHIPS.iter().find(|chip| chip.asic_names.contains(&name))
    }

    /// As in `gfx_target_version`: 90010 for gfx90a.
    pub fn kfd_version(&self) -> u32 {
        let (major, minor, stepping) = target::version(self.processor).unwrap_or_default();
        major * 10_000 + minor * 100 + stepping
    }

    pub fn generation(&self) -> u32 {
        self.kfd_version() / 10_000
    }

    /// gfx90a and its successors, whose processes can each choose an xnack mode.
    pub fn switches_xnack(&self) -> bool {
        self.processor == "gfx90a" || self.is_multi_die()
    }

    /// gfx940 to gfx950.
    pub fn is_multi_die(&self) -> bool {
        (90_400..100_000).contains(&self.kfd_version())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_chip_is_found_again_from_its_topology_version() {
        for chip in CHIPS {
            assert_eq!(target::from_kfd_version(chip.kfd_version()), chip.processor);
        }
    }
}

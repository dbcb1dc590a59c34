//! The table of chips. All that is known of one chip is in its row.
//!
//! A row starts with the name, the number in `e_flags`, the features that can be turned on and off,
//! and the first LLVM to know the chip. The rest is optional:
//!
//! | Column | Meaning |
//! |---|---|
//! | `rocm` | The first ROCm whose runtime lists the chip |
//! | `generic` | The generic target that covers it |
//! | `isa` | Its instruction set, if the interpreter has that |
//! | `card` | A PCI id and amdgpu's family. With these, the virtual GPU can emulate the chip |
//! | `asic` | The names by which old kernel drivers report that card |
//! | `large_register_file` | It has 192 KiB of VGPRs for each SIMD |
//!
//! The order matters: `doctor` lists the chips in it, and a generic target runs on its first member.

use Features::{Both, Neither, Xnack};
use InstructionSet::*;

#[rustfmt::skip]
const PROCESSORS: &[Processor] = &[
    chip("gfx600",  0x20, Neither,  9),
    chip("gfx601",  0x21, Neither,  9),
    chip("gfx602",  0x3a, Neither, 12),
    chip("gfx700",  0x22, Neither,  9).rocm("2.0"),
    chip("gfx701",  0x23, Neither,  9).rocm("2.0"),
    chip("gfx702",  0x24, Neither,  9).rocm("2.0"),
    chip("gfx703",  0x25, Neither,  9),
    chip("gfx704",  0x26, Neither,  9),
    chip("gfx705",  0x3b, Neither, 12),

    chip("gfx801",  0x28, Xnack,    9).rocm("2.0")                  .isa(Gfx803),
    chip("gfx802",  0x29, Neither,  9).rocm("2.0")                  .isa(Gfx803) .card(0x6938, VOLCANIC)   .asic(&["tonga"]),
    chip("gfx803",  0x2a, Neither,  9).rocm("2.0")                  .isa(Gfx803) .card(0x67df, VOLCANIC)   .asic(&["polaris10", "polaris11",
                                                                                                                   "polaris12", "fiji", "vegam"]),
    chip("gfx805",  0x3c, Neither, 12).rocm("4.1")                  .isa(Gfx803),
    chip("gfx810",  0x2b, Xnack,    9).rocm("2.0")                  .isa(Gfx803),

    chip("gfx900",  0x2c, Xnack,    9).rocm("2.0") .generic(GFX9)   .isa(Gfx900) .card(0x687f, VEGA)       .asic(&["vega10"]),
    chip("gfx902",  0x2d, Xnack,    9).rocm("2.0") .generic(GFX9)   .isa(Gfx900) .card(0x15dd, RAVEN)      .asic(&["raven"]),
    chip("gfx904",  0x2e, Xnack,    9).rocm("2.0") .generic(GFX9)   .isa(Gfx904) .card(0x69af, VEGA)       .asic(&["vega12"]),
    chip("gfx906",  0x2f, Both,     9).rocm("2.0") .generic(GFX9)   .isa(Gfx906) .card(0x66af, VEGA)       .asic(&["vega20"]),
    chip("gfx908",  0x30, Both,     9).rocm("2.8")                  .isa(Gfx908) .card(0x738c, VEGA)       .asic(&["arcturus"]),
    chip("gfx909",  0x31, Xnack,    9).rocm("4.3") .generic(GFX9)   .isa(Gfx900),
    chip("gfx90a",  0x3f, Both,    13).rocm("4.3")                  .isa(Gfx90a) .card(0x740f, VEGA)       .asic(&["aldebaran"]),
    chip("gfx90c",  0x32, Xnack,   12).rocm("4.3") .generic(GFX9)   .isa(Gfx900) .card(0x1636, RAVEN)      .asic(&["renoir"]),
    chip("gfx940",  0x40, Both,    15).rocm("5.7")                  .isa(Gfx942) .card(0x74a0, VEGA),
    chip("gfx941",  0x4b, Both,    17).rocm("5.7")                  .isa(Gfx942) .card(0x74a1, VEGA),
    chip("gfx942",  0x4c, Both,    17).rocm("5.7") .generic(GFX9_4) .isa(Gfx942) .card(0x74a1, VEGA),
    chip("gfx950",  0x4f, Both,    20)             .generic(GFX9_4) .isa(Gfx950) .card(0x75a0, VEGA),

    chip("gfx1010", 0x33, Xnack,    9).rocm("2.10").generic(GFX10_1).isa(Gfx1010).card(0x731f, NAVI)       .asic(&["navi10"]),
    chip("gfx1011", 0x34, Xnack,    9).rocm("2.10").generic(GFX10_1).isa(Gfx1012).card(0x7360, NAVI)       .asic(&["navi12"]),
    chip("gfx1012", 0x35, Xnack,    9).rocm("2.10").generic(GFX10_1).isa(Gfx1012).card(0x7340, NAVI)       .asic(&["navi14"]),
    chip("gfx1013", 0x42, Xnack,   13).rocm("5.0") .generic(GFX10_1).isa(Gfx1010).card(0x13fe, NAVI)       .asic(&["cyan_skillfish"]),
    chip("gfx1030", 0x36, Neither, 11).rocm("3.9") .generic(GFX10_3).isa(Gfx1030).card(0x73bf, NAVI)       .asic(&["sienna_cichlid"]),
    chip("gfx1031", 0x37, Neither, 12).rocm("3.9") .generic(GFX10_3).isa(Gfx1030).card(0x73df, NAVI)       .asic(&["navy_flounder"]),
    chip("gfx1032", 0x38, Neither, 12).rocm("4.1") .generic(GFX10_3).isa(Gfx1030).card(0x73ff, NAVI)       .asic(&["dimgrey_cavefish"]),
    chip("gfx1033", 0x39, Neither, 12).rocm("4.2") .generic(GFX10_3).isa(Gfx1030).card(0x163f, VAN_GOGH)   .asic(&["vangogh"]),
    chip("gfx1034", 0x3e, Neither, 13).rocm("4.5") .generic(GFX10_3).isa(Gfx1030).card(0x743f, NAVI)       .asic(&["beige_goby"]),
    chip("gfx1035", 0x3d, Neither, 13).rocm("4.5") .generic(GFX10_3).isa(Gfx1030).card(0x1681, YELLOW_CARP).asic(&["yellow_carp"]),
    chip("gfx1036", 0x45, Neither, 15).rocm("5.3") .generic(GFX10_3).isa(Gfx1030).card(0x164e, GC_10_3_6),

    chip("gfx1100", 0x41, Neither, 15).rocm("5.3") .generic(GFX11)  .isa(Gfx1100).card(0x744c, GC_11_0_0)  .large_register_file(),
    chip("gfx1101", 0x46, Neither, 15).rocm("5.5") .generic(GFX11)  .isa(Gfx1100).card(0x747e, GC_11_0_0)  .large_register_file(),
    chip("gfx1102", 0x47, Neither, 15).rocm("5.3") .generic(GFX11)  .isa(Gfx1100).card(0x7480, GC_11_0_0),
    chip("gfx1103", 0x44, Neither, 15).rocm("5.3") .generic(GFX11)  .isa(Gfx1100).card(0x15bf, GC_11_0_1),
    chip("gfx1150", 0x43, Neither, 17).rocm("6.1") .generic(GFX11)  .isa(Gfx1151).card(0x150e, GC_11_5_0),
    chip("gfx1151", 0x4a, Neither, 17).rocm("6.1") .generic(GFX11)  .isa(Gfx1151).card(0x1586, GC_11_5_0)  .large_register_file(),
    chip("gfx1152", 0x55, Neither, 19).rocm("6.3") .generic(GFX11)  .isa(Gfx1151).card(0x1114, GC_11_5_0),
    chip("gfx1153", 0x58, Neither, 20)             .generic(GFX11)  .isa(Gfx1151).card(0x1902, GC_11_5_0),

    chip("gfx1200", 0x48, Neither, 18).rocm("6.2") .generic(GFX12)  .isa(Gfx1201).card(0x7590, GC_12_0_0)  .large_register_file(),
    chip("gfx1201", 0x4e, Neither, 18).rocm("6.2") .generic(GFX12)  .isa(Gfx1201).card(0x7550, GC_12_0_0)  .large_register_file(),
    chip("gfx1250", 0x49, Both,    21)                              .isa(Gfx1250).card(0x75c1, GC_12_0_0),
    chip("gfx1251", 0x5a, Both,    22),

    chip(GFX9_4,    0x5f, Both,    20),
    chip(GFX9,      0x51, Xnack,   19),
    chip(GFX10_1,   0x52, Xnack,   19),
    chip(GFX10_3,   0x53, Neither, 19),
    chip(GFX11,     0x54, Neither, 19),
    chip(GFX12,     0x59, Neither, 19),
];

// The generic targets.
const GFX9: &str = "gfx9-generic";
const GFX9_4: &str = "gfx9-4-generic";
const GFX10_1: &str = "gfx10-1-generic";
const GFX10_3: &str = "gfx10-3-generic";
const GFX11: &str = "gfx11-generic";
const GFX12: &str = "gfx12-generic";

// amdgpu's numbers for the families.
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

/// A chip, or a generic target that stands for several. LLVM calls both a processor.
#[derive(Debug, PartialEq, Eq)]
pub struct Processor {
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub mach: u8,
    pub has_xnack: bool,
    pub has_sramecc: bool,
    /// The first LLVM to know it, where 9 means 9 or earlier. It is used only for advice.
    pub first_llvm: u32,
    /// The first ROCm whose runtime lists it, where that is known. It is used only for advice.
    pub first_rocm: Option<&'static str>,
    /// The generic target that covers it.
    pub generic: Option<&'static str>,
    /// `None` for a generic target, and for a chip whose code the interpreter cannot run.
    pub instruction_set: Option<InstructionSet>,
    /// Whether each SIMD has 192 KiB of VGPRs, which are then allocated in larger blocks.
    pub has_large_register_file: bool,
    /// `None` if the virtual GPU cannot emulate it.
    pub card: Option<CardIdentity>,
}

/// How the kernel driver identifies one product that has the chip.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CardIdentity {
    /// Its PCI id. Up to gfx10, the runtime knows a chip by this alone.
    pub device_id: u16,
    /// amdgpu's number for the family, which HIP's image code asks for.
    pub family: u32,
    /// The `name` of the chip's topology node, for drivers too old to state `gfx_target_version`.
    pub asic_names: &'static [&'static str],
}

/// A set of opcodes, named after one chip that has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    Gfx803,
    Gfx900,
    Gfx904,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1012,
    Gfx1030,
    Gfx1100,
    Gfx1151,
    Gfx1201,
    Gfx1250,
}

impl InstructionSet {
    /// Its name in the interpreter's `opcodes.txt`.
    pub fn name(self) -> &'static str {
        match self {
            Gfx803 => "gfx803",
            Gfx900 => "gfx900",
            Gfx904 => "gfx904",
            Gfx906 => "gfx906",
            Gfx908 => "gfx908",
            Gfx90a => "gfx90a",
            Gfx942 => "gfx942",
            Gfx950 => "gfx950",
            Gfx1010 => "gfx1010",
            Gfx1012 => "gfx1012",
            Gfx1030 => "gfx1030",
            Gfx1100 => "gfx1100",
            Gfx1151 => "gfx1151",
            Gfx1201 => "gfx1201",
            Gfx1250 => "gfx1250",
        }
    }

    /// The most LDS that a workgroup can have.
    pub fn lds_kilobytes(self) -> u32 {
        match self {
            Gfx950 => 160,
            Gfx1250 => 320,
            _ => 64,
        }
    }

    pub fn is_cdna2_or_later(self) -> bool {
        self == Gfx90a || self.is_cdna3_or_later()
    }

    pub fn is_cdna3_or_later(self) -> bool {
        matches!(self, Gfx942 | Gfx950)
    }
}

impl Processor {
    pub fn all() -> &'static [Self] {
        PROCESSORS
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    pub fn by_mach(mach: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.mach == mach)
    }

    /// Whether it is the graphics of a desktop or laptop CPU.
    pub fn is_integrated(&self) -> bool {
        const FAMILIES: [u32; 6] = [RAVEN, VAN_GOGH, YELLOW_CARP, GC_10_3_6, GC_11_0_1, GC_11_5_0];
        self.card.is_some_and(|card| FAMILIES.contains(&card.family))
    }
}

/// Which of XNACK and SRAM ECC a processor can turn on and off.
enum Features {
    Neither,
    Xnack,
    Both,
}

const fn chip(name: &'static str, mach: u8, features: Features, first_llvm: u32) -> Processor {
    Processor {
        name,
        mach,
        has_xnack: matches!(features, Xnack | Both),
        has_sramecc: matches!(features, Both),
        first_llvm,
        first_rocm: None,
        generic: None,
        instruction_set: None,
        has_large_register_file: false,
        card: None,
    }
}

/// The optional columns of the table.
impl Processor {
    const fn rocm(self, version: &'static str) -> Self {
        Self { first_rocm: Some(version), ..self }
    }

    const fn generic(self, name: &'static str) -> Self {
        Self { generic: Some(name), ..self }
    }

    const fn isa(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set: Some(instruction_set), ..self }
    }

    const fn card(self, device_id: u16, family: u32) -> Self {
        assert!(self.instruction_set.is_some(), "`card` must follow `isa`");
        Self { card: Some(CardIdentity { device_id, family, asic_names: &[] }), ..self }
    }

    const fn asic(self, asic_names: &'static [&'static str]) -> Self {
        let card = self.card.expect("`asic` must follow `card`");
        Self { card: Some(CardIdentity { asic_names, ..card }), ..self }
    }

    const fn large_register_file(self) -> Self {
        Self { has_large_register_file: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_processors_share_a_machine_number() {
        for processor in Processor::all() {
            assert_eq!(Processor::by_mach(processor.mach), Some(processor));
        }
    }
}

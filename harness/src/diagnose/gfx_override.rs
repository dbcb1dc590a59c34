//! Which value of `HSA_OVERRIDE_GFX_VERSION` is safe for a chip.
//!
//! The variable makes the runtime take the chip for another, and nothing checks that it can run the
//! other's code. A value counts as safe if the chip has every instruction of the other with the same
//! meaning, and the other's code works around every erratum that LLVM knows of the chip.

use std::fmt;

use itertools::Itertools;
use rocmatrix::amdgpu::chips::InstructionSet::{Gfx1010, Gfx1012, Gfx1100, Gfx1151};
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::{self, TargetId};

/// Their kernels must ask for 16 user SGPRs, and LLVM does that only in code for these two.
const NEED_PADDED_USER_SGPRS: [&str; 2] = ["gfx1100", "gfx1102"];
/// It adds ray tracing to the instructions of gfx1010, which the table of chips does not show.
const HAS_OWN_INSTRUCTIONS: &str = "gfx1013";

/// Another chip to pass a GPU off as. It is displayed as the variable's value, such as `10.3.0`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GfxOverride(&'static Processor);

impl GfxOverride {
    /// The best safe value with which this GPU would load code for one of these targets.
    pub fn for_targets(gpu: &TargetId, targets: &[TargetId]) -> Option<Self> {
        Self::safe_for(&gpu.processor).into_iter().find(|value| {
            let seen = value.applied_to(gpu);
            let is_loaded = |code: &TargetId| {
                code.processor == seen.processor && code.conflicts_with(&seen).is_empty()
            };
            targets.iter().any(is_loaded)
        })
    }

    /// Every safe value for this chip, with its closest relatives first.
    pub fn safe_for(chip: &str) -> Vec<Self> {
        let Some(chip) = Processor::named(chip) else { return Vec::new() };
        let distance = |other: &&Processor| {
            (
                other.instruction_set != chip.instruction_set,
                other.has_large_register_file != chip.has_large_register_file,
            )
        };
        let relatives = Processor::all().iter().filter(|other| runs_code_of(chip, other));
        relatives.sorted_by_key(distance).map(Self).collect()
    }

    /// The GPU as the runtime then sees it.
    pub fn applied_to(self, gpu: &TargetId) -> TargetId {
        TargetId { processor: self.0.name.into(), ..gpu.clone() }
    }
}

impl fmt::Display for GfxOverride {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (major, minor, stepping) = target::version(self.0.name).ok_or(fmt::Error)?;
        write!(formatter, "{major}.{minor}.{stepping}")
    }
}

fn runs_code_of(chip: &Processor, other: &Processor) -> bool {
    let are_relatives = chip != other && chip.generic.is_some() && chip.generic == other.generic;
    let has_instructions = match (chip.instruction_set, other.instruction_set) {
        _ if other.name == HAS_OWN_INSTRUCTIONS => false,
        (Some(Gfx1012), Some(Gfx1010)) | (Some(Gfx1151), Some(Gfx1100)) => true,
        (own, others) => own == others,
    };
    let pads = |processor: &Processor| NEED_PADDED_USER_SGPRS.contains(&processor.name);
    are_relatives && has_instructions && (pads(other) || !pads(chip))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chip_is_passed_off_only_as_one_whose_code_it_runs() {
        for (gpu, targets, expected) in [
            ("gfx1031", "gfx900 gfx1030 gfx1100", Some("10.3.0")),
            ("gfx1030", "gfx90a gfx942 gfx1100", None),
            ("gfx1010", "gfx1030 gfx1012 gfx1013", None),
            ("gfx1012", "gfx1010", Some("10.1.0")),
            ("gfx1102", "gfx1100", Some("11.0.0")),
            ("gfx1102", "gfx1101", None),
            ("gfx1103", "gfx1100 gfx1102", Some("11.0.2")),
            ("gfx1151", "gfx1100", Some("11.0.0")),
            ("gfx1150", "gfx1100 gfx1151", Some("11.5.1")),
            ("gfx1100", "gfx1151", None),
            ("gfx1200", "gfx1100 gfx1201", Some("12.0.1")),
            ("gfx90c", "gfx900", Some("9.0.0")),
            ("gfx90c:xnack+", "gfx900:xnack-", None),
            ("gfx906", "gfx900 gfx908 gfx90a", None),
            ("gfx950", "gfx942", None),
            ("gfx941", "gfx942", None),
            ("gfx1399", "gfx1100", None),
        ] {
            let targets = targets.split(' ').map(|name| name.parse().unwrap()).collect_vec();
            let value = GfxOverride::for_targets(&gpu.parse().unwrap(), &targets);
            assert_eq!(value.map(|value| value.to_string()).as_deref(), expected, "{gpu}");
        }
    }
}

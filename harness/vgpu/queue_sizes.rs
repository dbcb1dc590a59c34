//! The sizes that Linux works out for the buffers of a GPU's compute queues.
//!
//! The runtime works them out too, or reads them from the topology, and the two must agree.

use super::chip::VirtualChip;
use super::linux::QueueRules;

const PAGE: u64 = 4096;

const STACK_HEADER_BYTES: u64 = 48;
/// The hardware of gfx10 cannot address a larger control stack.
const GFX10_STACK_LIMIT: u64 = 0x7000;
const DEBUG_BYTES_PER_WAVE: u64 = 32;
const DEBUG_ALIGNMENT: u64 = 64;

// These are saved for each compute unit.
const SCALAR_REGISTER_BYTES: u64 = 0x4000;
const HARDWARE_REGISTER_BYTES: u64 = 0x1000;
const LDS_BYTES: u64 = 0x1_0000;
/// gfx1250 saves this much for each of the first two.
const GFX1250_REGISTER_BYTES: u64 = 0x8000;

/// Each is in bytes, and for one die.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueueSizes {
    pub control_stack: u64,
    /// Where waves are kept while the queue is preempted. It includes the control stack.
    pub save_area: u64,
    /// What follows the save area, for a debugger.
    pub debug_area: u64,
    pub end_of_pipe_buffer: u64,
    dies: u64,
}

impl QueueSizes {
    /// `property` reads the GPU's node in the topology.
    pub fn of(chip: VirtualChip, rules: QueueRules, property: impl Fn(&str) -> u64) -> Self {
        let divisor = |name| property(name).max(1);
        let dies = divisor("num_xcc");
        let compute_units = property("simd_count") / divisor("simd_per_cu") / dies;
        let (waves, stack_bytes_per_wave) = if chip.generation() < 10 {
            let engines = property("array_count") / divisor("simd_arrays_per_engine");
            ((compute_units * 40).min(engines * 512), 8)
        } else {
            (compute_units * if chip.is_gfx1250() { 64 } else { 32 }, 12)
        };
        let mut control_stack =
            (STACK_HEADER_BYTES + waves * stack_bytes_per_wave).next_multiple_of(PAGE);
        if chip.generation() == 10 {
            control_stack = control_stack.min(GFX10_STACK_LIMIT);
        }
        let stated_lds = property("lds_size_in_kb") << 10;
        let other_state = match chip.processor {
            "gfx1250" => 2 * GFX1250_REGISTER_BYTES + stated_lds,
            "gfx950" => SCALAR_REGISTER_BYTES + HARDWARE_REGISTER_BYTES + stated_lds,
            _ => SCALAR_REGISTER_BYTES + HARDWARE_REGISTER_BYTES + LDS_BYTES,
        };
        let per_unit = vector_register_bytes(chip, rules) + other_state;
        Self {
            control_stack,
            save_area: control_stack + (compute_units * per_unit).next_multiple_of(PAGE),
            debug_area: (waves * DEBUG_BYTES_PER_WAVE).next_multiple_of(DEBUG_ALIGNMENT),
            end_of_pipe_buffer: if chip.processor == "gfx802" { 0x8000 } else { PAGE },
            dies,
        }
    }

    /// The mapping that holds a save area of this size, and a debug area, for every die.
    pub fn save_mapping(&self, save_area: u64) -> u64 {
        ((save_area + self.debug_area) * self.dies).next_multiple_of(PAGE)
    }
}

/// For one compute unit.
fn vector_register_bytes(chip: VirtualChip, rules: QueueRules) -> u64 {
    match chip.processor {
        "gfx908" | "gfx90a" | "gfx940" | "gfx941" | "gfx942" | "gfx950" | "gfx1250" => 0x8_0000,
        "gfx1100" | "gfx1101" | "gfx1200" | "gfx1201" => 0x6_0000,
        "gfx1151" if rules.knows_gfx1151_registers => 0x6_0000,
        _ => 0x4_0000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgpu::linux::Linux;

    fn sizes(processor: &str, linux: &str, compute_units: u64) -> QueueSizes {
        let rules = Linux::parse(linux).unwrap().queue_rules().unwrap();
        QueueSizes::of(VirtualChip::named(processor).unwrap(), rules, |name| match name {
            "simd_count" => 2 * compute_units,
            "simd_per_cu" => 2,
            _ => 1,
        })
    }

    /// The figures are those of a Radeon 8060S and of a Radeon RX 5500.
    #[test]
    fn the_sizes_are_those_of_real_gpus() {
        assert_eq!(sizes("gfx1151", "6.18.3", 40).save_area, 13_942_784);
        assert_eq!(sizes("gfx1151", "6.18.4", 40).save_area, 19_185_664);
        let gfx1012 = sizes("gfx1012", "6.12.107", 20);
        assert_eq!(gfx1012.save_area, 0x6a_6000);
        assert_eq!(gfx1012.save_mapping(gfx1012.save_area), 0x6a_b000);
    }
}

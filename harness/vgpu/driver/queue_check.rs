//! The check that Linux makes of a new queue's buffers, from 6.12 on.
//!
//! Linux also accepts a save area in shared virtual memory, which the virtual GPU refuses.

use super::abi::{self, CreateQueue};
use super::gpu::{Gpu, PAGE};
use crate::vgpu::linux::QueueRules;
use crate::vgpu::queue_sizes::QueueSizes;

/// The error says which rule the queue breaks.
type Checked = Result<(), String>;

pub fn check(rules: QueueRules, gpu: &Gpu, queue: &CreateQueue) -> Checked {
    let is_compute = queue.kind == abi::QUEUE_AQL;
    let is_halved = is_compute && gpu.is_gfx8() && rules.halves_gfx8_ring;
    let ring_bytes = u64::from(queue.ring_size) / if is_halved { 2 } else { 1 };
    check_mapping(gpu, "write pointer", queue.write_pointer, PAGE)?;
    check_mapping(gpu, "read pointer", queue.read_pointer, PAGE)?;
    check_mapping(gpu, "ring", queue.ring, ring_bytes)?;
    if is_compute { check_compute_buffers(rules, gpu, queue) } else { Ok(()) }
}

fn check_compute_buffers(rules: QueueRules, gpu: &Gpu, queue: &CreateQueue) -> Checked {
    let needed = QueueSizes::of(gpu.chip, rules, |name| gpu.node.get(name));
    if queue.end_of_pipe_buffer != 0 {
        let name = "end-of-pipe buffer";
        let may_be_larger = rules.allows_larger_end_of_pipe_buffer;
        check_size(name, queue.end_of_pipe_size, needed.end_of_pipe_buffer, may_be_larger)?;
        let whole_pages = queue.end_of_pipe_size.div_ceil(PAGE).saturating_mul(PAGE);
        check_mapping(gpu, name, queue.end_of_pipe_buffer, whole_pages)?;
    }
    check_size("control stack", queue.control_stack_size.into(), needed.control_stack, false)?;
    let save_area = queue.context_save_size.into();
    check_size("save area", save_area, needed.save_area, rules.allows_larger_save_area)?;
    check_mapping(gpu, "save area", queue.context_save_area, needed.save_mapping(save_area))
}

fn check_size(name: &str, given: u64, needed: u64, may_be_larger: bool) -> Checked {
    if given == needed || (may_be_larger && given > needed) {
        return Ok(());
    }
    let bound = if may_be_larger { "at least" } else { "exactly" };
    Err(format!("its {name} has {given:#x} bytes, and must have {bound} {needed:#x}"))
}

/// Linux compares whole pages, so it accepts a mapping of any length for less than one page.
fn check_mapping(gpu: &Gpu, name: &str, address: u64, bytes: u64) -> Checked {
    let Some(mapped) = gpu.mapping_len(address - address % PAGE) else {
        return Err(format!("its {name} is not in the first page of a mapping"));
    };
    if bytes < PAGE || mapped / PAGE == bytes / PAGE {
        return Ok(());
    }
    Err(format!("the mapping of its {name} has {mapped:#x} bytes, and must have {bytes:#x}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgpu::chip::VirtualChip;
    use crate::vgpu::driver::gpu::Mapping;
    use crate::vgpu::isa::Region;
    use crate::vgpu::linux::Linux;
    use crate::vgpu::topology::GpuNode;

    const POINTERS: u64 = 0x100_0000;
    const RING: u64 = 0x200_0000;
    const SAVE_AREA: u64 = 0x300_0000;
    /// For one compute unit of a gfx1030. Its debug area takes one more page.
    const SAVE_BYTES: u32 = 0x5_6000;

    /// Checks a sound queue after a change, with a save area in a mapping of `mapped` bytes.
    fn checked(linux: &str, mapped: u32, change: impl Fn(&mut CreateQueue)) -> Checked {
        let properties = [("simd_count".into(), 2), ("simd_per_cu".into(), 2)].into();
        let node = GpuNode { node: 1, gpu_id: 1, asic_name: String::new(), properties };
        let gpu = Gpu::new(node, VirtualChip::named("gfx1030").unwrap(), Default::default());
        for (address, bytes) in [(POINTERS, 0x1000), (RING, 0x2000), (SAVE_AREA, mapped)] {
            let region = Region::from_bytes(address, &vec![0; bytes as usize]);
            gpu.map(address, Mapping { region, is_video_memory: false });
        }
        let mut queue = CreateQueue {
            kind: abi::QUEUE_AQL,
            write_pointer: POINTERS + 56,
            read_pointer: POINTERS + 128,
            ring: RING,
            ring_size: 0x2000,
            context_save_area: SAVE_AREA,
            context_save_size: SAVE_BYTES,
            control_stack_size: 0x1000,
            ..CreateQueue::default()
        };
        change(&mut queue);
        check(Linux::parse(linux).unwrap().queue_rules().unwrap(), &gpu, &queue)
    }

    #[test]
    fn only_later_versions_allow_larger_buffers() {
        let save_area =
            |linux| checked(linux, SAVE_BYTES + 0x2000, |queue| queue.context_save_size += 0x1000);
        assert!(save_area("6.17.8").unwrap_err().contains("exactly 0x56000"));
        assert_eq!(save_area("6.17.9"), Ok(()));

        let end_of_pipe = |linux| {
            checked(linux, SAVE_BYTES + 0x1000, |queue| {
                (queue.end_of_pipe_buffer, queue.end_of_pipe_size) = (RING, 0x2000);
            })
        };
        assert!(end_of_pipe("6.12.74").unwrap_err().contains("end-of-pipe"));
        assert_eq!(end_of_pipe("6.12.75"), Ok(()));
    }

    #[test]
    fn each_buffer_must_fit_its_mapping() {
        let exact = SAVE_BYTES + 0x1000;
        assert_eq!(checked("7.2", exact, |_| {}), Ok(()));
        for (result, buffer) in [
            (checked("7.2", exact - 0x1000, |_| {}), "save area"),
            (checked("7.2", exact + 0x1000, |_| {}), "save area"),
            (checked("7.2", exact, |queue| queue.control_stack_size *= 2), "control stack"),
            (checked("7.2", exact, |queue| queue.ring_size /= 2), "ring"),
            (checked("7.2", exact, |queue| queue.ring += PAGE), "ring"),
            (checked("7.2", exact, |queue| queue.read_pointer = RING), "read pointer"),
        ] {
            assert!(result.unwrap_err().contains(buffer), "{buffer}");
        }
        assert_eq!(checked("7.2", 0x1000, |queue| queue.kind = abi::QUEUE_SDMA), Ok(()));
    }
}

//! The command processor of an AQL queue: takes packets in order, and retires them.

use std::convert::Infallible;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::buffers::ProgramMemory;
use super::fault::{QueueError, QueueStop};
use super::gpu::{self, MemoryView};
use super::queue::Queue;
use super::signal::Signal;
use super::{findings, notices};
use crate::amdgpu::messages::vgpu::VgpuNotice;
use crate::vgpu::isa::{self, Dispatch, MAX_RESIDENT, MAX_RESIDENT_BYTES, Memory};

// Fields of `amd_queue_t`.
const QUEUE_BYTES: usize = 256;
const SLOT_COUNT: u64 = 24;
const WRITE_INDEX: u64 = 56;
const READ_INDEX: u64 = 128;
const SCRATCH_RING_SIZE: u64 = 140;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;

const PROFILING: u32 = 1 << 3;
const USE_SCRATCH_ONCE: u32 = 1 << 4;

// What the inactive signal asks of the runtime.
const NEED_SCRATCH_WAVE64: u64 = 0x001;
const NEED_SCRATCH_WAVE32: u64 = 0x400;
const RECLAIM_SCRATCH: u64 = 0x200;

// Fields of the header of the context save area.
const CONTEXT_HEADER_BYTES: usize = 40;
const ERROR_WORD_ADDRESS: u64 = 24;
const ERROR_EVENT: u64 = 32;

// Packet types, and the formats of AMD's vendor packet.
const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

const PM4_TYPE_3: u32 = 3;
const PM4_ACQUIRE_MEM: u8 = 0x58;

const PACKET_BYTES: usize = 64;

struct Packet {
    address: u64,
    index: u64,
    bytes: [u8; PACKET_BYTES],
}

impl Packet {
    fn u64(&self, offset: usize) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|i| self.bytes[offset + i]))
    }

    fn u32(&self, offset: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|i| self.bytes[offset + i]))
    }

    fn private_segment_size(&self) -> u32 {
        self.u32(24)
    }

    fn workgroup_count(&self) -> u64 {
        let along = |axis: usize| {
            let size = u32::from(self.u32(4 + 2 * axis) as u16);
            u64::from(self.u32(12 + 4 * axis).div_ceil(size.max(1)))
        };
        (0..3).map(along).fold(1, u64::saturating_mul)
    }

    /// At least the LDS and scratch of one workgroup, both of which come in granules.
    fn workgroup_bytes(&self) -> u64 {
        let sizes = [4, 6, 8].map(|offset| u64::from(self.u32(offset) as u16));
        let lanes = sizes.iter().product::<u64>().next_multiple_of(64);
        let per_lane = u64::from(self.private_segment_size()).next_multiple_of(32);
        lanes
            .saturating_mul(per_lane)
            .saturating_add(u64::from(self.u32(28)).next_multiple_of(2048))
    }

    /// A barrier across the grid would wait for ever for a workgroup that cannot start.
    fn check_all_resident(&self) -> Result<(), QueueStop> {
        let count = self.workgroup_count();
        let limit = if count > MAX_RESIDENT as u64 {
            format!("of more than {MAX_RESIDENT} workgroups")
        } else if count.saturating_mul(self.workgroup_bytes()) > MAX_RESIDENT_BYTES as u64 {
            format!("with more than {} MiB of LDS and scratch", MAX_RESIDENT_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(QueueStop::Unsupported(format!("cooperative launches {limit}")))
    }

    fn kernel_descriptor(&self) -> u64 {
        self.u64(32)
    }

    fn completion_signal(&self) -> Option<u64> {
        let handle = self.u64(56);
        (handle != 0).then_some(handle)
    }

    fn dependencies(&self) -> impl Iterator<Item = u64> {
        (1..=5).map(|slot| self.u64(8 * slot)).filter(|&handle| handle != 0)
    }
}

/// The main function of the queue's thread.
pub fn serve(queue: &Queue) {
    // The runtime is still filling in `amd_queue_t` when it creates the queue.
    let address = queue.layout.read_pointer.wrapping_sub(READ_INDEX);
    let header = queue.wait_for_doorbell().and_then(|()| queue.gpu.view(address, QUEUE_BYTES));
    let processor = match header {
        Ok(header) => CommandProcessor { queue, header },
        Err(stop) => {
            queue.report(stop);
            return;
        }
    };
    let Err(stop) = processor.run();
    if let Some(error) = queue.report(stop)
        && let Err(stop) = processor.raise(error)
    {
        queue.report(stop);
    }
}

struct CommandProcessor<'a> {
    queue: &'a Queue,
    /// The queue's `amd_queue_t`.
    header: MemoryView,
}

impl CommandProcessor<'_> {
    fn run(&self) -> Result<Infallible, QueueStop> {
        let slot_count = u64::from(self.header.u32(SLOT_COUNT)?.load(Relaxed)).max(1);
        let ring = self.queue.gpu.view(self.queue.layout.ring, PACKET_BYTES)?;
        loop {
            let submitted = self.header.u64(WRITE_INDEX)?.load(Acquire);
            for index in self.header.u64(READ_INDEX)?.load(Acquire)..submitted {
                self.process(&ring, index % slot_count * PACKET_BYTES as u64, index)?;
            }
            self.queue.wait_for_doorbell()?;
        }
    }

    fn process(&self, ring: &MemoryView, slot: u64, index: u64) -> Result<(), QueueStop> {
        let first_word = ring.u32(slot)?;
        self.queue.wait_until(|| Ok(first_word.load(Acquire) as u8 != INVALID))?;
        let mut packet = Packet { address: ring.address + slot, index, bytes: [0; PACKET_BYTES] };
        ring.read(slot, &mut packet.bytes)?;

        let started = gpu::clock();
        // On gfx8 the runtime puts bare PM4 in the slot, to invalidate caches that we do not have.
        let is_bare_pm4 = self.queue.gpu.is_gfx8() && packet.u32(0) >> 30 == PM4_TYPE_3;
        let completion = if is_bare_pm4 { None } else { self.execute(&packet)? };

        first_word.store(INVALID.into(), Release);
        self.header.u64(READ_INDEX)?.store(index + 1, Release);
        if let Some(signal) = completion {
            if self.has_property(PROFILING)? {
                signal.record_times(started, gpu::clock())?;
            }
            signal.decrement(&self.queue.shared.events)?;
            self.queue.shared.wake_queues();
        }
        Ok(())
    }

    /// Returns the signal that is to announce the packet's completion.
    fn execute(&self, packet: &Packet) -> Result<Option<Signal>, QueueStop> {
        match (packet.bytes[0], packet.bytes[2]) {
            (KERNEL_DISPATCH, _) => self.dispatch(packet)?,
            (BARRIER_AND, _) => self.wait_for_all(packet)?,
            (BARRIER_OR, _) => self.wait_for_any(packet)?,
            (VENDOR, VENDOR_BARRIER_VALUE) => self.wait_for_value(packet)?,
            (VENDOR, VENDOR_PM4) => self.run_pm4(packet)?,
            (VENDOR, format) if format != 0 => {
                return Err(QueueStop::Unsupported(format!(
                    "AQL vendor packet of format {format}"
                )));
            }
            (kind, _) => {
                return Err(QueueStop::bad_packet(format!("an AQL packet has type {kind}")));
            }
        }
        packet.completion_signal().map(|handle| self.signal(handle)).transpose()
    }

    fn dispatch(&self, packet: &Packet) -> Result<(), QueueStop> {
        let gpu = self.queue.gpu;
        if self.queue.controls.cooperative.load(Acquire) {
            packet.check_all_resident()?;
        }
        let dispatch = Dispatch {
            processor: gpu.chip.processor.into(),
            packet_address: packet.address,
            packet: packet.bytes,
            queue_address: self.header.address,
            dispatch_id: packet.index,
            lds_aperture: gpu.apertures().lds_base,
            scratch_aperture: gpu.apertures().scratch_base,
            checks: findings::wanted_checks(),
        };
        let scratch_per_lane = packet.private_segment_size();
        if scratch_per_lane > 0 {
            self.obtain_scratch(scratch_per_lane, isa::is_wave32(&dispatch, gpu))?;
        }
        let is_programs = self.queue.is_programs_kernel(packet.kernel_descriptor());
        if is_programs {
            notices::send(VgpuNotice::Dispatched);
        }
        let memory: &dyn Memory = match self.queue.pointer_query {
            Some(query) if is_programs => &ProgramMemory::new(gpu, query),
            _ => gpu,
        };
        let interrupt = |low_byte| self.queue.shared.events.interrupt_by_low_byte(low_byte);
        let report = |violation| findings::report(self.queue, &dispatch, violation);
        isa::run(&dispatch, memory, &interrupt, &report, &self.queue.controls.cancelled)?;
        if scratch_per_lane > 0 && self.has_property(USE_SCRATCH_ONCE)? {
            self.ask_runtime(RECLAIM_SCRATCH)?;
            self.queue.wait_until(|| Ok(!self.has_property(USE_SCRATCH_ONCE)?))?;
        }
        Ok(())
    }

    /// The interpreter has its own scratch memory. The runtime is still asked for scratch, so that
    /// it can refuse as on a real GPU. If it does, it reports the error and never answers.
    fn obtain_scratch(&self, per_lane: u32, is_wave32: bool) -> Result<(), QueueStop> {
        let (lanes, request) =
            if is_wave32 { (32, NEED_SCRATCH_WAVE32) } else { (64, NEED_SCRATCH_WAVE64) };
        let unit = if self.queue.gpu.chip.generation() >= 11 { 256 } else { 1024 };
        let units_per_wave = self.header.u32(SCRATCH_RING_SIZE)?.load(Acquire) >> 12;
        if u64::from(units_per_wave) * unit < u64::from(per_lane) * lanes {
            self.ask_runtime(request)?;
        }
        Ok(())
    }

    fn ask_runtime(&self, request: u64) -> Result<(), QueueStop> {
        let signal = self.inactive_signal()?;
        signal.store(request, &self.queue.shared.events)?;
        self.queue.wait_until(|| Ok(signal.value()? == 0))
    }

    fn wait_for_all(&self, packet: &Packet) -> Result<(), QueueStop> {
        packet.dependencies().try_for_each(|handle| {
            let signal = self.signal(handle)?;
            self.queue.wait_until(|| Ok(signal.value()? == 0))
        })
    }

    fn wait_for_any(&self, packet: &Packet) -> Result<(), QueueStop> {
        let signals = packet.dependencies().map(|handle| self.signal(handle));
        let signals = signals.collect::<Result<Vec<_>, _>>()?;
        let is_zero = |signal: &Signal| matches!(signal.value(), Ok(0));
        self.queue.wait_until(|| Ok(signals.is_empty() || signals.iter().any(is_zero)))
    }

    fn wait_for_value(&self, packet: &Packet) -> Result<(), QueueStop> {
        let handle = packet.u64(8);
        let wanted = packet.u64(16).cast_signed();
        let mask = packet.u64(24).cast_signed();
        let condition = packet.u32(32);
        if handle == 0 {
            return Ok(());
        }
        // In the order of `hsa_signal_condition_t`.
        let conditions = [i64::eq, i64::ne, i64::lt, i64::ge];
        let unknown =
            || QueueStop::bad_packet(format!("a barrier packet has condition {condition}"));
        let holds = conditions.get(condition as usize).ok_or_else(unknown)?;
        let signal = self.signal(handle)?;
        self.queue.wait_until(|| Ok(holds(&(signal.value()? & mask), &wanted)))
    }

    /// The runtime sends PM4 only to invalidate caches, which we do not have.
    fn run_pm4(&self, packet: &Packet) -> Result<(), QueueStop> {
        const ADDRESS_BITS: u64 = 0xffff_ffff_fffc;
        let mut header = [0; 4];
        self.queue.gpu.view(packet.u64(8) & ADDRESS_BITS, header.len())?.read(0, &mut header)?;
        match header[1] {
            PM4_ACQUIRE_MEM => Ok(()),
            opcode => Err(QueueStop::Unsupported(format!("PM4 command {opcode:#x}"))),
        }
    }

    /// Does what the trap handler would, so that the runtime reports the error itself.
    fn raise(&self, error: QueueError) -> Result<(), QueueStop> {
        let Queue { gpu, shared, layout, .. } = self.queue;
        if shared.exceptions_enabled.load(Acquire)
            && let Ok(context) = gpu.view(layout.context_save_area, CONTEXT_HEADER_BYTES)
            && let Ok(word) = gpu.view(context.u64(ERROR_WORD_ADDRESS)?.load(Relaxed), 8)
        {
            let event = context.u32(ERROR_EVENT)?.load(Relaxed);
            word.u64(0)?.fetch_or(1 << (error.exception - 1), AcqRel);
            shared.events.interrupt(event);
            return Ok(());
        }
        self.inactive_signal()?.store(error.inactive_code, &shared.events)
    }

    fn has_property(&self, property: u32) -> Result<bool, QueueStop> {
        Ok(self.header.u32(PROPERTIES)?.load(Acquire) & property != 0)
    }

    fn inactive_signal(&self) -> Result<Signal, QueueStop> {
        self.signal(self.header.u64(INACTIVE_SIGNAL)?.load(Relaxed))
    }

    fn signal(&self, handle: u64) -> Result<Signal, QueueStop> {
        Signal::at(self.queue.gpu, handle)
    }
}

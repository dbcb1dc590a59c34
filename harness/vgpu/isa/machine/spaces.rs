//! The address spaces that a kernel sees: global memory, LDS and scratch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use super::UNINITIALIZED;
use super::wave::lanes_in;
use crate::vgpu::isa::bits::{little_endian, sign_extend};
use crate::vgpu::isa::check::WaveId;
use crate::vgpu::isa::check::bounds::{Filler, Overrun};
use crate::vgpu::isa::check::race::LdsWatch;
use crate::vgpu::isa::operation::atomic::Atomic;
use crate::vgpu::isa::{Halt, Memory, Region};

/// Where the running workgroup's scratch appears among global addresses. It fits the 48 bits of a
/// buffer descriptor, and no process can map it.
pub const SCRATCH_BASE: u64 = 0xff00_0000_0000;

const CACHED_REGIONS: usize = 16;

/// Where the 4 GiB of flat addresses begin that mean LDS, and those that mean scratch.
#[derive(Debug, Clone, Copy)]
pub struct Apertures {
    pub lds: u64,
    pub scratch: u64,
}

/// Where one lane's access goes, once its address has been worked out.
#[derive(Debug, Clone, Copy)]
pub enum Location {
    Global(u64),
    Lds(u32),
    /// Byte `offset` of an array whose words lie `stride` bytes apart, starting at `base`.
    /// Scratch interleaves the lanes' words in this way.
    Interleaved {
        base: u64,
        offset: u32,
        stride: u32,
    },
    /// Only `len` bytes are in range. Beyond them, loads give zero and stores are dropped.
    Clipped {
        address: u64,
        len: usize,
    },
}

impl Location {
    pub const NOWHERE: Self = Self::Clipped { address: 0, len: 0 };
}

/// The instruction that is running, to which a fault or an overrun is put down.
#[derive(Debug, Clone, Copy, Default)]
pub struct Accessor {
    pub wave: WaveId,
    pub pc: u64,
    pub lane: Option<u32>,
}

/// The memory that belongs to one workgroup, and what the checks have seen of its accesses.
pub struct WorkgroupMemory {
    /// Beyond it, the hardware reads zero and drops writes.
    pub lds: Region,
    pub scratch: Region,
    pub watch: Option<Box<LdsWatch>>,
    /// The first of each instruction, by its address.
    pub overruns: BTreeMap<u64, Overrun>,
}

impl WorkgroupMemory {
    pub fn new(lds_bytes: usize, scratch_bytes: usize) -> Self {
        Self {
            lds: Region::filled(0, lds_bytes, UNINITIALIZED),
            scratch: Region::filled(SCRATCH_BASE, scratch_bytes, UNINITIALIZED),
            watch: None,
            overruns: BTreeMap::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.lds.byte_len() + self.scratch.byte_len()
    }
}

pub struct AddressSpaces<'a> {
    pub apertures: Apertures,
    pub local: WorkgroupMemory,
    pub memory: &'a dyn Memory,
    pub accessor: Accessor,
    /// Whether each region is cut down to the buffer in it.
    pub checks_bounds: bool,
    pub filler: Option<Filler>,
    /// Those that were looked up last, the newest first.
    regions: Vec<Region>,
    /// That of the memory when `regions` was last known to be right.
    generation: u64,
}

impl<'a> AddressSpaces<'a> {
    pub fn new(memory: &'a dyn Memory, apertures: Apertures) -> Self {
        Self {
            apertures,
            local: WorkgroupMemory::new(0, 0),
            memory,
            accessor: Accessor::default(),
            checks_bounds: false,
            filler: None,
            regions: Vec::new(),
            generation: memory.generation(),
        }
    }

    /// Makes the access of each of these lanes in turn.
    #[inline]
    pub fn for_each_lane(
        &mut self,
        lanes: u64,
        mut access: impl FnMut(&mut Self, usize) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        for lane in lanes_in(lanes) {
            self.accessor.lane = Some(lane as u32);
            access(self, lane)?;
        }
        self.accessor.lane = None;
        Ok(())
    }

    /// The host may map and unmap memory while a kernel runs, as it does for a device's `malloc`.
    pub fn forget_stale_regions(&mut self) {
        let generation = self.memory.generation();
        if generation != self.generation {
            self.regions.clear();
            self.generation = generation;
        }
    }

    #[inline]
    pub fn read(&mut self, location: Location, bytes: &mut [u8]) -> Result<(), Halt> {
        match location {
            Location::Global(address) => return self.read_global(address, bytes),
            Location::Interleaved { base, offset, stride } => {
                return pieces(base, offset, stride, bytes.len())
                    .try_for_each(|(address, range)| self.read_global(address, &mut bytes[range]));
            }
            Location::Lds(offset) => {
                if self.local.lds.read(offset.into(), bytes).is_none() {
                    bytes.fill(0);
                }
            }
            Location::Clipped { address, len } => {
                bytes.fill(0);
                return self.read_across_regions(address, &mut bytes[..len]);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, location: Location, bytes: &[u8]) -> Result<(), Halt> {
        match location {
            Location::Global(address) => return self.write_global(address, bytes),
            Location::Interleaved { base, offset, stride } => {
                return pieces(base, offset, stride, bytes.len())
                    .try_for_each(|(address, range)| self.write_global(address, &bytes[range]));
            }
            Location::Lds(offset) => {
                self.local.lds.write(offset.into(), bytes);
            }
            Location::Clipped { address, len } => {
                return self.write_across_regions(address, &bytes[..len]);
            }
        }
        Ok(())
    }

    /// Returns the old value.
    pub fn update(
        &mut self,
        location: Location,
        atomic: Atomic,
        data: [u64; 2],
    ) -> Result<u64, Halt> {
        let len = atomic.bytes();
        if let Location::Global(address) = location {
            return self.update_global(address, atomic, data);
        }
        let mut bytes = [0; 8];
        self.read(location, &mut bytes[..len])?;
        let old = little_endian(&bytes);
        self.write(location, &atomic.apply(old, data).to_le_bytes()[..len])?;
        Ok(old)
    }

    pub fn read_word(&mut self, address: u64) -> Result<u32, Halt> {
        let mut bytes = [0; 4];
        self.read_global(address, &mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }

    #[inline]
    pub fn read_global(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Halt> {
        match self.region(address).and_then(|region| region.read(address, bytes)) {
            Some(()) => Ok(()),
            None => self.read_across_regions(address, bytes),
        }
    }

    #[inline]
    fn write_global(&mut self, address: u64, bytes: &[u8]) -> Result<(), Halt> {
        match self.region(address).and_then(|region| region.write(address, bytes)) {
            Some(()) => Ok(()),
            None => self.write_across_regions(address, bytes),
        }
    }

    #[cold]
    fn read_across_regions(&mut self, start: u64, bytes: &mut [u8]) -> Result<(), Halt> {
        bytes.chunks_mut(1).zip(0..).try_for_each(|(byte, index)| {
            let address = start.wrapping_add(index);
            if self.region(address).and_then(|region| region.read(address, byte)).is_some() {
                return Ok(());
            }
            let read = self.memory.region(address).and_then(|region| region.read(address, byte));
            read.ok_or_else(|| self.fault(address, false))?;
            self.note_overrun(address, false);
            if let Some(filler) = self.filler.filter(|filler| filler.pc == self.accessor.pc) {
                byte.fill(filler.byte);
            }
            Ok(())
        })
    }

    #[cold]
    fn write_across_regions(&mut self, start: u64, bytes: &[u8]) -> Result<(), Halt> {
        bytes.chunks(1).zip(0..).try_for_each(|(byte, index)| {
            let address = start.wrapping_add(index);
            if self.region(address).and_then(|region| region.write(address, byte)).is_some() {
                return Ok(());
            }
            let written =
                self.memory.region(address).and_then(|region| region.write(address, byte));
            written.ok_or_else(|| self.fault(address, true))?;
            self.note_overrun(address, true);
            Ok(())
        })
    }

    fn note_overrun(&mut self, address: u64, is_write: bool) {
        if self.checks_bounds {
            let overrun = Overrun { accessor: self.accessor, address, is_write };
            self.local.overruns.entry(self.accessor.pc).or_insert(overrun);
        }
    }

    /// This uses a real atomic operation, since the host and other threads may use the same word.
    fn update_global(&mut self, address: u64, atomic: Atomic, data: [u64; 2]) -> Result<u64, Halt> {
        if !address.is_multiple_of(atomic.bytes() as u64) {
            return Err(Halt::ApertureViolation { address, reason: "is misaligned for an atomic" });
        }
        let update = |region: &Region| {
            if atomic.bytes() == 8 {
                Some(
                    region
                        .atomic_u64(address)?
                        .update(SeqCst, SeqCst, |old| atomic.apply(old, data)),
                )
            } else {
                let apply = |old: u32| atomic.apply(old.into(), data) as u32;
                Some(region.atomic_u32(address)?.update(SeqCst, SeqCst, apply).into())
            }
        };
        if let Some(old) = self.region(address).and_then(update) {
            return Ok(old);
        }
        let old = self.memory.region(address).as_ref().and_then(update);
        // A compiler updates a byte or a short through its word, which may reach past the buffer.
        if old.is_some() && self.region(address).is_none() {
            self.note_overrun(address, true);
        }
        old.ok_or_else(|| self.fault(address, true))
    }

    #[inline]
    pub fn region(&mut self, address: u64) -> Option<&Region> {
        if self.local.scratch.contains(address, 1) {
            return Some(&self.local.scratch);
        }
        match self.regions.iter().position(|region| region.contains(address, 1)) {
            Some(index) => self.regions.get(index),
            None => self.look_up(address),
        }
    }

    #[cold]
    fn look_up(&mut self, address: u64) -> Option<&Region> {
        let mut region = self.memory.region(address)?;
        if self.checks_bounds {
            region = region.clipped(self.memory.buffer_at(address)?)?;
        }
        self.regions.insert(0, region);
        self.regions.truncate(CACHED_REGIONS);
        self.regions.first()
    }

    /// An address that no page table could translate is a different fault from one that is unmapped.
    fn fault(&self, address: u64, write: bool) -> Halt {
        if sign_extend(address, 48) as u64 == address {
            return Halt::PageFault { address, write };
        }
        let is_in = |base: u64| address >> 32 == base >> 32;
        let reason = if is_in(SCRATCH_BASE) {
            "is beyond the scratch that was asked for"
        } else if is_in(self.apertures.lds) || is_in(self.apertures.scratch) {
            "is in LDS or scratch, but was taken as global: only a flat access reaches those, and \
             it picks the aperture by its address register, without the offset"
        } else {
            "is outside every aperture"
        };
        Halt::ApertureViolation { address, reason }
    }
}

/// Splits an access to an interleaved array where its words end.
#[inline]
fn pieces(
    base: u64,
    offset: u32,
    stride: u32,
    len: usize,
) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = u64::from(offset.wrapping_add(done as u32));
        let range = done..len.min(done + 4 - at as usize % 4);
        done = range.end;
        let address = base.wrapping_add(at / 4 * u64::from(stride) + at % 4);
        (!range.is_empty()).then_some((address, range))
    })
}

//! One wave's registers.

use super::UNINITIALIZED;
use crate::vgpu::isa::bits::{Bits, join, ones};
use crate::vgpu::isa::check::WaveId;
use crate::vgpu::isa::check::nop::History;
use crate::vgpu::isa::operation::MAX_LANES;
use crate::vgpu::isa::operation::types::{Rounding, Type};

/// A scalar register, numbered as operand fields number them up to gfx10.
pub type Sgpr = u8;
pub const VCC: Sgpr = 106;
pub const TTMP0: Sgpr = 108;
pub const M0: Sgpr = 124;
pub const EXEC: Sgpr = 126;
/// `FLAT_SCRATCH` on gfx8 and gfx9, where operands can name it.
pub const NAMED_FLAT_SCRATCH: Sgpr = 102;
/// `FLAT_SCRATCH` from gfx10, where they cannot.
pub const HIDDEN_FLAT_SCRATCH: Sgpr = 160;
/// The register that receives writes to `null`.
pub const DISCARD: Sgpr = 192;
/// Masks that no instruction can name, for use while one runs.
pub const SPARE_MASKS: [Sgpr; 3] = [224, 226, 228];

/// A vector register. Those from [`AGPR0`] are the accumulation registers.
pub type Vgpr = usize;
pub const AGPR0: Vgpr = 1024;

pub type Register = [u32; MAX_LANES];

/// No vector load of the host then crosses a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Aligned(pub Register);

/// A place in a wave's file of vector registers. After those of the kernel come spare ones.
pub type Slot = usize;
const SPARE_SLOTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    /// A replay keeps it waiting, so that the others overtake it.
    Held,
    Ended,
}

#[derive(Clone)]
pub struct Wave {
    pub id: WaveId,
    pub pc: u64,
    pub status: Status,
    /// 32 or 64.
    pub lanes: usize,
    all_lanes: u64,
    pub scc: bool,
    pub mode: Mode,
    /// How many barriers the wave has arrived at.
    pub arrivals: u64,
    /// How many of them it has also waited at.
    pub departures: u64,
    pub history: History,
    sgprs: [u32; 1 << Sgpr::BITS],
    /// The allocated registers, the spare ones, and one that takes the writes which are dropped.
    slots: Vec<Aligned>,
    allocated: usize,
    first_agpr: usize,
}

impl Wave {
    pub fn new(lanes: usize, vgprs: usize, first_agpr: usize) -> Self {
        Self {
            id: WaveId::default(),
            pc: 0,
            status: Status::Ended,
            lanes,
            all_lanes: ones(lanes as u32),
            scc: false,
            mode: Mode(0),
            arrivals: 0,
            history: History::default(),
            departures: 0,
            sgprs: [0; _],
            slots: vec![Aligned([0; _]); vgprs + SPARE_SLOTS + 1],
            allocated: vgprs,
            first_agpr,
        }
    }

    pub fn restart(&mut self, pc: u64, mode: Mode) {
        (self.pc, self.mode, self.status) = (pc, mode, Status::Running);
        (self.arrivals, self.departures, self.history) = (0, 0, History::default());
        self.sgprs.fill(UNINITIALIZED);
        self.slots[..self.allocated].fill(Aligned([UNINITIALIZED; _]));
    }

    #[inline]
    pub fn sgpr(&self, index: Sgpr) -> u32 {
        self.sgprs[usize::from(index)]
    }

    #[inline]
    pub fn set_sgpr(&mut self, index: Sgpr, value: u32) {
        self.sgprs[usize::from(index)] = value;
    }

    #[inline]
    pub fn sgpr_pair(&self, index: Sgpr) -> u64 {
        join(self.sgpr(index), self.sgpr(index.wrapping_add(1)))
    }

    #[inline]
    pub fn set_sgpr_pair(&mut self, index: Sgpr, value: u64) {
        self.set_sgpr(index, value as u32);
        self.set_sgpr(index.wrapping_add(1), (value >> 32) as u32);
    }

    /// Writes one register, or two for more than 32 bits.
    #[inline]
    pub fn set_scalar(&mut self, index: Sgpr, bits: u32, value: u64) {
        if bits > 32 {
            self.set_sgpr_pair(index, value)
        } else {
            self.set_sgpr(index, value as u32)
        }
    }

    /// A bit for each lane.
    #[inline]
    pub fn mask(&self, index: Sgpr) -> u64 {
        self.sgpr_pair(index) & self.all_lanes
    }

    #[inline]
    pub fn set_mask(&mut self, index: Sgpr, mask: u64) {
        self.set_scalar(index, self.lanes as u32, mask);
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    #[inline]
    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        lanes_in(self.exec())
    }

    #[inline]
    pub fn vgpr(&self, index: Vgpr) -> &Register {
        &self.slots[self.slot_to_read(index)].0
    }

    /// `None` beyond the wave's allocation.
    #[inline]
    pub fn vgpr_mut(&mut self, index: Vgpr) -> Option<&mut Register> {
        self.slot(index).map(|slot| &mut self.slots[slot].0)
    }

    #[inline]
    pub fn lane_pair(&self, index: Vgpr, lane: usize) -> u64 {
        join(self.vgpr(index)[lane], self.vgpr(index + 1)[lane])
    }

    #[inline]
    pub fn set_lane(&mut self, index: Vgpr, lane: usize, value: u32) {
        if let Some(register) = self.vgpr_mut(index) {
            register[lane] = value;
        }
    }

    #[inline]
    fn slot(&self, index: Vgpr) -> Option<Slot> {
        let slot = index.checked_sub(AGPR0).map_or(index, |agpr| self.first_agpr + agpr);
        (slot < self.allocated).then_some(slot)
    }

    /// A register beyond the wave's allocation reads as `v0`, as on the hardware.
    #[inline]
    pub fn slot_to_read(&self, index: Vgpr) -> Slot {
        self.slot(index).unwrap_or(0)
    }

    /// A write beyond the wave's allocation is dropped, as on the hardware.
    pub fn slot_to_write(&self, index: Vgpr) -> Slot {
        self.slot(index).unwrap_or(self.allocated + SPARE_SLOTS)
    }

    /// For a value that lives only while one instruction runs.
    pub fn spare_slot(&self, index: usize) -> Slot {
        assert!(index < SPARE_SLOTS);
        self.allocated + index
    }

    #[inline]
    pub fn slots(&self) -> &[Aligned] {
        &self.slots
    }

    #[inline]
    pub fn slots_mut(&mut self) -> &mut [Aligned] {
        &mut self.slots
    }

    /// What `s_set_gpr_idx_on` adds to the register of source 0, 1 or 2, or of the target (3).
    #[inline]
    pub fn index_offset(&self, operand: usize) -> usize {
        let m0 = self.sgpr(M0);
        let applies = self.mode.0 & Mode::INDEXING != 0 && m0.bit(12 + operand as u32);
        if applies { m0.bits(7, 0) as usize } else { 0 }
    }
}

#[inline]
pub fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The `MODE` register.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mode(pub u32);

impl Mode {
    const IEEE: u32 = 1 << 9;
    const CLAMPS_OVERFLOW: u32 = 1 << 23;
    pub const INDEXING: u32 = 1 << 27;
    /// Up to gfx9, the wave skips every vector instruction while this is set.
    pub const SKIPS_VECTORS: u32 = 1 << 28;
    /// On gfx1250, two more bits for the number of the target's VGPR, then of each source's.
    pub const VGPR_BANKS: u32 = 0xff << 12;

    pub fn rounding(self, ty: Type) -> Rounding {
        use Rounding::*;
        [Nearest, Up, Down, TowardZero][self.setting(0, ty) as usize]
    }

    /// The hardware ignores an output modifier in IEEE mode, and where it keeps denormal results.
    pub fn scales_results(self, ty: Type) -> bool {
        self.0 & Self::IEEE == 0 && self.flushes_results(ty)
    }

    /// Whether an `f16` or an 8-bit float that overflows becomes the largest finite one.
    pub fn clamps_overflow(self) -> bool {
        self.0 & Self::CLAMPS_OVERFLOW != 0
    }

    pub fn flushes_inputs(self, ty: Type) -> bool {
        self.setting(4, ty) & 1 == 0
    }

    pub fn flushes_results(self, ty: Type) -> bool {
        self.setting(4, ty) & 2 == 0
    }

    /// Each setting has two bits for `f32`, then two for `f16` and `f64`.
    fn setting(self, at: u32, ty: Type) -> u32 {
        self.0 >> (if ty.bits == 32 { at } else { at + 2 }) & 3
    }
}

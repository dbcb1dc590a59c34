//! The four words that describe a buffer: where its bytes are, and which of them are in range.

use crate::vgpu::isa::bits::{Bits, ones};
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::machine::spaces::Location;
use crate::vgpu::isa::machine::wave::{Sgpr, Wave};

#[derive(Clone, Copy)]
pub struct Resource {
    generation: Generation,
    words: u128,
}

/// What one lane asks of a buffer.
#[derive(Clone, Copy)]
pub struct Request {
    pub lane: usize,
    pub index: Option<u32>,
    pub offset: u32,
    /// It moves the buffer's base, and takes no part in the range check.
    pub scalar_offset: u32,
    pub bytes: usize,
}

/// The two common kinds of buffer, as an access without an index sees them.
pub enum Plain {
    /// This many bytes in a row.
    Bytes(u32),
    /// The words of a wave's lanes are interleaved.
    Scratch,
}

impl Resource {
    pub fn at(generation: Generation, wave: &Wave, index: Sgpr) -> Self {
        let [low, high] = [index, index.wrapping_add(2)].map(|index| wave.sgpr_pair(index));
        Self { generation, words: u128::from(high) << 64 | u128::from(low) }
    }

    pub fn base(self) -> u64 {
        self.words as u64 & ones(48)
    }

    /// The buffer's size, as scalar loads see it.
    pub fn bytes(self) -> u64 {
        self.records() * self.stride().max(1)
    }

    /// `None` for any other kind.
    pub fn plain(self, lanes: usize) -> Option<Plain> {
        let checks_bytes = self.generation <= Gfx9 || self.words.bits(125, 124) == 3;
        match (self.is_swizzled(), self.adds_lane()) {
            (false, false) if checks_bytes => Some(Plain::Bytes(self.records() as u32)),
            (true, true) if self.interleaved_lanes() == lanes as u64 => Some(Plain::Scratch),
            _ => None,
        }
    }

    pub fn locate(self, request: Request) -> Location {
        let lane = if self.adds_lane() { request.lane as u64 } else { 0 };
        let index = u64::from(request.index.unwrap_or(0)) + lane;
        let base = self.base() + u64::from(request.scalar_offset);
        if self.is_swizzled() {
            let interleaved = self.interleaved_lanes();
            let group = index / interleaved * self.stride() * interleaved;
            let base = base + group + index % interleaved * 4;
            let stride = 4 * interleaved as u32;
            return Location::Interleaved { base, offset: request.offset, stride };
        }
        let address = base + index * self.stride() + u64::from(request.offset);
        match self.bytes_in_range(request, index) {
            bytes_in_range if bytes_in_range >= request.bytes as u64 => Location::Global(address),
            // Each word has a check of its own.
            bytes_in_range => Location::Clipped { address, len: bytes_in_range as usize / 4 * 4 },
        }
    }

    /// How many bytes are in range, from where the access starts.
    fn bytes_in_range(self, request: Request, index: u64) -> u64 {
        let (records, stride, offset) = (self.records(), self.stride(), u64::from(request.offset));
        let all_if = |is_in_range| if is_in_range { u64::MAX } else { 0 };
        match self.generation {
            Gfx8 => records.saturating_sub(index * stride + offset),
            Gfx9 if request.index.is_some() && stride != 0 => all_if(index < records),
            Gfx9 if self.adds_lane() => u64::MAX,
            Gfx9 => records.saturating_sub(offset),
            // The resource itself chooses the check.
            Gfx10 | Gfx11 | Gfx12 => match self.words.bits(125, 124) {
                0 => all_if(index < records).min(stride.saturating_sub(offset)),
                1 => all_if(index < records),
                2 => all_if(records != 0),
                _ => records.saturating_sub(offset),
            },
        }
    }

    fn interleaved_lanes(self) -> u64 {
        8 << self.words.bits(118, 117)
    }

    fn stride(self) -> u64 {
        self.words.bits(61, 48).into()
    }

    fn records(self) -> u64 {
        self.words.bits(95, 64).into()
    }

    fn adds_lane(self) -> bool {
        self.words.bit(119)
    }

    /// Before gfx11, bit 62 is a hint for the cache, and changes no address.
    fn is_swizzled(self) -> bool {
        self.words.bit(63) || self.generation >= Gfx11 && self.words.bit(62)
    }
}

//! A wave's addresses as 32-bit offsets from one base, which is how they nearly always lie.
//!
//! One region then serves all the lanes, and neighbours that are contiguous need one check and one
//! copy. Each access is still checked. A lane that does not fit is left to go alone, and fault there.

use super::address::{Address, BufferAddress, wave_scratch};
use super::gfx1250_address::Gfx1250Address;
use super::resource::{Plain, Resource};
use crate::vgpu::isa::Region;
use crate::vgpu::isa::encoding::Segment;
use crate::vgpu::isa::machine::spaces::{AddressSpaces, Apertures};
use crate::vgpu::isa::machine::wave::{M0, Register, Slot, Vgpr, Wave};
use crate::vgpu::isa::operation::MAX_LANES;
use crate::vgpu::isa::simd::Simd;

/// How many neighbouring lanes are looked at together. A row of a tile is seldom shorter.
pub const RUN: usize = u16::BITS as usize;

#[derive(Clone, Copy)]
pub struct Window {
    is_lds: bool,
    /// In scratch, how many lanes have their words interleaved. Elsewhere it is zero.
    interleaved: u64,
    base: u64,
    /// A lane's offset is its word of this register, if there is one, plus `added`.
    slot: Slot,
    added: u32,
    /// The bytes that one unit of an offset stands for: 1, or the size of an access.
    scale: u32,
    /// The active lanes that it describes.
    pub lanes: u64,
    /// The active lanes beyond a buffer's range, which load zero and store nothing.
    pub outside: u64,
}

impl Window {
    /// `None` if no lane is active, or the address is of a rare kind.
    #[inline(always)]
    pub fn of(
        simd: Simd,
        address: &Address,
        wave: &Wave,
        apertures: Apertures,
        bytes: usize,
    ) -> Option<Self> {
        let first = wave.active_lanes().next()?;
        let lanes = wave.exec();
        let mut window = Self {
            is_lds: false,
            interleaved: 0,
            base: 0,
            slot: Slot::MAX,
            added: 0,
            scale: 1,
            lanes,
            outside: 0,
        };
        match *address {
            Address::Global { vector, base: Some(base), offset } => {
                window.set_offsets(wave, Some(vector), 0);
                window.base = wave.sgpr_pair(base).wrapping_add_signed(offset);
            }
            Address::Global { vector, base: None, offset } => {
                window.share_upper_word(simd, wave, vector, first, offset);
            }
            Address::Generic { generation, vector, offset } => {
                window.share_upper_word(simd, wave, vector, first, offset);
                let aperture = u64::from(wave.vgpr(vector + 1)[first]);
                if aperture == apertures.lds >> 32 {
                    (window.is_lds, window.base, window.added) = (true, 0, offset as u32);
                } else if aperture == apertures.scratch >> 32 {
                    window.added = offset as u32;
                    window.enter_scratch(wave, wave_scratch(generation, wave));
                }
            }
            Address::Scratch { generation, vector, scalar, offset } => {
                let shared = scalar.map_or(0, |index| wave.sgpr(index)).wrapping_add(offset);
                window.set_offsets(wave, vector, shared);
                window.enter_scratch(wave, wave_scratch(generation, wave));
            }
            Address::Buffer(buffer) => window.enter_buffer(wave, buffer, apertures, bytes)?,
            Address::Gfx1250(Gfx1250Address::Flat {
                segment: Segment::Global,
                vector,
                scalar: Some(base),
                scale,
                offset,
            }) => {
                // The register is signed, so the offsets count from the lowest one.
                window.set_offsets(wave, Some(vector), i32::MIN as u32);
                let lowest = offset + i64::from(i32::MIN) * i64::from(scale);
                (window.base, window.scale) =
                    (wave.sgpr_pair(base).wrapping_add_signed(lowest), scale);
            }
            Address::Gfx1250(_) | Address::ByLane { .. } => return None,
            Address::Lds { vector, offset, is_limited } => {
                window.is_lds = true;
                window.set_offsets(wave, Some(vector), offset);
                if is_limited {
                    let limit = wave.sgpr(M0);
                    window.lanes &= window.lanes_where(wave, move |offset| offset < limit);
                }
            }
        }
        if window.interleaved != 0 {
            // An access to scratch must split no word.
            let misaligned = bytes.min(4) as u32 - 1;
            window.lanes &= window.lanes_where(wave, move |offset| offset & misaligned == 0);
        }
        Some(window)
    }

    #[inline(always)]
    fn set_offsets(&mut self, wave: &Wave, vector: Option<Vgpr>, added: u32) {
        (self.slot, self.added) =
            (vector.map_or(Slot::MAX, |index| wave.slot_to_read(index)), added);
    }

    /// For addresses of 64 bits. It keeps those with the same upper word as the first.
    #[inline(always)]
    fn share_upper_word(
        &mut self,
        simd: Simd,
        wave: &Wave,
        vector: Vgpr,
        first: usize,
        offset: i64,
    ) {
        let uppers = &wave.vgpr(vector + 1)[..wave.lanes];
        let upper = uppers[first];
        self.set_offsets(wave, Some(vector), 0);
        self.base = (u64::from(upper) << 32).wrapping_add_signed(offset);
        for run in uppers.as_chunks().0 {
            if !simd.is_progression(run, upper, 0) {
                self.lanes &= each_lane_where(uppers, move |word| word == upper);
                break;
            }
        }
    }

    #[inline(always)]
    fn enter_scratch(&mut self, wave: &Wave, base: u64) {
        (self.base, self.interleaved) = (base, wave.lanes as u64);
    }

    #[inline(always)]
    fn enter_buffer(
        &mut self,
        wave: &Wave,
        buffer: BufferAddress,
        apertures: Apertures,
        bytes: usize,
    ) -> Option<()> {
        let resource = Resource::at(buffer.generation, wave, buffer.resource);
        self.set_offsets(wave, buffer.vector_offset, buffer.offset);
        self.base = resource.base() + u64::from(buffer.scalar_offset.read(wave, apertures) as u32);
        match resource.plain(wave.lanes).filter(|_| buffer.index.is_none())? {
            Plain::Scratch => self.enter_scratch(wave, self.base),
            Plain::Bytes(len) => {
                let last = len.checked_sub(bytes as u32)?;
                self.outside = self.lanes & !self.lanes_where(wave, move |offset| offset < len);
                self.lanes &= self.lanes_where(wave, move |offset| offset <= last);
            }
        }
        Some(())
    }

    /// A bit for each lane whose offset passes. Mostly all do, which is quicker to find out.
    #[inline(always)]
    fn lanes_where(&self, wave: &Wave, passes: impl Fn(u32) -> bool) -> u64 {
        let (words, added) = (&self.words(wave)[..wave.lanes], self.added);
        let passes = move |word: u32| passes(word.wrapping_add(added));
        let mut failures = 0;
        for &word in words {
            failures |= u32::from(!passes(word));
        }
        if failures == 0 { u64::MAX } else { each_lane_where(words, passes) }
    }

    /// The region of the first lane, or else any, since each access to it is checked.
    #[inline(always)]
    pub fn region<'a>(&self, wave: &Wave, spaces: &'a mut AddressSpaces) -> Option<&'a Region> {
        match self.lanes.trailing_zeros() as usize {
            _ if self.interleaved != 0 => Some(&spaces.local.scratch),
            first if !self.is_lds && first < MAX_LANES => {
                spaces.region(self.address(self.words(wave), first))
            }
            _ => Some(&spaces.local.lds),
        }
    }

    #[inline(always)]
    pub fn words<'a>(&self, wave: &'a Wave) -> &'a Register {
        wave.slots().get(self.slot).map_or(&[0; _], |register| &register.0)
    }

    /// `words` is what [`Self::words`] gave.
    #[inline(always)]
    pub fn address(&self, words: &Register, lane: usize) -> u64 {
        let offset = u64::from(words[lane % MAX_LANES].wrapping_add(self.added));
        self.base.wrapping_add(match self.interleaved {
            0 => offset * u64::from(self.scale),
            lanes => (offset & !3) * lanes + 4 * lane as u64 + (offset & 3),
        })
    }

    /// The distance between the words of one lane's access, if that is in several pieces.
    #[inline(always)]
    pub fn word_stride(&self, bytes: usize) -> Option<u64> {
        (self.interleaved != 0 && bytes > 4).then_some(4 * self.interleaved)
    }

    /// How the addresses of a run lie, for accesses of `bytes` bytes.
    #[inline(always)]
    pub fn pattern(&self, simd: Simd, words: &Register, run: usize, bytes: usize) -> Pattern {
        let words = &words.as_chunks::<RUN>().0[run];
        let wraps = words[0].wrapping_add(self.added).checked_add((RUN * bytes) as u32).is_none();
        let next = if self.scale == 1 { bytes as u32 } else { 1 };
        // The second lane shows which pattern there can be.
        let step = words[1].wrapping_sub(words[0]);
        match (self.interleaved, step as usize) {
            _ if of_run(self.lanes, run) != u16::MAX || wraps => Pattern::Scattered,
            (0, 0) if simd.is_progression(words, words[0], 0) => Pattern::Same,
            (_, 0) if bytes == 4 && simd.is_progression(words, words[0], 0) => Pattern::Contiguous,
            (0, 1..) if simd.is_progression(words, words[0], next) => Pattern::Contiguous,
            _ => Pattern::Scattered,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// Every lane takes part, right after the one before it.
    Contiguous,
    /// Every lane takes part, at one address.
    Same,
    Scattered,
}

/// The bits of a mask that belong to one run.
#[inline(always)]
pub fn of_run(lanes: u64, run: usize) -> u16 {
    (lanes >> (RUN * run)) as u16
}

#[inline(never)]
fn each_lane_where(words: &[u32], passes: impl Fn(u32) -> bool) -> u64 {
    words.iter().rev().fold(0, |lanes, &word| lanes << 1 | u64::from(passes(word)))
}

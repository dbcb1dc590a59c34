//! Loads and stores for all the lanes of a window at once.

use std::hint::black_box;

use super::access::Access;
use super::address::Address;
use super::transfer::{Transfer, Width};
use super::window::{Pattern, RUN, Window, of_run};
use crate::vgpu::isa::Region;
use crate::vgpu::isa::machine::spaces::AddressSpaces;
use crate::vgpu::isa::machine::wave::{Register, Vgpr, Wave, lanes_in};
use crate::vgpu::isa::simd::Simd;

/// What each lane of a run loads or stores.
type Rows<const BYTES: usize> = [[u8; BYTES]; RUN];

/// Returns the lanes that it has served.
#[inline]
pub fn run(access: &Access, wave: &mut Wave, spaces: &mut AddressSpaces) -> Option<u64> {
    let (Transfer::Load { width, to: data } | Transfer::Store { width, from: data }) =
        access.transfer
    else {
        return None;
    };
    let simd = Simd::widest()?;
    let (address, is_load) = (&access.address, access.transfer.returns_data());
    if is_load
        && width.bytes == 4
        && matches!(address, Address::Global { .. } | Address::Lds { .. })
    {
        return simd.with_avx2(
            #[inline(always)]
            move || load_words(simd, address, width, data, wave, spaces),
        );
    }
    simd.with_avx2(
        #[inline(always)]
        move || {
            let together = Together::new(simd, address, width, data, wave, spaces)?;
            Some(match (is_load, width.bytes) {
                (true, 1) => together.load::<1>(wave),
                (true, 2) => together.load::<2>(wave),
                (true, 4) => together.load::<4>(wave),
                (true, 8) => together.load::<8>(wave),
                (true, 12) => together.load::<12>(wave),
                (true, 16) => together.load::<16>(wave),
                (false, 1) => together.store::<1>(wave),
                (false, 2) => together.store::<2>(wave),
                (false, 4) => together.store::<4>(wave),
                (false, 8) => together.store::<8>(wave),
                (false, 12) => together.store::<12>(wave),
                (false, 16) => together.store::<16>(wave),
                _ => return None,
            })
        },
    )
}

/// The commonest accesses get copies of their own, from which the compiler drops every other case.
#[inline(always)]
fn load_words(
    simd: Simd,
    address: &Address,
    width: Width,
    to: Vgpr,
    wave: &mut Wave,
    spaces: &mut AddressSpaces,
) -> Option<u64> {
    Some(match address {
        Address::Global { .. } => {
            Together::new(simd, address, width, to, wave, spaces)?.load::<4>(wave)
        }
        Address::Lds { .. } => {
            Together::new(simd, address, width, to, wave, spaces)?.load::<4>(wave)
        }
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Together<'a> {
    simd: Simd,
    window: Window,
    region: &'a Region,
    width: Width,
    /// The first of the registers that are loaded or stored.
    data: Vgpr,
}

impl<'a> Together<'a> {
    #[inline(always)]
    fn new(
        simd: Simd,
        address: &Address,
        width: Width,
        data: Vgpr,
        wave: &Wave,
        spaces: &'a mut AddressSpaces,
    ) -> Option<Self> {
        let window = Window::of(simd, address, wave, spaces.apertures, width.bytes)?;
        Some(Self { simd, window, region: window.region(wave, spaces)?, width, data })
    }

    #[inline(always)]
    fn served(&self, failed: u64) -> u64 {
        (self.window.lanes | self.window.outside) & !failed
    }

    /// Returns the lanes that it has served.
    #[inline(always)]
    fn load<const BYTES: usize>(&self, wave: &mut Wave) -> u64 {
        let (Self { simd, window, region, .. }, mut failed) = (self, 0);
        for run in 0..wave.lanes / RUN {
            let words = window.words(wave);
            let (pattern, start) =
                (window.pattern(*simd, words, run, BYTES), window.address(words, RUN * run));
            let (mut rows, mut row): (Rows<BYTES>, _) = ([[0; _]; _], [0; BYTES]);
            if pattern == Pattern::Contiguous
                && region.read(start, rows.as_flattened_mut()).is_some()
            {
                keep_whole(&mut rows);
                self.fill(wave, run, |lane| rows[lane]);
            } else if pattern == Pattern::Same && region.read(start, &mut row).is_some() {
                keep_whole(std::array::from_mut(&mut row));
                self.fill(wave, run, |_| row);
            } else {
                failed |= Self::load_scattered::<BYTES>(*self, wave, run);
            }
        }
        self.served(failed)
    }

    /// Gives every lane of the run its row.
    #[inline(always)]
    fn fill<const BYTES: usize>(
        &self,
        wave: &mut Wave,
        run: usize,
        row: impl Fn(usize) -> [u8; BYTES],
    ) {
        for word in 0..BYTES.div_ceil(4) {
            let Some(register) = wave.vgpr_mut(self.data + word) else { continue };
            for (lane, old) in register.as_chunks_mut::<RUN>().0[run].iter_mut().enumerate() {
                *old = self.loaded(*old, row(lane), word);
            }
        }
    }

    #[inline(always)]
    fn loaded<const BYTES: usize>(&self, old: u32, row: [u8; BYTES], word: usize) -> u32 {
        match row.as_chunks().0.get(word) {
            Some(bytes) => u32::from_le_bytes(*bytes),
            None => self.width.extend(old, &row),
        }
    }

    /// Returns the lanes whose bytes are not all in the region.
    #[inline(never)]
    fn load_scattered<const BYTES: usize>(self, wave: &mut Wave, run: usize) -> u64 {
        let (mut rows, words): (Rows<BYTES>, _) = ([[0; _]; _], self.window.words(wave));
        let failed = self.each_lane(
            words,
            run,
            &mut rows,
            #[inline(always)]
            |at, bytes| self.region.read(at, bytes),
        );
        match of_run(self.served(failed), run) {
            u16::MAX => self.fill(wave, run, |lane| rows[lane]),
            served => {
                for word in 0..BYTES.div_ceil(4) {
                    let Some(register) = wave.vgpr_mut(self.data + word) else { continue };
                    let words = &mut register.as_chunks_mut::<RUN>().0[run];
                    for lane in lanes_in(served.into()) {
                        words[lane] = self.loaded(words[lane], rows[lane], word);
                    }
                }
            }
        }
        failed
    }

    /// Returns the lanes that it has served.
    #[inline(always)]
    fn store<const BYTES: usize>(&self, wave: &Wave) -> u64 {
        let (Self { simd, window, region, .. }, mut failed) = (self, 0);
        let (words, piece) = (window.words(wave), BYTES.min(4));
        for run in 0..wave.lanes / RUN {
            let mut rows: Rows<BYTES> = [[0; _]; _];
            for word in 0..BYTES.div_ceil(4) {
                let values = &wave.vgpr(self.data + word).as_chunks::<RUN>().0[run];
                for lane in 0..RUN {
                    rows[lane][4 * word..][..piece]
                        .copy_from_slice(&self.width.stored(values[lane])[..piece]);
                }
            }
            keep_whole(&mut rows);
            let is_contiguous = window.pattern(*simd, words, run, BYTES) == Pattern::Contiguous;
            if !is_contiguous
                || region.write(window.address(words, RUN * run), rows.as_flattened()).is_none()
            {
                failed |= Self::store_scattered(*self, words, run, &mut rows);
            }
        }
        self.served(failed)
    }

    #[inline(never)]
    fn store_scattered<const BYTES: usize>(
        self,
        words: &Register,
        run: usize,
        rows: &mut Rows<BYTES>,
    ) -> u64 {
        self.each_lane(
            words,
            run,
            rows,
            #[inline(always)]
            |at, bytes| self.region.write(at, bytes),
        )
    }

    /// Calls `transfer` for each piece of the run's rows, and returns the lanes for which it failed.
    #[inline(always)]
    fn each_lane<const BYTES: usize>(
        &self,
        words: &Register,
        run: usize,
        rows: &mut Rows<BYTES>,
        transfer: impl Fn(u64, &mut [u8]) -> Option<()>,
    ) -> u64 {
        let mut failed = 0;
        for lane in lanes_in(of_run(self.window.lanes, run).into()) {
            let (row, start) =
                (&mut rows[lane % RUN], self.window.address(words, RUN * run + lane));
            let moved = match self.window.word_stride(BYTES) {
                None => transfer(start, row),
                Some(stride) => {
                    (0..).zip(row.as_chunks_mut::<4>().0).try_for_each(|(word, bytes)| {
                        transfer(start.wrapping_add(word * stride), bytes)
                    })
                }
            };
            if moved.is_none() {
                failed |= 1 << (RUN * run + lane);
            }
        }
        failed
    }
}

/// Stops the compiler from moving the words of a row one by one. Kernels use plain loads and stores
/// of 8 and 16 bytes as atomic ones, so another thread must never see half of one.
#[inline(always)]
fn keep_whole<const BYTES: usize>(rows: &mut [[u8; BYTES]]) {
    if BYTES > 4 {
        black_box(rows);
    }
}

//! The few AVX2 and AVX-512 instructions that a loop needs around its arithmetic.
//!
//! The arithmetic itself is plain Rust for one lane, which the compiler vectorises.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::Direct;
use crate::vgpu::isa::machine::wave::Wave;
use crate::vgpu::isa::simd::Simd;

/// A loop does this many lanes. A wave of 64 runs it twice, as on RDNA.
pub const LANES: usize = 32;
pub type Words = [u32; LANES];

/// A value of such a type proves that the processor has its instructions.
pub trait Vectors: Copy {
    /// [`Words`] in a type that the compiler keeps in vector registers across a branch.
    type Held: Copy;

    fn hold(words: Words) -> Self::Held;
    fn words(held: Self::Held) -> Words;
    fn splat(self, word: u32) -> Self::Held;
    /// Takes `new` in the lanes whose bit is set.
    fn select(self, bits: u32, new: Self::Held, old: Self::Held) -> Self::Held;
    /// The top bit of each lane.
    fn signs(self, held: Self::Held) -> u32;
}

/// Work on a wave that can be compiled for any [`Vectors`].
pub trait Loop: 'static {
    fn run<V: Vectors>(&self, vectors: V, wave: &mut Wave);
}

pub fn compile(simd: Simd, body: impl Loop) -> Direct {
    match simd.has_avx512() {
        // SAFETY: `simd` proves that the processor has every feature that the function enables.
        true => unsafe { Avx512::compile(body) },
        // SAFETY: as above.
        false => unsafe { Avx2::compile(body) },
    }
}

macro_rules! held_in {
    ($held:ty) => {
        type Held = $held;

        #[inline(always)]
        fn hold(words: Words) -> $held {
            // SAFETY: both types have the same size, and may hold any bits.
            unsafe { transmute(words) }
        }

        #[inline(always)]
        fn words(held: $held) -> Words {
            // SAFETY: as in `hold`.
            unsafe { transmute(held) }
        }
    };
}

#[derive(Clone, Copy)]
struct Avx512;

impl Avx512 {
    /// The closure inherits the features.
    #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
    fn compile(body: impl Loop) -> Direct {
        Box::new(move |wave| body.run(Self, wave))
    }
}

impl Vectors for Avx512 {
    held_in!([__m512i; 2]);

    #[inline(always)]
    fn splat(self, word: u32) -> Self::Held {
        // SAFETY: `self` is made only where AVX-512 is enabled.
        let vector = unsafe { _mm512_set1_epi32(word as i32) };
        [vector, vector]
    }

    #[inline(always)]
    fn select(self, bits: u32, new: Self::Held, old: Self::Held) -> Self::Held {
        let (low, high) = (bits as u16, (bits >> 16) as u16);
        // SAFETY: as in `splat`.
        unsafe {
            [
                _mm512_mask_mov_epi32(old[0], low, new[0]),
                _mm512_mask_mov_epi32(old[1], high, new[1]),
            ]
        }
    }

    #[inline(always)]
    fn signs(self, [low, high]: Self::Held) -> u32 {
        // SAFETY: as in `splat`.
        unsafe {
            u32::from(_mm512_movepi32_mask(low)) | u32::from(_mm512_movepi32_mask(high)) << 16
        }
    }
}

#[derive(Clone, Copy)]
struct Avx2;

impl Avx2 {
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    fn compile(body: impl Loop) -> Direct {
        Box::new(move |wave| body.run(Self, wave))
    }

    /// Takes `new` in those of eight lanes whose bit is set.
    #[inline(always)]
    fn blend(self, bits: u32, new: __m256i, old: __m256i) -> __m256i {
        // SAFETY: `self` is made only where AVX2 is enabled.
        unsafe {
            let lanes = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
            let set = _mm256_and_si256(_mm256_set1_epi32(bits as i32), lanes);
            _mm256_blendv_epi8(old, new, _mm256_cmpeq_epi32(set, lanes))
        }
    }

    #[inline(always)]
    fn top_bits(self, vector: __m256i) -> u32 {
        // SAFETY: as in `blend`.
        unsafe { _mm256_movemask_ps(_mm256_castsi256_ps(vector)) as u32 }
    }
}

impl Vectors for Avx2 {
    held_in!([__m256i; 4]);

    #[inline(always)]
    fn splat(self, word: u32) -> Self::Held {
        // SAFETY: as in `blend`.
        let vector = unsafe { _mm256_set1_epi32(word as i32) };
        [vector, vector, vector, vector]
    }

    #[inline(always)]
    fn select(self, bits: u32, new: Self::Held, old: Self::Held) -> Self::Held {
        [
            self.blend(bits, new[0], old[0]),
            self.blend(bits >> 8, new[1], old[1]),
            self.blend(bits >> 16, new[2], old[2]),
            self.blend(bits >> 24, new[3], old[3]),
        ]
    }

    #[inline(always)]
    fn signs(self, [a, b, c, d]: Self::Held) -> u32 {
        self.top_bits(a) | self.top_bits(b) << 8 | self.top_bits(c) << 16 | self.top_bits(d) << 24
    }
}

//! Picks the host's widest vector instructions at run time.

use std::arch::x86_64::*;
use std::sync::LazyLock;

/// A set of vector instructions that this processor has. Only detection makes one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Simd {
    has_avx512: bool,
}

impl Simd {
    /// `None` on a processor that is older than AVX2.
    pub fn widest() -> Option<Self> {
        static WIDEST: LazyLock<Option<Simd>> = LazyLock::new(Simd::detect);
        *WIDEST
    }

    pub fn has_avx512(self) -> bool {
        self.has_avx512
    }

    /// As [`widest`], for work that is not worth three copies.
    #[inline]
    pub fn with_avx2<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: detection found every feature that the function enables.
        unsafe { with_avx2(work) }
    }

    /// Whether the words count up from `first` by `step`.
    #[inline(always)]
    pub fn is_progression(self, words: &[u32; 16], first: u32, step: u32) -> bool {
        let (first, step) = (first as i32, step as i32);
        // SAFETY: detection found AVX2, and each load covers one half of `words`.
        unsafe {
            let steps = _mm256_mullo_epi32(
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                _mm256_set1_epi32(step),
            );
            let lower = _mm256_add_epi32(_mm256_set1_epi32(first), steps);
            let upper = _mm256_add_epi32(lower, _mm256_set1_epi32(step.wrapping_mul(8)));
            let halves = words.as_ptr().cast::<__m256i>();
            let wrong = _mm256_or_si256(
                _mm256_xor_si256(_mm256_loadu_si256(halves), lower),
                _mm256_xor_si256(_mm256_loadu_si256(halves.add(1)), upper),
            );
            _mm256_testz_si256(wrong, wrong) == 1
        }
    }

    #[cfg(test)]
    pub fn without_avx512(self) -> Self {
        Self { has_avx512: false }
    }

    fn detect() -> Option<Self> {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let has_avx512 = has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
        has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt")
            .then_some(Self { has_avx512 })
    }
}

/// Runs `work` with the widest vector instructions. They reach only what is inlined into it, so
/// the closure and the hot functions below it need `#[inline(always)]`.
#[inline]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    match Simd::widest() {
        // SAFETY: detection found every feature that the function enables.
        Some(Simd { has_avx512: true }) => unsafe { with_avx512(work) },
        // SAFETY: as above.
        Some(_) => unsafe { with_avx2(work) },
        None => work(),
    }
}

#[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}

//! Picks the host's widest vector instructions at run time.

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

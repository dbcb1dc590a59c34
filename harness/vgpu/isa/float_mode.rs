//! The host's floating-point mode, which the program under test may have changed.
//!
//! A library built with `-ffast-math` turns on flushing to zero as it is loaded, and new threads
//! inherit that.

use std::arch::asm;

/// Round to nearest, keep denormals, and mask every exception.
const IEEE_MXCSR: u32 = 0x1f80;

/// Holds this thread in the IEEE default mode until it is dropped.
pub struct IeeeMode {
    previous: u32,
}

impl IeeeMode {
    pub fn enter() -> Self {
        Self { previous: replace_mxcsr(IEEE_MXCSR) }
    }
}

impl Drop for IeeeMode {
    fn drop(&mut self) {
        replace_mxcsr(self.previous);
    }
}

fn replace_mxcsr(new: u32) -> u32 {
    let mut old = 0_u32;
    // SAFETY: both pointers are to live words, and `new` is either the mode that Rust assumes or
    // one that this thread had before.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new);
    }
    old
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn denormals_survive_on_a_thread_that_flushes_them() {
        const FLUSH_TO_ZERO: u32 = 1 << 15;
        let halve = || black_box(black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits();
        let original = replace_mxcsr(IEEE_MXCSR | FLUSH_TO_ZERO);
        let mode = IeeeMode::enter();
        let inside = halve();
        drop(mode);
        let outside = halve();
        replace_mxcsr(original);
        assert_eq!((inside, outside), (0x0040_0000, 0));
    }
}

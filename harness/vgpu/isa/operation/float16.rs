//! Conversions between `f16` and `f32` without branches, so that they vectorise.

const SHIFT: u32 = f32::MANTISSA_DIGITS - 11;
/// What turns an exponent of `f16` into one of `f32`.
const REBIAS: u32 = (127 - 15) << 23;
const INFINITY: u32 = 0x7c00;
const QUIET: u32 = 0x0200;
const MIN_NORMAL: u32 = 0x0400;
/// The smallest denormal is the last digit of this `f32`.
const DENORMAL_SCALE: f32 = 0.5;

/// Reads the lower half of the word.
#[inline(always)]
pub fn widen(half: u32) -> u32 {
    let magnitude = half & 0x7fff;
    let denormal = f32::from_bits(DENORMAL_SCALE.to_bits() + magnitude) - DENORMAL_SCALE;
    let quiet = if magnitude > INFINITY { QUIET } else { 0 };
    let rebias = if magnitude >= INFINITY { 2 * REBIAS } else { REBIAS };
    let normal = ((magnitude | quiet) << SHIFT) + rebias;
    (half & 0x8000) << 16 | if magnitude < MIN_NORMAL { denormal.to_bits() } else { normal }
}

/// Rounds to nearest, and ties to even.
#[inline(always)]
pub fn narrow(single: f32) -> u32 {
    let magnitude = single.abs().to_bits();
    let denormal = (single.abs() + DENORMAL_SCALE).to_bits().wrapping_sub(DENORMAL_SCALE.to_bits());
    let rounding = (1 << (SHIFT - 1)) - 1 + (magnitude >> SHIFT & 1);
    let normal = ((magnitude + rounding).wrapping_sub(REBIAS) >> SHIFT).min(INFINITY);
    let number = if magnitude < (MIN_NORMAL << SHIFT) + REBIAS { denormal } else { normal };
    let nan = INFINITY | QUIET | magnitude >> SHIFT & 0x3ff;
    single.to_bits() >> 16 & 0x8000 | if single.is_nan() { nan } else { number }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn every_half_and_every_tie_converts_as_in_the_library() {
        for bits in 0..=u16::MAX {
            let single = f16::from_bits(bits).to_f32();
            assert_eq!(widen(bits.into()), single.to_bits(), "{bits:#x}");
            let tie = single.midpoint(f16::from_bits(bits.wrapping_add(1)).to_f32());
            for value in
                [single, tie.next_down(), tie, tie.next_up(), single * 1.0003, single * 4.0]
            {
                assert_eq!(narrow(value), u32::from(f16::from_f32(value).to_bits()), "{value:e}");
            }
        }
    }
}

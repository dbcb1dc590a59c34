//! Bit fields, numbered as AMD's manuals number them: the highest bit first, both ends included.

pub trait Bits: Copy + Into<u128> {
    /// A field of at most 32 bits.
    fn bits(self, high: u32, low: u32) -> u32 {
        ((self.into() >> low) as u64 & ones(high - low + 1)) as u32
    }

    fn signed_bits(self, high: u32, low: u32) -> i64 {
        sign_extend(self.bits(high, low).into(), high - low + 1)
    }

    fn bit(self, index: u32) -> bool {
        self.bits(index, index) == 1
    }
}

impl Bits for u32 {}
impl Bits for u64 {}
impl Bits for u128 {}

/// A mask of the lowest `count` bits.
#[inline]
pub fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Reads the lowest `width` bits as a signed number.
#[inline]
pub fn sign_extend(value: u64, width: u32) -> i64 {
    let sign = ones(width) ^ ones(width) >> 1;
    ((value & ones(width)) ^ sign).wrapping_sub(sign) as i64
}

#[inline]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Up to eight little-endian bytes as a number.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

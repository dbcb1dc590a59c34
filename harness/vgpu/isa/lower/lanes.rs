//! Makes a vector loop of a function for one lane.
//!
//! A source is a vector register or one value for all lanes, and a loop takes either. So an operation
//! needs one loop for each instruction set of the host, whatever its operands are.

use std::marker::PhantomData;

use super::Direct;
use super::vectors::{self, LANES, Loop, Vectors, Words};
use crate::vgpu::isa::bits::join;
use crate::vgpu::isa::machine::wave::{Aligned, Sgpr, Slot, Wave};
use crate::vgpu::isa::simd::Simd;

/// 32 bits of a source.
#[derive(Clone, Copy)]
pub struct Word {
    /// With no such slot, every lane gets the uniform value. One check then serves for both.
    slot: Slot,
    uniform: Uniform,
}

/// `register & mask ^ constant`.
#[derive(Clone, Copy, Default)]
pub struct Uniform {
    pub register: Sgpr,
    pub mask: u32,
    pub constant: u32,
}

impl Word {
    pub fn vector(slot: Slot) -> Self {
        Self { slot, uniform: Uniform::default() }
    }

    pub fn uniform(uniform: Uniform) -> Self {
        Self { slot: Slot::MAX, uniform }
    }

    pub fn constant(constant: u32) -> Self {
        Self::uniform(Uniform { constant, ..Uniform::default() })
    }

    pub fn as_uniform(self) -> Option<Uniform> {
        (self.slot == Slot::MAX).then_some(self.uniform)
    }

    #[inline(always)]
    fn read<V: Vectors>(&self, vectors: V, wave: &Wave, is_upper: bool) -> V::Held {
        match wave.slots().get(self.slot) {
            Some(register) => V::hold(register.0.as_chunks().0[usize::from(is_upper)]),
            None => vectors.splat(self.uniform.read(wave)),
        }
    }
}

impl Uniform {
    #[inline(always)]
    fn read(&self, wave: &Wave) -> u32 {
        wave.sgpr(self.register) & self.mask ^ self.constant
    }
}

/// A source: its lower word, then the upper one of a 64-bit value or of a mask.
pub type Value = [Word; 2];

/// All that a loop needs besides its arithmetic.
#[derive(Clone, Copy)]
pub struct Operands {
    pub simd: Simd,
    /// Whether it does lanes 32 to 63.
    pub is_upper: bool,
    pub sources: [Value; 4],
    pub target: [Slot; 2],
    /// The register that gets the flags of these lanes.
    pub flags: Sgpr,
    /// The register that says which of these lanes are written.
    pub enabled: Sgpr,
}

impl Operands {
    pub fn unary<A: Input, R: Output>(&self, f: impl Fn(A) -> R + 'static) -> Direct {
        self.quaternary(
            #[inline(always)]
            move |a, (), (), ()| f(a),
        )
    }

    pub fn binary<A: Input, B: Input, R: Output>(&self, f: impl Fn(A, B) -> R + 'static) -> Direct {
        self.quaternary(
            #[inline(always)]
            move |a, b, (), ()| f(a, b),
        )
    }

    pub fn ternary<A: Input, B: Input, C: Input, R: Output>(
        &self,
        f: impl Fn(A, B, C) -> R + 'static,
    ) -> Direct {
        self.quaternary(
            #[inline(always)]
            move |a, b, c, ()| f(a, b, c),
        )
    }

    pub fn quaternary<A: Input, B: Input, C: Input, D: Input, R: Output>(
        &self,
        function: impl Fn(A, B, C, D) -> R + 'static,
    ) -> Direct {
        vectors::compile(self.simd, LaneLoop { operands: *self, function, types: PhantomData })
    }
}

struct LaneLoop<F, Types> {
    operands: Operands,
    function: F,
    types: PhantomData<Types>,
}

impl<F, A: Input, B: Input, C: Input, D: Input, R: Output> Loop for LaneLoop<F, (A, B, C, D, R)>
where
    F: Fn(A, B, C, D) -> R + 'static,
{
    #[inline(always)]
    fn run<V: Vectors>(&self, vectors: V, wave: &mut Wave) {
        let Operands { is_upper, sources, target, flags, enabled, .. } = &self.operands;
        let (is_upper, enabled) = (*is_upper, wave.sgpr(*enabled));
        let a = read(vectors, A::SHAPE, &sources[0], wave, is_upper);
        let b = read(vectors, B::SHAPE, &sources[1], wave, is_upper);
        let c = read(vectors, C::SHAPE, &sources[2], wave, is_upper);
        let d = read(vectors, D::SHAPE, &sources[3], wave, is_upper);
        let (mut low, mut high, mut signs) = ([0; LANES], [0; LANES], [0; LANES]);
        for lane in 0..LANES {
            let flag;
            (low[lane], high[lane], flag) = (self.function)(
                A::of(a.0[lane], a.1[lane]),
                B::of(b.0[lane], b.1[lane]),
                C::of(c.0[lane], c.1[lane]),
                D::of(d.0[lane], d.1[lane]),
            )
            .split();
            signs[lane] = if flag { u32::MAX } else { 0 };
        }
        let (low, high) = (V::hold(low), V::hold(high));
        if R::GIVES_FLAG {
            wave.set_sgpr(*flags, vectors.signs(V::hold(signs)) & enabled);
        }
        if R::WORDS > 0 {
            write(vectors, &mut wave.slots_mut()[target[0]], is_upper, enabled, low);
        }
        if R::WORDS > 1 {
            write(vectors, &mut wave.slots_mut()[target[1]], is_upper, enabled, high);
        }
    }
}

#[inline(always)]
fn read<V: Vectors>(
    vectors: V,
    shape: Shape,
    value: &Value,
    wave: &Wave,
    is_upper: bool,
) -> (Words, Words) {
    let zero = vectors.splat(0);
    let (low, high) = match shape {
        Shape::Absent => (zero, zero),
        Shape::Single => (value[0].read(vectors, wave, is_upper), zero),
        Shape::Double => {
            (value[0].read(vectors, wave, is_upper), value[1].read(vectors, wave, is_upper))
        }
        Shape::Mask => {
            let bits = value[usize::from(is_upper)].uniform.read(wave);
            (vectors.select(bits, vectors.splat(u32::MAX), zero), zero)
        }
    };
    (V::words(low), V::words(high))
}

#[inline(always)]
fn write<V: Vectors>(vectors: V, to: &mut Aligned, is_upper: bool, enabled: u32, new: V::Held) {
    let words = &mut to.0.as_chunks_mut().0[usize::from(is_upper)];
    // The next instruction waits longer for a masked store than for a plain one.
    let is_whole = enabled == u32::MAX;
    *words = V::words(if is_whole { new } else { vectors.select(enabled, new, V::hold(*words)) });
}

pub enum Shape {
    Absent,
    Single,
    Double,
    Mask,
}

/// A Rust type as which a loop reads a source.
pub trait Input: 'static {
    const SHAPE: Shape;
    fn of(low: u32, high: u32) -> Self;
}

/// What a loop computes for one lane.
pub trait Output: 'static {
    const WORDS: usize;
    const GIVES_FLAG: bool = false;
    /// The lower word, the upper word and the flag.
    fn split(self) -> (u32, u32, bool);
}

/// Each row has a type, and how to make it from its bits and back.
macro_rules! numbers {
    ($($number:ty: $from_bits:path, $to_bits:path;)*) => {$(
        impl Input for $number {
            const SHAPE: Shape = if size_of::<Self>() == 8 { Shape::Double } else { Shape::Single };

            #[inline(always)]
            fn of(low: u32, high: u32) -> Self {
                $from_bits(join(low, high) as _)
            }
        }

        impl Output for $number {
            const WORDS: usize = size_of::<Self>() / 4;

            #[inline(always)]
            fn split(self) -> (u32, u32, bool) {
                let bits = u64::from($to_bits(self));
                (bits as u32, (bits >> 32) as u32, false)
            }
        }
    )*};
}

numbers! {
    u32: u32::from_le, u32::to_le;
    u64: u64::from_le, u64::to_le;
    i32: u32::cast_signed, i32::cast_unsigned;
    i64: u64::cast_signed, i64::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
    f64: f64::from_bits, f64::to_bits;
}

/// A 64-bit integer as its two words, lower first. That spares the host from widening its lanes.
pub type Pair = [u32; 2];

impl Input for Pair {
    const SHAPE: Shape = Shape::Double;

    #[inline(always)]
    fn of(low: u32, high: u32) -> Self {
        [low, high]
    }
}

impl Output for Pair {
    const WORDS: usize = 2;

    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        (self[0], self[1], false)
    }
}

impl Input for bool {
    const SHAPE: Shape = Shape::Mask;

    #[inline(always)]
    fn of(low: u32, _: u32) -> Self {
        low != 0
    }
}

impl Input for () {
    const SHAPE: Shape = Shape::Absent;

    #[inline(always)]
    fn of(_: u32, _: u32) {}
}

impl Output for bool {
    const WORDS: usize = 0;
    const GIVES_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        (0, 0, self)
    }
}

impl<T: Output> Output for (T, bool) {
    const WORDS: usize = T::WORDS;
    const GIVES_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (u32, u32, bool) {
        let (low, high, _) = self.0.split();
        (low, high, self.1)
    }
}

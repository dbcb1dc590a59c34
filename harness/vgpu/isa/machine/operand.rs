//! Where an arithmetic instruction's values come from and go, and what happens to them on the way.

use super::ComputeUnit;
use super::spaces::Apertures;
use super::wave::{EXEC, Sgpr, VCC, Vgpr, Wave, lanes_in};
use crate::vgpu::isa::action::gfx1250_address::flat_scratch_base;
use crate::vgpu::isa::bits::{join, ones, sign_extend};
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::operation::types::{Kind, Type, map};

/// A value that is the same in every lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Register(Sgpr),
    Constant(u64),
    Scc,
    VccIsZero,
    ExecIsZero,
    ClampsOverflow,
    /// The first or the last flat address of LDS or scratch.
    Aperture {
        lds: bool,
        limit: bool,
    },
    /// On gfx1250, the flat address of the wave's scratch, or its upper word.
    FlatScratchBase {
        upper: bool,
    },
}

impl Scalar {
    /// A register is always read as a pair with the next one. For 32 bits, drop the upper half.
    #[inline]
    pub fn read(self, wave: &Wave, apertures: Apertures) -> u64 {
        match self {
            Self::Register(index) => wave.sgpr_pair(index),
            Self::Constant(value) => value,
            Self::Scc => wave.scc.into(),
            Self::VccIsZero => (wave.mask(VCC) == 0).into(),
            Self::ExecIsZero => (wave.mask(EXEC) == 0).into(),
            Self::ClampsOverflow => wave.mode.clamps_overflow().into(),
            Self::FlatScratchBase { upper } => {
                flat_scratch_base(wave) >> if upper { 32 } else { 0 }
            }
            Self::Aperture { lds, limit } => {
                let base = if lds { apertures.lds } else { apertures.scratch };
                base | if limit { ones(32) } else { 0 }
            }
        }
    }

    #[inline]
    pub fn word(self, wave: &Wave, unit: &ComputeUnit) -> u32 {
        self.read(wave, unit.spaces.apertures) as u32
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Scalar(Scalar),
    Vector(Vgpr),
    LaneId,
}

impl Place {
    #[inline]
    pub fn word(self, wave: &Wave, unit: &ComputeUnit, lane: usize) -> u32 {
        match self {
            Self::Scalar(scalar) => scalar.word(wave, unit),
            Self::Vector(register) => wave.vgpr(register)[lane],
            Self::LaneId => lane as u32,
        }
    }
}

/// A byte or a half of a register, or all of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    pub shift: u32,
    pub bits: u32,
    pub rest: OtherBits,
}

/// What fills the bits of a word outside a [`Part`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherBits {
    Zero,
    Sign,
    /// The register's old bits. For a source, this is the same as `Zero`.
    Kept,
}

impl Part {
    pub const WHOLE: Self = Self { shift: 0, bits: 32, rest: OtherBits::Zero };

    pub fn half(high: bool) -> Self {
        Self { shift: if high { 16 } else { 0 }, bits: 16, rest: OtherBits::Kept }
    }

    pub fn byte(index: u32, rest: OtherBits) -> Self {
        Self { shift: 8 * index, bits: 8, rest }
    }

    #[inline]
    pub fn mask(self) -> u32 {
        (ones(self.bits) << self.shift) as u32
    }

    #[inline]
    pub fn extend(self, value: u64) -> u32 {
        match self.rest {
            OtherBits::Sign => sign_extend(value, self.bits) as u32,
            OtherBits::Zero | OtherBits::Kept => (value & ones(self.bits)) as u32,
        }
    }

    #[inline]
    pub fn insert(self, old: u32, value: u64) -> u32 {
        let kept = if self.rest == OtherBits::Kept { !self.mask() } else { 0 };
        old & kept | self.extend(value) << self.shift
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Source {
    pub place: Place,
    pub ty: Type,
    pub part: Part,
    pub abs: bool,
    pub neg: bool,
}

impl Source {
    pub fn describe(&self, role: Role, effects: &mut Effects) {
        match self.place {
            Place::Scalar(Scalar::Register(index)) if self.ty.kind == Kind::Flag => {
                effects.read(role, effects.mask(index));
            }
            Place::Scalar(scalar) => effects.read_scalar(role, scalar, self.ty.bits),
            Place::Vector(index) => {
                effects.read_part(role, Registers::vector(index, self.ty.words()), self.part);
            }
            Place::LaneId => {}
        }
    }

    /// Fetches raw bits, and returns how many lanes it filled: one, if they are all the same.
    #[inline]
    pub fn fetch(
        &self,
        wave: &Wave,
        apertures: Apertures,
        offset: usize,
        lanes: &mut [u64],
    ) -> usize {
        match self.place {
            Place::Vector(index) if self.ty.bits == 64 => {
                let (low, high) = (wave.vgpr(index + offset), wave.vgpr(index + offset + 1));
                lanes.iter_mut().zip(low).zip(high).for_each(|((to, a), b)| *to = join(*a, *b));
            }
            Place::Vector(index) => {
                let register = wave.vgpr(index + offset);
                lanes.iter_mut().zip(register).for_each(|(to, from)| *to = u64::from(*from));
            }
            Place::LaneId => lanes.iter_mut().zip(0..).for_each(|(to, lane)| *to = lane),
            Place::Scalar(scalar) if self.ty.kind == Kind::Flag => {
                let mask = scalar.read(wave, apertures);
                lanes.iter_mut().zip(0..64).for_each(|(to, lane)| *to = mask >> lane & 1);
            }
            Place::Scalar(scalar) => {
                lanes[0] = scalar.read(wave, apertures) & ones(self.ty.bits.max(32));
                return 1;
            }
        }
        lanes.len()
    }

    /// Applies the modifiers to fetched bits, and widens them.
    #[inline]
    pub fn prepare(&self, flush: bool, lanes: &mut [u64]) {
        let Self { part, ty, .. } = *self;
        if part.bits < 32 {
            map(lanes, |word| part.extend(word >> part.shift).into());
        }
        if self.abs || self.neg {
            let [cleared, flipped] = [self.abs, self.neg].map(|on| u64::from(on) * ty.sign_bit());
            map(lanes, |bits| bits & !cleared ^ flipped);
        }
        if flush {
            ty.flush(lanes);
        }
        if ty != Type::U32 {
            ty.widen(lanes);
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Target {
    Scalar(Sgpr),
    Vector(Vgpr, Part),
}

impl Target {
    /// Writes narrowed values to the lanes in `enabled`. A scalar target takes the first.
    #[inline]
    pub fn store(self, wave: &mut Wave, bits: u32, enabled: u64, values: &[u64]) {
        match self {
            Self::Scalar(index) => wave.set_scalar(index, bits, values[0]),
            Self::Vector(index, part) => {
                let index = index + wave.index_offset(3);
                if bits == 64 {
                    update(wave, index + 1, enabled, values, |_, value| (value >> 32) as u32);
                }
                if part.bits == 32 {
                    update(wave, index, enabled, values, |_, value| value as u32);
                } else {
                    update(wave, index, enabled, values, |old, value| part.insert(old, value));
                }
            }
        }
    }
}

#[inline]
fn update(wave: &mut Wave, index: Vgpr, enabled: u64, values: &[u64], f: impl Fn(u32, u64) -> u32) {
    let Some(register) = wave.vgpr_mut(index) else { return };
    if enabled == ones(values.len() as u32) {
        register.iter_mut().zip(values).for_each(|(old, value)| *old = f(*old, *value));
    } else {
        lanes_in(enabled).for_each(|lane| register[lane] = f(register[lane], values[lane]));
    }
}

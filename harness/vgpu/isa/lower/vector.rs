//! Turns vector arithmetic into loops.
//!
//! Most instructions are one loop. What needs more work on the way in or out, such as a half of a
//! register or a denormal that is flushed, gets a loop of its own and a spare register.

use super::lanes::{Operands, Uniform, Value, Word};
use super::vectors::LANES;
use super::{Direct, loops};
use crate::vgpu::isa::action::alu::{Alu, Flags};
use crate::vgpu::isa::action::dpp::Dpp;
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::machine::operand::{OtherBits, Part, Place, Scalar, Source, Target};
use crate::vgpu::isa::machine::wave::{DISCARD, EXEC, Mode, SPARE_MASKS, Sgpr, Slot, Vgpr, Wave};
use crate::vgpu::isa::operation::float16;
use crate::vgpu::isa::operation::types::{Kind, Rounding, Type};
use crate::vgpu::isa::simd::Simd;

pub fn single(simd: Simd, wave: &Wave, alu: &Alu) -> Option<Vec<Direct>> {
    let mut lowering = Lowering::new(simd, wave, 0);
    lowering.add(alu, false)?;
    Some(lowering.steps)
}

pub fn pair(simd: Simd, wave: &Wave, [first, second]: &[Alu; 2]) -> Option<Vec<Direct>> {
    let [mut before, mut after] = [0, 1].map(|half| Lowering::new(simd, wave, half));
    after.add(second, false)?;
    let (written, bits) = written_by(first, wave)?;
    let (written_after, bits_after) = written_by(second, wave)?;
    let is_read_later = written.iter().any(|slot| after.read.contains(slot));
    // Only an invalid pair writes the same bits twice, and the order would then matter.
    if bits & bits_after != 0 && written.iter().any(|slot| written_after.contains(slot)) {
        return None;
    }
    before.add(first, is_read_later)?;
    let kept_back = before.steps.len() - if is_read_later { wave.lanes / LANES } else { 0 };
    let write = before.steps.split_off(kept_back);
    Some(before.steps.into_iter().chain(after.steps).chain(write).collect())
}

/// The registers of the result, and which bits of them it has.
fn written_by(alu: &Alu, wave: &Wave) -> Option<(Vec<Slot>, u32)> {
    let Target::Vector(first, part) = alu.target else { return None };
    let registers = first..first + alu.operation.result?.words();
    Some((registers.map(|index| wave.slot_to_write(index)).collect(), part.mask()))
}

struct Lowering<'a> {
    simd: Simd,
    wave: &'a Wave,
    /// One for each of three sources, and one for the result. A fourth source is a mask.
    spare: [Slot; 4],
    spare_mask: Sgpr,
    /// The mask of the lanes that the steps write.
    enabled: Sgpr,
    /// The registers that the sources name.
    read: Vec<Slot>,
    steps: Vec<Direct>,
}

impl<'a> Lowering<'a> {
    /// Each half of a pair has spare registers of its own.
    fn new(simd: Simd, wave: &'a Wave, half: usize) -> Self {
        let spare = [0, 1, 2, 3].map(|index| wave.spare_slot(4 * half + index));
        Self {
            simd,
            wave,
            spare,
            spare_mask: SPARE_MASKS[half],
            enabled: EXEC,
            read: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// With `writes_last`, the last loop does nothing but write the target.
    fn add(&mut self, alu: &Alu, writes_last: bool) -> Option<()> {
        let Target::Vector(target, part) = alu.target else { return None };
        if !self.has_usual_mode(alu) {
            return None;
        }
        let mut sources = [[Word::constant(0); 2]; 4];
        for (index, source) in alu.sources.iter().enumerate() {
            let mut words = self.words(source.place, source.ty)?;
            if let (0, Some(dpp)) = (index, &alu.dpp) {
                words[0] = self.permuted(source, dpp)?;
            }
            sources[index] = self.modified(alu, source, words, self.spare[index])?;
        }
        let flags = match alu.flags {
            Flags::Mask(index) | Flags::MaskAndExec(index) => index,
            Flags::Scc => DISCARD,
        };
        let mut slots = [target, target + 1].map(|index| self.wave.slot_to_write(index));
        let unfinished = alu.operation.result.filter(|&ty| {
            writes_last
                || alu.clamp
                || ty.bits < 32
                || part.bits < 32
                || self.flushes_result(alu, ty)
        });
        if unfinished.is_some() {
            slots[0] = self.spare[3];
        }
        // The upper lanes may still need the register that gets the flags of the lower ones.
        let is_read =
            |word: &Word| word.as_uniform().is_some_and(|it| it.mask != 0 && it.register == flags);
        let is_needed = |(source, value): (&Source, &Value)| {
            value[usize::from(source.ty == Type::FLAG)..].iter().any(is_read)
        };
        let is_needed = flags == EXEC + 1 || alu.sources.iter().zip(&sources).any(is_needed);
        let keeps_flags_back = self.wave.lanes > LANES && is_needed;
        let first_flags = if keeps_flags_back { SPARE_MASKS[2] } else { flags };
        self.add_loop(sources, slots, first_flags, |on| loops::find(on, &alu.operation))?;
        if alu.operation.gives_flag && keeps_flags_back {
            self.copy_mask(first_flags, flags);
        }
        if let Some(ty) = unfinished {
            self.finish(alu, ty)?;
            self.insert(ty, target, part)?;
        }
        if alu.operation.gives_flag && matches!(alu.flags, Flags::MaskAndExec(_)) {
            self.copy_mask(flags, EXEC);
        }
        Some(())
    }

    /// Whether the mode asks for nothing that the loops lack.
    fn has_usual_mode(&self, alu: &Alu) -> bool {
        let mode = self.wave.mode;
        let is_usual = |&ty: &Type| match ty {
            _ if !ty.is_float() => true,
            _ if mode.rounding(ty) != Rounding::Nearest => false,
            _ if alu.factor != 1.0 && mode.scales_results(ty) => false,
            Type::F32 => true,
            Type::F16 if mode.clamps_overflow() => false,
            Type::F16 | Type::F64 => {
                !alu.flushes(ty, mode.flushes_inputs(ty) || mode.flushes_results(ty))
            }
            _ => false,
        };
        let mut types = alu.operation.sources.iter().chain(&alu.operation.result);
        mode.0 & Mode::INDEXING == 0 && types.all(is_usual)
    }

    fn flushes_result(&self, alu: &Alu, ty: Type) -> bool {
        alu.flushes(ty, self.wave.mode.flushes_results(ty))
    }

    /// Moves the first source across lanes. The later steps write only the lanes that DPP enables.
    fn permuted(&mut self, source: &Source, dpp: &Dpp) -> Option<Word> {
        let (Place::Vector(from), 1) = (source.place, source.ty.words()) else { return None };
        let (dpp, to, mask) = (dpp.clone(), self.spare[0], self.spare_mask);
        self.steps.push(Box::new(move |wave| {
            let mut words = *wave.vgpr(from);
            wave.set_mask(mask, dpp.permute(wave.exec(), &mut words));
            wave.slots_mut()[to].0 = words;
        }));
        self.enabled = mask;
        Some(Word::vector(to))
    }

    fn modified(
        &mut self,
        alu: &Alu,
        source: &Source,
        [low, high]: Value,
        spare: Slot,
    ) -> Option<Value> {
        let Source { ty, part, abs, neg, .. } = *source;
        let sign = if ty.bits == 64 || ty == Type::F16 { 1 << 31 } else { ty.sign_bit() as u32 };
        let (keep, flip) = (if abs { !sign } else { u32::MAX }, if neg { sign } else { 0 });
        let is_narrow_signed = ty.kind == Kind::Signed && ty.bits < 32;
        let (word, valid) = match ty {
            _ if ty.bits == 64 && part.bits < 32 => return None,
            _ if (ty == Type::FLAG || is_narrow_signed) && (abs || neg) => return None,
            _ if ty.bits == 64 => return Some([low, self.masked(high, keep, flip, spare)]),
            Type::F16 if part.bits < 16 => return None,
            Type::F16 => {
                let widen = move |word: u32| float16::widen(word.wrapping_shr(part.shift));
                (self.step(&[low], spare, |on| on.unary(widen)), u32::MAX)
            }
            _ => self.extended(low, ty, part, spare),
        };
        let mut word = self.masked(word, valid & keep, flip, spare);
        if alu.flushes(ty, self.wave.mode.flushes_inputs(ty)) {
            word = self.step(&[word], spare, flush);
        }
        Some([word, Word::constant(0)])
    }

    fn words(&mut self, place: Place, ty: Type) -> Option<Value> {
        Some(match place {
            Place::Vector(_) if ty == Type::FLAG => return None,
            Place::Vector(index) => {
                let slots = [index, index + 1].map(|index| self.wave.slot_to_read(index));
                self.read.extend(&slots[..ty.words()]);
                slots.map(Word::vector)
            }
            Place::Scalar(Scalar::Register(first)) => [first, first.wrapping_add(1)]
                .map(|register| Word::uniform(Uniform { register, mask: u32::MAX, constant: 0 })),
            Place::Scalar(Scalar::Constant(value)) => {
                [value as u32, (value >> 32) as u32].map(Word::constant)
            }
            Place::Scalar(_) | Place::LaneId => return None,
        })
    }

    /// Moves the value's part of the word down. It is extended to 32 bits once it has been masked.
    fn extended(&mut self, word: Word, ty: Type, part: Part, spare: Slot) -> (Word, u32) {
        let is_signed = ty.kind == Kind::Signed;
        let (bits, extends_sign) = match part.bits < ty.bits {
            true => (part.bits, part.rest == OtherBits::Sign),
            false => (ty.bits, is_signed),
        };
        let valid = ones(match (extends_sign, is_signed) {
            (false, _) => bits,
            (true, false) => ty.bits,
            (true, true) => 32,
        }) as u32;
        if bits == 32 || (part.shift == 0 && !extends_sign) {
            return (word, valid);
        }
        let (left, right) = (32 - bits - part.shift, 32 - bits);
        let extract = move |word: i32| word.wrapping_shl(left).wrapping_shr(right) as u32 & valid;
        (self.step(&[word], spare, |on| on.unary(extract)), u32::MAX)
    }

    /// `word & keep ^ flip`.
    fn masked(&mut self, word: Word, keep: u32, flip: u32, spare: Slot) -> Word {
        match word.as_uniform() {
            _ if (keep, flip) == (u32::MAX, 0) => word,
            Some(Uniform { register, mask, constant }) => Word::uniform(Uniform {
                register,
                mask: mask & keep,
                constant: constant & keep ^ flip,
            }),
            None => self.step(&[word], spare, |on| on.unary(move |word: u32| word & keep ^ flip)),
        }
    }

    /// Applies the modifiers to the result in its spare register, and narrows it.
    fn finish(&mut self, alu: &Alu, ty: Type) -> Option<()> {
        if ty.bits == 64 || alu.operation.gives_flag || (alu.clamp && !ty.is_float()) {
            return None;
        }
        let (spare, result) = (self.spare[3], [Word::vector(self.spare[3])]);
        if alu.clamp {
            let to_unit = |a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 };
            self.step(&result, spare, |on| on.unary(to_unit));
        }
        if self.flushes_result(alu, ty) {
            self.step(&result, spare, flush);
        }
        if ty == Type::F16 {
            self.step(&result, spare, |on| on.unary(float16::narrow));
        }
        Some(())
    }

    /// Moves the result from its spare register into its part of the target.
    fn insert(&mut self, ty: Type, target: Vgpr, part: Part) -> Option<()> {
        let kept = match part.rest {
            OtherBits::Zero => 0,
            OtherBits::Kept => !part.mask(),
            OtherBits::Sign => return None,
        };
        let (target, valid) =
            (self.wave.slot_to_write(target), ones(ty.bits.min(part.bits)) as u32);
        let merge = move |new: u32, old: u32| (new & valid).wrapping_shl(part.shift) | old & kept;
        self.step(&[self.spare[3], target].map(Word::vector), target, |on| on.binary(merge));
        Some(())
    }

    fn copy_mask(&mut self, from: Sgpr, to: Sgpr) {
        self.steps.push(Box::new(move |wave| wave.set_mask(to, wave.mask(from))));
    }

    /// Adds a loop from words to a register, and returns that register as a source.
    fn step(&mut self, words: &[Word], to: Slot, make: impl Fn(&Operands) -> Direct) -> Word {
        let mut sources = [[Word::constant(0); 2]; 4];
        sources.iter_mut().zip(words).for_each(|(source, &word)| source[0] = word);
        self.add_loop(sources, [to; 2], DISCARD, |on| Some(make(on)));
        Word::vector(to)
    }

    /// Adds a step for each 32 lanes.
    fn add_loop(
        &mut self,
        sources: [Value; 4],
        target: [Slot; 2],
        flags: Sgpr,
        make: impl Fn(&Operands) -> Option<Direct>,
    ) -> Option<()> {
        for word in 0..(self.wave.lanes / LANES) as Sgpr {
            let (flags, enabled) = (flags + word, self.enabled + word);
            let is_upper = word == 1;
            self.steps.push(make(&Operands {
                simd: self.simd,
                is_upper,
                sources,
                target,
                flags,
                enabled,
            })?);
        }
        Some(())
    }
}

fn flush(on: &Operands) -> Direct {
    on.unary(loops::flush)
}

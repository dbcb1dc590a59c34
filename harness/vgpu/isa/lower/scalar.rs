//! Runs the scalar unit's integer operations without the buffers and modifiers of vector ones.

use std::rc::Rc;

use super::Direct;
use crate::vgpu::isa::action::alu::{Alu, Flags};
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::machine::operand::{Place, Scalar, Source, Target};
use crate::vgpu::isa::machine::wave::{DISCARD, Sgpr, Wave};
use crate::vgpu::isa::operation::LaneFunction;
use crate::vgpu::isa::operation::types::{Kind, Type};

pub fn single(alu: &Alu) -> Option<Direct> {
    let mut types = alu.operation.sources.iter().chain(&alu.operation.result);
    let is_narrow = alu.sources.len() < 3 && types.all(|ty| ty.bits <= 32);
    let is_narrow =
        is_narrow && alu.sources.iter().all(|it| it.place != Place::Scalar(Scalar::Scc));
    let alu = ScalarAlu::of(alu)?;
    Some(match is_narrow {
        true => Box::new(move |wave| alu.run_narrow(wave)),
        false => Box::new(move |wave| alu.commit(wave, alu.compute(wave))),
    })
}

pub fn pair([first, second]: &[Alu; 2]) -> Option<Direct> {
    let (first, second) = (ScalarAlu::of(first)?, ScalarAlu::of(second)?);
    Some(Box::new(move |wave| {
        let outcomes = (first.compute(wave), second.compute(wave));
        first.commit(wave, outcomes.0);
        second.commit(wave, outcomes.1);
    }))
}

struct ScalarAlu {
    function: Rc<dyn LaneFunction>,
    sources: [Input; 3],
    /// Where each word of the result goes. One that the result lacks is discarded.
    target: [Sgpr; 2],
    result_mask: u64,
    sets_scc: bool,
}

impl ScalarAlu {
    fn of(alu: &Alu) -> Option<Self> {
        let (Target::Scalar(first), Flags::Scc) = (alu.target, alu.flags) else { return None };
        let operation = &alu.operation;
        let mut types = operation.sources.iter().chain(&operation.result);
        if operation.saturates || alu.sources.len() > 3 || types.any(|ty| ty.is_float()) {
            return None;
        }
        let mut sources = [Input::default(); 3];
        for (input, source) in sources.iter_mut().zip(&alu.sources) {
            *input = Input::of(source)?;
        }
        let bits = operation.result.map_or(0, |ty| ty.bits);
        let register = |word: u8| if bits > 32 * u32::from(word) { first + word } else { DISCARD };
        Some(Self {
            function: operation.function.clone(),
            sources,
            target: [0, 1].map(register),
            result_mask: ones(bits),
            sets_scc: operation.gives_flag,
        })
    }

    /// For the many that have at most two sources, and use single registers and constants alone.
    #[inline(always)]
    fn run_narrow(&self, wave: &mut Wave) {
        let read = |input: &Input| input.extended(wave.sgpr(input.register).into());
        let (value, flag) =
            self.function.apply(read(&self.sources[0]), read(&self.sources[1]), 0, 0);
        wave.set_sgpr(self.target[0], (value & self.result_mask) as u32);
        if self.sets_scc {
            wave.scc = flag;
        }
    }

    #[inline(always)]
    fn compute(&self, wave: &Wave) -> (u64, bool) {
        let [a, b, c] = &self.sources;
        self.function.apply(a.read(wave), b.read(wave), c.read(wave), 0)
    }

    #[inline(always)]
    fn commit(&self, wave: &mut Wave, (value, flag): (u64, bool)) {
        let value = value & self.result_mask;
        wave.set_sgpr(self.target[0], value as u32);
        wave.set_sgpr(self.target[1], (value >> 32) as u32);
        if self.sets_scc {
            wave.scc = flag;
        }
    }
}

/// A register, a constant or SCC, which are all read in one way so that no branch is needed.
#[derive(Clone, Copy, Default)]
struct Input {
    register: Sgpr,
    of_register: u64,
    reads_scc: bool,
    constant: u64,
    /// The sign bit, if the value is to be extended by it.
    sign: u64,
}

impl Input {
    fn of(&Source { place, ty, .. }: &Source) -> Option<Self> {
        let mask = if ty == Type::FLAG { 1 } else { ones(ty.bits) };
        let sign = if ty.kind == Kind::Signed { ty.sign_bit() } else { 0 };
        let zero = Self { sign, ..Self::default() };
        Some(match place {
            Place::Scalar(Scalar::Register(register)) => {
                Self { register, of_register: mask, ..zero }
            }
            Place::Scalar(Scalar::Constant(value)) => Self { constant: value & mask, ..zero },
            Place::Scalar(Scalar::Scc) => Self { reads_scc: true, ..zero },
            _ => return None,
        })
    }

    #[inline(always)]
    fn read(&self, wave: &Wave) -> u64 {
        self.extended(wave.sgpr_pair(self.register)) | u64::from(wave.scc & self.reads_scc)
    }

    #[inline(always)]
    fn extended(&self, register: u64) -> u64 {
        ((register & self.of_register | self.constant) ^ self.sign).wrapping_sub(self.sign)
    }
}

//! Runs an operation for a wave: fetch the sources, compute every lane, write the enabled ones.

use half::f16;

use super::Action;
use super::dpp::Dpp;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::operand::{Part, Source, Target};
use crate::vgpu::isa::machine::wave::{EXEC, Sgpr, Wave};
use crate::vgpu::isa::operation::types::{Rounding, Type, map};
use crate::vgpu::isa::operation::{Lanes, MAX_SOURCES, Operation, Output};

/// Buffers that every instruction reuses.
pub struct AluBuffers {
    sources: [Lanes; MAX_SOURCES],
    outputs: [Output; 2],
}

impl Default for AluBuffers {
    fn default() -> Self {
        Self { sources: [[0; _]; _], outputs: [const { Output { values: [0; _], flags: 0 } }; _] }
    }
}

/// An arithmetic instruction: its operation, operands and modifiers.
#[derive(Debug, Clone)]
pub struct Alu {
    pub operation: Operation,
    pub sources: Vec<Source>,
    pub target: Target,
    pub flags: Flags,
    /// Whether it computes one value, not one for each lane.
    pub is_scalar: bool,
    pub clamp: bool,
    /// The output modifier: 0.5, 1, 2 or 4.
    pub factor: f64,
    pub dpp: Option<Box<Dpp>>,
}

/// Where an operation's flags go, if it gives any.
#[derive(Debug, Clone, Copy)]
pub enum Flags {
    Scc,
    Mask(Sgpr),
    MaskAndExec(Sgpr),
}

impl Alu {
    pub fn new(operation: Operation, sources: Vec<Source>, target: Target, flags: Flags) -> Self {
        let is_scalar = matches!(target, Target::Scalar(_));
        Self { operation, sources, target, flags, is_scalar, clamp: false, factor: 1.0, dpp: None }
    }

    pub fn paired_with(self, other: Self) -> Action {
        Action::Pair(Box::new([self, other]))
    }

    pub fn describe(&self, effects: &mut Effects) {
        for (index, source) in self.sources.iter().enumerate() {
            source.describe(Role::Source(index), effects);
        }
        if !self.is_scalar {
            effects.read_exec();
        }
        if self.operation.sources.iter().chain(&self.operation.result).any(|ty| ty.is_float()) {
            effects.read(Role::Implicit, Registers::Mode);
        }
        match (self.operation.result, self.target) {
            (None, _) => {}
            (Some(ty), Target::Scalar(index)) => {
                effects.write(Role::Result, Registers::scalar(index, ty.words()));
            }
            (Some(ty), Target::Vector(index, part)) => {
                let part = if ty.words() == 1 { part } else { Part::WHOLE };
                effects.write_part(Registers::vector(index, ty.words()), part);
            }
        }
        match self.flags {
            _ if !self.operation.gives_flag => {}
            Flags::Scc => effects.write(Role::Implicit, Registers::Scc),
            Flags::Mask(index) => effects.write(Role::Result, effects.mask(index)),
            Flags::MaskAndExec(index) => {
                effects.write(Role::Result, effects.mask(index));
                effects.write(Role::Implicit, effects.mask(EXEC));
            }
        }
    }

    pub fn run_pair(
        [first, second]: &[Self; 2],
        wave: &mut Wave,
        unit: &mut ComputeUnit,
    ) -> Result<(), Halt> {
        let enabled = [first.compute(wave, unit, 0)?, second.compute(wave, unit, 1)?];
        first.commit(wave, enabled[0], &unit.alu_buffers.outputs[0]);
        second.commit(wave, enabled[1], &unit.alu_buffers.outputs[1]);
        Ok(())
    }

    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        let enabled = self.compute(wave, unit, 0)?;
        self.commit(wave, enabled, &unit.alu_buffers.outputs[0]);
        Ok(())
    }

    fn lanes(&self, wave: &Wave) -> usize {
        if self.is_scalar { 1 } else { wave.lanes }
    }

    /// Returns the lanes that are to be written.
    fn compute(&self, wave: &Wave, unit: &mut ComputeUnit, slot: usize) -> Result<u64, Halt> {
        let AluBuffers { sources, outputs } = &mut *unit.alu_buffers;
        let count = self.lanes(wave);
        let mut enabled = wave.exec();
        for (index, (source, lanes)) in self.sources.iter().zip(&mut *sources).enumerate() {
            let offset = wave.index_offset(index);
            let filled = source.fetch(wave, unit.spaces.apertures, offset, &mut lanes[..count]);
            if let (0, Some(dpp)) = (index, &self.dpp) {
                enabled = dpp.permute(enabled, lanes);
            }
            let flush = self.flushes(source.ty, wave.mode.flushes_inputs(source.ty));
            source.prepare(flush, &mut lanes[..filled]);
            let first = lanes[0];
            lanes[filled..count].fill(first);
        }
        let output = &mut outputs[slot];
        self.operation.function.apply_to_lanes(sources, count, output);
        if let Some(ty) = self.operation.result {
            self.redo_directed(wave, ty, sources, &mut output.values[..count]);
            self.finish(wave, ty, &mut output.values[..count])?;
        }
        Ok(enabled)
    }

    /// Whether denormals of the type count as zero, given what the mode says.
    pub fn flushes(&self, ty: Type, by_mode: bool) -> bool {
        ty.is_float() && (by_mode || self.operation.flushes == Some(ty))
    }

    /// Replaces results that were rounded to nearest, if the mode asks for something else.
    fn redo_directed(
        &self,
        wave: &Wave,
        ty: Type,
        sources: &[Lanes; MAX_SOURCES],
        values: &mut [u64],
    ) {
        let Some(directed) = self.operation.directed else { return };
        let rounding = self.rounding(wave, ty);
        if rounding != Rounding::Nearest {
            for (lane, value) in values.iter_mut().enumerate() {
                let sources = sources.each_ref().map(|lanes| f64::from_bits(lanes[lane]));
                *value = directed(ty, rounding, sources).to_bits();
            }
        }
    }

    fn finish(&self, wave: &Wave, ty: Type, values: &mut [u64]) -> Result<(), Halt> {
        if ty.is_float() && self.factor != 1.0 && wave.mode.scales_results(ty) {
            map(values, |value| (f64::from_bits(value) * self.factor).to_bits());
        }
        if self.clamp || self.operation.saturates {
            ty.saturate(values);
        }
        if ty == Type::F16 && wave.mode.clamps_overflow() {
            let largest = f16::MAX.to_f64();
            let clamp =
                |value: f64| if value.is_finite() { value.clamp(-largest, largest) } else { value };
            map(values, |value| clamp(f64::from_bits(value)).to_bits());
        }
        match self.rounding(wave, ty) {
            // Storing drops the upper half anyway.
            _ if ty == Type::U32 => {}
            Rounding::Nearest => ty.narrow(values),
            rounding if self.operation.is_exact || self.operation.directed.is_some() => {
                map(values, |value| ty.rounded(rounding, f64::from_bits(value)));
            }
            _ => {
                return Err(Halt::Unsupported(format!(
                    "{} that does not round to nearest",
                    self.operation.stem
                )));
            }
        }
        if self.flushes(ty, wave.mode.flushes_results(ty)) {
            ty.flush(values);
        }
        Ok(())
    }

    fn rounding(&self, wave: &Wave, result: Type) -> Rounding {
        match self.operation.sources[0] {
            _ if !result.is_float() => Rounding::Nearest,
            // LLVM sets the mode of `f64` for a conversion from it.
            Type::F64 => wave.mode.rounding(Type::F64),
            _ => wave.mode.rounding(result),
        }
    }

    fn commit(&self, wave: &mut Wave, enabled: u64, output: &Output) {
        if let Some(ty) = self.operation.result {
            self.target.store(wave, ty.bits, enabled, &output.values[..self.lanes(wave)]);
        }
        match self.flags {
            _ if !self.operation.gives_flag => {}
            Flags::Scc => wave.scc = output.flags != 0,
            Flags::Mask(index) => wave.set_mask(index, output.flags & enabled),
            Flags::MaskAndExec(index) => {
                wave.set_mask(index, output.flags & enabled);
                wave.set_mask(EXEC, output.flags & enabled);
            }
        }
    }
}

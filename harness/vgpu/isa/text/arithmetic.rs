//! The operands of scalar and vector arithmetic.

use super::{Printer, registers};
use crate::vgpu::isa::action::alu::{Alu, Flags};
use crate::vgpu::isa::bits::sign_extend;
use crate::vgpu::isa::decode::{FLOAT_CONSTANTS, float_constant};
use crate::vgpu::isa::effects::{Registers, Role};
use crate::vgpu::isa::encoding::Encoding;
use crate::vgpu::isa::machine::operand::{Place, Scalar, Source, Target};
use crate::vgpu::isa::operation::Layout;
use crate::vgpu::isa::operation::types::{Kind, Type};

impl Printer<'_> {
    pub fn arithmetic(&self, alu: &Alu) -> Vec<String> {
        let mut operands = Vec::new();
        if let Some(ty) = alu.operation.result {
            operands.push(self.registers(&match alu.target {
                Target::Scalar(index) => Registers::scalar(index, ty.words()),
                Target::Vector(index, _) => Registers::vector(index, ty.words()),
            }));
        }
        let writes_only_exec =
            self.instruction.chip.is_rdna() && self.instruction.mnemonic.starts_with("v_cmpx");
        if let Flags::Mask(index) | Flags::MaskAndExec(index) = alu.flags
            && alu.operation.gives_flag
            && !writes_only_exec
        {
            operands.push(self.registers(&self.effects.mask(index)));
        }
        let named = alu.sources.iter().enumerate().filter(|&(index, _)| self.has_field(alu, index));
        operands.extend(named.map(|(_, source)| self.source(source)));
        operands
    }

    /// For an instruction that the interpreter runs as two operations.
    pub fn pair(&self, [first, second]: &[Alu; 2]) -> Vec<String> {
        if first.is_scalar {
            // The first operation saves `exec`, and the second combines it with the source.
            return vec![self.arithmetic(first).swap_remove(0), self.source(&second.sources[0])];
        }
        let is_of_pairs = self.instruction.mnemonic.ends_with("32");
        if self.instruction.encoding != Encoding::Vop3p || !is_of_pairs {
            return self.arithmetic(first);
        }
        let is_move = first.sources.len() == 1;
        let sources = first.sources.iter().chain(second.sources.iter().filter(|_| is_move));
        let pair = |(source, index): (&Source, u32)| {
            let is_upper = self.instruction.bit(11 + index);
            match source.place {
                Place::Vector(half) => {
                    self.registers(&Registers::vector(half - usize::from(is_upper), 2))
                }
                Place::Scalar(Scalar::Register(half)) => {
                    self.registers(&Registers::scalar(half.wrapping_sub(is_upper.into()), 2))
                }
                place => self.place(place, source.ty),
            }
        };
        self.results().into_iter().chain(sources.zip(0..).map(pair)).collect()
    }

    /// The third source of a matrix product may be a constant, which is mostly zero.
    pub fn product(&self) -> Vec<String> {
        let mut operands = self.named_registers();
        // A sparse product adds to its result, which has no second field.
        if ["v_smfmac", "v_swmmac"].iter().any(|it| self.instruction.mnemonic.starts_with(it)) {
            operands.remove(3);
        }
        let has_constant = !self.effects.reads.iter().any(|used| used.role == Role::Source(2));
        if has_constant && let Ok(constant) = self.instruction.third_scalar_source() {
            operands.insert(3.min(operands.len()), self.place(Place::Scalar(constant), Type::F32));
        }
        operands
    }

    pub fn lane_move(&self, source: Place, lane: Place) -> Vec<String> {
        let sources = [source, lane].map(|place| self.place(place, Type::U32));
        self.results().into_iter().chain(sources).collect()
    }

    fn has_field(&self, alu: &Alu, index: usize) -> bool {
        let Source { place, ty, .. } = alu.sources[index];
        let is_target = match self.instruction.encoding {
            Encoding::Sopk => index + 1 < alu.sources.len() && alu.operation.result.is_some(),
            _ => alu.operation.layout == Layout::Accumulates && index + 1 == alu.sources.len(),
        };
        let implies_flag = self.instruction.encoding == Encoding::Vopd
            || self.instruction.mnemonic.starts_with("v_div_fmas");
        let is_implied = match place {
            Place::LaneId | Place::Scalar(Scalar::Scc | Scalar::ClampsOverflow) => true,
            _ => ty.kind == Kind::Flag && implies_flag,
        };
        !is_target && !is_implied
    }

    fn source(&self, source: &Source) -> String {
        let mut text = self.place(source.place, source.ty);
        if source.abs {
            text = format!("|{text}|");
        }
        if source.neg { format!("-{text}") } else { text }
    }

    pub fn place(&self, place: Place, ty: Type) -> String {
        match place {
            Place::Vector(index) => self.registers(&Registers::vector(index, ty.words())),
            Place::Scalar(Scalar::Register(index)) if ty.kind == Kind::Flag => {
                self.registers(&self.effects.mask(index))
            }
            Place::Scalar(Scalar::Register(index)) => {
                self.registers(&Registers::scalar(index, ty.words()))
            }
            Place::Scalar(Scalar::Constant(bits)) => constant(bits, ty),
            Place::Scalar(Scalar::Aperture { lds, limit }) => format!(
                "src_{}_{}",
                if lds { "shared" } else { "private" },
                if limit { "limit" } else { "base" }
            ),
            Place::Scalar(Scalar::FlatScratchBase { upper }) => {
                format!("src_flat_scratch_base_{}", if upper { "hi" } else { "lo" })
            }
            Place::Scalar(Scalar::VccIsZero) => "src_vccz".into(),
            Place::Scalar(Scalar::ExecIsZero) => "src_execz".into(),
            Place::Scalar(Scalar::Scc | Scalar::ClampsOverflow) | Place::LaneId => "src_scc".into(),
        }
    }
}

fn constant(bits: u64, ty: Type) -> String {
    match FLOAT_CONSTANTS.into_iter().find(|&value| float_constant(value, ty) == bits) {
        Some(value) => format!("{:?}", value as f32),
        None if ty.bits == 64 => registers::integer(bits as i64),
        None => registers::integer(sign_extend(bits, 32)),
    }
}

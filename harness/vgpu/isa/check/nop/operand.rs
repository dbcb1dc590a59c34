//! What an instruction does with each of its registers, in the terms of the table of hazards.

use super::matrix::Mfma;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::action::address::{Address, BufferAddress};
use crate::vgpu::isa::action::control::Control;
use crate::vgpu::isa::action::cross_lane::CrossLane;
use crate::vgpu::isa::action::hardware_register::RegisterAccess;
use crate::vgpu::isa::action::transfer::Transfer;
use crate::vgpu::isa::check::registers::Span;
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::effects::{Class, Effects, Role};
use crate::vgpu::isa::encoding::{Encoding, Extension, Instruction};
use crate::vgpu::isa::machine::operand::{Scalar, Target};
use crate::vgpu::isa::machine::wave::M0;
use crate::vgpu::isa::operation::types::Kind;
use Usage::*;

/// The number of that message, from gfx11 on.
const DEALLOC_VGPRS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub usage: Usage,
    /// For a hardware register, the scalar register of the same number.
    pub span: Span,
    pub role: Role,
    pub pc: u64,
    pub mnemonic: &'static str,
    pub product: Option<Mfma>,
}

/// A vector instruction here is one that computes, apart from those of the matrix cores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    ScalarResult,
    /// Of a vector instruction other than a dot product.
    VectorResult,
    /// gfx908's `v_accvgpr_write`, and its `v_accvgpr_read`.
    MovedToAccumulator,
    MovedFromAccumulator,
    TranscendentalResult,
    DotResult,
    /// SDWA or `op_sel` puts it in a part of its register.
    ShiftedResult,
    MatrixResult,
    LoadResult,
    /// Of any vector instruction.
    Overwritten,
    SetRegister,
    /// The `exec` of a store to memory.
    StoreExec,

    VectorSource,
    /// Of a vector instruction that is not transcendental.
    OrdinarySource,
    /// Of a vector instruction, where it is no mask.
    ScalarSource,
    /// Of `v_cndmask`.
    SelectMask,
    DivisionMask,
    LaneSelect,
    /// Of `v_readlane` or `v_readfirstlane`.
    LaneSource,
    /// The `exec` of those, and of `v_writelane`.
    LaneExec,
    /// A register or the `exec` of an instruction with DPP.
    DppSource,
    /// A register or the `exec` of `v_permlane*_swap`.
    SwapSource,
    /// A, B, an index or a scale.
    MatrixFactor,
    MatrixSum,
    MatrixExec,
    /// A named register that a vector memory instruction reads.
    MemorySource,
    /// More than 64 bits that a store or an atomic sends to memory.
    WideData,
    /// The same, where a buffer instruction has its offset in a scalar register.
    WideDataWithOffset,
    /// The `m0` of a message.
    MessageM0,
    /// The `m0` of `s_movrel`, of `addtid` in LDS, or of a global or scratch load into LDS.
    AddressM0,
    /// The `m0` of a buffer load into LDS.
    BufferM0,
    GetRegister,
    /// The `exec` of the message that frees the wave's VGPRs.
    Deallocation,
}

pub fn all_of(instruction: &Instruction, action: &Action, effects: &Effects) -> Vec<Operand> {
    let product = match action {
        Action::Product(product) => Mfma::of(instruction.chip, &product.shape),
        _ => None,
    };
    let mut operands = Vec::new();
    let mut add = |usage, span, role| {
        let &Instruction { pc, mnemonic, .. } = instruction;
        operands.push(Operand { usage, span, role, pc, mnemonic, product });
    };
    let context = Context { instruction, action, class: effects.class };
    for used in effects.reads.iter().filter(|it| it.role != Role::Implicit) {
        let Some(span) = Span::of(used, effects) else { continue };
        context.read(span, used.role, &mut |usage| add(usage, span, used.role));
    }
    for used in &effects.writes {
        let Some(span) = Span::of(used, effects) else { continue };
        context.write(span, &mut |usage| add(usage, span, used.role));
    }
    if let Some((usage, span)) = context.implied() {
        add(usage, span, Role::Implicit);
    }
    operands
}

struct Context<'a> {
    instruction: &'a Instruction,
    action: &'a Action,
    class: Class,
}

impl Context<'_> {
    fn read(&self, span: Span, role: Role, add: &mut dyn FnMut(Usage)) {
        match self.class {
            Class::Matrix if role == Role::Source(2) => add(MatrixSum),
            Class::Matrix => add(MatrixFactor),
            Class::VectorMemory | Class::Flat | Class::Lds => {
                add(MemorySource);
                self.wide_data().filter(|_| role == Role::Data).into_iter().for_each(add);
            }
            Class::Vector | Class::Transcendental | Class::Dot if span.is_scalar() => {
                self.scalar_source(role).into_iter().for_each(add);
            }
            Class::Vector | Class::Transcendental | Class::Dot => {
                add(VectorSource);
                if self.class != Class::Transcendental {
                    add(OrdinarySource);
                }
                match self.action {
                    Action::Alu(alu) if alu.dpp.is_some() && role == Role::Source(0) => {
                        add(DppSource);
                    }
                    Action::CrossLane(CrossLane::ReadLane { .. }) => add(LaneSource),
                    Action::CrossLane(CrossLane::SwapRuns { .. }) => add(SwapSource),
                    _ => {}
                }
            }
            Class::Scalar | Class::ScalarMemory | Class::Control => {}
        }
    }

    /// `None` for a carry, which is forwarded.
    fn scalar_source(&self, role: Role) -> Option<Usage> {
        let is_mask = matches!((self.action, role), (Action::Alu(alu), Role::Source(index))
            if alu.sources[index].ty.kind == Kind::Flag);
        match self.instruction.mnemonic {
            _ if role == Role::Lane => Some(LaneSelect),
            _ if !is_mask => Some(ScalarSource),
            name if name.starts_with("v_div_fmas") => Some(DivisionMask),
            name if name.starts_with("v_cndmask") => Some(SelectMask),
            _ => None,
        }
    }

    fn wide_data(&self) -> Option<Usage> {
        let Action::Access(Access { address, transfer }) = self.action else { return None };
        let bytes = match transfer {
            Transfer::Atomic { atomic, .. } => atomic.operands() * atomic.bytes(),
            _ => transfer.bytes(),
        };
        match address {
            _ if bytes <= 8 || self.class == Class::Lds => None,
            Address::Buffer(BufferAddress { scalar_offset: Scalar::Register(_), .. }) => {
                Some(WideDataWithOffset)
            }
            _ => Some(WideData),
        }
    }

    fn write(&self, span: Span, add: &mut dyn FnMut(Usage)) {
        match self.class {
            Class::Matrix => add(MatrixResult),
            Class::VectorMemory | Class::Flat | Class::Lds => add(LoadResult),
            Class::Scalar if span.overlaps(Span::scalar(M0)) => add(ScalarResult),
            Class::Vector | Class::Transcendental | Class::Dot => {
                let has_two_files = self.instruction.chip.has_separate_accumulators();
                add(Overwritten);
                add(match self.class {
                    Class::Dot => DotResult,
                    _ if has_two_files && span.is_accumulator() => MovedToAccumulator,
                    _ => VectorResult,
                });
                match self.instruction.mnemonic {
                    _ if span.is_scalar() => {}
                    "v_accvgpr_read_b32" => add(MovedFromAccumulator),
                    _ if self.class == Class::Transcendental => add(TranscendentalResult),
                    _ if self.shifts_result() => add(ShiftedResult),
                    _ => {}
                }
            }
            Class::Scalar | Class::ScalarMemory | Class::Control => {}
        }
    }

    /// LLVM was late to pad after the conversions to 8-bit floats, so they are left out.
    fn shifts_result(&self) -> bool {
        let Action::Alu(alu) = self.action else { return false };
        let Target::Vector(_, part) = alu.target else { return false };
        let Instruction { encoding, extension, mnemonic, .. } = self.instruction;
        let is_selected = *encoding == Encoding::Vop3 || *extension == Some(Extension::Sdwa);
        is_selected && part.shift != 0 && !mnemonic.contains("fp8") && !mnemonic.contains("bf8")
    }

    /// A register that matters although no operand names it.
    fn implied(&self) -> Option<(Usage, Span)> {
        let (exec, m0) = (Span::EXEC, Span::scalar(M0));
        let hardware_register = Span::scalar(self.instruction.bits(5, 0) as u8);
        let is_sopk = self.instruction.encoding == Encoding::Sopk;
        let frees_vgprs = self.instruction.mnemonic == "s_sendmsg"
            && self.instruction.bits(7, 0) == DEALLOC_VGPRS;
        Some(match self.action {
            _ if frees_vgprs => (Deallocation, exec),
            Action::Alu(alu) if alu.dpp.is_some() => (DppSource, exec),
            Action::CrossLane(CrossLane::ReadLane { .. } | CrossLane::WriteLane { .. }) => {
                (LaneExec, exec)
            }
            Action::CrossLane(CrossLane::SwapRuns { .. }) => (SwapSource, exec),
            Action::Product(_) => (MatrixExec, exec),
            Action::Control(Control::Interrupt) => (MessageM0, m0),
            Action::RelativeMove(_) if self.class == Class::Scalar => (AddressM0, m0),
            Action::Access(Access { address, transfer }) => match (address, transfer) {
                (Address::Buffer(_), Transfer::LoadIntoLds { .. }) => (BufferM0, m0),
                (_, Transfer::LoadIntoLds { .. }) | (Address::ByLane { base: None, .. }, _) => {
                    (AddressM0, m0)
                }
                (_, Transfer::Store { .. }) if self.class != Class::Lds => (StoreExec, exec),
                _ => return None,
            },
            Action::Register(RegisterAccess::Set { .. }) if is_sopk => {
                (SetRegister, hardware_register)
            }
            Action::Register(RegisterAccess::Get { .. }) => (GetRegister, hardware_register),
            _ => return None,
        })
    }
}

impl Operand {
    pub fn name_of_shared(&self, other: &Self, chip: Chip) -> String {
        match self.usage {
            SetRegister => "the hardware register".into(),
            StoreExec => "each VGPR".into(),
            _ => self.span.shared_with(other.span).name(chip),
        }
    }
}

impl Usage {
    /// It follows "v1 is" or "v1 was".
    pub fn phrase(self) -> &'static str {
        match self {
            ScalarResult => "written by a scalar instruction",
            VectorResult | MovedToAccumulator | MovedFromAccumulator | Overwritten => {
                "written by a vector instruction"
            }
            TranscendentalResult => "written by a transcendental instruction",
            DotResult => "written by a dot product",
            ShiftedResult => "written in part",
            MatrixResult => "written by a matrix instruction",
            LoadResult => "loaded",
            SetRegister => "set",
            VectorSource | OrdinarySource | ScalarSource => "read by a vector instruction",
            SelectMask | DivisionMask => "read as a mask",
            LaneSelect => "read as the number of a lane",
            LaneSource | LaneExec | SwapSource => "read by a move between lanes",
            DppSource => "read with DPP",
            MatrixFactor | MatrixExec => "read by a matrix instruction",
            MatrixSum => "read as a matrix instruction's C",
            MemorySource | AddressM0 | BufferM0 => "read for an access",
            WideData | WideDataWithOffset => "the data of a wide store",
            MessageM0 => "read by a message",
            GetRegister => "read",
            StoreExec => "used by a store",
            Deallocation => "freed",
        }
    }
}

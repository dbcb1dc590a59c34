//! Branches, calls, barriers and messages.

use super::operand::ZERO;
use super::{scalar, wait};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::control::Control;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::Gfx11;
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::operation::types::{Kind, Type};

/// These start the names of hints, and of waits for what the interpreter does not count.
const HINTS: [&str; 15] = [
    "wait",
    "delay_alu",
    "clause",
    "sleep",
    "monitor_sleep",
    "wakeup",
    "setprio",
    "icache_inv",
    "version",
    "inst_prefetch",
    "set_inst_prefetch",
    "incperflevel",
    "decperflevel",
    "ttracedata",
    "cbranch_cdbg",
];

/// `llvm.debugtrap`, which does nothing unless a debugger is attached.
const DEBUG_TRAP: u16 = 3;
/// The operand -1, which names the workgroup's own barrier.
const WORKGROUP_BARRIER: u32 = 193;
const MESSAGE_INTERRUPT: u32 = 1;
const MESSAGE_DEALLOC_VGPRS: u32 = 3;
const MESSAGE_GET_DOORBELL: u32 = 128;
const MESSAGE_GET_REALTIME: u32 = 131;

/// `None` if this is not a control instruction.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Result<Action, Halt>> {
    if let Some(wait) = wait::decode(instruction, name) {
        return Some(Ok(Action::Wait(wait)));
    }
    let (pc, immediate) = (instruction.pc, instruction.bits(15, 0));
    let control = |control| Ok(Action::Control(control));
    Some(match name {
        _ if HINTS.iter().any(|hint| name.starts_with(hint)) => Ok(Action::Nothing),
        "endpgm" => control(Control::End),
        "code_end" => Err(instruction.illegal()),
        "trap" => match instruction.bits(7, 0) as u16 {
            DEBUG_TRAP => Ok(Action::Nothing),
            id => Err(Halt::Trap { pc, id }),
        },
        "barrier" => control(Control::Barrier { arrives: true, waits: true }),
        "barrier_signal" if instruction.bits(7, 0) == WORKGROUP_BARRIER => {
            control(Control::Barrier { arrives: true, waits: false })
        }
        "barrier_wait" => control(Control::Barrier { arrives: false, waits: true }),
        "sendmsg" if immediate == MESSAGE_INTERRUPT => control(Control::Interrupt),
        "sendmsg" if instruction.chip.generation >= Gfx11 && immediate == MESSAGE_DEALLOC_VGPRS => {
            Ok(Action::Nothing)
        }
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" if instruction.bits(7, 0) == MESSAGE_GET_REALTIME => {
            let bits = if name.ends_with("b64") { 64 } else { 32 };
            Ok(read_clock(instruction, instruction.bits(22, 16), bits))
        }
        // Only a trap handler has a use for the doorbell, to say which queue has failed.
        "sendmsg_rtn_b32" if instruction.bits(7, 0) == MESSAGE_GET_DOORBELL => {
            scalar::alu(instruction, "mov_b32", &[ZERO], instruction.bits(22, 16)).map(Action::Alu)
        }
        "get_shader_cycles_u64" => Ok(read_clock(instruction, instruction.bits(22, 16), 64)),
        // Only a debugger could let the wave go on.
        "sethalt" if immediate & 1 == 1 => {
            control(Control::Jump { target: Scalar::Constant(pc), link: None })
        }
        "sethalt" => Ok(Action::Nothing),
        "addpc_b64" => {
            match instruction.scalar(instruction.bits(7, 0), Type::new(Kind::Signed, 64)) {
                Ok(Scalar::Constant(distance)) => {
                    let target = Scalar::Constant(instruction.end().wrapping_add(distance));
                    control(Control::Jump { target, link: None })
                }
                _ => Err(instruction.unsupported_with("a register")),
            }
        }
        _ => control(branch(instruction, name).or_else(|| jump(instruction, name))?),
    })
}

pub fn read_clock(instruction: &Instruction, target: u32, bits: u32) -> Action {
    Action::Control(Control::ReadClock { target: instruction.sgpr(target), bits })
}

fn branch_target(instruction: &Instruction) -> u64 {
    instruction.end().wrapping_add_signed(4 * instruction.code.signed_bits(15, 0))
}

fn branch(instruction: &Instruction, name: &str) -> Option<Control> {
    let (condition, taken_if) = match name.strip_prefix("cbranch_")? {
        "scc0" => (Scalar::Scc, false),
        "scc1" => (Scalar::Scc, true),
        "vccz" => (Scalar::VccIsZero, true),
        "vccnz" => (Scalar::VccIsZero, false),
        "execz" => (Scalar::ExecIsZero, true),
        "execnz" => (Scalar::ExecIsZero, false),
        _ => return None,
    };
    Some(Control::Branch { condition, taken_if, target: branch_target(instruction) })
}

fn jump(instruction: &Instruction, name: &str) -> Option<Control> {
    let in_register = Scalar::Register(instruction.sgpr(instruction.bits(6, 0)));
    let relative = Scalar::Constant(branch_target(instruction));
    let link = Some(instruction.sgpr(instruction.bits(22, 16)));
    let (target, link) = match name {
        "branch" => (relative, None),
        "call_b64" => (relative, link),
        "getpc_b64" => (Scalar::Constant(instruction.end()), link),
        "setpc_b64" => (in_register, None),
        "swappc_b64" => (in_register, link),
        _ => return None,
    };
    Some(Control::Jump { target, link })
}

//! Branches, calls, barriers and messages.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::Gfx11;
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::wave::{M0, Status, VCC, Wave};
use crate::vgpu::isa::machine::{Step, no_effect, on_wave};

/// These start the names of waits and hints. Every instruction here completes at once, so they
/// have nothing to do.
const HINTS: [&str; 15] = [
    "nop",
    "wait",
    "delay_alu",
    "clause",
    "sleep",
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
const MESSAGE_GET_REALTIME: u32 = 131;

/// `None` if this is not a control instruction.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Result<Step, Halt>> {
    let (pc, immediate) = (instruction.pc, instruction.bits(15, 0));
    Some(match name {
        _ if HINTS.iter().any(|hint| name.starts_with(hint)) => Ok(no_effect()),
        "endpgm" => Ok(on_wave(|wave| wave.status = Status::Ended)),
        "code_end" => Err(instruction.illegal()),
        "trap" => match instruction.bits(7, 0) as u16 {
            DEBUG_TRAP => Ok(no_effect()),
            id => Err(Halt::Trap { pc, id }),
        },
        "barrier" => Ok(on_wave(|wave| {
            wave.arrivals += 1;
            wave.status = Status::AtBarrier;
        })),
        "barrier_signal" if instruction.bits(7, 0) == WORKGROUP_BARRIER => {
            Ok(on_wave(|wave| wave.arrivals += 1))
        }
        "barrier_wait" => Ok(on_wave(|wave| wave.status = Status::AtBarrier)),
        "sendmsg" if immediate == MESSAGE_INTERRUPT => Ok(Box::new(|wave, unit| {
            (unit.interrupt)(wave.sgpr(M0) as u8);
            Ok(())
        })),
        "sendmsg" if instruction.chip.generation >= Gfx11 && immediate == MESSAGE_DEALLOC_VGPRS => {
            Ok(no_effect())
        }
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" if instruction.bits(7, 0) == MESSAGE_GET_REALTIME => {
            let bits = if name.ends_with("b64") { 64 } else { 32 };
            Ok(read_clock(instruction, instruction.bits(22, 16), bits))
        }
        _ => return branch(instruction, name).map(Ok).or_else(|| jump(instruction, name).map(Ok)),
    })
}

pub fn read_clock(instruction: &Instruction, target: u32, bits: u32) -> Step {
    let target = instruction.sgpr(target);
    Box::new(move |wave, unit| {
        wave.set_scalar(target, bits, unit.clock);
        Ok(())
    })
}

fn branch_target(instruction: &Instruction) -> u64 {
    instruction.end().wrapping_add_signed(4 * instruction.code.signed_bits(15, 0))
}

fn branch(instruction: &Instruction, name: &str) -> Option<Step> {
    let is_taken: fn(&Wave) -> bool = match name {
        "branch" => |_| true,
        "cbranch_scc0" => |wave| !wave.scc,
        "cbranch_scc1" => |wave| wave.scc,
        "cbranch_vccz" => |wave| wave.mask(VCC) == 0,
        "cbranch_vccnz" => |wave| wave.mask(VCC) != 0,
        "cbranch_execz" => |wave| wave.exec() == 0,
        "cbranch_execnz" => |wave| wave.exec() != 0,
        _ => return None,
    };
    let target = branch_target(instruction);
    Some(on_wave(move |wave| {
        if is_taken(wave) {
            wave.pc = target;
        }
    }))
}

fn jump(instruction: &Instruction, name: &str) -> Option<Step> {
    let (from, link) =
        (instruction.sgpr(instruction.bits(6, 0)), instruction.sgpr(instruction.bits(22, 16)));
    let (next, relative) = (instruction.end(), branch_target(instruction));
    let address_in = move |wave: &Wave| wave.sgpr_pair(from) & !3;
    Some(match name {
        "getpc_b64" => on_wave(move |wave| wave.set_sgpr_pair(link, next)),
        "setpc_b64" => on_wave(move |wave| wave.pc = address_in(wave)),
        "swappc_b64" => on_wave(move |wave| {
            wave.pc = address_in(wave);
            wave.set_sgpr_pair(link, next);
        }),
        "call_b64" => on_wave(move |wave| {
            wave.pc = relative;
            wave.set_sgpr_pair(link, next);
        }),
        _ => return None,
    })
}

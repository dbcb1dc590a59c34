//! Waits for counters, and `s_nop`.

use crate::vgpu::isa::action::wait::Counter::{Async, Export, Km, Lgkm, Vm, Vs};
use crate::vgpu::isa::action::wait::Wait;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11};
use crate::vgpu::isa::encoding::Instruction;

/// `None` if this is no wait for a counter that the interpreter knows.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Wait> {
    let field = |high, low| instruction.bits(high, low);
    let all = |vm, export, lgkm| vec![(Vm, vm), (Export, export), (Lgkm, lgkm)];
    let split_vm = field(15, 14) << 4 | field(3, 0);
    Some(Wait::Counters(match (name, instruction.chip.generation) {
        ("nop", _) => return Some(Wait::States(field(3, 0) + 1)),
        ("waitcnt", Gfx8) => all(field(3, 0), field(6, 4), field(11, 8)),
        ("waitcnt", Gfx9) => all(split_vm, field(6, 4), field(11, 8)),
        ("waitcnt", Gfx10) => all(split_vm, field(6, 4), field(13, 8)),
        ("waitcnt", Gfx11) => all(field(15, 10), field(2, 0), field(9, 4)),
        ("waitcnt_vmcnt" | "wait_loadcnt", _) => vec![(Vm, field(5, 0))],
        ("waitcnt_vscnt" | "wait_storecnt", _) => vec![(Vs, field(5, 0))],
        ("waitcnt_lgkmcnt" | "wait_dscnt", _) => vec![(Lgkm, field(5, 0))],
        ("waitcnt_expcnt" | "wait_expcnt", _) => vec![(Export, field(2, 0))],
        ("wait_kmcnt", _) => vec![(Km, field(4, 0))],
        ("wait_loadcnt_dscnt", _) => vec![(Vm, field(13, 8)), (Lgkm, field(5, 0))],
        ("wait_storecnt_dscnt", _) => vec![(Vs, field(13, 8)), (Lgkm, field(5, 0))],
        ("wait_asynccnt", _) => vec![(Async, field(5, 0))],
        // gfx12 ignores the operand of `s_waitcnt`.
        ("waitcnt" | "wait_idle" | "waitcnt_idle", _) => {
            [Vm, Vs, Lgkm, Km, Export, Async].map(|counter| (counter, 0)).into()
        }
        _ => return None,
    }))
}

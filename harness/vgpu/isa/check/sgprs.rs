//! `out-of-bounds` for scalar registers, of which a wave before gfx10 has only those it declares.

use super::{Kind, Severity, Violation, WaveId};
use crate::amdgpu::messages::checks::Check;
use crate::vgpu::isa::effects::{Effects, Registers};

/// The numbers above these name `vcc`, `exec` and the like.
const GENERAL_SGPRS: usize = 102;
/// The descriptor counts in eights, but the hardware allocates this many at a time.
const GRANULE: usize = 16;

pub fn violation(declared: usize, effects: &Effects, pc: u64, wave: WaveId) -> Option<Violation> {
    let used = effects.reads.iter().chain(&effects.writes);
    let ends = used.filter_map(|used| match &used.registers {
        Registers::Scalar(range) if range.end <= GENERAL_SGPRS => Some(range.end),
        _ => None,
    });
    let end = ends.max().filter(|&end| end > declared && !effects.is_relative)?;
    let is_allocated = end <= declared.next_multiple_of(GRANULE);
    Some(Violation {
        kind: Kind::Check(Check::OutOfBounds),
        severity: if is_allocated { Severity::Warning } else { Severity::Error },
        pc,
        other_pc: None,
        wave,
        lane: None,
        message: format!("s{} is used, but the descriptor declares {declared} SGPRs", end - 1),
    })
}

//! Says where a kernel faulted.

use super::{Kind, Severity, Violation, bounds};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::machine::spaces::{Accessor, AddressSpaces};

/// An address beyond this distance from a buffer did not come from an index into it.
const FARTHEST_INDEX: u64 = 1 << 36;

/// `None` if it is not the kernel that stopped the dispatch.
pub fn violation(halt: &Halt, spaces: &AddressSpaces) -> Option<Violation> {
    let (cause, message) = match *halt {
        Halt::PageFault { address, .. } | Halt::ApertureViolation { address, .. } => {
            // The other addresses are of LDS or scratch, or of nothing that could hold a buffer.
            let is_global = matches!(halt, Halt::PageFault { .. });
            let buffer = is_global.then(|| spaces.memory.nearest_buffer(address)).flatten();
            let place = buffer.map(|buffer| match address.abs_diff(buffer.start) {
                ..FARTHEST_INDEX => format!("; that is {}", bounds::relative_to(buffer, address)),
                _ => "; no buffer is near it".into(),
            });
            ("memory-fault", format!("{halt}{}", place.unwrap_or_default()))
        }
        Halt::IllegalInstruction { word, .. } => {
            ("illegal-instruction", format!("{word:#010x} is no instruction of this chip"))
        }
        Halt::Trap { id, .. } => ("kernel-trap", format!("the kernel raised trap {id}")),
        Halt::BadPacket(_) | Halt::Unsupported(_) | Halt::Cancelled => return None,
    };
    let Accessor { wave, pc, lane } = spaces.accessor;
    let (kind, severity) = (Kind::Fault(cause), Severity::Error);
    Some(Violation { kind, severity, pc, other_pc: None, wave, lane, message })
}

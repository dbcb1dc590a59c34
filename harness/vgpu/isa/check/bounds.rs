//! `out-of-bounds`: an access to memory that is mapped, but belongs to no buffer.
//!
//! With this check, [`AddressSpaces`] cuts each region down to the buffer in it. An access inside
//! then costs nothing more, and one outside takes the slow path, which notes an [`Overrun`].
//!
//! [`AddressSpaces`]: crate::vgpu::isa::machine::spaces::AddressSpaces

use std::ops::Range;

use super::replay::Replay;
use super::{Kind, Severity, Violation};
use crate::amdgpu::messages::checks::Check;
use crate::vgpu::isa::Memory;
use crate::vgpu::isa::machine::spaces::Accessor;

/// Bytes to put beside the buffers. In every type they make a large number, a large negative one, and
/// NaN or -1. One of them gets through a minimum, a maximum or a product.
const FILLERS: [u8; 3] = [0x7b, 0xfb, 0xff];

#[derive(Debug, Clone, Copy)]
pub struct Overrun {
    pub accessor: Accessor,
    /// The first byte that is outside.
    pub address: u64,
    pub is_write: bool,
}

/// In a replay, what one instruction reads outside the buffers.
#[derive(Debug, Clone, Copy)]
pub struct Filler {
    pub pc: u64,
    pub byte: u8,
}

impl Overrun {
    pub fn of_write(self, memory: &dyn Memory) -> Violation {
        self.violation(memory, Severity::Error, "")
    }

    /// A read is wrong if other bytes there change the result. Compilers widen loads, and kernels
    /// load whole tiles and discard a part.
    pub fn judge_read(self, replay: &mut Replay, memory: &dyn Memory) -> Violation {
        let mut run = |byte: Option<u8>| {
            let filler = byte.map(|byte| Filler { pc: self.accessor.pc, byte });
            replay.run([Check::OutOfBounds].into_iter().collect(), |it| it.filler = filler).0
        };
        let unchanged = run(None);
        if !unchanged.has_ended() {
            return self.unjudged(memory);
        }
        let mut differences = FILLERS.iter().map(|&byte| run(Some(byte)).differs_from(&unchanged));
        match differences.find(|&differs| differs != Some(false)) {
            None => {
                self.violation(memory, Severity::Warning, "; the value did not reach the result")
            }
            Some(None) => self.unjudged(memory),
            Some(_) => self.violation(memory, Severity::Error, "; the result depends on the value"),
        }
    }

    pub fn unjudged(self, memory: &dyn Memory) -> Violation {
        self.violation(memory, Severity::Warning, "; whether the value is used is not known")
    }

    fn violation(self, memory: &dyn Memory, severity: Severity, remark: &str) -> Violation {
        let Self { accessor: Accessor { wave, pc, lane }, address, is_write } = self;
        let verb = if is_write { "writes to" } else { "reads from" };
        let place = match memory.nearest_buffer(address) {
            Some(buffer) => relative_to(buffer, address),
            None => format!("address {address:#x}, which is in no buffer"),
        };
        let (kind, message) = (Kind::Check(Check::OutOfBounds), format!("{verb} {place}{remark}"));
        Violation { kind, severity, pc, other_pc: None, wave, lane, message }
    }
}

pub fn relative_to(buffer: Range<u64>, address: u64) -> String {
    let (offset, len) = (address.wrapping_sub(buffer.start) as i64, buffer.end - buffer.start);
    format!("byte {offset} of the nearest buffer, which has {len} bytes at {:#x}", buffer.start)
}

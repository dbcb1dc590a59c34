//! Why a queue stops, and the codes by which firmware tells the runtime.

use crate::vgpu::isa::{Halt, PacketError};

/// What went wrong: a description for the harness, and the kind that the runtime is told.
pub struct Fault {
    pub description: String,
    pub kind: FaultKind,
}

pub enum FaultKind {
    /// Reported for the whole process, through its memory event.
    Page { address: u64 },
    /// Reported to the queue's owner.
    Queue(QueueError),
}

#[derive(Debug, Clone, Copy)]
pub struct QueueError {
    /// For runtimes that have enabled exceptions: one of `kfd_dbg_trap_exception_code`.
    pub exception: u32,
    /// For older ones: the value of the queue's inactive signal.
    pub inactive_code: u64,
}

impl QueueError {
    const TRAP: Self = Self { exception: 2, inactive_code: 1 << 31 };
    const ILLEGAL_INSTRUCTION: Self = Self { exception: 4, inactive_code: 1 << 30 };
    const APERTURE_VIOLATION: Self = Self { exception: 6, inactive_code: 1 << 29 };
    const DIMENSIONS: Self = Self { exception: 16, inactive_code: 1 << 1 };
    const GROUP_SEGMENT_SIZE: Self = Self { exception: 17, inactive_code: 1 << 2 };
    const NULL_CODE: Self = Self { exception: 18, inactive_code: 1 << 3 };
    const PACKET_FORMAT: Self = Self { exception: 20, inactive_code: 1 << 5 };
    const WORKGROUP_SIZE: Self = Self { exception: 21, inactive_code: 1 << 6 };
}

pub enum QueueStop {
    Fault(Fault),
    Unsupported(String),
    /// The runtime is destroying the queue.
    Cancelled,
}

impl QueueStop {
    pub fn unmapped(address: u64) -> Self {
        let description = format!("a queue needs address {address:#x}, which is not mapped for it");
        Self::Fault(Fault { description, kind: FaultKind::Page { address } })
    }

    pub fn bad_packet(description: String) -> Self {
        Self::Fault(Fault { description, kind: FaultKind::Queue(QueueError::PACKET_FORMAT) })
    }
}

impl From<Halt> for QueueStop {
    fn from(halt: Halt) -> Self {
        let description = halt.to_string();
        let error = match halt {
            Halt::Cancelled => return Self::Cancelled,
            Halt::Unsupported(what) => return Self::Unsupported(what),
            Halt::PageFault { address, .. } => {
                return Self::Fault(Fault { description, kind: FaultKind::Page { address } });
            }
            Halt::ApertureViolation { .. } => QueueError::APERTURE_VIOLATION,
            Halt::IllegalInstruction { .. } => QueueError::ILLEGAL_INSTRUCTION,
            Halt::Trap { .. } => QueueError::TRAP,
            Halt::BadPacket(PacketError::NullCode) => QueueError::NULL_CODE,
            Halt::BadPacket(PacketError::Dimensions) => QueueError::DIMENSIONS,
            Halt::BadPacket(PacketError::WorkgroupSize) => QueueError::WORKGROUP_SIZE,
            Halt::BadPacket(PacketError::GroupSegmentSize) => QueueError::GROUP_SEGMENT_SIZE,
        };
        Self::Fault(Fault { description, kind: FaultKind::Queue(error) })
    }
}

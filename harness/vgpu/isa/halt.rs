//! Why a dispatch stopped before its last wave ended.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("{} address {address:#x}, which is not mapped for it", if *.write { "wrote to" } else { "read from" })]
    PageFault { address: u64, write: bool },
    #[error("used address {address:#x}, which {reason}")]
    ApertureViolation { address: u64, reason: &'static str },
    #[error("illegal instruction {word:#010x} at {pc:#x}")]
    IllegalInstruction { pc: u64, word: u32 },
    #[error("trap {id} at {pc:#x}")]
    Trap { pc: u64, id: u16 },
    #[error("bad dispatch packet: {0}")]
    BadPacket(PacketError),
    /// The kernel uses something valid that the interpreter lacks. The kernel is not at fault.
    #[error("the virtual GPU does not implement {0}")]
    Unsupported(String),
    #[error("cancelled")]
    Cancelled,
}

/// What a command processor refuses in a dispatch packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PacketError {
    #[error("the kernel object is null")]
    NullCode,
    #[error("it has no dimensions")]
    Dimensions,
    #[error("a workgroup must hold 1 to 1,024 work-items")]
    WorkgroupSize,
    #[error("it asks for more LDS than a workgroup can have")]
    GroupSegmentSize,
}

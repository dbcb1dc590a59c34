//! The instruction interpreter: runs one AQL dispatch, from the kernel's real machine code.

mod halt;
mod memory;

use std::sync::atomic::AtomicBool;

pub use halt::{Halt, PacketError};
pub use memory::{Memory, Region};

/// A kernel dispatch packet, and what the queue that holds it knows.
pub struct Dispatch {
    /// The chip, such as `gfx90a`. It decides how code is decoded, whatever that was built for.
    pub processor: String,
    pub packet_address: u64,
    pub packet: [u8; 64],
    pub queue_address: u64,
    pub dispatch_id: u64,
    /// Where the 4 GiB of flat addresses begin that mean LDS.
    pub lds_aperture: u64,
    /// Where the 4 GiB of flat addresses begin that mean the work-item's own scratch.
    pub scratch_aperture: u64,
}

/// Runs every workgroup of the dispatch on this thread.
pub fn run(dispatch: &Dispatch, _: &dyn Memory, _: &AtomicBool) -> Result<(), Halt> {
    Err(Halt::Unsupported(dispatch.processor.clone()))
}

/// Whether the kernel's descriptor asks for waves of 32 lanes, on a chip that has them.
pub fn is_wave32(_: &Dispatch, _: &dyn Memory) -> bool {
    false
}

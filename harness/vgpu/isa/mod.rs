//! The instruction interpreter: runs one AQL dispatch, from the kernel's real machine code.
//!
//! `launch` sets up waves from the packet and the descriptor, and `schedule` runs them in turn.
//! `program` passes each instruction that a wave reaches through `encoding`, which names it, and
//! `decode`, which turns its fields into an `action`. That is plain data: it acts on the state in
//! `machine`, takes its arithmetic from `operation`, and says in `effects` what it reads and writes.
//! `lower` turns the common actions into vector loops.

mod action;
mod bits;
pub mod check;
mod chip;
#[cfg(test)]
mod corrupt_code;
mod decode;
pub mod effects;
mod encoding;
mod float_mode;
mod halt;
mod launch;
pub mod listing;
mod lower;
mod machine;
mod matrix;
mod memory;
mod operation;
mod program;
#[cfg(test)]
mod samples;
mod schedule;
pub mod simd;
mod text;
pub mod threads;

use std::sync::atomic::AtomicBool;

use check::{Reporter, Violation};
use chip::Chip;
pub use halt::{Halt, PacketError};
use launch::{Launch, sram_ecc};
use machine::ComputeUnit;
use machine::spaces::{AddressSpaces, Apertures};
pub use memory::{Memory, Region};
pub use schedule::{MAX_RESIDENT, MAX_RESIDENT_BYTES};
pub use text::Listing;

use crate::amdgpu::messages::checks::Checks;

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
    pub checks: Checks,
}

/// Runs every workgroup of the dispatch and returns when they have ended, or once `cancel` is set.
///
/// A wave that wakes the host calls `interrupt` with the lowest byte of an event's id. What a check
/// finds goes to `report` at once, since the kernel may never end.
pub fn run(
    dispatch: &Dispatch,
    memory: &dyn Memory,
    interrupt: &(dyn Fn(u8) + Sync),
    report: &(dyn Fn(Violation) + Sync),
    cancel: &AtomicBool,
) -> Result<(), Halt> {
    let chip = dispatch.chip()?;
    let launch = Launch::new(dispatch, chip, &mut dispatch.spaces(memory))?;
    let chip =
        chip.with_sram_ecc(|| sram_ecc::is_built_for_it(memory, launch.descriptor_address()));
    let new_unit = || {
        ComputeUnit::new(dispatch.spaces(memory), interrupt, Reporter::new(dispatch.checks, report))
    };
    schedule::run(&launch, chip, &new_unit, cancel)
}

/// Whether the kernel's descriptor asks for waves of 32 lanes, on a chip that has them.
pub fn is_wave32(dispatch: &Dispatch, memory: &dyn Memory) -> bool {
    let launch =
        dispatch.chip().and_then(|chip| Launch::new(dispatch, chip, &mut dispatch.spaces(memory)));
    launch.is_ok_and(|launch| launch.lanes() == 32)
}

impl Dispatch {
    fn chip(&self) -> Result<Chip, Halt> {
        let unknown = || Halt::Unsupported(format!("the instructions of {}", self.processor));
        Chip::named(&self.processor).ok_or_else(unknown)
    }

    fn spaces<'a>(&self, memory: &'a dyn Memory) -> AddressSpaces<'a> {
        AddressSpaces::new(
            memory,
            Apertures { lds: self.lds_aperture, scratch: self.scratch_aperture },
        )
    }
}

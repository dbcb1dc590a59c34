//! The virtual driver beneath the real runtimes.

mod chips;
mod dispatches;
mod faults;
mod linux;
mod memory;
mod programs;

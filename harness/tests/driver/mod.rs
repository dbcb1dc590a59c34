//! The virtual driver beneath the real runtimes.

mod chips;
mod faults;
mod linux;
mod programs;

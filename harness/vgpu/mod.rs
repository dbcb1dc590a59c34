//! The virtual GPU: a kernel driver and a device, preloaded beneath the unmodified runtime.
//!
//! `harness/build` sets `preload` when it builds the library that is preloaded.

pub mod chip;
#[cfg(any(preload, test))]
pub mod driver;
#[cfg(any(preload, not(guest)))]
pub mod isa;
pub mod linux;
pub mod machine;
// Its symbols would replace libc's in the unit tests. Clippy links nothing.
#[cfg(any(preload, all(test, clippy)))]
mod preload;
pub mod queue_sizes;
pub mod topology;

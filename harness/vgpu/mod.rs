//! The virtual GPU: a kernel driver and a device, preloaded beneath the unmodified runtime.

pub mod chip;
pub mod driver;
pub mod isa;
pub mod linux;
pub mod machine;
pub mod queue_sizes;
pub mod topology;

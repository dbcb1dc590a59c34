//! The virtual GPU: a kernel driver and a device, preloaded beneath the unmodified runtime.

pub mod chip;
pub mod driver;
pub mod isa;
pub mod machine;
pub mod topology;

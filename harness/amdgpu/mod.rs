//! Facts about AMD GPUs that the harness and the guests both need. Nothing here does I/O.

pub mod bitcode;
pub mod chips;
pub mod code_object;
pub mod compare;
pub mod finding;
pub mod kernarg;
pub mod launch;
pub mod messages;
pub mod status;
pub mod target;

//! Plumbing that knows nothing of GPUs or matrices.

pub mod assets;
pub mod cleanup;
pub mod digest;
pub mod document;
pub mod exit;
pub mod files;
pub mod flags;
pub mod input;
pub mod interrupt;
pub mod locks;
pub mod memo;
pub mod paths;
pub mod progress;
pub mod suggest;
pub mod text;

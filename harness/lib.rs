//! The code that the harness shares with its two guests, the probe and the virtual GPU.
//!
//! This library serves the `rocmatrix` binary and its tests. It is not a public API.

pub mod amdgpu;
pub mod probe;
pub mod vgpu;

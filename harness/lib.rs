//! The code that the harness shares with its two guests, the probe and the virtual GPU, and
//! with the survey.
//!
//! This library serves the `rocmatrix` binary and its tests. It is not a public API.

pub mod amdgpu;
#[cfg(not(guest))]
pub mod finder;
#[cfg(not(preload))]
pub mod probe;
mod ulimit;
pub mod vgpu;

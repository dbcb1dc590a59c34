//! The matrix cores.

mod case;
mod mfma;
mod triton;
mod wmma;

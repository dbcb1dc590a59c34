//! Tests through the real binary. They share one program, because linking is the slow part.

mod audit;
mod bisect;
mod containers;
mod diagnose;
mod driver;
mod exec;
mod hardware;
mod isa;
mod kernels;
mod layers;
mod matrix;
mod nightly;
mod probe;
mod released;
mod releases;
mod report;
mod run;
mod slurm;
mod snapshots;
mod suites;
mod support;
mod user_kernels;

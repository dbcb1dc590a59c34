//! rocmatrix finds out which combinations of ROCm, LLVM/lld and AMD GPU target really work.
//!
//! `docs/architecture.md` is the map of these modules.

#![forbid(unsafe_code)]

mod audit;
mod axis;
mod bisect;
mod cli;
mod device;
mod diagnose;
mod engine;
mod matrix;
mod pipeline;
mod prune;
mod release;
mod report;
mod repro;
mod results;
mod schedule;
mod slurm;
mod store;
mod suite;
mod util;
mod verdict;

fn main() -> std::process::ExitCode {
    cli::main().into()
}

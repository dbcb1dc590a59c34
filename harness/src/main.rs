//! rocmatrix finds out which combinations of ROCm, LLVM/lld and AMD GPU target really work.
//!
//! `docs/architecture.md` is the map of these modules.

mod assets;
mod bisect;
mod cli;
mod device;
mod diagnose;
mod digest;
mod engine;
mod exit;
mod files;
mod input;
mod interrupt;
mod last_will;
mod locks;
mod matrix;
mod memo;
mod paths;
mod pipeline;
mod progress;
mod release;
mod report;
mod repro;
mod results;
mod schedule;
mod shard;
mod slurm;
mod store;
mod text;
mod upkeep;
mod version;

fn main() -> std::process::ExitCode {
    cli::main().into()
}

//! The command line. Each command has a file that turns arguments into calls, and values into
//! output.

mod bisect;
mod cache;
mod diff;
mod doctor;
mod explain;
mod fetch;
mod init;
mod input;
mod inspect;
mod output;
mod plan;
mod recommend;
mod report;
mod repro;
mod run;

use clap::{Parser, Subcommand};

use crate::exit::Exit;
use crate::progress;

/// Finds out which combinations of ROCm, LLVM/lld and AMD GPU target really work.
#[derive(Parser)]
#[command(name = "rocmatrix", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "only one is ever made")]
enum Command {
    Run(run::Args),
    Plan(plan::Args),
    Fetch(fetch::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Report(report::Args),
    Diff(diff::Args),
    Recommend(recommend::Args),
    Bisect(bisect::Args),
    Repro(repro::Args),
    Inspect(inspect::Args),
    Explain(explain::Args),
    Cache(cache::Args),
}

pub fn main() -> Exit {
    let result = match Cli::parse().command {
        Command::Run(args) => run::main(args),
        Command::Plan(args) => plan::main(args),
        Command::Fetch(args) => fetch::main(args),
        Command::Init(args) => init::main(args),
        Command::Doctor(args) => doctor::main(args),
        Command::Report(args) => report::main(args),
        Command::Diff(args) => diff::main(args),
        Command::Recommend(args) => recommend::main(args),
        Command::Bisect(args) => bisect::main(args),
        Command::Repro(args) => repro::main(args),
        Command::Inspect(args) => inspect::main(args),
        Command::Explain(args) => explain::main(args),
        Command::Cache(args) => cache::main(args),
    };
    result.unwrap_or_else(|error| {
        let exit = Exit::for_error(&error);
        if exit != Exit::Done {
            progress::note(format_args!("error: {error:#}"));
        }
        exit
    })
}

//! `rocmatrix diff`.

use std::path::PathBuf;

use anyhow::Result;

use super::output;
use crate::report;
use crate::results::{self, Results, diff};
use crate::util::exit::Exit;
use crate::util::progress;

/// List regressions, fixes, changed failures and lost coverage between two results
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rocmatrix diff yesterday.json reports/latest --fail-on regressions,flaky"
)]
pub struct Args {
    /// The earlier results.json, or its folder
    old: PathBuf,
    /// The later one
    new: PathBuf,
    #[command(flatten)]
    gate: diff::FailOn,
    /// For people, for programs, or as annotations of GitHub Actions
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Github,
}

pub fn main(args: Args) -> Result<Exit> {
    let diff = compare(&results::read(&args.old)?, &results::read(&args.new)?);
    let printed = match args.format {
        Format::Text => output::print(report::changes(&diff)),
        Format::Json => output::print_json(&diff),
        Format::Github => output::print(report::annotations::render(&diff, args.gate.kinds())),
    };
    // The gate must fail even if the output could not be written, as when it is piped into `head`.
    if diff.has_any(args.gate.kinds()) {
        return Ok(Exit::GateFailed);
    }
    printed?;
    Ok(Exit::Done)
}

/// Compares two results, and warns of anything that makes the comparison incomplete.
pub fn compare(old: &Results, new: &Results) -> diff::Diff {
    if diff::share_no_cell(old, new) {
        progress::warn("none of these cells is in the earlier results, so none was compared");
    }
    for (side, results) in [("before", old), ("now", new)] {
        if let Some(notice) = report::incomplete_notice(&results.run) {
            progress::warn(format_args!("{side}: {notice}"));
        }
    }
    diff::between(old, new)
}

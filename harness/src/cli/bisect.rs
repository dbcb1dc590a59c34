//! `rocmatrix bisect`.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::output::{self, Format};
use crate::axis::Axis;
use crate::bisect::{self, BisectRequest, RepoOptions, SearchMethod};
use crate::matrix::MatrixFlags;
use crate::schedule;
use crate::store::Store;
use crate::util::exit::{Exit, bad_input};
use crate::util::{interrupt, progress};

const EXAMPLES: &str = "\
Examples:
  rocmatrix bisect --axis llvm --good 15 --bad 22 --rocm 6.0 --target gfx90a --kernel saxpy
  rocmatrix bisect --repo . --good v1.0 --bad HEAD --build make --kernel mine";

/// Find the release or the commit at which a cell changes
///
/// The other axes must each have one value, from the matrix or from a flag. If the search is
/// interrupted, the same command continues it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The axis to search, such as rocm, llvm, driver, optimize or one of the matrix's own; with
    /// --repo, the axis on which the build is the release
    #[arg(long, value_parser = ordered_axis, required_unless_present = "repo")]
    axis: Option<Axis>,
    /// A release or revision at which the cell works
    #[arg(long, value_name = "VALUE")]
    good: String,
    /// A release or revision at which the cell fails; it may be the older one
    #[arg(long, value_name = "VALUE")]
    bad: String,
    /// Search the commits of this git repository
    #[arg(long, value_name = "DIR", requires = "build")]
    repo: Option<PathBuf>,
    /// A shell command that builds a commit, run at the top of a separate work tree
    #[arg(long, value_name = "COMMAND", requires = "repo")]
    build: Option<String>,
    /// Where in the work tree the build leaves its release [default: install, build or .]
    #[arg(long, value_name = "DIR", requires_all = ["repo", "axis"])]
    prefix: Option<PathBuf>,
    /// Count every failure as bad, and not only the one seen at the bad end
    #[arg(long)]
    any_failure: bool,
    /// Judge each step by this one test of the kernel's suite
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// Try every release between the ends, and list every change
    #[arg(long, conflicts_with = "repo")]
    scan: bool,
    /// Forget the steps of an interrupted search
    #[arg(long)]
    restart: bool,
    /// As for `run`, but a search continues without being told to
    #[arg(long, hide = true, conflicts_with = "restart")]
    resume: bool,
    /// `text` is Markdown, for pasting into an issue
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    options: schedule::SessionOptions,
    #[command(flatten)]
    selection: MatrixFlags,
}

fn ordered_axis(name: &str) -> Result<Axis, String> {
    let ordered = Axis::built_in().filter(|axis| axis.is_ordered());
    let axis = name.parse::<Axis>().ok().filter(|axis| axis.is_ordered());
    axis.ok_or_else(|| format!("choose from {}, and the matrix's own axes", ordered.format(", ")))
}

pub fn main(args: Args) -> Result<Exit> {
    let Args { axis, good, bad, any_failure, test, restart, options, selection, prefix, .. } = args;
    interrupt::catch()?;
    let request =
        BisectRequest { store: Store::open()?, options, good, bad, any_failure, test, restart };
    let result = match (args.repo.zip(args.build), axis) {
        (Some((dir, build_command)), _) => {
            let repo = RepoOptions { dir, build_command, axis, prefix };
            bisect::along_commits(&request, &selection, &repo)
        }
        (None, Some(axis)) => {
            let method = if args.scan { SearchMethod::Scan } else { SearchMethod::Bisect };
            bisect::along_axis(&request, &selection, axis, method)
        }
        (None, None) => Err(bad_input("pass --axis or --repo")),
    };
    if result.is_err() && interrupt::requested() {
        progress::note("The same command continues this bisection");
    }
    let result = result?;
    match args.format {
        Format::Text => output::print(&result)?,
        Format::Json => output::print_json(&result)?,
    }
    if let Some(problem) = &result.problem {
        progress::note(format_args!("error: {problem}"));
        return Ok(Exit::HarnessFailed);
    }
    Ok(Exit::Done)
}

//! `rocmatrix report`.

use std::mem;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::output;
use crate::report::{self, LayoutFlags, Report};
use crate::results::{self, table_size};
use crate::util::exit::{Exit, bad_input};
use crate::util::{files, progress};

const STDOUT: [&str; 3] = ["-", "/dev/stdout", "/dev/fd/1"];

/// Merge the results of shards, runners and nights, and render them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix report nights/*/results.json --out index.html
  rocmatrix report reports/latest --format markdown --rows kernel
  rocmatrix report reports/latest --out badge.svg")]
pub struct Args {
    /// Each a results.json, or its folder
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// [default: by the extension of --out, or else html]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, and not to stdout
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show what changed since these results, and not since the night before
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    layout: LayoutFlags,
    /// Keep home folders, host names and GPU serials
    #[arg(long)]
    no_redact: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Html,
    Json,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "xml")]
    Junit,
    Csv,
    #[value(alias = "svg")]
    Badge,
}

pub fn main(args: Args) -> Result<Exit> {
    let format = args.format.or_else(|| format_of(args.out.as_ref()?)).unwrap_or(Format::Html);
    if let Some(out) = &args.out {
        check_out(out, format, &args)?;
    }
    let read = |path: &PathBuf| {
        let mut results = results::read(path)?;
        if !args.no_redact {
            report::redact::redact(&mut results);
        }
        Ok(results)
    };
    let runs: Vec<_> = args.results.par_iter().map(read).collect::<Result<_>>()?;
    let cells = runs.iter().flat_map(|run| &run.cells);
    args.layout.check(cells.clone().map(|cell| &cell.axes))?;
    let has_grids = matches!(format, Format::Html | Format::Markdown);
    if has_grids || format == Format::Badge {
        table_size::check_grids(cells.clone()).and(table_size::check_advice(cells))?;
    }
    let baseline = args.baseline.as_ref().map(read).transpose()?;
    let report = Report::new(runs, baseline.as_ref(), args.layout);
    if has_grids {
        report.check_size()?;
    }
    if let Some(notice) = report::incomplete_notice(&report.results.run) {
        progress::warn(notice);
    }
    let text = match format {
        Format::Html => report::page::render(&report)?,
        Format::Json => results::to_json(&report.results),
        Format::Markdown => report::markdown::render(&report),
        Format::Junit => report::junit::render(&report.results)?,
        Format::Badge => report::badge::render(&report.results),
        Format::Csv => report::csv::render(&report.results)?,
    };
    match &args.out {
        Some(out) if !is_stdout(out) => files::replace_through_link(out, text)?,
        _ => output::print(text)?,
    }
    // The process is about to end, and freeing the cells one by one would take a tenth of its time.
    mem::forget(report);
    Ok(Exit::Done)
}

fn is_stdout(out: &Path) -> bool {
    STDOUT.iter().any(|name| out == Path::new(name))
}

fn format_of(out: &Path) -> Option<Format> {
    clap::ValueEnum::from_str(out.extension()?.to_str()?, true).ok()
}

/// Only JSON may overwrite one of the inputs, because the merged file still holds its results. The
/// baseline is not merged.
fn check_out(out: &Path, format: Format, args: &Args) -> Result<()> {
    let name = out.display();
    if out.is_dir() {
        return Err(bad_input(format!("--out {name} is a folder; name a file in it")));
    }
    let Ok(out) = out.canonicalize() else { return Ok(()) };
    let is_out =
        |input: &PathBuf| results::file_in(input).canonicalize().is_ok_and(|file| file == out);
    let is_merged = args.results.iter().any(is_out);
    let is_lost = if is_merged { format != Format::Json } else { args.baseline.iter().any(is_out) };
    if is_lost {
        return Err(bad_input(format!("--out {name} would overwrite results that are being read")));
    }
    Ok(())
}

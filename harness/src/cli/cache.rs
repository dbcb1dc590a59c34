//! `rocmatrix cache`.

use std::fmt::Write;

use anyhow::Result;
use indicatif::DecimalBytes;
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde_json::json;

use super::output::{self, Format};
use crate::prune::images::ImageEngines;
use crate::prune::usage::{self, StoreEntry};
use crate::prune::verify::{self, DamagedEntry, VerifyReport};
use crate::prune::{self, PruneLimits, PruneReport};
use crate::store::{Area, Store};
use crate::util::exit::Exit;
use crate::util::text::printable;

/// Show, check and prune the store of releases, images and builds
///
/// The store is $ROCMATRIX_HOME, by default `rocmatrix` in the user's cache folder.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix cache
  rocmatrix cache verify
  rocmatrix cache prune --older-than 30d --max-size 20G")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, global = true)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the sizes; this is the default
    Show,
    /// Check every installed file and cached build against its digest; exits with 3 on damage
    #[command(after_help = "Example:\n  rocmatrix cache verify --remove")]
    Verify {
        /// Remove the damaged entries, so that the next run gets them again
        #[arg(long)]
        remove: bool,
    },
    /// Remove the least recently used entries, but nothing that a running job uses
    #[command(after_help = "Example:\n  rocmatrix cache prune --max-size 20G --dry-run")]
    Prune {
        #[command(flatten)]
        bounds: Bounds,
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Bounds {
    /// Remove what has not been used for this long, such as 12h, 30d or 2w
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Option<Timestamp>,
    /// Remove until no more than this remains, such as 500M or 20G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Remove everything
    #[arg(long, conflicts_with_all = ["older_than", "max_size"])]
    all: bool,
}

pub fn main(args: Args) -> Result<Exit> {
    let store = Store::open()?;
    match args.action.unwrap_or(Action::Show) {
        Action::Show => show(&store, args.format).map(|()| Exit::Done),
        Action::Verify { remove } => verify(&store, remove, args.format),
        Action::Prune { bounds, dry_run } => prune(&store, &bounds, dry_run, args.format),
    }
}

fn prune(store: &Store, bounds: &Bounds, dry_run: bool, format: Format) -> Result<Exit> {
    let used_since = if bounds.all { Some(Timestamp::MAX) } else { bounds.older_than };
    let pruned =
        prune::prune(store, PruneLimits { used_since, max_bytes: bounds.max_size, dry_run })?;
    match format {
        Format::Json => output::print_json(&pruned)?,
        Format::Text => output::print(describe(&pruned, dry_run)?)?,
    }
    Ok(if pruned.failed.is_empty() { Exit::Done } else { Exit::HarnessFailed })
}

fn verify(store: &Store, remove: bool, format: Format) -> Result<Exit> {
    let report = verify::verify(store)?;
    let damaged = report.damaged.iter().map(|damaged| damaged.entry.clone());
    let removed = if remove { prune::remove(store, damaged.collect())?.removed } else { vec![] };
    let VerifyReport { whole, damaged, unchecked } = &report;
    if format == Format::Json {
        output::print_json(&json!({
            "whole": whole, "damaged": damaged, "unchecked": unchecked, "removed": removed,
        }))?;
    } else {
        output::print(describe_damage(&report, remove.then_some(removed.len()))?)?;
    }
    Ok(if removed.len() == damaged.len() { Exit::Done } else { Exit::HarnessFailed })
}

fn describe_damage(report: &VerifyReport, removed: Option<usize>) -> Result<String> {
    let VerifyReport { whole, damaged, unchecked } = report;
    let mut text = String::new();
    for DamagedEntry { entry, problem } in damaged {
        writeln!(text, "{}/{}: {}", entry.area.folder(), entry.name, printable(problem))?;
    }
    write!(text, "Entries: {whole} whole, {} damaged", damaged.len())?;
    if !unchecked.is_empty() {
        write!(text, ", {} with no digests yet", unchecked.len())?;
    }
    match removed {
        _ if damaged.is_empty() => writeln!(text)?,
        None => writeln!(text, "\nAdd --remove, and the next run will get the damaged ones again")?,
        Some(count) if count == damaged.len() => writeln!(text, "\nRemoved the damaged ones")?,
        Some(count) => writeln!(text, "\nRemoved {count}; try again when no other job is running")?,
    }
    Ok(text)
}

fn show(store: &Store, format: Format) -> Result<()> {
    let entries = usage::entries(store, &ImageEngines::default());
    let named: Vec<_> = entries.iter().filter(|entry| is_listed_by_name(entry)).collect();
    if format == Format::Json {
        return output::print_json(&json!({
            "path": store.root().to_string_lossy(),
            "bytes": size(&entries).0,
            "areas": usage::totals(&entries),
            "entries": named,
        }));
    }
    let mut text = format!("{}: {}\n{}", store.root().display(), size(&entries), table(&entries)?);
    if !named.is_empty() {
        writeln!(text, "\nLast used (UTC)")?;
    }
    for StoreEntry { area, name, last_used, .. } in named {
        writeln!(text, "{}  {}/{name}", last_used.strftime("%F %R"), area.folder())?;
    }
    output::print(text)
}

fn describe(pruned: &PruneReport, dry_run: bool) -> Result<String> {
    let PruneReport { removed, in_use, remaining_bytes, .. } = pruned;
    let verb = if dry_run { "Would remove" } else { "Removed" };
    let remaining = DecimalBytes(*remaining_bytes);
    let mut text = format!("{verb} {}, leaving {remaining}\n{}", size(removed), table(removed)?);
    for StoreEntry { area, name, .. } in removed.iter().filter(|entry| is_listed_by_name(entry)) {
        writeln!(text, "{}/{name}", area.folder())?;
    }
    if !in_use.is_empty() {
        write!(text, "Kept for a running job:\n{}", table(in_use)?)?;
    }
    Ok(text)
}

fn table(entries: &[StoreEntry]) -> Result<String> {
    let mut text = String::new();
    for (area, total) in usage::totals(entries) {
        let bytes = DecimalBytes(total.bytes).to_string();
        writeln!(text, "  {:12}{:>7}{bytes:>12}", area.folder(), total.entries)?;
    }
    Ok(text)
}

/// The other areas hold thousands of entries, named by digest alone.
fn is_listed_by_name(entry: &StoreEntry) -> bool {
    matches!(entry.area, Area::Releases | Area::Images)
}

fn size(entries: &[StoreEntry]) -> DecimalBytes {
    DecimalBytes(entries.iter().map(|entry| entry.bytes).sum())
}

/// Returns the moment that lies this long ago.
fn parse_age(text: &str) -> Result<Timestamp, String> {
    let age = text.parse::<Span>().ok().filter(|age| !age.is_negative());
    let age = age.and_then(|age| age.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let moment = age.and_then(|age| Timestamp::now().checked_sub(age).ok());
    moment.ok_or_else(|| "expected an age in hours, days or weeks, such as 12h, 30d or 2w".into())
}

/// `G` and `GB` are powers of 1000, as in the output, and `GiB` of 1024.
fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('B').unwrap_or(unit);
    let (prefix, base) = match unit.strip_suffix('I') {
        Some(prefix) => (prefix, 1024_f64),
        None => (unit, 1000_f64),
    };
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => Ok((number * base.powi(power as i32)) as u64),
        _ => Err("expected a size such as 500M, 20G or 1.5TiB".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units() {
        let cases =
            [("0", 0), ("12B", 12), ("500m", 500_000_000), ("1.5 kB", 1500), ("2KiB", 2048)];
        for (text, expected) in cases {
            assert_eq!(parse_size(text), Ok(expected));
        }
        for text in ["", "G", "-1G", "10X", "inf", "1e3"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}

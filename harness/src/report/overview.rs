//! The totals, and what a reader must know before trusting them.

use itertools::Itertools;
use serde::Serialize;

use crate::results::standing::Standing;
use crate::results::{Device, Outcome, Run};

const SHARDS_NAMED: usize = 10;

#[derive(Debug, PartialEq, Serialize)]
pub struct Total {
    pub outcome: Outcome,
    pub count: usize,
}

pub fn totals(standings: &[Standing]) -> Vec<Total> {
    let counts = standings.iter().counts_by(|standing| standing.cell.outcome);
    counts.into_iter().sorted().map(|(outcome, count)| Total { outcome, count }).collect()
}

/// Such as `54 cells: 30 pass, 24 fail`.
pub fn headline(standings: &[Standing]) -> String {
    let cells = counted(standings.len(), "cell");
    let totals = totals(standings).iter().map(|t| format!("{} {}", t.count, t.outcome)).join(", ");
    if totals.is_empty() { cells } else { format!("{cells}: {totals}") }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Why the results are not whole, if they are not.
pub fn gap(run: &Run) -> Option<String> {
    let mut shards = run.missing_shards.iter().take(SHARDS_NAMED).join(", ");
    if run.missing_shards.len() > SHARDS_NAMED {
        shards += &format!(" and {} more", run.missing_shards.len() - SHARDS_NAMED);
    }
    match run.missing_shards.len() {
        0 if run.complete => None,
        0 => Some("The results are incomplete: a run did not finish.".into()),
        1 => Some(format!("The results are incomplete: shard {shards} is missing.")),
        _ => Some(format!("The results are incomplete: shards {shards} are missing.")),
    }
}

/// What would mislead a reader who saw only the grids.
pub fn notices(run: &Run, standings: &[Standing]) -> Vec<String> {
    let about = |has: &dyn Fn(&Standing) -> bool, before: &str, after: &str| {
        let count = standings.iter().filter(|standing| has(standing)).count();
        (count > 0).then(|| format!("{before} {}{after}", counted(count, "cell")))
    };
    let notices = [
        gap(run),
        about(&|standing| standing.is_disputed(), "Runners or devices disagree on", "."),
        about(
            &|standing| standing.results().any(|cell| cell.details.unexpected.is_some()),
            "The matrix expects another result of",
            ".",
        ),
        about(
            &|standing| standing.results().any(|cell| cell.outcome == Outcome::Error),
            "The harness or the machine failed for",
            ", which says nothing about compatibility.",
        ),
    ];
    notices.into_iter().flatten().collect()
}

/// What the passes ran on, so that a virtual one is never taken for a hardware one.
pub fn evidence(standings: &[Standing]) -> Option<String> {
    let passes = standings.iter().filter(|standing| standing.cell.outcome == Outcome::Pass);
    let counts = passes.counts_by(|standing| standing.cell.device).into_iter().sorted().rev();
    match counts.collect_vec()[..] {
        [] => None,
        [(Device::Hardware, _)] => Some("Every pass ran on hardware.".into()),
        [(device, _)] => Some(format!("Every pass ran on {}, none on hardware.", device.phrase())),
        ref several => {
            let parts = several.iter().map(|(on, count)| format!("{count} on {}", on.phrase()));
            Some(format!("Passes: {}.", parts.format(", ")))
        }
    }
}

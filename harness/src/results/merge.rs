//! Putting the results of shards, runners and nights together.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::format::{Cell, FORMAT, Results, Run, Selected, Shard};
use super::outcome::{Device, Outcome};
use crate::axis::{Axis, version};

/// Runs that start further apart than this belong to different nights.
const NIGHT: SignedDuration = SignedDuration::from_hours(12);

/// Keeps one result for each cell id, device and runner: the newest, except that a `skip` or an
/// `error` never replaces a verdict. Where times are not recorded, later arguments are newer.
pub fn merge(runs: Vec<Results>) -> Results {
    let run = describe(&runs);
    let mut cells = Vec::new();
    for results in runs {
        cells.extend(results.cells.into_iter().map(|mut cell| {
            cell.details.finished = cell.details.finished.or(results.run.started);
            cell
        }));
    }
    if cells.iter().all(|cell| cell.details.finished.is_some()) {
        cells.sort_by_cached_key(|cell| cell.details.finished);
    }
    let mut by_id: BTreeMap<String, Vec<Cell>> = BTreeMap::new();
    for cell in cells {
        add(by_id.entry(cell.id.clone()).or_insert_with(|| Vec::with_capacity(1)), cell);
    }
    let groups = by_id.into_values().sorted_by(|a, b| by_axes(&a[0], &b[0]));
    Results { format: FORMAT, run, cells: groups.flatten().collect() }
}

/// `kept` holds the results of one cell, oldest first.
fn add(kept: &mut Vec<Cell>, newer: Cell) {
    if kept.iter().any(|older| outranks(older, &newer)) {
        return;
    }
    kept.retain(|older| !outranks(&newer, older) && !takes_the_place_of(&newer, older));
    kept.push(newer);
}

/// Whether a verdict leaves nothing for a `skip` or an `error` to say, whichever is newer.
fn outranks(verdict: &Cell, other: &Cell) -> bool {
    let is_idle = other.outcome == Outcome::Skip
        || other.outcome == Outcome::Error && takes_the_place_of(verdict, other);
    verdict.outcome.is_verdict() && is_idle
}

fn takes_the_place_of(cell: &Cell, other: &Cell) -> bool {
    // A skip or an error that reached no device might have been meant for any of them.
    let is_for_any_device = other.device == Device::None && !other.outcome.is_verdict();
    cell.runner == other.runner && (cell.device == other.device || is_for_any_device)
}

fn by_axes(a: &Cell, b: &Cell) -> Ordering {
    let names = Axis::all().map(|axis| (a.axes.name(axis), b.axes.name(axis)));
    let first_difference = names.into_iter().find(|(a, b)| a != b);
    first_difference.map_or(Ordering::Equal, |(a, b)| version::compare(a, b))
}

/// The `run` of a merge. Earlier nights add their hosts, but cannot make up for a missing shard.
pub fn describe(runs: &[Results]) -> Run {
    let all = runs.iter().map(|results| &results.run).sorted_by_key(|run| run.started);
    let all = all.collect_vec();
    let Some(&newest) = all.last() else { return Run::default() };
    let latest = all.iter().copied().filter(|run| same_night(run, newest)).collect_vec();
    let is_redone = |place: &usize| latest[place + 1..].iter().any(|it| redoes(it, latest[*place]));
    let standing = (0..latest.len()).filter(|place| !is_redone(place)).map(|place| latest[place]);
    let standing = standing.collect_vec();
    let missing_shards = missing_shards(&standing);
    let selections = distinct_selections(&all);
    Run {
        complete: missing_shards.is_empty() && standing.iter().all(|run| run.complete),
        started: latest.iter().find_map(|run| run.started),
        seconds: latest.iter().filter_map(|run| run.seconds).reduce(f64::max),
        version: newest.version.clone(),
        hosts: all.iter().flat_map(|run| run.hosts.clone()).collect(),
        plan: newest.plan.clone().filter(|_| all.iter().all(|run| run.plan == newest.plan)),
        shard: None,
        missing_shards,
        unfinished: unfinished(&standing, runs),
        selected: covering(&selections),
        selected_by_each: if selections.len() > 1 { selections } else { Vec::new() },
        failures_only: all.iter().all(|run| run.failures_only),
        matrix_flags: newest.matrix_flags.clone(),
    }
}

/// Whether the later run did all that the earlier one set out to do.
fn redoes(later: &Run, earlier: &Run) -> bool {
    later.complete
        && !later.failures_only
        && later.plan.is_some()
        && later.plan == earlier.plan
        && later.hosts.keys().eq(earlier.hosts.keys())
        && (later.shard.is_none() || later.shard == earlier.shard)
}

/// What the interrupted runs left undone, and no run has a result for.
fn unfinished(standing: &[&Run], runs: &[Results]) -> BTreeSet<String> {
    let mut ids: BTreeSet<_> = standing.iter().flat_map(|run| &run.unfinished).cloned().collect();
    for cell in runs.iter().flat_map(|results| &results.cells) {
        ids.remove(&cell.id);
    }
    ids
}

fn same_night(earlier: &Run, later: &Run) -> bool {
    earlier.started.zip(later.started).is_none_or(|(a, b)| b.duration_since(a) <= NIGHT)
}

fn missing_shards(runs: &[&Run]) -> Vec<Shard> {
    let mut missing: BTreeMap<_, BTreeSet<usize>> = BTreeMap::new();
    for run in runs {
        let Some(Shard { count, .. }) = run.shard.or(run.missing_shards.first().copied()) else {
            continue;
        };
        let lacks = |index: &usize| match run.shard {
            Some(shard) => shard.index != *index,
            None => run.missing_shards.contains(&Shard { index: *index, count }),
        };
        missing.entry((&run.plan, count)).or_insert_with(|| (1..=count).collect()).retain(lacks);
    }
    let shards = missing.into_iter().flat_map(|((_, count), indexes)| {
        indexes.into_iter().map(move |index| Shard { index, count })
    });
    shards.collect()
}

/// A rerun of failures promises no cell, so it widens no other run's selection.
fn distinct_selections(runs: &[&Run]) -> Vec<Selected> {
    let has_whole_runs = runs.iter().any(|run| !run.failures_only);
    let counted = runs.iter().filter(|run| !(has_whole_runs && run.failures_only));
    counted.flat_map(|run| run.selections()).unique().cloned().collect()
}

/// The smallest selection that holds them all.
fn covering(selections: &[Selected]) -> Selected {
    let union = |axis| {
        let lists: Option<Vec<_>> = selections.iter().map(|selected| selected.get(&axis)).collect();
        Some((axis, lists?.into_iter().flatten().unique().cloned().collect()))
    };
    Axis::all().filter_map(union).collect()
}

/// Merges the shards and runners of each night, and returns the nights oldest first. A night also
/// ends when a runner repeats a cell, unless it does so on another kind of device.
pub fn nights(mut runs: Vec<Results>) -> Vec<Results> {
    if runs.iter().all(|results| results.run.started.is_some()) {
        runs.sort_by_key(|results| results.run.started);
    }
    let mut nights: Vec<Vec<Results>> = Vec::new();
    for results in runs {
        match nights.last_mut() {
            Some(night) if continues(night, &results) => night.push(results),
            _ => nights.push(vec![results]),
        }
    }
    // A lone shard stays a shard: the cells of the others were left out of it on purpose.
    let whole = |night: Vec<Results>| {
        night.into_iter().exactly_one().unwrap_or_else(|several| merge(several.collect()))
    };
    nights.into_iter().map(whole).collect()
}

fn continues(night: &[Results], next: &Results) -> bool {
    fn tried(results: &Results) -> impl Iterator<Item = (&str, &str)> {
        let cells = results.cells.iter().filter(|cell| cell.outcome != Outcome::Skip);
        cells.map(|cell| (cell.id.as_str(), cell.runner.as_str()))
    }
    let devices = |results: &Results| -> BTreeSet<Device> {
        results
            .cells
            .iter()
            .map(|cell| cell.device)
            .filter(|device| *device != Device::None)
            .collect()
    };
    let (cells, used): (HashSet<_>, _) = (tried(next).collect(), devices(next));
    let is_repeated = |earlier: &Results| {
        let before = devices(earlier);
        let is_on_other_devices =
            !before.is_empty() && !used.is_empty() && before.is_disjoint(&used);
        !is_on_other_devices && tried(earlier).any(|cell| cells.contains(&cell))
    };
    same_night(&night[0].run, &next.run) && !night.iter().any(is_repeated)
}

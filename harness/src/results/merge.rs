//! Merges the results of shards, runners and nights.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use jiff::SignedDuration;

use super::format::{AxisSelection, Cell, FORMAT, Results, Run, Shard};
use super::outcome::{Device, Outcome};

/// Runs that start further apart than this belong to different nights.
const MAX_NIGHT_LENGTH: SignedDuration = SignedDuration::from_hours(12);

/// Keeps one result for each cell id, device and runner: the newest, except that a `skip` or an
/// `error` never replaces a verdict. Where times are not recorded, later arguments are newer.
pub fn merge(runs: Vec<Results>) -> Results {
    let (run, mut groups) = merge_by_id(runs);
    groups.sort_by(|a, b| a[0].axes.compare_names(&b[0].axes));
    Results { format: FORMAT, run, cells: groups.into_iter().flatten().collect() }
}

/// As [`merge`], but quicker, since it does not sort the cells by their axes.
pub fn in_any_order(runs: Vec<Results>) -> Results {
    let (run, groups) = merge_by_id(runs);
    Results { format: FORMAT, run, cells: groups.into_iter().flatten().collect() }
}

fn merge_by_id(runs: Vec<Results>) -> (Run, Vec<Vec<Cell>>) {
    let run = merged_run(&runs);
    let mut cells = Vec::new();
    for results in runs {
        for mut cell in results.cells {
            cell.details.finished = cell.details.finished.or(results.run.started);
            cells.push(cell);
        }
    }
    if cells.iter().all(|cell| cell.details.finished.is_some()) {
        cells.sort_by_cached_key(|cell| cell.details.finished);
    }
    let mut by_id: BTreeMap<String, Vec<Cell>> = BTreeMap::new();
    for cell in cells {
        // Most ids have one result, and a `Cell` is large.
        let kept = by_id.entry(cell.id.clone()).or_insert_with(|| Vec::with_capacity(1));
        add_result(kept, cell);
    }
    (run, by_id.into_values().collect())
}

/// `kept` holds the results of one cell, oldest first.
fn add_result(kept: &mut Vec<Cell>, newer: Cell) {
    if kept.iter().any(|older| makes_redundant(older, &newer)) {
        return;
    }
    kept.retain(|older| {
        !makes_redundant(&newer, older) && !has_same_runner_and_device(&newer, older)
    });
    kept.push(newer);
}

/// A verdict makes every `skip` of its cell redundant, and an `error` of the same runner and device.
/// Which of them is newer does not matter.
fn makes_redundant(cell: &Cell, other: &Cell) -> bool {
    cell.outcome.is_verdict()
        && match other.outcome {
            Outcome::Skip => true,
            Outcome::Error => has_same_runner_and_device(cell, other),
            _ => false,
        }
}

fn has_same_runner_and_device(cell: &Cell, other: &Cell) -> bool {
    // A skip or an error that reached no device might have been meant for any of them.
    let is_for_any_device = other.device == Device::None && !other.outcome.is_verdict();
    cell.runner == other.runner && (cell.device == other.device || is_for_any_device)
}

/// The `run` of a merge. Earlier nights add their hosts, but cannot make up for a missing shard.
pub fn merged_run(runs: &[Results]) -> Run {
    let all = runs.iter().map(|results| &results.run).sorted_by_key(|run| run.started);
    let all = all.collect_vec();
    let Some(&newest) = all.last() else { return Run::default() };
    let last_night = all.iter().copied().filter(|run| is_same_night(run, newest)).collect_vec();
    let current = without_superseded(&last_night);
    let has_one_plan = all.iter().all(|run| run.plan == newest.plan);
    let missing_shards = missing_shards(&current);
    let selections = distinct_selections(&all);
    Run {
        complete: missing_shards.is_empty() && current.iter().all(|run| run.complete),
        started: last_night.iter().find_map(|run| run.started),
        seconds: last_night.iter().filter_map(|run| run.seconds).reduce(f64::max),
        version: newest.version.clone(),
        hosts: all.iter().flat_map(|run| run.hosts.clone()).collect(),
        plan: if has_one_plan { newest.plan.clone() } else { None },
        shard: None,
        missing_shards,
        unfinished: unfinished(&current, runs),
        selected: union_of(&selections),
        selected_by_each: if selections.len() > 1 { selections } else { Vec::new() },
        failures_only: all.iter().all(|run| run.failures_only),
        matrix_flags: newest.matrix_flags.clone(),
        audit: newest.audit.clone(),
    }
}

/// `runs` is oldest first.
fn without_superseded<'a>(runs: &[&'a Run]) -> Vec<&'a Run> {
    let mut kept = Vec::new();
    for (index, &run) in runs.iter().enumerate() {
        if !runs[index + 1..].iter().any(|later| supersedes(later, run)) {
            kept.push(run);
        }
    }
    kept
}

/// Whether the later run did all that the earlier one set out to do.
fn supersedes(later: &Run, earlier: &Run) -> bool {
    later.complete
        && !later.failures_only
        && later.plan.is_some()
        && later.plan == earlier.plan
        && later.hosts.keys().eq(earlier.hosts.keys())
        && (later.shard.is_none() || later.shard == earlier.shard)
}

/// The ids of the cells that an interrupted run did not finish, and that no other run has either.
fn unfinished(current: &[&Run], runs: &[Results]) -> BTreeSet<String> {
    let mut ids: BTreeSet<_> = current.iter().flat_map(|run| &run.unfinished).cloned().collect();
    for cell in runs.iter().flat_map(|results| &results.cells) {
        ids.remove(&cell.id);
    }
    ids
}

/// A run without a start time counts as part of any night.
fn is_same_night(earlier: &Run, later: &Run) -> bool {
    match (earlier.started, later.started) {
        (Some(earlier), Some(later)) => later.duration_since(earlier) <= MAX_NIGHT_LENGTH,
        _ => true,
    }
}

/// The shards that none of the runs covers. A run is either one shard, or an earlier merge that
/// lists the shards it lacks.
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
        let indexes = missing.entry((&run.plan, count)).or_insert_with(|| (1..=count).collect());
        indexes.retain(lacks);
    }
    let shards = missing.into_iter().flat_map(|((_, count), indexes)| {
        indexes.into_iter().map(move |index| Shard { index, count })
    });
    shards.collect()
}

/// A rerun of failures need not have any cell of its selection. So its selection counts only if all
/// the runs are such reruns.
fn distinct_selections(runs: &[&Run]) -> Vec<AxisSelection> {
    let has_whole_runs = runs.iter().any(|run| !run.failures_only);
    let counted = runs.iter().filter(|run| !(has_whole_runs && run.failures_only));
    counted.flat_map(|run| run.selections()).unique().cloned().collect()
}

/// The smallest selection that includes all of these. An axis that one of them leaves open stays
/// open.
fn union_of(selections: &[AxisSelection]) -> AxisSelection {
    let mut union = AxisSelection::new();
    for &axis in selections.iter().take(1).flat_map(AxisSelection::keys) {
        if selections.iter().all(|selection| selection.contains_key(&axis)) {
            let names = selections.iter().flat_map(|selection| &selection[&axis]);
            union.insert(axis, names.unique().cloned().collect());
        }
    }
    union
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
            Some(night) if belongs_to_night(night, &results) => night.push(results),
            _ => nights.push(vec![results]),
        }
    }
    nights.into_iter().map(merge_night).collect()
}

fn merge_night(mut runs: Vec<Results>) -> Results {
    // A single shard must stay a shard. A merge would report the other shards as missing.
    if runs.len() == 1 { runs.remove(0) } else { merge(runs) }
}

fn belongs_to_night(night: &[Results], next: &Results) -> bool {
    let next_cells: HashSet<_> = tried_cells(next).collect();
    let next_devices = used_devices(next);
    let is_repeated_by_next = |earlier: &Results| {
        let devices = used_devices(earlier);
        let is_on_other_devices =
            !devices.is_empty() && !next_devices.is_empty() && devices.is_disjoint(&next_devices);
        !is_on_other_devices && tried_cells(earlier).any(|cell| next_cells.contains(&cell))
    };
    is_same_night(&night[0].run, &next.run) && !night.iter().any(is_repeated_by_next)
}

/// The id and the runner of each cell that was not skipped.
fn tried_cells(results: &Results) -> impl Iterator<Item = (&str, &str)> {
    let cells = results.cells.iter().filter(|cell| cell.outcome != Outcome::Skip);
    cells.map(|cell| (cell.id.as_str(), cell.runner.as_str()))
}

fn used_devices(results: &Results) -> BTreeSet<Device> {
    results.cells.iter().map(|cell| cell.device).filter(|device| *device != Device::None).collect()
}

//! Which versions to support. A pair of releases works only if every kernel passed with it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use serde::Serialize;

use super::format::Cell;
use super::outcome::{Device, Outcome};
use super::standing;
use super::variants::{self, Group, Variant};
use crate::axis::{Axis, version};

const SETS_SHOWN: usize = 5;
/// A table like a chessboard has exponentially many sets. Real ones have a few dozen.
const SETS_SEARCHED: usize = 4096;

#[derive(Debug, Default)]
pub struct Constraints<'a> {
    /// The only device whose passes count.
    pub device: Option<Device>,
    /// Names that were asked for, and that the results lack.
    pub untested: BTreeMap<Axis, Vec<String>>,
    /// The cells that were not asked for. They still show which kernels a target is meant to run.
    pub others: Vec<&'a Cell>,
}

#[derive(Debug, Serialize)]
pub struct Recommendation {
    /// The releases and kernels that were considered.
    pub rocm: Vec<String>,
    pub llvm: Vec<String>,
    pub kernels: Vec<String>,
    /// What works on all of `targets` at once, leaving out those that were only spot checks.
    pub overall: Advice,
    pub targets: Vec<TargetAdvice>,
}

#[derive(Debug, Serialize)]
pub struct TargetAdvice {
    /// The target, and the optional axes that the results vary.
    #[serde(flatten)]
    pub variant: Variant,
    #[serde(flatten)]
    pub advice: Advice,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Advice {
    /// What the passes behind this advice ran on.
    pub devices: BTreeSet<Device>,
    pub newest_rocm_for_every_llvm: Option<String>,
    pub newest_llvm_for_every_rocm: Option<String>,
    /// Sets in which every ROCm works with every LLVM, largest first.
    pub largest_sets: Vec<Set>,
    pub llvm_by_rocm: Vec<Partners>,
    pub rocm_by_llvm: Vec<Partners>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Set {
    pub rocm: Vec<String>,
    pub llvm: Vec<String>,
}

/// How one release fares with each release on the other axis.
#[derive(Debug, PartialEq, Serialize)]
pub struct Partners {
    pub release: String,
    pub works: Vec<String>,
    pub fails: Vec<String>,
    /// Not run, skipped, partial, or lost to a harness error.
    pub untested: Vec<String>,
    /// Those of `fails` and `untested` that lie between two that work.
    pub holes: Vec<String>,
}

/// Ordered so that the state of several things together is the least of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Fails,
    Untested,
    Works(Device),
}

/// By ROCm, then by LLVM.
type Table = Vec<Vec<State>>;

pub fn recommend(cells: &[&Cell], constraints: &Constraints) -> Recommendation {
    let all = standing::of(cells.iter().copied());
    let names = |axis| {
        let found = standing::names(&all, axis).into_iter().map(String::from);
        let names = found.chain(constraints.untested.get(&axis).into_iter().flatten().cloned());
        names.unique().sorted_by(|a, b| version::compare(a, b)).collect_vec()
    };
    let (rocm, llvm, kernels) = (names(Axis::Rocm), names(Axis::Llvm), names(Axis::Kernel));
    // A kernel that only `[[include]]`s name counts where it was tried, and is missed nowhere.
    let is_required = |kernel: &&String| {
        let mut own =
            cells.iter().filter(|cell| cell.axes.name(Axis::Kernel) == *kernel).peekable();
        own.peek().is_none() || own.any(|cell| !cell.details.included)
    };
    let required = kernels.iter().filter(is_required).cloned().collect_vec();
    let mut groups = variants::of(&all, &names(Axis::Target));
    groups.extend(variants::untested(&names(Axis::Target), &constraints.untested));
    let others = constraints.others.iter().filter(|cell| !cell.details.excluded);
    let run_elsewhere: HashSet<_> = others.map(|cell| cell.axes.without_releases()).collect();
    let is_meant = |cell: &Cell| {
        !cell.details.excluded || run_elsewhere.contains(&cell.axes.without_releases())
    };

    let mut overall: Option<Table> = None;
    let mut targets = Vec::new();
    for Group { variant, cells, is_spot_check } in groups {
        let table = tabulate(&cells, [&rocm, &llvm, &required], constraints.device, is_meant);
        targets.push(TargetAdvice { variant, advice: advise(&table, &rocm, &llvm) });
        if is_spot_check {
            continue;
        }
        let overall = overall.get_or_insert_with(|| table.clone());
        for (all, one) in overall.iter_mut().flatten().zip(table.iter().flatten()) {
            *all = (*all).min(*one);
        }
    }
    let overall = advise(&overall.unwrap_or_default(), &rocm, &llvm);
    Recommendation { rocm, llvm, kernels, overall, targets }
}

fn tabulate<'a>(
    cells: &[&'a Cell],
    [rocm, llvm, required]: [&[String]; 3],
    device: Option<Device>,
    is_meant: impl Fn(&Cell) -> bool,
) -> Table {
    let pair_of = |cell: &&'a Cell| [Axis::Rocm, Axis::Llvm].map(|axis| cell.axes.name(axis));
    let by_pair = cells.iter().copied().into_group_map_by(pair_of);
    // A kernel that is excluded throughout is not meant for this target.
    let by_kernel = cells.iter().into_group_map_by(|cell| cell.axes.name(Axis::Kernel));
    let counts = |kernel: &&str| {
        by_kernel.get(kernel).is_none_or(|own| own.iter().any(|cell| is_meant(cell)))
    };
    let pair = |rocm: &str, llvm: &str| {
        let tried = by_pair.get(&[rocm, llvm]).into_iter().flatten().copied();
        let tried = tried.into_group_map_by(|cell| cell.axes.name(Axis::Kernel));
        let kernels =
            required.iter().map(String::as_str).chain(tried.keys().copied()).filter(counts);
        let state = |kernel| tried.get(kernel).map_or(State::Untested, |own| judge(own, device));
        kernels.map(state).min().unwrap_or(State::Untested)
    };
    rocm.iter().map(|rocm| llvm.iter().map(|llvm| pair(rocm, llvm)).collect()).collect()
}

/// The most real device decides, but a build that fails on any runner counts against the cell.
fn judge(results: &[&Cell], only: Option<Device>) -> State {
    let verdicts = || results.iter().filter(|cell| cell.outcome.is_verdict());
    let Some(device) = only.or(verdicts().map(|cell| cell.device).max()) else {
        return State::Untested;
    };
    let counted = verdicts().filter(|cell| [device, Device::None].contains(&cell.device));
    let states = counted.filter_map(|cell| match cell.outcome {
        Outcome::Pass => (cell.device == device).then_some(State::Works(device)),
        Outcome::Partial => None,
        _ => Some(State::Fails),
    });
    states.min().unwrap_or(State::Untested)
}

fn advise(table: &Table, rocm: &[String], llvm: &[String]) -> Advice {
    let column = |index: usize| table.iter().map(|row| row[index]).collect_vec();
    let llvm_by_rocm = rocm.iter().zip(table).map(|(name, row)| partners(name, llvm, row));
    let rocm_by_llvm = llvm.iter().enumerate().map(|(i, name)| partners(name, rocm, &column(i)));
    let (llvm_by_rocm, rocm_by_llvm) = (llvm_by_rocm.collect_vec(), rocm_by_llvm.collect_vec());
    let newest_with_all = |list: &[Partners], all: &[String]| {
        let found = list.iter().rfind(|partners| !all.is_empty() && partners.works == all);
        found.map(|partners| partners.release.clone())
    };
    let devices = table.iter().flatten().filter_map(|state| match state {
        State::Works(device) => Some(*device),
        State::Fails | State::Untested => None,
    });
    Advice {
        devices: devices.collect(),
        newest_rocm_for_every_llvm: newest_with_all(&llvm_by_rocm, llvm),
        newest_llvm_for_every_rocm: newest_with_all(&rocm_by_llvm, rocm),
        largest_sets: largest_sets(table, rocm, llvm),
        llvm_by_rocm,
        rocm_by_llvm,
    }
}

fn working(states: &[State]) -> BTreeSet<usize> {
    states.iter().positions(|state| matches!(state, State::Works(_))).collect()
}

fn pick(names: &[String], places: impl IntoIterator<Item = usize>) -> Vec<String> {
    places.into_iter().map(|place| names[place].clone()).collect()
}

fn partners(release: &str, others: &[String], states: &[State]) -> Partners {
    let works = working(states);
    let span = works.first().zip(works.last()).map_or(0..0, |(first, last)| *first..*last);
    let having = |wanted| pick(others, states.iter().positions(|state| *state == wanted));
    Partners {
        release: release.to_owned(),
        fails: having(State::Fails),
        untested: having(State::Untested),
        holes: pick(others, span.filter(|place| !works.contains(place))),
        works: pick(others, works),
    }
}

/// The LLVMs of a set that cannot grow are what some ROCm releases have in common, so the sets are
/// found by intersecting rows.
fn largest_sets(table: &Table, rocm: &[String], llvm: &[String]) -> Vec<Set> {
    let rows = table.iter().map(|row| working(row)).collect_vec();
    let mut shared: BTreeSet<BTreeSet<usize>> = BTreeSet::new();
    for row in &rows {
        let narrowed = shared.iter().take(SETS_SEARCHED).map(|columns| columns & row).collect_vec();
        shared.extend(narrowed.into_iter().chain([row.clone()]).filter(|set| !set.is_empty()));
    }
    let sets = shared.into_iter().map(|columns| {
        (rows.iter().positions(|row| columns.is_subset(row)).collect_vec(), columns)
    });
    sets.sorted_by_key(|(rows, columns)| {
        Reverse((rows.len() * columns.len(), rows.last().copied(), columns.last().copied()))
    })
    .take(SETS_SHOWN)
    .map(|(rows, columns)| Set { rocm: pick(rocm, rows), llvm: pick(llvm, columns) })
    .collect()
}

//! Which versions to support. A pair of releases works only if every kernel passed with it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::format::Cell;
use super::merged_cell;
use super::outcome::{Device, Outcome};
use super::target_groups::{self, TargetGroup, TargetVariant};
use crate::axis::{self, Axis, version};

const MAX_SETS_SHOWN: usize = 5;
/// A contrived table can have exponentially many compatible sets. Real ones have a few dozen.
const MAX_SETS_SEARCHED: usize = 4096;

#[derive(Debug, Default)]
pub struct RecommendOptions<'a> {
    /// The only device whose passes count.
    pub device: Option<Device>,
    /// Names that were asked for, and that the results lack.
    pub untested: BTreeMap<Axis, Vec<String>>,
    /// The cells that were not asked for. They still show which kernels a target is meant to run.
    pub unselected: Vec<&'a Cell>,
}

#[derive(Debug, Serialize)]
pub struct Recommendation {
    /// The releases and kernels that were considered.
    pub rocm: Vec<String>,
    pub llvm: Vec<String>,
    pub kernels: Vec<String>,
    /// What works on all of `targets` at once, leaving out those that were only spot checks.
    pub overall: VersionAdvice,
    pub targets: Vec<TargetAdvice>,
}

#[derive(Debug, Serialize)]
pub struct TargetAdvice {
    /// The target, and the optional axes that the results vary.
    #[serde(flatten, serialize_with = "serialize_variant")]
    pub variant: TargetVariant,
    #[serde(flatten)]
    pub advice: VersionAdvice,
}

fn serialize_variant<S: Serializer>(variant: &TargetVariant, out: S) -> Result<S::Ok, S::Error> {
    axis::serialize_names(variant.iter().map(|(&axis, name)| (axis, name)), out)
}

/// Which releases work together, on one target or on all of them.
#[derive(Debug, PartialEq, Serialize)]
pub struct VersionAdvice {
    /// What the passes behind this advice ran on.
    pub devices: BTreeSet<Device>,
    pub newest_rocm_for_every_llvm: Option<String>,
    pub newest_llvm_for_every_rocm: Option<String>,
    /// The largest comes first.
    pub largest_sets: Vec<CompatibleSet>,
    /// If not, a larger set may exist.
    pub searched_every_set: bool,
    pub llvm_by_rocm: Vec<ReleaseCompatibility>,
    pub rocm_by_llvm: Vec<ReleaseCompatibility>,
}

/// Releases among which every ROCm works with every LLVM.
#[derive(Debug, PartialEq, Serialize)]
pub struct CompatibleSet {
    pub rocm: Vec<String>,
    pub llvm: Vec<String>,
    /// What the passes behind this set ran on.
    #[serde(skip)]
    pub devices: BTreeSet<Device>,
}

/// Which LLVM releases work with one ROCm release, or the reverse.
#[derive(Debug, PartialEq, Serialize)]
pub struct ReleaseCompatibility {
    pub release: String,
    pub works: Vec<String>,
    pub fails: Vec<String>,
    /// Not run, skipped, partial, passed without a GPU, or lost to a harness error.
    pub untested: Vec<String>,
    /// Those of `fails` and `untested` that lie between two that work.
    pub holes: Vec<String>,
}

/// Whether a ROCm works with an LLVM. The worst comes first, so that `min` combines the statuses of
/// several kernels or targets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PairStatus {
    Fails,
    Untested,
    Works(Device),
}

/// It has a row for each ROCm and a column for each LLVM.
type PairTable = Vec<Vec<PairStatus>>;
type Positions = BTreeSet<usize>;

pub fn recommend(cells: &[&Cell], options: &RecommendOptions) -> Recommendation {
    let all = merged_cell::of(cells.iter().copied());
    let names = |axis| {
        let found = merged_cell::names(&all, axis).into_iter().map(String::from);
        let names = found.chain(options.untested.get(&axis).into_iter().flatten().cloned());
        names.unique().sorted_by(|a, b| version::compare(a, b)).collect_vec()
    };
    let rocm = names(Axis::Rocm);
    let llvm = names(Axis::Llvm);
    let kernels = names(Axis::Kernel);
    let target_names = names(Axis::Target);
    let mut groups = target_groups::group(&all, &target_names);
    groups.extend(target_groups::untested(&target_names, &options.untested));

    let unselected = options.unselected.iter().filter(|cell| !cell.details.excluded);
    let builder = TableBuilder {
        rocm: &rocm,
        llvm: &llvm,
        required_kernels: required_kernels(&kernels, cells),
        device: options.device,
        run_with_other_releases: unselected.map(|cell| cell.axes.without_releases()).collect(),
    };
    let mut overall: Option<PairTable> = None;
    let mut targets = Vec::new();
    for TargetGroup { variant, cells, is_spot_check } in groups {
        let table = builder.build(&cells);
        targets.push(TargetAdvice { variant, advice: advise(&table, &rocm, &llvm) });
        if is_spot_check {
            continue;
        }
        match &mut overall {
            Some(overall) => keep_worst(overall, &table),
            None => overall = Some(table),
        }
    }
    let overall = advise(&overall.unwrap_or_default(), &rocm, &llvm);
    Recommendation { rocm, llvm, kernels, overall, targets }
}

/// The kernels that a pair must have passed. A kernel that only `[[include]]`s name is not among
/// them: it counts for the pairs that it was run with, and the other pairs do not need it.
fn required_kernels<'a>(kernels: &'a [String], cells: &[&Cell]) -> Vec<&'a str> {
    let is_required = |kernel: &&str| {
        let mut of_kernel =
            cells.iter().filter(|cell| cell.axes.name(Axis::Kernel) == *kernel).peekable();
        of_kernel.peek().is_none() || of_kernel.any(|cell| !cell.details.included)
    };
    kernels.iter().map(String::as_str).filter(is_required).collect()
}

fn keep_worst(overall: &mut PairTable, table: &PairTable) {
    for (worst, &status) in overall.iter_mut().flatten().zip(table.iter().flatten()) {
        *worst = status.min(*worst);
    }
}

/// What the tables of all targets have in common.
struct TableBuilder<'a> {
    rocm: &'a [String],
    llvm: &'a [String],
    required_kernels: Vec<&'a str>,
    device: Option<Device>,
    /// The cells that were not asked for and not excluded, without their ROCm and LLVM.
    run_with_other_releases: HashSet<Vec<(Axis, &'a str)>>,
}

impl TableBuilder<'_> {
    fn build(&self, cells: &[&Cell]) -> PairTable {
        // A kernel that is excluded with every pair is not meant for this target, and is ignored.
        let by_kernel = cells.iter().into_group_map_by(|cell| cell.axes.name(Axis::Kernel));
        let is_for_this_target = |kernel: &&str| {
            let Some(of_kernel) = by_kernel.get(kernel) else { return true };
            of_kernel.iter().any(|cell| self.is_meant_to_run(cell))
        };
        let by_pair = cells
            .iter()
            .copied()
            .into_group_map_by(|cell| [cell.axes.name(Axis::Rocm), cell.axes.name(Axis::Llvm)]);
        let status_of_pair = |rocm: &str, llvm: &str| {
            let tried = by_pair.get(&[rocm, llvm]).into_iter().flatten().copied();
            let tried = tried.into_group_map_by(|cell| cell.axes.name(Axis::Kernel));
            let kernels = self.required_kernels.iter().chain(tried.keys()).copied();
            let statuses =
                kernels.filter(is_for_this_target).map(|kernel| match tried.get(kernel) {
                    Some(results) => status_of_cell(results, self.device),
                    None => PairStatus::Untested,
                });
            statuses.min().unwrap_or(PairStatus::Untested)
        };
        let row = |rocm: &String| self.llvm.iter().map(|llvm| status_of_pair(rocm, llvm)).collect();
        self.rocm.iter().map(row).collect()
    }

    /// Whether the cell's kernel runs on its target, with this pair of releases or another.
    fn is_meant_to_run(&self, cell: &Cell) -> bool {
        !cell.details.excluded
            || self.run_with_other_releases.contains(&cell.axes.without_releases())
    }
}

/// Only results on one device count: the given one, or else the one closest to hardware. A build
/// that failed on any runner counts too. A pass that never opened a GPU proves nothing.
fn status_of_cell(results: &[&Cell], wanted_device: Option<Device>) -> PairStatus {
    let verdicts = || results.iter().filter(|cell| cell.outcome.is_verdict());
    let Some(device) = wanted_device.or(verdicts().map(|cell| cell.device).max()) else {
        return PairStatus::Untested;
    };
    let counted = verdicts().filter(|cell| [device, Device::None].contains(&cell.device));
    let statuses = counted.filter_map(|cell| match cell.outcome {
        Outcome::Pass => (!cell.passed_without_gpu()).then_some(PairStatus::Works(device)),
        Outcome::Partial => None,
        _ => Some(PairStatus::Fails),
    });
    statuses.min().unwrap_or(PairStatus::Untested)
}

fn advise(table: &PairTable, rocm: &[String], llvm: &[String]) -> VersionAdvice {
    let column = |index: usize| table.iter().map(|row| row[index]).collect_vec();
    let llvm_by_rocm =
        rocm.iter().zip(table).map(|(name, row)| compatibility(name, llvm, row)).collect_vec();
    let rocm_by_llvm = llvm
        .iter()
        .enumerate()
        .map(|(index, name)| compatibility(name, rocm, &column(index)))
        .collect_vec();
    let newest_with_all = |list: &[ReleaseCompatibility], all: &[String]| {
        let found = list.iter().rfind(|entry| !all.is_empty() && entry.works == all);
        found.map(|entry| entry.release.clone())
    };
    let shared = shared_columns(table);
    VersionAdvice {
        devices: devices_behind(table.iter().flatten().copied()),
        newest_rocm_for_every_llvm: newest_with_all(&llvm_by_rocm, llvm),
        newest_llvm_for_every_rocm: newest_with_all(&rocm_by_llvm, rocm),
        searched_every_set: shared.len() <= MAX_SETS_SEARCHED,
        largest_sets: largest_sets(table, shared, rocm, llvm),
        llvm_by_rocm,
        rocm_by_llvm,
    }
}

fn devices_behind(statuses: impl Iterator<Item = PairStatus>) -> BTreeSet<Device> {
    let devices = statuses.filter_map(|status| match status {
        PairStatus::Works(device) => Some(device),
        PairStatus::Fails | PairStatus::Untested => None,
    });
    devices.collect()
}

fn working_positions(statuses: &[PairStatus]) -> Positions {
    statuses.iter().positions(|status| matches!(status, PairStatus::Works(_))).collect()
}

fn names_at(names: &[String], positions: impl IntoIterator<Item = usize>) -> Vec<String> {
    positions.into_iter().map(|position| names[position].clone()).collect()
}

fn compatibility(
    release: &str,
    others: &[String],
    statuses: &[PairStatus],
) -> ReleaseCompatibility {
    let works = working_positions(statuses);
    let span = match (works.first(), works.last()) {
        (Some(&first), Some(&last)) => first..last,
        _ => 0..0,
    };
    let having = |wanted| names_at(others, statuses.iter().positions(|status| *status == wanted));
    ReleaseCompatibility {
        release: release.to_owned(),
        fails: having(PairStatus::Fails),
        untested: having(PairStatus::Untested),
        holes: names_at(others, span.filter(|position| !works.contains(position))),
        works: names_at(others, works),
    }
}

/// If no release can be added to a set, its LLVMs are exactly those that work with all of its ROCm
/// releases. So intersecting the rows of the table finds every such set.
fn shared_columns(table: &PairTable) -> BTreeSet<Positions> {
    let mut shared: BTreeSet<Positions> = BTreeSet::new();
    for row in table.iter().map(|row| working_positions(row)) {
        let narrowed =
            shared.iter().take(MAX_SETS_SEARCHED).map(|columns| columns & &row).collect_vec();
        shared.extend(narrowed.into_iter().chain([row]).filter(|set| !set.is_empty()));
    }
    shared
}

fn largest_sets(
    table: &PairTable,
    shared: BTreeSet<Positions>,
    rocm: &[String],
    llvm: &[String],
) -> Vec<CompatibleSet> {
    let rows = table.iter().map(|row| working_positions(row)).collect_vec();
    let sets = shared.into_iter().map(|columns| {
        (rows.iter().positions(|row| columns.is_subset(row)).collect_vec(), columns)
    });
    // Among sets of one size, the one with the newest ROCm and then the newest LLVM comes first.
    sets.sorted_by_key(|(rows, columns)| {
        Reverse((rows.len() * columns.len(), rows.last().copied(), columns.last().copied()))
    })
    .take(MAX_SETS_SHOWN)
    .map(|(rows, columns)| CompatibleSet {
        devices: devices_behind(
            rows.iter().cartesian_product(&columns).map(|(&row, &column)| table[row][column]),
        ),
        rocm: names_at(rocm, rows),
        llvm: names_at(llvm, columns),
    })
    .collect()
}

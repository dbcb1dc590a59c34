//! What changed between two sets of results, and what differed around each change.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use clap::ValueEnum;
use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;

use super::format::{Cell, Results, Run};
use super::merged_cell::{self, CellResults};
use super::outcome::{Device, Outcome};
use super::summary::CellSummary;
use crate::axis::Axes;

/// The ways in which a cell can change, from the most urgent to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(ValueEnum, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It worked, and now fails
    #[value(alias = "regression")]
    Regressions,
    /// Its verdict is gone, or rests on less
    Lost,
    /// It has become flaky
    Flaky,
    /// It fails in another way
    Changed,
    /// It failed, and now passes
    #[value(alias = "fix")]
    Fixes,
}

impl ChangeKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Regressions => "Regressions",
            Self::Lost => "Lost coverage",
            Self::Flaky => "Newly flaky",
            Self::Changed => "Changed failures",
            Self::Fixes => "Fixes",
        }
    }
}

#[derive(Debug, Clone, clap::Args)]
pub struct FailOn {
    /// The kinds of change that make the exit code 1: any of regressions, lost, flaky, changed and
    /// fixes, or none [default: regressions,lost]
    #[arg(long, value_name = "LIST", value_parser = parse_kinds)]
    fail_on: Option<KindList>,
}

impl FailOn {
    pub fn is_given(&self) -> bool {
        self.fail_on.is_some()
    }

    pub fn kinds(&self) -> &[ChangeKind] {
        self.fail_on.as_deref().unwrap_or(&[ChangeKind::Regressions, ChangeKind::Lost])
    }
}

/// Clap treats a field of type `Vec` as a repeated flag. This alias makes it parse the whole list as
/// one value, so that `none` can give an empty list.
type KindList = Vec<ChangeKind>;

fn parse_kinds(list: &str) -> Result<KindList, String> {
    let names = list.split(',').map(str::trim).filter(|name| !name.eq_ignore_ascii_case("none"));
    let kind = |name| {
        ChangeKind::from_str(name, true).map_err(|_| {
            format!("{name:?} is not regressions, lost, flaky, changed, fixes or none")
        })
    };
    names.map(kind).collect()
}

/// The changed cells by kind of change. Every kind has a list, and a cell may be in several.
#[derive(Debug, Clone, Serialize)]
pub struct Diff(BTreeMap<ChangeKind, Vec<Change>>);

/// One cell whose result changed.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub id: String,
    #[serde(flatten)]
    pub axes: Axes,
    /// Null for a cell that is missing from that side.
    pub before: Option<CellSummary>,
    pub now: Option<CellSummary>,
    pub message: Option<String>,
    /// The id of the cause that it now has.
    pub cause: Option<String>,
    pub differences: Vec<SetupDifference>,
}

/// An exact version, an image, a driver or the like, that was not the same on both sides.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SetupDifference {
    pub what: String,
    pub before: String,
    pub now: String,
}

impl fmt::Display for SetupDifference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {} → {}", self.what, self.before, self.now)
    }
}

impl Change {
    /// Such as `pass on hardware → missing`.
    pub fn transition(&self) -> String {
        let side = |side: &Option<CellSummary>| {
            side.as_ref().map_or("missing".into(), CellSummary::to_string)
        };
        format!("{} → {}", side(&self.before), side(&self.now))
    }
}

impl Diff {
    pub fn has_any(&self, kinds: &[ChangeKind]) -> bool {
        self.lists().any(|(kind, _)| kinds.contains(&kind))
    }

    /// The lists that are not empty, most urgent first.
    pub fn lists(&self) -> impl Iterator<Item = (ChangeKind, &[Change])> {
        let lists = self.0.iter().map(|(kind, changes)| (*kind, changes.as_slice()));
        lists.filter(|(_, changes)| !changes.is_empty())
    }

    /// A cell is listed once for each kind, even if it changed on several runners.
    fn add(&mut self, kind: ChangeKind, change: Change) {
        let list = self.0.entry(kind).or_default();
        if list.last().is_none_or(|last| last.id != change.id) {
            list.push(change);
        }
    }
}

/// Whether none of the new cells is in the old results. A diff of such results finds no regression,
/// whatever failed.
pub fn share_no_cell(old: &Results, new: &Results) -> bool {
    let ids: HashSet<_> = old.cells.iter().map(|cell| &cell.id).collect();
    !new.cells.is_empty() && !new.cells.iter().any(|cell| ids.contains(&cell.id))
}

pub fn between(old: &Results, new: &Results) -> Diff {
    let mut diff = Diff(ChangeKind::VARIANTS.iter().map(|&kind| (kind, Vec::new())).collect());
    let old_cells = merged_cell::of(&old.cells);
    let mut unmatched: HashMap<_, _> =
        old_cells.iter().map(|old_cell| (&old_cell.cell.id, old_cell)).collect();
    for new_cell in merged_cell::of(&new.cells) {
        let old_cell = unmatched.remove(&new_cell.cell.id);
        for (before, now) in pairs_to_compare(old_cell, &new_cell) {
            for &kind in ChangeKind::VARIANTS {
                if is_of_kind(kind, before, now) {
                    diff.add(kind, changed_cell(before, &old.run, now, &new.run));
                }
            }
        }
    }
    for CellResults { cell, .. } in &old_cells {
        let is_gone = unmatched.contains_key(&cell.id) && cell.outcome.is_verdict();
        if is_gone && !new.run.may_leave_out(&cell.axes) {
            diff.add(ChangeKind::Lost, missing_cell(cell));
        }
    }
    diff
}

fn changed_cell(before: Option<&Cell>, old_run: &Run, now: &Cell, new_run: &Run) -> Change {
    let differences = match before {
        Some(before) => differences(setup_of(before, old_run), setup_of(now, new_run)),
        None => Vec::new(),
    };
    Change {
        id: now.id.clone(),
        axes: now.axes.clone(),
        before: before.map(Cell::summary),
        now: Some(now.summary()),
        message: now.message.clone(),
        cause: now.cause.as_ref().map(|cause| cause.id.clone()),
        differences,
    }
}

fn missing_cell(before: &Cell) -> Change {
    Change {
        id: before.id.clone(),
        axes: before.axes.clone(),
        before: Some(before.summary()),
        now: None,
        message: None,
        cause: None,
        differences: Vec::new(),
    }
}

/// The main results of the two sides, and then each runner's old and new result. Without the latter,
/// an old failure on one runner would hide a new failure on another.
fn pairs_to_compare<'a>(
    old: Option<&CellResults<'a>>,
    new: &CellResults<'a>,
) -> Vec<(Option<&'a Cell>, &'a Cell)> {
    let mut pairs = vec![(old.map(|old| old.cell), new.cell)];
    for before in old.into_iter().flat_map(CellResults::results) {
        if let Some(now) = result_of_same_runner(before, new) {
            pairs.push((Some(before), now));
        }
    }
    pairs
}

/// Prefers the result on the same device. A result that reached no device matches any device.
fn result_of_same_runner<'a>(before: &Cell, new: &CellResults<'a>) -> Option<&'a Cell> {
    // A runner that now lacks the GPU skips the cell. That is no loss while another runner has it.
    let candidates =
        || new.results().filter(|now| now.runner == before.runner && now.outcome != Outcome::Skip);
    candidates().find(|now| now.device == before.device).or_else(|| {
        candidates().find(|now| before.device == Device::None || now.device == Device::None)
    })
}

fn is_of_kind(kind: ChangeKind, before: Option<&Cell>, now: &Cell) -> bool {
    let Some(before) = before.filter(|before| before.outcome.is_verdict()) else {
        return kind == ChangeKind::Flaky && now.outcome == Outcome::Flaky;
    };
    let failed = before.outcome.is_failure();
    let fails = now.outcome.is_failure();
    match kind {
        ChangeKind::Regressions => !failed && fails,
        ChangeKind::Fixes => failed && now.outcome == Outcome::Pass,
        ChangeKind::Changed => failed && fails && !before.ends_like(now),
        ChangeKind::Flaky => before.outcome != Outcome::Flaky && now.outcome == Outcome::Flaky,
        ChangeKind::Lost => is_lost(before, now),
    }
}

/// Whether the new result proves less than the old one did.
fn is_lost(before: &Cell, now: &Cell) -> bool {
    let is_broken_build = now.device == Device::None && now.outcome.is_failure();
    let left_hardware = before.device == Device::Hardware && now.device != Device::Hardware;
    match now.outcome {
        Outcome::Error => true,
        Outcome::Skip => !now.details.excluded,
        Outcome::Partial if before.outcome == Outcome::Pass => true,
        _ => left_hardware && !is_broken_build,
    }
}

/// What a cell ran with, as pairs of a name and a value.
type Setup = Vec<(String, String)>;

/// A name that only one side has is no difference, because a cell that stops earlier records less.
fn differences(before: Setup, now: Setup) -> Vec<SetupDifference> {
    let mut earlier: HashMap<_, _> = before.into_iter().collect();
    let mut differences = Vec::new();
    for (what, now) in now {
        if let Some(before) = earlier.remove(&what)
            && before != now
        {
            differences.push(SetupDifference { what, before, now });
        }
    }
    differences
}

fn setup_of(cell: &Cell, run: &Run) -> Setup {
    let mut setup = Vec::new();
    let mut add = |what: &str, value: Option<&str>| {
        if let Some(value) = value {
            setup.push((what.to_owned(), value.to_owned()));
        }
    };
    for (axis, release) in &cell.details.versions {
        add(axis.title(), Some(&format!("{} ({})", release.version, release.packager)));
        add(&format!("{} image", axis.title()), release.image.as_deref());
        for (name, build) in release.packages.iter().filter_map(|text| text.split_once('=')) {
            add(&format!("{} package {name}", axis.title()), Some(build));
        }
    }
    let env = cell.details.env.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
    add("environment", Some(if env.is_empty() { "none" } else { &env }));
    add("image of the commands", cell.details.image.as_deref());
    add("engine", cell.engine.as_deref());
    add("runner", Some(&cell.runner));
    add("rocmatrix", run.version.as_deref());
    if let Some(host) = run.hosts.get(&cell.runner) {
        add("Linux", host.kernel.as_deref());
        add("amdgpu driver", host.driver.as_deref());
        let node = cell.details.runtime.as_ref().and_then(|runtime| runtime.gpu_node);
        let gpu = host.gpus.iter().find(|gpu| Some(gpu.node) == node);
        for (part, version) in gpu.into_iter().flat_map(|gpu| &gpu.firmware) {
            add(&format!("{part} firmware"), Some(version));
        }
    }
    setup
}

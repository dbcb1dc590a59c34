//! What changed between two sets of results, and what differed around each change.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use clap::ValueEnum;
use itertools::Itertools;
use serde::Serialize;

use super::brief::Brief;
use super::format::{Cell, Results, Run};
use super::outcome::{Device, Outcome};
use super::standing::{self, Standing};
use crate::axis::Axes;

/// From the most urgent to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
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

impl Kind {
    const ALL: [Self; 5] = [Self::Regressions, Self::Lost, Self::Flaky, Self::Changed, Self::Fixes];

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
    fail_on: Option<Kinds>,
}

impl FailOn {
    pub fn is_given(&self) -> bool {
        self.fail_on.is_some()
    }

    pub fn kinds(&self) -> &[Kind] {
        self.fail_on.as_deref().unwrap_or(&[Kind::Regressions, Kind::Lost])
    }
}

/// Under another name than `Vec`, clap takes the list as one value, which lets `none` be empty.
type Kinds = Vec<Kind>;

fn parse_kinds(list: &str) -> Result<Kinds, String> {
    let names = list.split(',').map(str::trim).filter(|name| !name.eq_ignore_ascii_case("none"));
    let kind = |name| {
        Kind::from_str(name, true).map_err(|_| {
            format!("{name:?} is not regressions, lost, flaky, changed, fixes or none")
        })
    };
    names.map(kind).collect()
}

/// Every kind has a list, and a cell may be in several.
#[derive(Debug, Clone, Serialize)]
pub struct Diff(BTreeMap<Kind, Vec<Change>>);

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub id: String,
    #[serde(flatten)]
    pub axes: Axes,
    /// Null for a cell that is missing from that side.
    pub before: Option<Brief>,
    pub now: Option<Brief>,
    pub message: Option<String>,
    /// The id of the cause that it now has.
    pub cause: Option<String>,
    pub differences: Vec<Difference>,
}

/// An exact version, an image, a driver or the like, that was not the same on both sides.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub what: String,
    pub before: String,
    pub now: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {} → {}", self.what, self.before, self.now)
    }
}

impl Change {
    /// Such as `pass on hardware → missing`.
    pub fn transition(&self) -> String {
        let side = |side: &Option<Brief>| side.as_ref().map_or("missing".into(), Brief::to_string);
        format!("{} → {}", side(&self.before), side(&self.now))
    }
}

impl Diff {
    pub fn has_any(&self, kinds: &[Kind]) -> bool {
        self.lists().any(|(kind, _)| kinds.contains(&kind))
    }

    /// The lists that are not empty, most urgent first.
    pub fn lists(&self) -> impl Iterator<Item = (Kind, &[Change])> {
        let lists = self.0.iter().map(|(kind, changes)| (*kind, changes.as_slice()));
        lists.filter(|(_, changes)| !changes.is_empty())
    }

    fn add(&mut self, kind: Kind, change: Change) {
        let list = self.0.entry(kind).or_default();
        if list.last().is_none_or(|last| last.id != change.id) {
            list.push(change);
        }
    }
}

/// Between such results nothing can regress, whatever happened to them.
pub fn share_no_cell(old: &Results, new: &Results) -> bool {
    let ids: HashSet<_> = old.cells.iter().map(|cell| &cell.id).collect();
    !new.cells.is_empty() && !new.cells.iter().any(|cell| ids.contains(&cell.id))
}

pub fn between(old: &Results, new: &Results) -> Diff {
    let mut diff = Diff(Kind::ALL.map(|kind| (kind, Vec::new())).into());
    let earlier = standing::of(&old.cells);
    let mut unmatched: HashMap<_, _> = earlier.iter().map(|was| (&was.cell.id, was)).collect();
    for is in standing::of(&new.cells) {
        for (before, now) in pairs(unmatched.remove(&is.cell.id), &is) {
            for kind in Kind::ALL.into_iter().filter(|kind| is_of_kind(*kind, before, now)) {
                let differences = before.map(|was| differences((was, &old.run), (now, &new.run)));
                let change = Change {
                    now: Some(now.brief()),
                    message: now.message.clone(),
                    cause: now.cause.as_ref().map(|cause| cause.id.clone()),
                    differences: differences.unwrap_or_default(),
                    ..change_from(now, before)
                };
                diff.add(kind, change);
            }
        }
    }
    for Standing { cell, .. } in &earlier {
        let is_gone = unmatched.contains_key(&cell.id) && cell.outcome.is_verdict();
        if is_gone && !new.run.may_leave_out(&cell.axes) {
            diff.add(Kind::Lost, change_from(cell, Some(cell)));
        }
    }
    diff
}

fn change_from(cell: &Cell, before: Option<&Cell>) -> Change {
    Change {
        id: cell.id.clone(),
        axes: cell.axes.clone(),
        before: before.map(Cell::brief),
        now: None,
        message: None,
        cause: None,
        differences: Vec::new(),
    }
}

/// Each runner is also held against itself, so that one's old failure cannot hide another's new one.
fn pairs<'a>(was: Option<&Standing<'a>>, is: &Standing<'a>) -> Vec<(Option<&'a Cell>, &'a Cell)> {
    let mut pairs = vec![(was.map(|was| was.cell), is.cell)];
    for before in was.into_iter().flat_map(Standing::results) {
        // A runner that lacks the GPU loses nothing while another has it.
        let own = || {
            is.results().filter(|now| now.runner == before.runner && now.outcome != Outcome::Skip)
        };
        let now = own()
            .find(|now| now.device == before.device)
            .or_else(|| own().find(|now| [before.device, now.device].contains(&Device::None)));
        pairs.extend(now.map(|now| (Some(before), now)));
    }
    pairs
}

fn is_of_kind(kind: Kind, before: Option<&Cell>, now: &Cell) -> bool {
    let Some(before) = before.filter(|before| before.outcome.is_verdict()) else {
        return kind == Kind::Flaky && now.outcome == Outcome::Flaky;
    };
    let (failed, fails) = (before.outcome.is_failure(), now.outcome.is_failure());
    match kind {
        Kind::Regressions => !failed && fails,
        Kind::Fixes => failed && now.outcome == Outcome::Pass,
        Kind::Changed => failed && fails && !before.ends_like(now),
        Kind::Flaky => before.outcome != Outcome::Flaky && now.outcome == Outcome::Flaky,
        Kind::Lost => is_lost(before, now),
    }
}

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

/// What only one side recorded is no difference: a cell that stops earlier has used less.
fn differences(before: (&Cell, &Run), now: (&Cell, &Run)) -> Vec<Difference> {
    let mut earlier: HashMap<_, _> = circumstances(before).into_iter().collect();
    let both = circumstances(now)
        .into_iter()
        .filter_map(|(what, now)| Some(Difference { before: earlier.remove(&what)?, what, now }));
    both.filter(|difference| difference.before != difference.now).collect()
}

fn circumstances((cell, run): (&Cell, &Run)) -> Vec<(String, String)> {
    let mut facts = Vec::new();
    let mut add = |what: &str, value: Option<&str>| {
        facts.extend(value.map(|value| (what.to_owned(), value.to_owned())));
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
    facts
}

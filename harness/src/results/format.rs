//! `results.json`. Every release must open what an earlier one wrote, so a field is never renamed
//! or removed, and a new one needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, slice};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::audit::Audit;
use super::details::{Details, Host};
use super::outcome::{CallStatus, Cause, Device, Outcome, Stage};
use crate::axis::{Axes, Axis};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Results {
    /// The version of this format.
    pub format: u32,
    pub run: Run,
    pub cells: Vec<Cell>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Run {
    /// False if the run was interrupted, or a shard is missing from a merge.
    pub complete: bool,
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub started: Option<Timestamp>,
    pub seconds: Option<f64>,
    /// The version of rocmatrix.
    pub version: Option<String>,
    /// The machines that ran the cells, by runner label.
    pub hosts: BTreeMap<String, Host>,
    /// A digest of the whole plan, which all of its shards share.
    pub plan: Option<String>,
    pub shard: Option<Shard>,
    /// The shards that a merge was not given.
    pub missing_shards: Vec<Shard>,
    /// The ids of the cells that an interrupted run was to run, and did not.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unfinished: BTreeSet<String>,
    /// The axes that flags replaced. A cell with another value was left out on purpose.
    pub selected: AxisSelection,
    /// In a merge of runs with different axis flags, the `selected` of each. A cell that is in none
    /// of them was left out on purpose.
    pub selected_by_each: Vec<AxisSelection>,
    /// Whether only an earlier run's failures were run, leaving the rest out on purpose.
    pub failures_only: bool,
    /// The flags that chose the matrix file, the profile, the deadline and the checks,
    /// for repeating a cell.
    pub matrix_flags: Vec<String>,
    /// What `audit --rocm` found in the files whose code the cells load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<Audit>,
}

/// The names that a run's flags gave, for each axis that had a flag.
pub type AxisSelection = BTreeMap<Axis, Vec<String>>;

impl Run {
    /// What the axis flags chose, for this run or for each run of a merge.
    pub fn selections(&self) -> &[AxisSelection] {
        match self.selected_by_each.as_slice() {
            [] => slice::from_ref(&self.selected),
            each => each,
        }
    }

    /// Whether a cell may be missing without anything having gone wrong.
    pub fn may_leave_out(&self, axes: &Axes) -> bool {
        if self.unfinished.contains(&axes.id()) {
            return false;
        }
        let selects_cell = |selection: &AxisSelection| {
            selection.iter().all(|(axis, names)| names.iter().any(|name| axes.name(*axis) == name))
        };
        self.shard.is_some() || self.failures_only || !self.selections().iter().any(selects_cell)
    }
}

/// One of `count` parts of a plan. `index` starts at 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cell {
    /// Made of the axis values alone, and safe in a file name and a URL.
    pub id: String,
    #[serde(flatten)]
    pub axes: Axes,
    pub outcome: Outcome,
    /// The stage that failed, or else the last one completed.
    pub stage: Option<Stage>,
    #[serde(default)]
    pub device: Device,
    pub engine: Option<String>,
    #[serde(default = "default_runner")]
    pub runner: String,
    pub hip_status: Option<CallStatus>,
    pub hsa_status: Option<CallStatus>,
    /// The first error line as the tool printed it, or why the cell stopped or was skipped.
    pub message: Option<String>,
    /// The likeliest cause. `other_causes` has the rest.
    pub cause: Option<Cause>,
    #[serde(flatten)]
    pub details: Details,
}

pub fn default_runner() -> String {
    "local".into()
}

impl Cell {
    /// For a cell that is left out on purpose. `pipeline::record` makes the cells that were run.
    pub fn skipped(axes: Axes, reason: impl Into<String>) -> Self {
        Self { message: Some(reason.into()), ..Self::not_run(axes, Outcome::Skip) }
    }

    /// For a cell whose result never came back from the machine that was to run it.
    pub fn lost(axes: Axes, reason: impl Into<String>) -> Self {
        Self { message: Some(reason.into()), ..Self::not_run(axes, Outcome::Error) }
    }

    /// A program that never opened the virtual GPU has no device, but it has a count of dispatches.
    pub fn was_given_virtual_gpu(&self) -> bool {
        self.device == Device::Virtual || self.details.dispatches.is_some()
    }

    /// The defects of an object that this runtime ran all the same. Another may refuse it.
    pub fn tolerated_defects(&self) -> &[String] {
        let object = self.details.object.as_ref().filter(|_| self.outcome == Outcome::Pass);
        object.map_or(&[], |object| &object.problems)
    }

    pub fn passed_with_warning(&self) -> bool {
        let has_warning = !self.details.findings.is_empty() || !self.tolerated_defects().is_empty();
        self.outcome == Outcome::Pass && has_warning
    }

    #[cfg(test)]
    pub fn new(axes: Axes, outcome: Outcome) -> Self {
        Self::not_run(axes, outcome)
    }

    fn not_run(axes: Axes, outcome: Outcome) -> Self {
        Self {
            id: axes.id(),
            axes,
            outcome,
            stage: None,
            device: Device::None,
            engine: None,
            runner: default_runner(),
            hip_status: None,
            hsa_status: None,
            message: None,
            cause: None,
            details: Details::default(),
        }
    }
}

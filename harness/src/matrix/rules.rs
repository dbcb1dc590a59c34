//! `[[exclude]]` and `[[expect]]`: which cells a rule is about, and what it says of them.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use anyhow::Result;
use itertools::Itertools;
use strum::VariantArray;

use super::grid::{self, Grid};
use super::pattern::{self, DefinedNames, Pattern};
use super::test_pattern::TestPattern;
use crate::axis::{Axes, Axis, AxisValue};
use crate::diagnose;
use crate::results::{Cell, Device, Outcome, Stage};
use crate::util::document::{Table, TomlEntry};
use crate::util::exit::bad_input;
use crate::util::text::{counted, printable};
use crate::util::{progress, suggest};

/// In the order in which an error message offers them.
const DEVICES: [Device; 4] = [Device::Hardware, Device::Virtual, Device::Emulator, Device::None];

/// Matches a cell if, on every axis that it names, one of the patterns matches.
#[derive(Debug, Clone)]
pub struct CellFilter(pub(super) BTreeMap<Axis, Vec<Pattern>>);

impl CellFilter {
    fn read(table: &Table, names: &DefinedNames) -> Result<Self> {
        let pattern = |axis: Axis, text: &str| match names.pattern(axis, text)? {
            Pattern::Value(value) if pattern::is_native(axis, &value) => {
                Err("a rule holds on every machine, so it cannot say `native`; name the chip"
                    .into())
            }
            pattern => Ok(pattern),
        };
        grid::read_axes(table, names, pattern).map(Self)
    }

    pub fn matches(&self, axes: &Axes) -> bool {
        self.0.keys().all(|&axis| self.accepts(axis, axes.value(axis)))
    }

    fn accepts(&self, axis: Axis, value: &AxisValue) -> bool {
        let patterns = self.0.get(&axis);
        patterns.is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(axis, value)))
    }

    /// Says why the filter matches no cell of these grids. `None` if it matches one.
    fn explain_no_match(&self, table: &Table, grids: &[Grid]) -> Option<NoMatch> {
        let axes = self.0.keys().copied().collect_vec();
        if grids.iter().any(|grid| grid.could_hold(&axes, |axis, value| self.accepts(axis, value)))
        {
            return None;
        }
        let matches_nothing = |&(&axis, _): &(&Axis, _)| {
            let accept = |other, value: &AxisValue| other != axis || self.accepts(axis, value);
            !grids.iter().any(|grid| grid.could_hold(&axes, accept))
        };
        let Some((&axis, patterns)) = self.0.iter().find(matches_nothing) else {
            let message = "this rule matches no cell: each of its values is in the matrix, but no \
                           cell has them all; drop one of its keys, or the rule";
            return Some(NoMatch { message: table.node.show(message), is_likely_typo: false });
        };
        let values = grids.iter().flat_map(|grid| grid.values(axis)).unique().collect_vec();
        let values = values.iter().map(AxisValue::name).collect_vec();
        let (advice, is_likely_typo) = match &patterns[0] {
            Pattern::Value(value) => (suggest::instead_of(value.name(), &values), true),
            Pattern::Range { .. } | Pattern::Nights(_) => {
                (format!("its values are {}", values.join(", ")), false)
            }
        };
        let node = table.get(axis.name()).unwrap_or(table.node);
        let message = format!("this rule matches no cell: the matrix has no such {axis}; {advice}");
        Some(NoMatch { message: node.show(message), is_likely_typo })
    }
}

/// Why a rule matches no cell.
struct NoMatch {
    message: String,
    /// True for a name that is nowhere in the matrix. A range that matches nothing is no typo,
    /// since it may be meant for releases that a flag adds.
    is_likely_typo: bool,
}

/// An `[[exclude]]`.
#[derive(Debug, Clone)]
pub struct Exclusion {
    filter: CellFilter,
    pub reason: String,
}

impl Exclusion {
    /// `grids` are all that the file and the flags describe, not only the one being run.
    pub fn read(node: TomlEntry, names: &DefinedNames, grids: &[Grid]) -> Result<Self> {
        let table = node.table(&grid::keys_and(names, &["reason"]))?;
        let filter = CellFilter::read(&table, names)?;
        if filter.0.is_empty() {
            return Err(
                node.error("this would exclude every cell; name an axis, as in `llvm = \"<13\"`")
            );
        }
        match filter.explain_no_match(&table, grids) {
            Some(no_match) if no_match.is_likely_typo => {
                return Err(bad_input(no_match.message));
            }
            Some(no_match) => progress::warn(no_match.message),
            None => {}
        }
        let reason = table.read("reason", TomlEntry::string)?;
        Ok(Self {
            filter,
            reason: reason.unwrap_or_else(|| format!("excluded by {}", node.place())),
        })
    }

    pub fn covers(&self, axes: &Axes) -> bool {
        self.filter.matches(axes)
    }
}

/// An `[[expect]]`. A matching cell must have one of the values in each list that is not empty.
#[derive(Debug, Clone)]
pub struct Expectation {
    filter: CellFilter,
    /// If there are any, `outcome` is that of these tests and not that of the cell.
    tests: Vec<TestPattern>,
    outcome: Vec<Outcome>,
    stage: Vec<Stage>,
    device: Vec<Device>,
    cause: Vec<&'static str>,
    reason: Option<String>,
    /// The file and the line of the rule.
    place: String,
}

impl Expectation {
    pub fn read(node: TomlEntry, names: &DefinedNames, grids: &[Grid]) -> Result<Self> {
        let table = node.table(&grid::keys_and(
            names,
            &["test", "outcome", "stage", "device", "cause", "reason"],
        ))?;
        let filter = CellFilter::read(&table, names)?;
        let outcome = table.require("outcome", "\"pass\"")?;
        if outcome.items().is_empty() {
            return Err(outcome.error("`outcome` is empty; give it a value such as \"pass\""));
        }
        // An expectation that matches no cell could never fail, and would give false confidence.
        if let Some(no_match) = filter.explain_no_match(&table, grids) {
            return Err(bad_input(no_match.message));
        }
        Ok(Self {
            filter,
            tests: table.read("test", TestPattern::read_list)?.unwrap_or_default(),
            outcome: outcome.each(read_expected_outcome)?,
            stage: table.list("stage", |item| item.choice(Stage::VARIANTS))?,
            device: table.list("device", |item| item.choice(&DEVICES))?,
            cause: table.list("cause", |item| item.choice(&diagnose::cause_ids()))?,
            reason: table.read("reason", TomlEntry::string)?,
            place: node.place(),
        })
    }

    /// How the cell contradicts the first of these rules that it does contradict. A `skip` or an
    /// `error` says nothing about compatibility, so it contradicts nothing.
    pub fn first_contradiction(rules: &[Self], cell: &Cell) -> Option<String> {
        let mut rules = rules
            .iter()
            .filter(|rule| cell.outcome.is_verdict() && rule.filter.matches(&cell.axes));
        let patterns = rules.clone().flat_map(|rule| &rule.tests);
        let named_in_full = patterns.filter_map(TestPattern::full_name).collect();
        rules.find_map(|rule| rule.contradiction(cell, &named_in_full))
    }

    fn contradiction(&self, cell: &Cell, named_in_full: &HashSet<&str>) -> Option<String> {
        let cause = cell.cause.as_ref().map(|cause| cause.id.as_str());
        let of_outcome = match self.tests[..] {
            [] => describe_mismatch("outcome", &self.outcome, Some(&cell.outcome)),
            _ => self.mismatch_of_tests(cell, named_in_full).map(|text| printable(&text).into()),
        };
        let difference = of_outcome
            .or_else(|| describe_mismatch("stage", &self.stage, cell.stage.as_ref()))
            .or_else(|| describe_mismatch("device", &self.device, Some(&cell.device)))
            .or_else(|| describe_mismatch("cause", &self.cause, cause.as_ref()))?;
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Some(format!("{} {difference}{reason}", self.place))
    }

    /// A `*` leaves out the tests that some rule names in full, so that a known failure can be an
    /// exception to "all must pass".
    fn mismatch_of_tests(&self, cell: &Cell, named_in_full: &HashSet<&str>) -> Option<String> {
        for pattern in &self.tests {
            if let Some(why) = pattern.explain_no_match(cell) {
                return Some(format!("expects the test `{pattern}`, but {why}"));
            }
        }
        let is_covered = |name: &str| {
            self.tests.iter().any(|pattern| match pattern.full_name() {
                Some(full_name) => full_name == name,
                None => !named_in_full.contains(name) && pattern.matches(name),
            })
        };
        let mut wrong = cell.details.tests.iter().filter(|test| {
            test.outcome.is_verdict()
                && !self.outcome.contains(&test.outcome)
                && is_covered(&test.name)
        });
        let first = wrong.next()?;
        let others = match wrong.count() {
            0 => String::new(),
            count => format!(", and the rule fails for {}", counted(count, "more test")),
        };
        let wanted = self.outcome.iter().format(" or ");
        Some(format!(
            "expects the outcome {wanted} of the test `{}`, but it is {}{others}",
            first.name, first.outcome
        ))
    }
}

fn read_expected_outcome(node: TomlEntry) -> Result<Outcome> {
    let (verdicts, others): (Vec<_>, Vec<_>) =
        Outcome::VARIANTS.iter().copied().partition(|outcome| outcome.is_verdict());
    if let Ok(outcome) = node.choice(&others) {
        let why = format!("`{outcome}` says nothing about compatibility, so it cannot be expected");
        return Err(node.error(why));
    }
    node.choice(&verdicts)
}

fn describe_mismatch<T: PartialEq + Display>(
    field: &str,
    wanted: &[T],
    found: Option<&T>,
) -> Option<String> {
    if wanted.is_empty() || found.is_some_and(|found| wanted.contains(found)) {
        return None;
    }
    let found = found.map_or("none".into(), T::to_string);
    Some(format!("expects the {field} {}, but it is {found}", wanted.iter().format(" or ")))
}

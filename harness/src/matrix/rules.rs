//! `[[exclude]]` and `[[expect]]`: which cells a rule is about, and what it says of them.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::Result;
use itertools::Itertools;

use super::document::{Node, Table};
use super::grid::{self, Grid};
use super::names::{NATIVE, Pattern, Vocabulary};
use super::suggest;
use crate::diagnose;
use crate::results::{Axes, Axis, Cell, Device, Outcome, Stage};
use crate::util::exit::bad_input;
use crate::util::progress;

const VERDICTS: [Outcome; 6] = {
    use Outcome::*;
    [Pass, Partial, Flaky, Fail, Crash, Timeout]
};
const STAGES: [Stage; 12] = {
    use Stage::*;
    [Setup, Compile, Bitcode, Codegen, Link, Init, Load, Symbol, Dispatch, Verify, Shutdown, Run]
};
const DEVICES: [Device; 4] = [Device::Hardware, Device::Virtual, Device::Emulator, Device::None];

/// A cell is in it if, on every axis that it names, one of the patterns matches.
#[derive(Debug, Clone)]
struct Scope(BTreeMap<Axis, Vec<Pattern>>);

impl Scope {
    fn read(table: &Table, vocabulary: &Vocabulary) -> Result<Self> {
        let pattern = |axis: Axis, text: &str| match vocabulary.pattern(axis, text)? {
            Pattern::Name(name) if name == NATIVE && matches!(axis, Axis::Target | Axis::Gpu) => {
                Err("a rule holds on every machine, so it cannot say `native`; name the chip"
                    .into())
            }
            pattern => Ok(pattern),
        };
        grid::read_axes(table, pattern).map(Self)
    }

    fn contains(&self, axes: &Axes) -> bool {
        self.0.keys().all(|&axis| self.accepts(axis, axes.name(axis)))
    }

    fn accepts(&self, axis: Axis, value: &str) -> bool {
        let patterns = self.0.get(&axis);
        patterns.is_none_or(|patterns| patterns.iter().any(|it| it.matches(axis, value)))
    }

    /// Why no cell of these grids is in the scope, if none is.
    fn miss(&self, table: &Table, grids: &[Grid]) -> Option<Miss> {
        if grids.iter().any(|grid| grid.could_hold(|axis, value| self.accepts(axis, value))) {
            return None;
        }
        let never_met = |&(&axis, _): &(&Axis, _)| {
            let accept = |other, value: &str| other != axis || self.accepts(axis, value);
            !grids.iter().any(|grid| grid.could_hold(accept))
        };
        let Some((&axis, patterns)) = self.0.iter().find(never_met) else {
            let message = "this rule matches no cell: each of its values is in the matrix, but no \
                           cell has them all; drop one of its keys, or the rule";
            return Some(Miss { message: table.node.show(message), likely_slip: false });
        };
        let values = grids.iter().flat_map(|grid| grid.values(axis)).unique().collect_vec();
        let (advice, likely_slip) = match &patterns[0] {
            Pattern::Name(name) => (suggest::instead_of(name, &values), true),
            Pattern::Range { .. } => (format!("its values are {}", values.join(", ")), false),
        };
        let node = table.get(axis.name()).unwrap_or(table.node);
        let message = format!("this rule matches no cell: the matrix has no such {axis}; {advice}");
        Some(Miss { message: node.show(message), likely_slip })
    }
}

struct Miss {
    message: String,
    /// A name that is nowhere in the matrix, as against a bound that is kept for other runs.
    likely_slip: bool,
}

#[derive(Debug, Clone)]
pub struct Exclusion {
    scope: Scope,
    pub reason: String,
}

impl Exclusion {
    /// `grids` are all that the file and the flags describe, not only the one being run.
    pub fn read(node: Node, vocabulary: &Vocabulary, grids: &[Grid]) -> Result<Self> {
        let table = node.table(&grid::keys_and(&["reason"]))?;
        let scope = Scope::read(&table, vocabulary)?;
        if scope.0.is_empty() {
            return Err(
                node.error("this would exclude every cell; name an axis, as in `llvm = \"<13\"`")
            );
        }
        match scope.miss(&table, grids) {
            Some(miss) if miss.likely_slip => return Err(bad_input(miss.message)),
            Some(miss) => progress::warn(miss.message),
            None => {}
        }
        let reason = table.read("reason", Node::string)?;
        Ok(Self {
            scope,
            reason: reason.unwrap_or_else(|| format!("excluded by {}", node.place())),
        })
    }

    pub fn covers(&self, axes: &Axes) -> bool {
        self.scope.contains(axes)
    }
}

/// In each list, any one word will do, and an empty list asks for nothing.
#[derive(Debug, Clone)]
pub struct Expectation {
    scope: Scope,
    outcome: Vec<Outcome>,
    stage: Vec<Stage>,
    device: Vec<Device>,
    cause: Vec<&'static str>,
    reason: Option<String>,
    place: String,
}

impl Expectation {
    pub fn read(node: Node, vocabulary: &Vocabulary, grids: &[Grid]) -> Result<Self> {
        let table =
            node.table(&grid::keys_and(&["outcome", "stage", "device", "cause", "reason"]))?;
        let scope = Scope::read(&table, vocabulary)?;
        let outcome = table.require("outcome", "\"pass\"")?;
        if outcome.items().is_empty() {
            return Err(outcome.error("`outcome` is empty; give it a value such as \"pass\""));
        }
        // A gate that cannot fail is worse than none.
        if let Some(miss) = scope.miss(&table, grids) {
            return Err(bad_input(miss.message));
        }
        Ok(Self {
            scope,
            outcome: outcome.each(read_verdict)?,
            stage: table.list("stage", |item| item.choice(&STAGES))?,
            device: table.list("device", |item| item.choice(&DEVICES))?,
            cause: table.list("cause", |item| item.choice(&diagnose::cause_ids()))?,
            reason: table.read("reason", Node::string)?,
            place: node.place(),
        })
    }

    /// A `skip` or an `error` says nothing about compatibility, so it contradicts nothing.
    pub fn contradiction(&self, cell: &Cell) -> Option<String> {
        if !cell.outcome.is_verdict() || !self.scope.contains(&cell.axes) {
            return None;
        }
        let cause = cell.cause.as_ref().map(|cause| cause.id.as_str());
        let difference = differs("outcome", &self.outcome, Some(&cell.outcome))
            .or_else(|| differs("stage", &self.stage, cell.stage.as_ref()))
            .or_else(|| differs("device", &self.device, Some(&cell.device)))
            .or_else(|| differs("cause", &self.cause, cause.as_ref()))?;
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Some(format!("{} {difference}{reason}", self.place))
    }
}

fn read_verdict(node: Node) -> Result<Outcome> {
    match node.choice(&[Outcome::Skip, Outcome::Error]) {
        Ok(outcome) => Err(node.error(format!(
            "`{outcome}` says nothing about compatibility, so it cannot be expected"
        ))),
        Err(_) => node.choice(&VERDICTS),
    }
}

fn differs<T: PartialEq + Display>(field: &str, wanted: &[T], found: Option<&T>) -> Option<String> {
    if wanted.is_empty() || found.is_some_and(|found| wanted.contains(found)) {
        return None;
    }
    let found = found.map_or("none".into(), T::to_string);
    Some(format!("expects the {field} {}, but it is {found}", wanted.iter().format(" or ")))
}

//! The fields by which the page filters cells, and lays out its grids.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use crate::axis::{Axis, AxisDefault, LEFT_OUT, version};
use crate::report::{advice, causes, grid};
use crate::results::merged_cell::{self, CellResults};
use crate::results::{Cell, Device, Outcome, Run};
use crate::util::text::escape::shown_shell;

/// An axis, or a field of the result such as its outcome.
#[derive(Serialize)]
pub struct FilterField {
    key: String,
    title: &'static str,
    /// What goes before a name in a heading, such as `LLVM `.
    heading_prefix: String,
    /// Whether this is an axis. Only an axis can lay out a grid.
    axis: bool,
    /// False for an axis that only follows another, or is always at its default.
    stated: bool,
    /// The axis whose name this one has by default.
    leader: Option<Axis>,
    /// The name that it has where nothing gives it one.
    unstated: Option<&'static str>,
    newest_first: bool,
    /// An empty name stands for cells that have none.
    names: Vec<String>,
    /// For each name, whether it is the version right after the one before it.
    consecutive: Vec<bool>,
    /// For each name, the words that select it on the command line.
    flags: Vec<String>,
    /// For each cell, the index of its name in `names`.
    #[serde(skip)]
    pub name_index_by_cell: Vec<usize>,
}

pub fn fields(merged_cells: &[CellResults], run: &Run) -> Vec<FilterField> {
    let axes = merged_cell::axes(merged_cells)
        .into_iter()
        .map(|axis| FilterField::of_axis(merged_cells, axis, run));
    let others = [
        FilterField::new(merged_cells, "outcome", |cell| Some(cell.outcome.to_string())),
        FilterField::new(merged_cells, "stage", failed_stage),
        FilterField::new(merged_cells, "status", |cell| cell.summary().status()),
        FilterField::new(merged_cells, "cause", |cell| causes::group_id(cell).map(String::from)),
        FilterField::new(merged_cells, "device", |cell| Some(cell.device.to_string())).with_flags(
            |name| (name != Device::None.to_string()).then(|| ["--device", name].map(String::from)),
        ),
        FilterField::new(merged_cells, "engine", |cell| cell.engine.clone())
            .with_flags(|name| (!name.is_empty()).then(|| ["--engine", name].map(String::from))),
    ];
    axes.chain(others).collect()
}

/// `None` if nothing went wrong in the cell.
fn failed_stage(cell: &Cell) -> Option<String> {
    let went_wrong = !matches!(cell.outcome, Outcome::Pass | Outcome::Partial | Outcome::Skip);
    cell.stage.filter(|_| went_wrong).map(|stage| stage.to_string())
}

impl FilterField {
    fn new(
        merged_cells: &[CellResults],
        title: &'static str,
        name_of: impl Fn(&Cell) -> Option<String>,
    ) -> Self {
        let by_cell = merged_cells
            .iter()
            .map(|merged_cell| name_of(merged_cell.cell).unwrap_or_default())
            .collect_vec();
        let names = by_cell.iter().unique().sorted_by(|a, b| version::compare(a, b)).collect_vec();
        let follows_last = names.iter().tuple_windows().map(|(a, b)| advice::is_next(a, b));
        let indexes: HashMap<_, _> = names.iter().copied().zip(0..).collect();
        Self {
            key: title.into(),
            title,
            heading_prefix: String::new(),
            axis: false,
            stated: true,
            leader: None,
            unstated: None,
            newest_first: false,
            consecutive: [false].into_iter().chain(follows_last).collect(),
            name_index_by_cell: by_cell.iter().map(|name| indexes[name]).collect(),
            names: names.into_iter().cloned().collect(),
            flags: Vec::new(),
        }
    }

    fn of_axis(merged_cells: &[CellResults], axis: Axis, run: &Run) -> Self {
        let stated = merged_cell::is_stated(merged_cells, axis);
        let field = Self {
            key: axis.to_string(),
            heading_prefix: axis.heading(""),
            axis: true,
            stated,
            leader: axis.leader(),
            unstated: match axis.default() {
                AxisDefault::Fixed(name) => Some(name),
                _ => axis.can_be_left_out().then_some(LEFT_OUT),
            },
            newest_first: grid::is_newest_first(axis),
            ..Self::new(merged_cells, axis.title(), |cell| Some(cell.axes.name(axis).into()))
        };
        // If the run set this axis by a flag, a rerun without it would get the matrix's values.
        let needs_flag = stated || run.selected.contains_key(&axis);
        // No flag leaves out an axis of the user's.
        let is_settable = |name: &str| {
            let has_name = |merged: &CellResults| merged.cell.axes.get(axis) == Some(name);
            !axis.is_custom() || name != LEFT_OUT || merged_cells.iter().any(has_name)
        };
        field.with_flags(|name| (needs_flag && is_settable(name)).then(|| axis.flag_with(name)))
    }

    /// `flag_for` gives the flag and its value that select a name, if one is needed.
    fn with_flags(self, flag_for: impl Fn(&str) -> Option<[String; 2]>) -> Self {
        let words = |name: &String| match flag_for(name) {
            None => String::new(),
            // As a word of its own, the value would be read as a flag or as the home folder.
            Some([flag, value]) if value.starts_with(['-', '~']) => {
                shown_shell(&format!("{flag}={value}"))
            }
            Some([flag, value]) => format!("{flag} {}", shown_shell(&value)),
        };
        Self { flags: self.names.iter().map(words).collect(), ..self }
    }
}

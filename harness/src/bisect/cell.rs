//! The one cell that a bisection varies.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use crate::axis::{Axes, Axis};
use crate::device;
use crate::matrix::{self, MatrixFlags, Plan};
use crate::store::Store;
use crate::util::exit::bad_input;

/// A cell whose value on one axis is varied, while its other values stay fixed.
pub struct VariedCell {
    pub axis: Axis,
    /// An axis that takes its value from `axis`, as `lld` does from `llvm` unless it is given one.
    pub follower: Option<Axis>,
    axes: Axes,
}

impl VariedCell {
    /// Plans the cell at both ends. Also returns the ends as the matrix spells them, so that
    /// `llvm-19` becomes `19`.
    pub fn load(
        selection: &MatrixFlags,
        store: &Store,
        axis: Axis,
        [good, bad]: [&str; 2],
    ) -> Result<(Plan, Self, [String; 2])> {
        let load_at = |value| {
            let mut selection = selection.clone();
            selection.axes.set(axis, value);
            load_single_cell(&selection, store, Some(axis))
        };
        let (_, good_cell) = load_at(good)?;
        let (plan, bad_cell) = load_at(bad)?;
        let follower = axis.followers().find(|&other| good_cell.get(other) != bad_cell.get(other));
        let ends =
            [&good_cell, &bad_cell].map(|cell| cell.get(axis).unwrap_or_default().to_owned());
        if ends.iter().any(String::is_empty) {
            return Err(bad_input(format!("--good and --bad must each name a value of `{axis}`")));
        }
        Ok((plan, Self { axis, follower, axes: bad_cell }, ends))
    }

    pub fn at(&self, value: &str) -> Axes {
        self.mixed(value, value)
    }

    /// The cell with one value on the varied axis, and another on its follower.
    pub fn mixed(&self, value: &str, follower_value: &str) -> Axes {
        let mut axes = self.axes.clone();
        axes.set(self.axis, value);
        if let Some(follower) = self.follower {
            axes.set(follower, follower_value);
        }
        axes
    }
}

/// Plans the one cell that the flags select. If they select several, the error names the flags that
/// would narrow the selection.
pub fn load_single_cell(
    selection: &MatrixFlags,
    store: &Store,
    searched: Option<Axis>,
) -> Result<(Plan, Axes)> {
    let mut plan = matrix::load(selection, store, device::native_targets)?;
    // An `[[include]]` adds a cell beside the grid, which the flags did not ask for.
    plan.cells.retain(|cell| !cell.included);
    if let [cell] = plan.cells.as_slice() {
        let axes = cell.axes.clone();
        return Ok((plan, axes));
    }
    let ambiguous = axes_with_several_values(&plan);
    if let Some(axis) = searched
        && ambiguous.contains_key(&axis)
    {
        return Err(bad_input(format!("--good and --bad must each name one value of `{axis}`")));
    }
    let flags =
        ambiguous.iter().map(|(axis, values)| format!("{} ({})", axis.flag(), values.join(", ")));
    Err(bad_input(format!(
        "a bisection follows one cell; choose a value for {}",
        flags.format(", ")
    )))
}

fn axes_with_several_values(plan: &Plan) -> BTreeMap<Axis, Vec<&str>> {
    let mut found = BTreeMap::new();
    for axis in Axis::used_by(plan.cells.iter().map(|cell| &cell.axes)) {
        // An axis that only follows another is narrowed with it, and needs no flag of its own.
        let is_stated = plan.cells.iter().any(|cell| cell.axes.states(axis));
        let values =
            plan.cells.iter().filter_map(|cell| cell.axes.get(axis)).unique().collect_vec();
        if is_stated && values.len() > 1 {
            found.insert(axis, values);
        }
    }
    found
}

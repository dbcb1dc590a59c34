//! What the other cells of a run say about one that failed.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use crate::axis::{Axes, Axis, AxisValue, version};
use crate::results::{Cell, Outcome, Stage};

#[derive(Default)]
pub struct Neighbours {
    /// For each row of cells along one axis, the values that pass.
    passing: HashMap<Row, BTreeSet<String>>,
    /// The code object versions that each ROCm loaded with each loader.
    loaded: HashMap<[AxisValue; 2], BTreeSet<u8>>,
}

impl Neighbours {
    pub fn of(cells: &[Cell]) -> Self {
        let mut neighbours = Self::default();
        for cell in cells {
            let version = cell.details.object.as_ref().and_then(|it| it.code_object_version);
            if cell.stage > Some(Stage::Load) && cell.stage != Some(Stage::Run) {
                neighbours.loaded.entry(runtime_of(cell)).or_default().extend(version);
            }
            if cell.outcome != Outcome::Pass {
                continue;
            }
            for axis in version_axes() {
                let value = cell.axes.get(axis).map(String::from);
                neighbours.passing.entry(row(&cell.axes, axis)).or_default().extend(value);
            }
        }
        neighbours
    }

    pub fn newest_loaded_by_runtime_of(&self, cell: &Cell) -> Option<u8> {
        self.loaded.get(&runtime_of(cell))?.last().copied()
    }

    /// Such as "the same cell passes with llvm 17, 19".
    pub fn that_pass(&self, cell: &Cell) -> Option<String> {
        let along = |axis| {
            let values = self.passing.get(&row(&cell.axes, axis)).filter(|it| !it.is_empty())?;
            let mut values = values.iter().sorted_by(|a, b| version::compare(a, b));
            Some(format!("{axis} {}", values.join(", ")))
        };
        let choices = version_axes().filter_map(along).join(", or with ");
        (!choices.is_empty()).then(|| format!("the same cell passes with {choices}"))
    }
}

/// A user can choose another version and still run the same kernel on the same GPU.
fn version_axes() -> impl Iterator<Item = Axis> {
    Axis::all().filter(|axis| axis.is_ordered())
}

fn runtime_of(cell: &Cell) -> [AxisValue; 2] {
    [Axis::Rocm, Axis::Loader].map(|axis| cell.axes.value(axis).clone())
}

/// What the cells that differ only along one axis have in common. `None` stands for that axis, and
/// for an axis that follows it.
type Row = Vec<Option<AxisValue>>;

fn row(axes: &Axes, along: Axis) -> Row {
    let follows = |axis: Axis| axis.leader() == Some(along) && axes.get(axis) == axes.get(along);
    let is_fixed = |axis| axis != along && !follows(axis);
    Axis::all().map(|axis| is_fixed(axis).then(|| axes.value(axis).clone())).collect()
}

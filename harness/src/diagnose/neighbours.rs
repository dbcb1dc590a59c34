//! What the other cells of a run say about one that failed.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use crate::axis::version;
use crate::results::{Axes, Axis, Cell, Outcome, Stage};

/// The axes that a user can change and still run the same kernel on the same GPU.
const CHOICES: [Axis; 5] = [Axis::Rocm, Axis::Llvm, Axis::Lld, Axis::DeviceLibs, Axis::CodeObject];

#[derive(Default)]
pub struct Neighbours {
    /// For each row of cells along one axis, the values that pass.
    passing: HashMap<Axes, BTreeSet<String>>,
    /// The code object versions that each ROCm loaded with each loader.
    loaded: HashMap<(String, String), BTreeSet<u8>>,
}

impl Neighbours {
    pub fn of(cells: &[Cell]) -> Self {
        let mut neighbours = Self::default();
        for cell in cells {
            let version = cell.details.object.as_ref().and_then(|it| it.code_object_version);
            if cell.stage > Some(Stage::Load) && cell.stage != Some(Stage::Run) {
                neighbours.loaded.entry(runtime_of(cell)).or_default().extend(version);
            }
            for axis in CHOICES.into_iter().filter(|_| cell.outcome == Outcome::Pass) {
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
        let choices = CHOICES.into_iter().filter_map(along).join(", or with ");
        (!choices.is_empty()).then(|| format!("the same cell passes with {choices}"))
    }
}

fn runtime_of(cell: &Cell) -> (String, String) {
    (cell.axes.rocm.clone(), cell.axes.loader.clone())
}

/// The axes with one left blank, along with the axis that follows it by default.
fn row(axes: &Axes, axis: Axis) -> Axes {
    let mut row = axes.clone();
    let follower = match axis {
        Axis::Rocm => Some(Axis::DeviceLibs),
        Axis::Llvm => Some(Axis::Lld),
        _ => None,
    };
    let follower = follower.filter(|follower| axes.get(*follower) == axes.get(axis));
    for blank in follower.into_iter().chain([axis]) {
        row.set(blank, "");
    }
    row
}

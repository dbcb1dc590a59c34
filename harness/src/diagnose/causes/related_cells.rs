//! What the other cells of a run say about one that failed.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use crate::axis::{Axes, Axis, AxisValue, version};
use crate::results::{Cell, Outcome, Stage};

#[derive(Default)]
pub struct RelatedCells {
    /// For each set of cells that differ on one axis only, the names on that axis that pass.
    passing: HashMap<OtherAxes, BTreeSet<String>>,
    /// The code object versions that each ROCm loaded with each loader.
    loaded: HashMap<[AxisValue; 2], BTreeSet<u8>>,
}

impl RelatedCells {
    pub fn of(cells: &[Cell]) -> Self {
        let mut related = Self::default();
        for cell in cells {
            let got_past_loading = cell.stage > Some(Stage::Load) && cell.stage != Some(Stage::Run);
            if got_past_loading
                && let Some(object) = &cell.details.object
                && let Some(version) = object.code_object_version
            {
                related.loaded.entry(runtime_of(cell)).or_default().insert(version);
            }
            if cell.outcome != Outcome::Pass {
                continue;
            }
            for axis in version_axes(&cell.axes) {
                if let Some(name) = cell.axes.get(axis) {
                    related
                        .passing
                        .entry(other_axes(&cell.axes, axis))
                        .or_default()
                        .insert(name.into());
                }
            }
        }
        related
    }

    /// The newest code object version that any cell loaded with this cell's ROCm and loader.
    pub fn newest_loaded_by_runtime_of(&self, cell: &Cell) -> Option<u8> {
        self.loaded.get(&runtime_of(cell))?.last().copied()
    }

    /// Such as "the same cell passes with llvm 17, 19".
    pub fn passing_versions(&self, cell: &Cell) -> Option<String> {
        let along = |axis| {
            let values = self.passing.get(&other_axes(&cell.axes, axis))?;
            let mut values = values.iter().sorted_by(|a, b| version::compare(a, b));
            Some(format!("{axis} {}", values.join(", ")))
        };
        let choices = version_axes(&cell.axes).filter_map(along).join(", or with ");
        (!choices.is_empty()).then(|| format!("the same cell passes with {choices}"))
    }
}

/// The axes that a user can change and still run the same kernel on the same GPU.
fn version_axes(axes: &Axes) -> impl Iterator<Item = Axis> {
    axes.all().filter(|axis| axis.is_ordered())
}

fn runtime_of(cell: &Cell) -> [AxisValue; 2] {
    [Axis::Rocm, Axis::Loader].map(|axis| cell.axes.value(axis).clone())
}

/// What the cells that differ only along one axis have in common. `None` stands for that axis, and
/// for an axis that follows it.
type OtherAxes = Vec<(Axis, Option<AxisValue>)>;

fn other_axes(axes: &Axes, along: Axis) -> OtherAxes {
    let follows = |axis: Axis| axis.leader() == Some(along) && axes.get(axis) == axes.get(along);
    let is_fixed = |axis| axis != along && !follows(axis);
    axes.all().map(|axis| (axis, is_fixed(axis).then(|| axes.value(axis).clone()))).collect()
}

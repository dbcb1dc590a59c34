//! Checks the kernels' templates against the cells, so that a mistake is found before anything runs.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::file::MatrixFile;
use super::kernel::{Kernel, setting};
use super::plan::PlannedCell;
use crate::axis::{Axes, Axis};
use crate::util::document::TomlEntry;
use crate::util::progress;

/// `env` is that of the matrix.
pub fn check(
    file: &MatrixFile,
    cells: &[PlannedCell],
    kernels: &BTreeMap<String, Kernel>,
    env: &BTreeMap<String, String>,
) -> Result<()> {
    let running = cells.iter().filter(|cell| cell.excluded.is_none()).map(|cell| &cell.axes);
    let by_kernel = running.into_group_map_by(|axes| axes.name(Axis::Kernel));
    for (name, kernel) in kernels {
        let Some(cells) = by_kernel.get(name.as_str()) else { continue };
        let place = file.kernels.get(name).map_or(file.top.node, |table| table.node);
        let uses =
            |axis: Axis| kernel.uses(axis.name()) || setting::any_uses(env.values(), axis.name());

        let is_lacking = |axis: &Axis| cells.iter().any(|cell| !cell.states(*axis));
        if let Some(axis) = file.names.custom.axes().filter(is_lacking).find(|axis| uses(*axis)) {
            return Err(place.error(format!(
                "the kernel `{name}` needs a value of `{axis}`, which only another profile has; \
                 add it to [matrix.axes], or pass --set {axis}=VALUE"
            )));
        }
        // The ids of such cells would say more than was tested.
        let has_level = cells.iter().any(|cell| cell.states(Axis::Optimize));
        if has_level && !uses(Axis::Optimize) && !kernel.object_depends_on(Axis::Optimize) {
            progress::warn(format_args!(
                "`optimize` does not change the kernel `{name}`, which has no `source` and no \
                 {{{{ optimize }}}}"
            ));
        }
        let used_axes = Axis::built_in().chain(file.names.custom.axes()).filter(|axis| uses(*axis));
        let relevant = used_axes.chain([Axis::Target]).collect_vec();
        let distinct =
            cells.iter().unique_by(|cell| relevant.iter().map(|it| cell.value(*it)).collect_vec());
        for cell in distinct {
            expand_all(kernel, cell, env).map_err(|error| in_cell(place, cell, &error))?;
        }
    }
    Ok(())
}

/// Commands are left out, since their paths are not known yet.
fn expand_all(kernel: &Kernel, cell: &Axes, env: &BTreeMap<String, String>) -> Result<()> {
    let values = kernel.variables(cell);
    setting::expand_env(env, &values)?;
    kernel.expand_env(&values)?;
    kernel.source().map(|source| source.for_cell(cell, &values)).transpose()?;
    kernel.launch.as_ref().map(|launch| launch.geometry(&values)).transpose()?;
    Ok(())
}

fn in_cell(place: TomlEntry, cell: &Axes, error: &anyhow::Error) -> anyhow::Error {
    place.error(format!("in the cell {}, {error:#}", cell.id()))
}

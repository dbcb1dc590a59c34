//! The plans of `exec` and `audit`, whose cells are chosen by the flags alone.
//!
//! They take the matrix's releases, settings and `env`, but none of its axes or rules.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::file::MatrixFile;
use super::grid::Grid;
use super::kernel::{Kernel, setting};
use super::load::{current_dir, open_matrix, plan_without_cells};
use super::plan::{Plan, PlannedCell};
use super::selection::MatrixFlags;
use crate::axis::{Axis, AxisValue};
use crate::util::exit::bad_input;

const COMMAND: &str = "command";

/// One cell, whose kernel runs the command.
pub fn load_for_command(
    selection: &MatrixFlags,
    command: &[String],
    native_targets: impl Fn() -> Vec<String>,
) -> Result<Plan> {
    let kernel = Kernel::of_command(command, current_dir()?);
    load(selection, [(COMMAND.to_owned(), kernel)].into(), |flags| {
        let mut grid = flags.with_native(&native_targets)?;
        if let Some((axis, _)) = grid.0.iter().find(|(_, values)| values.len() > 1) {
            return Err(bad_input(format!("{}: a command takes only one value", axis.flag())));
        }
        grid.0.insert(Axis::Target, grid.values(Axis::Gpu));
        Ok(grid)
    })
}

/// Each library is a kernel, and is given as the folder that holds its code objects.
pub fn load_for_libraries(
    selection: &MatrixFlags,
    libraries: BTreeMap<String, PathBuf>,
) -> Result<Plan> {
    let kernels = libraries.into_iter().map(|(name, dir)| (name, Kernel::of_library(dir)));
    load(selection, kernels.collect(), Ok)
}

fn load(
    selection: &MatrixFlags,
    kernels: BTreeMap<String, Kernel>,
    complete: impl FnOnce(Grid) -> Result<Grid>,
) -> Result<Plan> {
    let (document, is_users) = open_matrix(selection)?;
    document.read(|root| {
        let file = MatrixFile::read(root)?;
        let mut grid = complete(selection.axes.grid(&file.names)?)?;
        let selected = grid.names();
        let names = kernels.keys().map(|name| AxisValue::parse(Axis::Kernel, name));
        grid.0.insert(Axis::Kernel, names.collect());
        grid.0.entry(Axis::Target).or_default();

        let mut env = file.profile(None)?.env.unwrap_or_default();
        for axis in file.names.custom.axes() {
            env.retain(|_, value| !setting::any_uses([&*value], axis.name()));
        }
        Ok(Plan {
            kernels,
            cells: grid.cells().map(PlannedCell::from).collect(),
            env,
            selected,
            ..plan_without_cells(&file, is_users)?
        })
    })
}

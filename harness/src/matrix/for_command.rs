//! The plan of `exec`: one cell, chosen by the flags alone, whose kernel runs the command.

use anyhow::Result;

use super::file::MatrixFile;
use super::kernel::{Kernel, setting};
use super::load::{current_dir, open_matrix, plan_without_cells};
use super::plan::{Plan, PlannedCell};
use super::selection::MatrixFlags;
use crate::axis::{Axis, AxisValue};
use crate::util::exit::bad_input;

const KERNEL_NAME: &str = "command";

/// Takes the matrix's releases, settings and `env`, but none of its axes or rules.
pub fn load_for_command(
    selection: &MatrixFlags,
    command: &[String],
    native_targets: impl Fn() -> Vec<String>,
) -> Result<Plan> {
    let (document, is_users) = open_matrix(selection)?;
    document.read(|root| {
        let file = MatrixFile::read(root)?;
        let mut grid = selection.axes.grid(&file.names)?.with_native(&native_targets)?;
        if let Some((axis, _)) = grid.0.iter().find(|(_, values)| values.len() > 1) {
            return Err(bad_input(format!("{}: a command takes only one value", axis.flag())));
        }
        let selected = grid.names();
        grid.0.insert(Axis::Target, grid.values(Axis::Gpu));
        grid.0.insert(Axis::Kernel, vec![AxisValue::parse(Axis::Kernel, KERNEL_NAME)]);

        let mut env = file.profile(None)?.env.unwrap_or_default();
        for axis in file.names.custom.axes() {
            env.retain(|_, value| !setting::any_uses([&*value], axis.name()));
        }
        let kernel = Kernel::of_command(command, current_dir()?)?;
        Ok(Plan {
            kernels: [(KERNEL_NAME.to_owned(), kernel)].into(),
            cells: grid.cells().map(PlannedCell::from).collect(),
            env,
            selected,
            ..plan_without_cells(&file, is_users)?
        })
    })
}

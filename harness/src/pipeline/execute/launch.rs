//! The launch that a cell asks the probe for.

use std::fs;

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::{CodeObject, bundle};
use rocmatrix::amdgpu::launch::Launch;

use crate::matrix::{Kernel, WAVE_SIZE};
use crate::pipeline::cell_run::CellRun;

/// `None` if the kernel has no `args`.
pub fn of_cell(run: &CellRun) -> Result<Option<Launch>> {
    let Some(plan) = &run.kernel.launch else { return Ok(None) };
    let mut values = run.kernel.variables(&run.axes);
    // A compiler of the user's may choose another size than the target's default.
    if plan.uses(WAVE_SIZE)
        && let Some(size) = built_wave_size(run)
    {
        values.insert(WAVE_SIZE, size.to_string());
    }
    Ok(Some(Launch { args: run.context.arguments(&run.axes, plan)?, ..plan.geometry(&values)? }))
}

/// What to add to the message of a wrong result, since a wrong file gives one too.
pub fn data_files_note(kernel: &Kernel) -> String {
    let files = kernel.launch.iter().flat_map(|launch| launch.data_files()).unique();
    let names =
        files.map(|file| file.strip_prefix(&kernel.dir).unwrap_or(file).display()).join(", ");
    if names.is_empty() { names } else { format!("; the values came from {names}") }
}

/// `None` if the object does not show it. Whether such an object loads is for the runtime to say.
fn built_wave_size(run: &CellRun) -> Option<u32> {
    let file = fs::read(&run.object.as_ref()?.path).ok()?;
    let entries = bundle::entries(&file).unwrap_or_default();
    let bytes = bundle::entry_for(&entries, &run.gpu).map_or(file.as_slice(), |entry| entry.bytes);
    let object = CodeObject::parse(bytes).ok()?;
    let kernel = match &run.kernel.entry {
        Some(entry) => object.kernel(entry),
        None => object.kernels.first(),
    };
    kernel.map(|kernel| kernel.wave_size).filter(|size| *size != 0)
}

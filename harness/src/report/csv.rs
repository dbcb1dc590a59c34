//! One row for each result, safe to open in a spreadsheet.

use anyhow::Result;

use crate::axis::{Axis, ORIGINAL_AXES};
use crate::results::{CallStatus, Cell, Results};
use crate::util::text::escape::spreadsheet;

type CsvColumn = (&'static str, fn(&Cell) -> Option<String>);

/// These follow the id and the original axes. Later axes come last, so that no column ever moves.
const COLUMNS: [CsvColumn; 15] = [
    ("outcome", |cell| Some(cell.outcome.to_string())),
    ("stage", |cell| cell.stage.map(|stage| stage.to_string())),
    ("device", |cell| Some(cell.device.to_string())),
    ("engine", |cell| cell.engine.clone()),
    ("runner", |cell| Some(cell.runner.clone())),
    ("hsa_status", |cell| cell.hsa_status.as_ref().map(|status| format!("{:#x}", status.code))),
    ("hsa_status_name", |cell| name(cell.hsa_status.as_ref())),
    ("hip_status", |cell| cell.hip_status.as_ref().map(|status| status.code.to_string())),
    ("hip_status_name", |cell| name(cell.hip_status.as_ref())),
    ("message", |cell| cell.message.clone()),
    ("cause", |cell| cell.cause.as_ref().map(|cause| cause.id.clone())),
    ("fix", |cell| cell.cause.as_ref().map(|cause| cause.fix.clone())),
    ("rocm_version", |cell| version(cell, Axis::Rocm)),
    ("llvm_version", |cell| version(cell, Axis::Llvm)),
    ("finished", |cell| cell.details.finished.map(|time| format!("{time:.0}"))),
];

pub fn render(results: &Results) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    let axes = Axis::used_by(results.cells.iter().map(|cell| &cell.axes));
    let later_axes = axes.into_iter().filter(|axis| !ORIGINAL_AXES.contains(axis));
    let names = ["id"].into_iter().chain(ORIGINAL_AXES.map(Axis::name));
    let names = names.chain(COLUMNS.map(|(name, _)| name));
    table.write_record(names.chain(later_axes.clone().map(Axis::name)))?;
    for cell in &results.cells {
        let name_on = |axis| cell.axes.get(axis);
        let values = COLUMNS.map(|(_, value)| value(cell));
        let fields = [Some(cell.id.as_str())].into_iter().chain(ORIGINAL_AXES.map(name_on));
        let fields = fields.chain(values.iter().map(Option::as_deref));
        for field in fields.chain(later_axes.clone().map(name_on)) {
            table.write_field(&*spreadsheet(field.unwrap_or_default()))?;
        }
        table.write_record(None::<&str>)?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

fn name(status: Option<&CallStatus>) -> Option<String> {
    status?.name.clone()
}

fn version(cell: &Cell, axis: Axis) -> Option<String> {
    cell.details.versions.get(&axis).map(|release| release.version.clone())
}

//! The ROCm × LLVM grid of each target. The cells with the same row and column make one tile.
//!
//! `reports/templates/script/grid.js` makes tiles in the same way for other axes. A browser test
//! checks that the two agree.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use crate::axis::Axis;
use crate::results::merged_cell::{self, CellResults};
use crate::results::{Device, Outcome};
use crate::util::text::counted;

const NOTES_SHOWN: usize = 2;

#[derive(Serialize)]
pub struct TargetGrids<'a> {
    /// The headings, such as `LLVM 19`.
    pub columns: Vec<String>,
    pub grids: Vec<Grid<'a>>,
}

#[derive(Serialize)]
pub struct Grid<'a> {
    pub targets: Vec<&'a str>,
    pub rows: Vec<GridRow<'a>>,
}

#[derive(PartialEq, Serialize)]
pub struct GridRow<'a> {
    pub name: &'a str,
    /// `None` where no cell was tested.
    pub tiles: Vec<Option<Tile>>,
}

/// Sums up the cells at one row and column of a grid.
#[derive(PartialEq, Serialize)]
pub struct Tile {
    /// The worst among the cells.
    pub outcome: Outcome,
    /// Whether the worst is a pass that never opened a GPU.
    #[serde(skip)]
    pub is_unproven: bool,
    /// The outcome, the device, and `mixed` if some other cell passed.
    pub css_classes: String,
    /// Such as `pass`, `2 pass` or `1 of 2 fail`.
    pub headline: String,
    pub notes: Vec<String>,
}

/// What a tile shows of one cell.
#[derive(Serialize)]
pub struct CellLabel {
    outcome: Outcome,
    device: Device,
    /// The cell with the lowest rank sets the tile's style. That is the one with the worst outcome
    /// and, among equals, the device that is furthest from hardware.
    rank: (u8, u8),
    note: String,
    disputed: bool,
}

impl CellLabel {
    pub fn of(merged_cell: &CellResults) -> Self {
        let cell = merged_cell.cell;
        let stage = cell.stage.map(|stage| stage.to_string());
        let (tests, failed_tests) = (cell.details.tests.len(), cell.failed_tests().count());
        let note = match cell.outcome {
            _ if cell.passed_without_gpu() => "GPU unused".into(),
            _ if cell.passed_without_dispatch() => "no dispatch".into(),
            _ if failed_tests > 0 => format!("{failed_tests} of {}", counted(tests, "test")),
            Outcome::Pass => cell.device.to_string(),
            Outcome::Skip if cell.details.excluded => "excluded".into(),
            Outcome::Skip => "no GPU".into(),
            Outcome::Error => "harness".into(),
            Outcome::Partial => stage.map(|stage| format!("to {stage}")).unwrap_or_default(),
            _ => stage.into_iter().chain(cell.summary().status_code()).join(" "),
        };
        Self {
            outcome: cell.outcome,
            device: cell.device,
            rank: (cell.outcome.rank(), cell.device as u8),
            note,
            disputed: merged_cell.is_disputed(),
        }
    }
}

impl<'a> TargetGrids<'a> {
    /// The newest ROCm is at the top.
    pub fn of(merged_cells: &[CellResults<'a>]) -> Self {
        let across = column_axis(merged_cells);
        let mut labels: HashMap<_, Vec<CellLabel>> = HashMap::new();
        for merged_cell in merged_cells {
            let position =
                [Axis::Target, Axis::Rocm, across].map(|axis| merged_cell.cell.axes.name(axis));
            labels.entry(position).or_default().push(CellLabel::of(merged_cell));
        }
        let rocm_names = merged_cell::names(merged_cells, Axis::Rocm);
        let columns = merged_cell::names(merged_cells, across);
        let mut grids = Vec::new();
        for target in merged_cell::names(merged_cells, Axis::Target) {
            let mut rows = Vec::new();
            for &name in rocm_names.iter().rev() {
                let tiles = columns
                    .iter()
                    .map(|column| labels.remove(&[target, name, column]).map(Tile::of));
                rows.push(GridRow { name, tiles: tiles.collect() });
            }
            grids.push(Grid { targets: vec![target], rows });
        }
        Self { grids, columns: columns.iter().map(|name| across.heading(name)).collect() }
    }

    /// Targets whose grids are identical get one grid between them.
    pub fn merge_identical(self) -> Self {
        let mut grids: Vec<Grid> = Vec::new();
        for grid in self.grids {
            match grids.iter_mut().find(|earlier| earlier.rows == grid.rows) {
                Some(earlier) => earlier.targets.extend(grid.targets),
                None => grids.push(grid),
            }
        }
        Self { grids, ..self }
    }
}

/// LLVM or, where the matrix leaves that out, an axis that tells the cells apart.
pub fn column_axis(merged_cells: &[CellResults]) -> Axis {
    if merged_cells.is_empty() || merged_cell::is_stated(merged_cells, Axis::Llvm) {
        return Axis::Llvm;
    }
    let optional = merged_cell::axes(merged_cells).into_iter().filter(|axis| !axis.is_main());
    let mut preferred = [Axis::Gpu].into_iter().chain(optional);
    preferred.find(|axis| merged_cell::is_stated(merged_cells, *axis)).unwrap_or(Axis::Kernel)
}

impl Tile {
    fn of(mut labels: Vec<CellLabel>) -> Self {
        labels.sort_by_key(|label| label.rank);
        let CellLabel { outcome, device, .. } = labels[0];
        // If the worst cell did not pass, the notes leave out the cells that did.
        let noted = labels
            .iter()
            .filter(|label| outcome == Outcome::Pass || label.outcome != Outcome::Pass)
            .collect_vec();
        let mut notes = first_notes(&noted);
        if labels.iter().any(|label| label.disputed) {
            notes.push("results differ".into());
        }
        let mixed = if noted.len() < labels.len() { " mixed" } else { "" };
        let css_classes = format!("{outcome} {device}{mixed}");
        let is_unproven = outcome == Outcome::Pass && device == Device::None;
        Self { outcome, is_unproven, css_classes, headline: tile_headline(&labels, outcome), notes }
    }
}

fn tile_headline(labels: &[CellLabel], worst: Outcome) -> String {
    let outcomes = labels.iter().map(|label| label.outcome);
    let failures = outcomes.clone().filter(|outcome| outcome.is_failure()).collect_vec();
    let (word, count) = if failures.iter().all_equal() {
        (worst, outcomes.filter(|outcome| *outcome == worst).count())
    } else {
        // Failures of several kinds are counted together. "1 of 9 crash" would read as if eight passed.
        (Outcome::Fail, failures.len())
    };
    match labels.len() {
        1 => word.to_string(),
        all if all == count => format!("{all} {word}"),
        all => format!("{count} of {all} {word}"),
    }
}

fn first_notes(labels: &[&CellLabel]) -> Vec<String> {
    let notes = labels.iter().map(|label| &label.note).filter(|note| !note.is_empty());
    let mut notes = notes.unique().cloned().collect_vec();
    if notes.len() > NOTES_SHOWN {
        let hidden = notes.len() - NOTES_SHOWN;
        notes.truncate(NOTES_SHOWN);
        notes.push(format!("+{hidden} more"));
    }
    notes
}

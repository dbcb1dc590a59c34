//! The grids of a layout. The cells with the same row and column make one tile.
//!
//! `reports/templates/script/grid.js` makes tiles in the same way for other axes. A browser test
//! checks that the two agree.

use std::cmp::Ordering;
use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::layout::Layout;
use super::overview::{DISPUTED, warnings_of};
use crate::axis::{Axis, version};
use crate::results::merged_cell::{self, CellResults};
use crate::results::{Device, Outcome};
use crate::util::text::counted;

const NOTES_SHOWN: usize = 2;

#[derive(Serialize)]
pub struct Grids<'a> {
    /// The headings, such as `LLVM 19`.
    pub columns: Vec<String>,
    pub grids: Vec<Grid<'a>>,
    /// What goes between the captions of grids that are merged.
    #[serde(skip)]
    separator: &'static str,
}

#[derive(Serialize)]
pub struct Grid<'a> {
    pub caption: String,
    pub rows: Vec<GridRow<'a>>,
}

#[derive(PartialEq, Serialize)]
pub struct GridRow<'a> {
    pub name: &'a str,
    /// Such as `ROCm 6.1`.
    pub heading: String,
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
    /// The keys of the warnings that are about the cell.
    warnings: Vec<&'static str>,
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
            _ if cell.passed_with_warning() => format!("{}, warning", cell.device),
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
            warnings: warnings_of(merged_cell),
        }
    }
}

impl<'a> Grids<'a> {
    pub fn of(merged_cells: &[CellResults<'a>], layout: &Layout) -> Self {
        let mut tables: HashMap<_, HashMap<_, Vec<CellLabel>>> = HashMap::new();
        for merged_cell in merged_cells {
            let axes = &merged_cell.cell.axes;
            let position = [layout.rows, layout.columns].map(|axis| axes.name(axis));
            let table = tables.entry(layout.table_of(axes)).or_default();
            table.entry(position).or_default().push(CellLabel::of(merged_cell));
        }
        let mut row_names = merged_cell::names(merged_cells, layout.rows);
        if is_newest_first(layout.rows) {
            row_names.reverse();
        }
        let columns = merged_cell::names(merged_cells, layout.columns);
        let mut grids = Vec::new();
        for (names, mut labels) in tables.into_iter().sorted_by(|(a, _), (b, _)| compare(a, b)) {
            let rows = row_names.iter().map(|&name| {
                let tiles =
                    columns.iter().map(|column| labels.remove(&[name, column]).map(Tile::of));
                GridRow { name, heading: layout.rows.heading(name), tiles: tiles.collect() }
            });
            let mut headings =
                layout.tables.iter().zip(names).map(|(axis, name)| axis.heading(name));
            grids.push(Grid { caption: headings.join(", "), rows: rows.collect() });
        }
        Self {
            grids,
            columns: columns.iter().map(|name| layout.columns.heading(name)).collect(),
            separator: if layout.tables.len() > 1 { "; " } else { ", " },
        }
    }

    /// Grids that are identical become one, with all of their captions.
    pub fn merge_identical(self) -> Self {
        let mut grids: Vec<Grid> = Vec::new();
        for grid in self.grids {
            match grids.iter_mut().find(|earlier| earlier.rows == grid.rows) {
                Some(earlier) => earlier.caption.extend([self.separator, &grid.caption]),
                None => grids.push(grid),
            }
        }
        Self { grids, ..self }
    }
}

/// Whether the newest name on this axis is the top row.
pub fn is_newest_first(axis: Axis) -> bool {
    axis.release_kind().is_some() || axis == Axis::Driver
}

fn compare(names: &[&str], others: &[&str]) -> Ordering {
    let orders = names.iter().zip(others).map(|(name, other)| version::compare(name, other));
    orders.fold(Ordering::Equal, Ordering::then)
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
        if labels.iter().any(|label| label.warnings.contains(&DISPUTED)) {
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

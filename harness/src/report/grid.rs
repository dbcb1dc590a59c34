//! The ROCm × LLVM grid of each target, with the cells that share a place rolled up into a tile.
//!
//! `reports/templates/script/grid.js` rolls up in the same way for other axes, and a test in the
//! browser holds the two together.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use crate::axis::Axis;
use crate::results::standing::{self, Standing};
use crate::results::{Device, Outcome};

const NOTES_SHOWN: usize = 2;

#[derive(Serialize)]
pub struct Grids<'a> {
    /// The headings, such as `LLVM 19`.
    pub columns: Vec<String>,
    pub grids: Vec<Grid<'a>>,
}

#[derive(Serialize)]
pub struct Grid<'a> {
    pub targets: Vec<&'a str>,
    pub rows: Vec<Row<'a>>,
}

#[derive(PartialEq, Serialize)]
pub struct Row<'a> {
    pub name: &'a str,
    /// `None` is untested.
    pub tiles: Vec<Option<Tile>>,
}

#[derive(PartialEq, Serialize)]
pub struct Tile {
    /// The worst among the cells.
    pub outcome: Outcome,
    /// Its style sheet classes: the outcome, the device, and `mixed` if some other cell passed.
    pub look: String,
    /// Such as `pass`, `2 pass` or `1 of 2 fail`.
    pub head: String,
    pub notes: Vec<String>,
}

/// What one cell adds to a tile.
#[derive(Serialize)]
pub struct Mark {
    outcome: Outcome,
    device: Device,
    /// The lowest decides how the tile looks: the worst outcome, on the least real device.
    rank: (u8, u8),
    note: String,
    disputed: bool,
}

impl Mark {
    pub fn of(standing: &Standing) -> Self {
        let cell = standing.cell;
        let stage = cell.stage.map(|stage| stage.to_string());
        let note = match cell.outcome {
            Outcome::Pass if cell.device == Device::None => cell.device.phrase().into(),
            Outcome::Pass => cell.device.to_string(),
            Outcome::Skip if cell.details.excluded => "excluded".into(),
            Outcome::Skip => "no GPU".into(),
            Outcome::Error => "harness".into(),
            Outcome::Partial => stage.map(|stage| format!("to {stage}")).unwrap_or_default(),
            _ => stage.into_iter().chain(cell.brief().status_code()).join(" "),
        };
        Self {
            outcome: cell.outcome,
            device: cell.device,
            rank: (cell.outcome.rank(), cell.device as u8),
            note,
            disputed: standing.is_disputed(),
        }
    }
}

impl<'a> Grids<'a> {
    /// The newest ROCm is at the top.
    pub fn of(standings: &[Standing<'a>]) -> Self {
        let across = column_axis(standings);
        let mut marks: HashMap<_, Vec<Mark>> = HashMap::new();
        for standing in standings {
            let place = [Axis::Target, Axis::Rocm, across].map(|a| standing.cell.axes.name(a));
            marks.entry(place).or_default().push(Mark::of(standing));
        }
        let (rocm, columns) =
            (standing::names(standings, Axis::Rocm), standing::names(standings, across));
        let grids = standing::names(standings, Axis::Target).into_iter().map(|target| {
            let rows = rocm.iter().rev().map(|&name| {
                let tiles =
                    columns.iter().map(|column| marks.remove(&[target, name, column]).map(roll_up));
                Row { name, tiles: tiles.collect() }
            });
            Grid { targets: vec![target], rows: rows.collect() }
        });
        Self {
            grids: grids.collect(),
            columns: columns.iter().map(|name| across.heading(name)).collect(),
        }
    }

    /// Shows once the grid that several targets share.
    pub fn folded(self) -> Self {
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
pub fn column_axis(standings: &[Standing]) -> Axis {
    if standings.is_empty() || standing::is_stated(standings, Axis::Llvm) {
        return Axis::Llvm;
    }
    let mut preferred = [Axis::Gpu].into_iter().chain(Axis::all().filter(|axis| !axis.is_main()));
    preferred.find(|axis| standing::is_stated(standings, *axis)).unwrap_or(Axis::Kernel)
}

fn roll_up(mut marks: Vec<Mark>) -> Tile {
    marks.sort_by_key(|mark| mark.rank);
    let Mark { outcome, device, .. } = marks[0];
    // Beside other failures, "1 of 9 crash" would read as if eight had passed.
    let kinds = marks.iter().map(|mark| mark.outcome).filter(|it| it.is_failure()).counts();
    let (word, alike) = match kinds.len() {
        0 | 1 => (outcome, marks.iter().filter(|mark| mark.outcome == outcome).count()),
        _ => (Outcome::Fail, kinds.values().sum()),
    };
    let head = match marks.len() {
        1 => word.to_string(),
        all if all == alike => format!("{all} {word}"),
        all => format!("{alike} of {all} {word}"),
    };
    let is_minor = |mark: &&Mark| mark.outcome == Outcome::Pass && outcome != Outcome::Pass;
    let notes = marks.iter().filter(|mark| !is_minor(mark) && !mark.note.is_empty());
    let mut notes = notes.map(|mark| mark.note.clone()).unique().collect_vec();
    if notes.len() > NOTES_SHOWN {
        let rest = notes.drain(NOTES_SHOWN..).count();
        notes.push(format!("+{rest} more"));
    }
    if marks.iter().any(|mark| mark.disputed) {
        notes.push("results differ".into());
    }
    let mixed = if marks.iter().any(|mark| is_minor(&mark)) { " mixed" } else { "" };
    Tile { outcome, look: format!("{outcome} {device}{mixed}"), head, notes }
}

//! How each cell ended on each of several nights.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::overview::{OutcomeCount, totals};
use crate::results::{Cell, CellSummary, Device, Outcome, Results, merged_cell};

/// The page shows a cell's nights in one row, and this many fit on a phone.
pub const MAX_NIGHTS: usize = 30;

/// Empty unless there are at least two nights.
#[derive(Default)]
pub struct NightlyHistory {
    pub nights: Vec<NightTotals>,
    results_by_id: HashMap<String, Vec<Option<NightResult>>>,
}

#[derive(Serialize)]
pub struct NightTotals {
    pub name: String,
    /// False for the first night, which has none before it.
    is_compared: bool,
    pub totals: Vec<OutcomeCount>,
}

/// How one cell ended on one night.
#[derive(Clone, Serialize)]
pub struct NightResult {
    outcome: Outcome,
    device: Device,
    text: String,
    /// Whether this verdict differs from the one before it.
    turned: bool,
}

impl NightlyHistory {
    pub fn of(nights: &[Results], names: &[String]) -> Self {
        let mut history = Self::default();
        if nights.len() < 2 {
            return history;
        }
        let first = nights.len().saturating_sub(MAX_NIGHTS);
        let nights = &nights[first..];
        let mut last_verdicts: HashMap<&str, &Cell> = HashMap::new();
        for (index, night) in nights.iter().enumerate() {
            let merged_cells = merged_cell::of(&night.cells);
            for cell in merged_cells.iter().map(|merged_cell| merged_cell.cell) {
                let mut turned = false;
                if cell.outcome.is_verdict() {
                    let before = last_verdicts.insert(&cell.id, cell);
                    turned = before.is_some_and(|before| !is_unchanged(before, cell));
                }
                let results = history
                    .results_by_id
                    .entry(cell.id.clone())
                    .or_insert_with(|| vec![None; nights.len()]);
                results[index] = Some(NightResult::new(&cell.summary(), turned));
            }
            history.nights.push(NightTotals {
                name: names[first + index].clone(),
                is_compared: first + index > 0,
                totals: totals(&merged_cells),
            });
        }
        history
    }

    /// An entry for each night, or `None` where the night lacks the cell.
    pub fn results_of(&self, id: &str) -> &[Option<NightResult>] {
        self.results_by_id.get(id).map_or(&[], Vec::as_slice)
    }
}

impl NightResult {
    fn new(cell_summary: &CellSummary, turned: bool) -> Self {
        Self {
            outcome: cell_summary.outcome,
            device: cell_summary.device,
            text: cell_summary.to_string(),
            turned,
        }
    }
}

fn is_unchanged(before: &Cell, now: &Cell) -> bool {
    before.agrees_with(now) && before.passed_without_gpu() == now.passed_without_gpu()
}

/// A name of its own for each night, even if two started in the same minute.
pub fn night_names(nights: &[Results]) -> Vec<String> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let name = |(night, number): (&Results, usize)| {
        let name = night.run.started.map_or_else(|| format!("run {number}"), format_time);
        match *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} ({count})"),
        }
    };
    nights.iter().zip(1..).map(name).collect()
}

pub fn format_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

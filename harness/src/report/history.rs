//! How each cell ended on each of several nights.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::overview::{Total, totals};
use crate::results::{Brief, Cell, Device, Outcome, Results, standing};

/// As many as fit in a strip on a phone.
const MAX_NIGHTS: usize = 30;

/// Empty unless there are at least two nights.
#[derive(Default)]
pub struct History {
    pub nights: Vec<Night>,
    strips: HashMap<String, Vec<Option<Entry>>>,
}

#[derive(Serialize)]
pub struct Night {
    pub name: String,
    pub totals: Vec<Total>,
}

#[derive(Clone, Serialize)]
pub struct Entry {
    outcome: Outcome,
    device: Device,
    text: String,
    /// Whether this verdict differs from the one before it.
    turned: bool,
}

impl History {
    pub fn of(nights: &[Results]) -> Self {
        let mut history = Self::default();
        if nights.len() < 2 {
            return history;
        }
        let nights = &nights[nights.len().saturating_sub(MAX_NIGHTS)..];
        let mut verdicts: HashMap<&str, &Cell> = HashMap::new();
        for (index, night) in nights.iter().enumerate() {
            let standings = standing::of(&night.cells);
            for cell in standings.iter().map(|standing| standing.cell) {
                let before = cell.outcome.is_verdict().then(|| verdicts.insert(&cell.id, cell));
                let turned = before.flatten().is_some_and(|before| !before.ends_like(cell));
                let strip = history.strips.entry(cell.id.clone());
                strip.or_insert_with(|| vec![None; nights.len()])[index] =
                    Some(Entry::new(&cell.brief(), turned));
            }
            let name = night.run.started.map_or_else(|| format!("run {}", index + 1), minute);
            history.nights.push(Night { name, totals: totals(&standings) });
        }
        history
    }

    /// An entry for each night, or `None` where the night lacks the cell.
    pub fn strip(&self, id: &str) -> &[Option<Entry>] {
        self.strips.get(id).map_or(&[], Vec::as_slice)
    }
}

impl Entry {
    fn new(brief: &Brief, turned: bool) -> Self {
        Self { outcome: brief.outcome, device: brief.device, text: brief.to_string(), turned }
    }
}

pub fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

//! Which cells `--rerun-failed` runs, and which earlier results it keeps.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};

use super::journal;
use super::output::{is_in, read_baseline};
use crate::matrix::PlannedCell;
use crate::results::{self, Cell, Outcome, Results, Run, Shard};
use crate::util::exit::bad_input;

pub struct Rerun {
    pub earlier: Results,
    /// Whether the rerun writes to the folder that it read. It must then keep the passes there.
    pub is_in_place: bool,
    /// When a rerun is resumed, the ids that it set out to run. They cannot be taken from `earlier`
    /// again, because the rerun may have changed those results.
    resumed_ids: Option<HashSet<String>>,
}

impl Rerun {
    pub fn open(path: &Path, out: &Path, resume: bool) -> Result<Self> {
        let is_in_place = is_in(out, path);
        let rerun = Self { earlier: results::read(path)?, is_in_place, resumed_ids: None };
        if !is_in_place {
            return Ok(rerun);
        }
        let journal_path = out.join(results::JOURNAL);
        let Some(journal) = journal::read(&journal_path)? else { return Ok(rerun) };
        if let Some(ids) = journal.rerun_ids {
            return Ok(Self { resumed_ids: resume.then(|| HashSet::from_iter(ids)), ..rerun });
        }
        if resume {
            // Earlier releases stored no ids, and took the failures of the last complete results.
            let last_complete = read_baseline(out, path)?;
            if last_complete.cells.iter().any(went_wrong) {
                return Ok(Self { earlier: last_complete, ..rerun });
            }
        }
        ensure!(
            !are_newer(&journal.cells, &rerun.earlier.cells),
            bad_input(format_args!(
                "the last run here was killed, and its results are only in {}; repeat that \
                 run with --resume, or remove the file",
                journal_path.display()
            ))
        );
        Ok(rerun)
    }

    /// Keeps the cells that went wrong and, in place, those that an interrupted run never reached.
    pub fn narrow(&self, cells: &mut Vec<PlannedCell>) -> Result<()> {
        if let Some(ids) = &self.resumed_ids {
            cells.retain(|cell| ids.contains(&cell.axes.id()));
            ensure!(!cells.is_empty(), from_another_plan());
            return Ok(());
        }
        let Results { run, cells: earlier, .. } = &self.earlier;
        let failed: HashSet<_> =
            earlier.iter().filter(|it| went_wrong(it)).map(|it| &it.axes).collect();
        let has_failure = cells.iter().any(|cell| failed.contains(&cell.axes));
        ensure!(has_failure || failed.is_empty(), from_another_plan());
        let reached: HashSet<_> = earlier.iter().map(|cell| &cell.axes).collect();
        let fills_gaps = self.is_in_place && !run.complete;
        cells.retain(|PlannedCell { axes, .. }| {
            let was_never_reached = !reached.contains(axes) && !run.may_leave_out(axes);
            failed.contains(axes) || (fills_gaps && was_never_reached)
        });
        Ok(())
    }

    /// Whether the cells all come from this shard, and so must not be split into shards again.
    pub fn is_within(&self, shard: Shard) -> bool {
        self.resumed_ids.is_some() || self.earlier.run.shard == Some(shard)
    }
}

/// Each new cell replaces the old one with its id, or is added at the end. The results keep their
/// shard and axis flags, since they still cover what they covered before the rerun.
pub fn updated(old: Results, new: Results) -> Results {
    let Results { run: earlier, mut cells, .. } = old;
    let places: HashMap<_, _> = cells.iter().map(|cell| cell.id.clone()).zip(0..).collect();
    for cell in new.cells {
        match places.get(&cell.id) {
            Some(&place) => cells[place] = cell,
            None => cells.push(cell),
        }
    }
    let mut unfinished = earlier.unfinished;
    for cell in &cells {
        unfinished.remove(&cell.id);
    }
    unfinished.extend(new.run.unfinished);
    let run = Run {
        complete: new.run.complete && unfinished.is_empty(),
        unfinished,
        plan: earlier.plan,
        shard: earlier.shard,
        selected: earlier.selected,
        selected_by_each: earlier.selected_by_each,
        failures_only: earlier.failures_only,
        ..new.run
    };
    Results { format: new.format, run, cells }
}

fn went_wrong(cell: &Cell) -> bool {
    cell.outcome.is_failure() || matches!(cell.outcome, Outcome::Flaky | Outcome::Error)
}

fn are_newer(cells: &[Cell], others: &[Cell]) -> bool {
    let newest = |cells: &[Cell]| cells.iter().filter_map(|cell| cell.details.finished).max();
    newest(cells).zip(newest(others)).is_some_and(|(own, other)| own > other)
}

fn from_another_plan() -> anyhow::Error {
    bad_input("none of the earlier failures is in this plan; give the matrix and flags of that run")
}

//! Results as people and other programs read them. Nothing here starts a process or opens a file.

pub mod advice;
pub mod annotations;
mod audit;
pub mod badge;
mod causes;
pub mod csv;
mod findings;
mod grid;
mod history;
pub mod junit;
mod layout;
pub mod markdown;
mod overview;
pub mod page;
mod prose;
pub mod redact;
mod scope;
mod terminal;
mod test_list;

use anyhow::Result;

pub use self::audit::ShownAudit;
use self::history::{MAX_NIGHTS, NightlyHistory, night_names};
use self::layout::Layout;
pub use self::layout::LayoutFlags;
pub use self::overview::{incomplete_notice, unused_gpu_notice};
pub use self::terminal::{changes, summary};
use crate::results::diff::{self, Diff};
use crate::results::{Results, merge, merged_cell, table_size};

/// What every format starts from: the merged results, what changed, and their history.
pub struct Report {
    pub results: Results,
    layout: Layout,
    /// Each night against those before it, and then the last night against the baseline. The last
    /// of these is the main one.
    comparisons: Vec<Comparison>,
    history: NightlyHistory,
}

struct Comparison {
    /// The night's name, or `baseline`.
    key: String,
    /// The words that complete "What changed".
    when: String,
    diff: Diff,
}

impl Report {
    pub fn new(runs: Vec<Results>, baseline: Option<&Results>, layout: LayoutFlags) -> Self {
        let run = merge::merged_run(&runs);
        let nights = merge::nights(runs);
        let names = night_names(&nights);
        let history = NightlyHistory::of(&nights, &names);
        let since_baseline = baseline.zip(nights.last()).map(|(old, new)| Comparison {
            key: "baseline".into(),
            when: "since the baseline".into(),
            diff: diff::between(old, new),
        });

        let mut comparisons = Vec::new();
        let mut so_far: Option<Results> = None;
        for (later_nights, (night, key)) in
            (0..nights.len()).rev().zip(nights.into_iter().zip(names))
        {
            if let Some(earlier) = so_far.as_ref().filter(|_| later_nights < MAX_NIGHTS) {
                let when = match later_nights {
                    0 => "since the run before".into(),
                    _ => format!("on {key}"),
                };
                comparisons.push(Comparison { key, when, diff: diff::between(earlier, &night) });
            }
            let both = so_far.into_iter().chain([night]).collect();
            so_far = Some(if later_nights == 0 { merge(both) } else { merge::in_any_order(both) });
        }
        comparisons.extend(since_baseline);

        let results = Results { run, ..so_far.unwrap_or_else(|| merge(Vec::new())) };
        let layout = Layout::choose(&merged_cell::of(&results.cells), layout);
        Self { results, layout, comparisons, history }
    }

    /// Refuses cells that are so scattered that the grids would be almost all empty.
    pub fn check_size(&self) -> Result<()> {
        let Layout { rows, columns, tables } = &self.layout;
        table_size::check_layout(&self.results.cells, [*rows, *columns], tables)
    }
}

/// The HTML page for these runs, redacted so that it can be published.
pub fn html(runs: &[Results], baseline: Option<&Results>, layout: LayoutFlags) -> Result<String> {
    let mut runs = runs.to_vec();
    let mut baseline = baseline.cloned();
    runs.iter_mut().chain(&mut baseline).for_each(redact::redact);
    page::render(&Report::new(runs, baseline.as_ref(), layout))
}

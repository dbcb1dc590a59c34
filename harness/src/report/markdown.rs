//! A report that is short enough to paste into an issue or a job summary.

use itertools::Itertools;

use super::advice::ShownSets;
use super::causes::{self, CauseGroup};
use super::findings::{FindingList, ListedFinding};
use super::grid::{Grid, Grids, Tile};
use super::overview::{headline, notices, pass_devices, test_headline, title};
use super::test_list::{ListedTest, TestList, changed_tests};
use super::{Comparison, Report, ShownAudit, advice, prose};
use crate::axis::Axis;
use crate::results::diff::{self, Change, Diff};
use crate::results::recommend::{RecommendOptions, recommend};
use crate::results::{Outcome, Results, merged_cell};
use crate::util::text::{escape, shortened};

/// Together these stay under GitHub's limit of 65,536 characters for a comment.
const ADVICE_BYTES: usize = 3_000;
const BYTES_PER_KIND_OF_CHANGE: usize = 3_000;
const GRID_BYTES: usize = 17_000;
const FINDING_BYTES: usize = 3_000;
const PARTIAL_BYTES: usize = 4_000;
const TEST_BYTES: usize = 6_000;
const CAUSE_BYTES: usize = 10_000;
const QUOTED_CHARACTERS: usize = 400;
const CHANGED_TESTS_LISTED: usize = 5;

pub fn render(report: &Report) -> String {
    let results = &report.results;
    let merged_cells = merged_cell::of(&results.cells);
    let mut blocks = vec![
        format!("## {}", title(&merged_cells)),
        format!(
            "**{}.** {}",
            headline(&merged_cells),
            pass_devices(&merged_cells).unwrap_or_default()
        ),
    ];
    blocks.extend(test_headline(&merged_cells).map(|line| format!("{line}.")));
    let shared = report.layout.shared_names(&merged_cells);
    blocks.extend(shared.map(|names| format!("Every cell has {}.", excerpt(&names))));
    blocks.extend(
        notices(&results.run, &merged_cells).iter().map(|notice| format!("> {}", notice.text)),
    );

    blocks.extend(match &results.run.audit {
        Some(audit) => ShownAudit::of(audit).markdown(),
        None => what_works(results),
    });
    if let Some(Comparison { when, diff, .. }) = report.comparisons.last() {
        blocks.push(format!("### What changed {when}"));
        blocks.extend(changes(diff));
    }

    let Grids { columns, grids, .. } = Grids::of(&merged_cells, &report.layout).merge_identical();
    let tables = grids.iter().map(|grid| table(grid, report.layout.rows, &columns));
    blocks.push(fit_within(GRID_BYTES, tables));

    let groups = causes::groups(&merged_cells).into_iter();
    let (partial, failed): (Vec<_>, Vec<_>) = groups.partition(|group| group.id == causes::PARTIAL);
    if !failed.is_empty() {
        blocks.push("### Failures by cause".into());
        blocks.push(fit_within(CAUSE_BYTES, failed.iter().map(cause)));
    }
    for group in partial {
        blocks.push("### Why cells are partial".into());
        blocks.push(excerpt(&group.size_and_scope()));
        let reasons =
            group.outline().into_iter().map(|(line, _)| format!("- {}\n", excerpt(&line)));
        blocks.push(fit_within(PARTIAL_BYTES, reasons));
    }
    if let Some(FindingList { listed, unlisted }) = FindingList::of(&merged_cells) {
        blocks.push(format!("### {}", FindingList::TITLE));
        blocks.push(fit_first(FINDING_BYTES, listed.iter().map(finding), listed.len() + unlisted));
    }
    if let Some(TestList { listed, unlisted }) = TestList::of(&merged_cells) {
        blocks.push(format!("### {}", TestList::TITLE));
        blocks.push(fit_first(TEST_BYTES, listed.iter().map(test), listed.len() + unlisted));
    }
    blocks.iter().map(|block| block.trim_end()).join("\n\n") + "\n"
}

fn what_works(results: &Results) -> Vec<String> {
    let all = recommend(&results.cells.iter().collect_vec(), &RecommendOptions::default());
    let list = |lines: Vec<String>| {
        fit_within(ADVICE_BYTES, lines.iter().map(|line| format!("- {}\n", escape::markdown(line))))
    };
    let mut sentences = advice::sentences(&all, &all.overall);
    if !all.overall.devices.is_empty() {
        sentences.push(format!("This was shown {}.", advice::evidence(&all.overall.devices)));
    }
    let mut blocks = vec!["### What works on every target".into(), list(sentences)];
    let targets = ShownSets::by_target(&all);
    if targets.len() > 1 {
        let lines = targets.iter().map(|(name, sets)| format!("{name}: {sets}"));
        blocks.extend(["### What works on each target".into(), list(lines.collect())]);
    }
    blocks
}

/// As many of the parts as fit, and a count of the rest.
fn fit_within(bytes: usize, parts: impl ExactSizeIterator<Item = String>) -> String {
    let count = parts.len();
    fit_first(bytes, parts, count)
}

/// `parts` are the first of `count`.
fn fit_first(bytes: usize, parts: impl Iterator<Item = String>, mut count: usize) -> String {
    let mut fitting = String::new();
    for part in parts {
        if fitting.len() + part.len() > bytes {
            break;
        }
        fitting += &part;
        count -= 1;
    }
    match count {
        0 => fitting,
        _ => format!("{}\n\n{count} more in the HTML report.", fitting.trim_end()),
    }
}

fn changes(diff: &Diff) -> Vec<String> {
    let item = |change: &Change| {
        let differences = change.differences.iter().map(|difference| format!("; {difference}"));
        let line = format!("{}: {}{}", change.axes, change.transition(), differences.format(""));
        let tests = changed_tests(change, CHANGED_TESTS_LISTED).into_iter();
        let tests = tests.map(|line| format!("  - {}\n", excerpt(&line)));
        format!("- {}\n{}", excerpt(&line), tests.format(""))
    };
    let mut lists = Vec::new();
    for (kind, changes) in diff.lists() {
        let items = fit_within(BYTES_PER_KIND_OF_CHANGE, changes.iter().map(item));
        lists.push(format!("**{} ({})**\n\n{items}", kind.title(), diff::describe_size(changes)));
    }
    if lists.is_empty() {
        lists.push("Nothing.".into());
    }
    lists
}

fn table(grid: &Grid, row_axis: Axis, columns: &[String]) -> String {
    let headings =
        columns.iter().map(|heading| format!(" {} |", escape::markdown(heading))).join("");
    let rows = grid.rows.iter().map(|row| {
        let tiles = row.tiles.iter().map(|cell| cell.as_ref().map_or("untested".into(), tile));
        format!("| **{}** | {} |\n", escape::markdown(row.name), tiles.format(" | "))
    });
    format!(
        "### {}\n\n| {} |{headings}\n|---|{}\n{}\n",
        escape::markdown(&grid.caption),
        escape::markdown(row_axis.title()),
        "---|".repeat(columns.len()),
        rows.format("")
    )
}

fn tile(tile: &Tile) -> String {
    let symbol = match tile.outcome {
        Outcome::Pass if tile.is_unproven => "⚪",
        Outcome::Pass => "✅",
        Outcome::Partial => "🔹",
        Outcome::Flaky => "🟡",
        Outcome::Fail | Outcome::Crash | Outcome::Timeout => "❌",
        Outcome::Skip => "➖",
        Outcome::Error => "⚠️",
    };
    let notes =
        if tile.notes.is_empty() { String::new() } else { format!(" ({})", tile.notes.join(", ")) };
    format!("{symbol} {}{notes}", tile.headline)
}

fn cause(group: &CauseGroup) -> String {
    let mut item =
        format!("- **{}**: {}\n", escape::markdown(group.id), excerpt(&group.size_and_scope()));
    for (example, details) in group.outline() {
        item += &format!("  - {}\n", excerpt(&example));
        item.extend(details.iter().map(|detail| format!("    - {}\n", excerpt(detail))));
    }
    item
}

fn finding(ListedFinding { finding, cell, others, .. }: &ListedFinding) -> String {
    let what = excerpt(&format!("{cell}: {}", finding.message));
    let places = finding.lines.iter().map(|(label, text)| format!("{label} `{text}`"));
    let details = places.chain(others.clone()).map(|line| format!("  - {}\n", excerpt(&line)));
    format!("- **{}**: {what}\n{}", excerpt(&finding.title), details.format(""))
}

fn test(test: &ListedTest) -> String {
    let message = test.message.as_ref().map(|message| format!("  - {}\n", excerpt(message)));
    format!(
        "- **{}**: {}\n{}",
        excerpt(test.name),
        excerpt(&test.result),
        message.unwrap_or_default()
    )
}

/// Escapes a line, and cuts it short if it is long.
fn excerpt(line: &str) -> String {
    prose::markdown(&shortened(line, QUOTED_CHARACTERS))
}

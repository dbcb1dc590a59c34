//! A report that is short enough to paste into an issue or a job summary.

use itertools::Itertools;

use super::causes::{self, CauseGroup};
use super::grid::{Grid, TargetGrids, Tile};
use super::overview::{headline, notices, pass_devices, test_headline};
use super::test_list::{ListedTest, TestList, changed_tests};
use super::{Report, advice};
use crate::results::diff::{self, Change, Diff};
use crate::results::recommend::{RecommendOptions, recommend};
use crate::results::{Outcome, merged_cell};
use crate::util::text::{escape, shortened};

/// Together these stay under GitHub's limit of 65,536 characters for a comment.
const ADVICE_BYTES: usize = 3_000;
const BYTES_PER_KIND_OF_CHANGE: usize = 3_000;
const GRID_BYTES: usize = 24_000;
const TEST_BYTES: usize = 8_000;
const CAUSE_BYTES: usize = 12_000;
const QUOTED_CHARACTERS: usize = 400;
const CHANGED_TESTS_LISTED: usize = 5;

pub fn render(report: &Report) -> String {
    let results = &report.results;
    let merged_cells = merged_cell::of(&results.cells);
    let mut blocks = vec![
        "## ROCm × LLVM compatibility".to_owned(),
        format!(
            "**{}.** {}",
            headline(&merged_cells),
            pass_devices(&merged_cells).unwrap_or_default()
        ),
    ];
    blocks.extend(test_headline(&merged_cells).map(|line| format!("{line}.")));
    blocks.extend(notices(&results.run, &merged_cells).iter().map(|notice| format!("> {notice}")));

    let all = recommend(&results.cells.iter().collect_vec(), &RecommendOptions::default());
    let sentences = advice::sentences(&all, &all.overall).into_iter();
    blocks.push("### What works on every target".into());
    blocks.push(fit_within(
        ADVICE_BYTES,
        sentences.map(|line| format!("- {}\n", escape::markdown(&line))),
    ));

    if let Some(diff) = &report.diff {
        blocks.push(format!("### What changed since {}", report.compared_with()));
        blocks.extend(changes(diff));
    }

    let TargetGrids { columns, grids } = TargetGrids::of(&merged_cells).merge_identical();
    blocks.push(fit_within(GRID_BYTES, grids.iter().map(|grid| table(grid, &columns))));

    let groups = causes::groups(&merged_cells);
    if !groups.is_empty() {
        blocks.push("### Failures by cause".into());
        blocks.push(fit_within(CAUSE_BYTES, groups.iter().map(cause)));
    }
    if let Some(TestList { listed, unlisted }) = TestList::of(&merged_cells) {
        blocks.push(format!("### {}", TestList::TITLE));
        blocks.push(fit_first(TEST_BYTES, listed.iter().map(test), listed.len() + unlisted));
    }
    blocks.iter().map(|block| block.trim_end()).join("\n\n") + "\n"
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

fn table(grid: &Grid, columns: &[String]) -> String {
    let headings =
        columns.iter().map(|heading| format!(" {} |", escape::markdown(heading))).join("");
    let rows = grid.rows.iter().map(|row| {
        let tiles = row.tiles.iter().map(|cell| cell.as_ref().map_or("untested".into(), tile));
        format!("| **{}** | {} |\n", escape::markdown(row.name), tiles.format(" | "))
    });
    format!(
        "### {}\n\n| ROCm |{headings}\n|---|{}\n{}\n",
        escape::markdown(&grid.targets.join(", ")),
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

fn test(test: &ListedTest) -> String {
    let message = test.message.map(|message| format!("  - {}\n", excerpt(message)));
    format!(
        "- **{}**: {}\n{}",
        excerpt(test.name),
        excerpt(&test.result),
        message.unwrap_or_default()
    )
}

/// Escapes a line, and cuts it short if it is long.
fn excerpt(line: &str) -> String {
    escape::markdown(&shortened(line, QUOTED_CHARACTERS))
}

//! The grids, totals, causes and changes as a terminal shows them.

use console::{Style, measure_text_width, style};
use itertools::Itertools;

use super::causes::{self, CauseGroup};
use super::findings::{FindingList, ListedFinding};
use super::grid::{Grid, Grids, Tile};
use super::layout::{Layout, LayoutFlags};
use super::overview::{headline, notices, pass_devices, test_headline};
use super::test_list::{TestList, change_details};
use crate::results::diff::{self, ChangeKind, Diff};
use crate::results::{Outcome, Results, merged_cell};
use crate::util::text::printable;

/// Columns beyond this width continue in another grid below.
const MAX_WIDTH: usize = 120;
const GUTTER: usize = 3;
const CHANGED_TESTS_LISTED: usize = 20;

/// The lines of one tile or heading.
struct TextBlock {
    lines: Vec<String>,
    style: Style,
}

pub fn summary(results: &Results, layout: LayoutFlags) -> String {
    let merged_cells = merged_cell::of(&results.cells);
    let layout = Layout::choose(&merged_cells, layout);
    let Grids { columns, grids, .. } = Grids::of(&merged_cells, &layout).merge_identical();
    let mut paragraphs = grids.iter().flat_map(|grid| draw(grid, &columns)).collect_vec();
    paragraphs.extend(causes::groups(&merged_cells).iter().map(cause));
    paragraphs.extend(FindingList::of(&merged_cells).as_ref().map(findings));
    paragraphs.extend(TestList::of(&merged_cells).as_ref().map(tests));
    let mut closing = vec![style(headline(&merged_cells)).bold().to_string()];
    closing.extend(test_headline(&merged_cells));
    let shared = layout.shared_names(&merged_cells);
    closing.extend(shared.map(|names| format!("Every cell has {}.", printable(&names))));
    closing.extend(pass_devices(&merged_cells));
    closing.extend(notices(&results.run, &merged_cells).into_iter().map(|notice| notice.text));
    paragraphs.push(closing);
    join(&paragraphs)
}

pub fn changes(diff: &Diff) -> String {
    let mut paragraphs = Vec::new();
    for (kind, changes) in diff.lists() {
        let title = style(format!("{} ({})", kind.title(), diff::describe_size(changes))).bold();
        let title = if kind == ChangeKind::Fixes { title.green() } else { title.red() };
        let mut lines = vec![title.to_string()];
        for change in changes {
            let differences = change.differences.iter().map(ToString::to_string);
            lines.push(indented(1, &format!("{}: {}", change.id, change.transition())));
            let more = change_details(change, CHANGED_TESTS_LISTED).into_iter().chain(differences);
            lines.extend(more.map(|line| indented(3, &line)));
        }
        paragraphs.push(lines);
    }
    if paragraphs.is_empty() { "No changes.\n".into() } else { join(&paragraphs) }
}

fn join(paragraphs: &[Vec<String>]) -> String {
    paragraphs.iter().map(|lines| lines.join("\n")).join("\n\n") + "\n"
}

fn indented(depth: usize, text: &str) -> String {
    "  ".repeat(depth) + &printable(text)
}

fn cause(group: &CauseGroup) -> Vec<String> {
    let title = style(printable(group.id)).bold();
    let mut lines = vec![format!("{title}: {}", printable(&group.size_and_scope()))];
    for (example, details) in group.outline() {
        lines.push(indented(1, &example));
        lines.extend(details.iter().map(|detail| indented(2, detail)));
    }
    lines
}

fn findings(list: &FindingList) -> Vec<String> {
    let mut lines = vec![style(FindingList::TITLE).bold().to_string()];
    for ListedFinding { finding, cell, others, .. } in &list.listed {
        lines.push(indented(1, &format!("{cell}: {}: {}", finding.title, finding.message)));
        let places = finding.lines.iter().map(|(label, text)| format!("{label:5} {text}"));
        lines.extend(places.chain(others.clone()).map(|line| indented(2, &line)));
    }
    if list.unlisted > 0 {
        lines.push(indented(1, &format!("and {} more", list.unlisted)));
    }
    lines
}

fn tests(list: &TestList) -> Vec<String> {
    let mut lines = vec![style(TestList::TITLE).bold().to_string()];
    for test in &list.listed {
        lines.push(indented(1, &format!("{}: {}", test.name, test.result)));
        lines.extend(test.message.iter().map(|message| indented(2, message)));
    }
    if list.unlisted > 0 {
        lines.push(indented(1, &format!("and {} more", list.unlisted)));
    }
    lines
}

/// A grid that is too wide is split into bands of columns, each of which is one paragraph.
fn draw(grid: &Grid, columns: &[String]) -> Vec<Vec<String>> {
    let heading =
        |text: &str| TextBlock { lines: vec![printable(text).into()], style: Style::new().bold() };
    let labels = grid.rows.iter().map(|row| heading(&row.heading));
    let labels = [heading("")].into_iter().chain(labels).collect_vec();
    let columns = columns.iter().enumerate().map(|(index, name)| {
        let tiles = grid.rows.iter().map(|row| tile(row.tiles[index].as_ref()));
        [heading(name)].into_iter().chain(tiles).collect_vec()
    });
    let columns = columns.collect_vec();
    let widest = columns.iter().map(|column| width(column)).max().unwrap_or(GUTTER);
    let per_band = (MAX_WIDTH.saturating_sub(width(&labels)) / widest).max(1);
    let title = style(printable(&grid.caption).into_owned()).bold().underlined().to_string();
    let bands = columns.chunks(per_band).map(|band| {
        let band = [&labels].into_iter().chain(band).collect_vec();
        let rows = (0..labels.len()).flat_map(|row| side_by_side(&band, row));
        [title.clone()].into_iter().chain(rows).collect()
    });
    bands.collect()
}

fn side_by_side(columns: &[&Vec<TextBlock>], row: usize) -> Vec<String> {
    let height = columns.iter().map(|column| column[row].lines.len()).max().unwrap_or(0);
    let line = |number: usize| {
        let mut parts = columns.iter().map(|column| {
            let text = column[row].lines.get(number).map_or("", String::as_str);
            let padding = " ".repeat(width(column) - measure_text_width(text));
            format!("{}{padding}", column[row].style.apply_to(text))
        });
        parts.join("").trim_end().to_owned()
    };
    (0..height).map(line).collect()
}

fn width(column: &[TextBlock]) -> usize {
    let lines = column.iter().flat_map(|block| &block.lines);
    lines.map(|line| measure_text_width(line)).max().unwrap_or(0) + GUTTER
}

fn tile(tile: Option<&Tile>) -> TextBlock {
    let Some(tile) = tile else {
        return TextBlock { lines: vec!["untested".into()], style: Style::new().dim() };
    };
    let style = match tile.outcome {
        Outcome::Pass if tile.is_unproven => Style::new(),
        Outcome::Pass => Style::new().green(),
        Outcome::Partial => Style::new().cyan(),
        Outcome::Flaky => Style::new().yellow(),
        Outcome::Fail | Outcome::Crash | Outcome::Timeout => Style::new().red(),
        Outcome::Skip => Style::new().dim(),
        Outcome::Error => Style::new().magenta(),
    };
    let notes = tile.notes.iter().map(|note| format!(" {note}"));
    TextBlock { lines: [tile.headline.clone()].into_iter().chain(notes).collect(), style }
}

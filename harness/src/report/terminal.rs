//! The grids, totals, causes and changes as a terminal shows them.

use console::{Style, measure_text_width, style};
use itertools::Itertools;

use super::causes::{self, Group};
use super::grid::{Grid, Grids, Tile};
use super::overview::{evidence, headline, notices};
use crate::results::diff::{Diff, Kind};
use crate::results::{Outcome, Results, standing};
use crate::util::text::printable;

/// Columns beyond this width continue in another grid below.
const MAX_WIDTH: usize = 120;
const GUTTER: usize = 3;

/// The lines of one place in a grid.
struct Block {
    lines: Vec<String>,
    style: Style,
}

pub fn summary(results: &Results) -> String {
    let standings = standing::of(&results.cells);
    let Grids { columns, grids } = Grids::of(&standings).folded();
    let mut paragraphs = grids.iter().flat_map(|grid| draw(grid, &columns)).collect_vec();
    paragraphs.extend(causes::groups(&standings).iter().map(cause));
    let mut closing = vec![style(headline(&standings)).bold().to_string()];
    closing.extend(evidence(&standings).into_iter().chain(notices(&results.run, &standings)));
    paragraphs.push(closing);
    join(&paragraphs)
}

pub fn changes(diff: &Diff) -> String {
    let mut paragraphs = Vec::new();
    for (kind, changes) in diff.lists() {
        let title = style(format!("{} ({})", kind.title(), changes.len())).bold();
        let mut lines =
            vec![if kind == Kind::Fixes { title.green() } else { title.red() }.to_string()];
        for change in changes {
            let cause = change.cause.iter().map(|cause| format!("cause: {cause}"));
            let differences = change.differences.iter().map(ToString::to_string);
            lines.push(indented(1, &format!("{}: {}", change.id, change.transition())));
            let more = change.message.iter().cloned().chain(cause).chain(differences);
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

fn cause(group: &Group) -> Vec<String> {
    let title = style(printable(group.id)).bold();
    let mut lines = vec![format!("{title}: {}", printable(&group.extent()))];
    for (example, remedies) in group.outline() {
        lines.push(indented(1, &example));
        lines.extend(remedies.iter().map(|remedy| indented(2, remedy)));
    }
    lines
}

/// One paragraph for each band of columns that fits the width.
fn draw(grid: &Grid, columns: &[String]) -> Vec<Vec<String>> {
    let heading =
        |text: &str| Block { lines: vec![printable(text).into()], style: Style::new().bold() };
    let labels = grid.rows.iter().map(|row| heading(&format!("ROCm {}", row.name)));
    let labels = [heading("")].into_iter().chain(labels).collect_vec();
    let columns = columns.iter().enumerate().map(|(index, name)| {
        let tiles = grid.rows.iter().map(|row| tile(row.tiles[index].as_ref()));
        [heading(name)].into_iter().chain(tiles).collect_vec()
    });
    let columns = columns.collect_vec();
    let widest = columns.iter().map(|column| width(column)).max().unwrap_or(GUTTER);
    let per_band = (MAX_WIDTH.saturating_sub(width(&labels)) / widest).max(1);
    let title =
        style(printable(&grid.targets.join(", ")).into_owned()).bold().underlined().to_string();
    let bands = columns.chunks(per_band).map(|band| {
        let band = [&labels].into_iter().chain(band).collect_vec();
        let rows = (0..labels.len()).flat_map(|row| side_by_side(&band, row));
        [title.clone()].into_iter().chain(rows).collect()
    });
    bands.collect()
}

fn side_by_side(columns: &[&Vec<Block>], row: usize) -> Vec<String> {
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

fn width(column: &[Block]) -> usize {
    let lines = column.iter().flat_map(|block| &block.lines);
    lines.map(|line| measure_text_width(line)).max().unwrap_or(0) + GUTTER
}

fn tile(tile: Option<&Tile>) -> Block {
    let Some(tile) = tile else {
        return Block { lines: vec!["untested".into()], style: Style::new().dim() };
    };
    let style = match tile.outcome {
        Outcome::Pass => Style::new().green(),
        Outcome::Partial => Style::new().cyan(),
        Outcome::Flaky => Style::new().yellow(),
        Outcome::Fail | Outcome::Crash | Outcome::Timeout => Style::new().red(),
        Outcome::Skip => Style::new().dim(),
        Outcome::Error => Style::new().magenta(),
    };
    let notes = tile.notes.iter().map(|note| format!(" {note}"));
    Block { lines: [tile.head.clone()].into_iter().chain(notes).collect(), style }
}

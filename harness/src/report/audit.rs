//! The answer of an audit, in the words that the terminal, Markdown and the page share.

use console::{Style, style};
use itertools::Itertools;
use serde::Serialize;

use crate::results::audit::{Audit, Coverage, GpuCoverage, UnreadFile};
use crate::util::text::{counted, escape, printable};

const NAMES_LISTED: usize = 3;
const PROBLEMS_LISTED: usize = 10;
/// Up to this many GPUs, even those that are missing for good get a row each.
const ROWS_FOR_ALL: usize = 12;
const HEADINGS: [&str; 5] = ["GPU", "Such as", "Code", "ROCm", ""];

#[derive(Serialize)]
pub struct ShownAudit {
    /// What was found, in a sentence or two.
    sentences: Vec<String>,
    rows: Vec<Row>,
    /// A sentence for the GPUs that have no row.
    rest: Option<String>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    status: Coverage,
    cells: [String; HEADINGS.len()],
}

impl ShownAudit {
    pub fn of(audit: &Audit) -> Self {
        let has_row = |gpu: &&GpuCoverage| {
            let has_hope = gpu.r#override.is_some() || !gpu.remarks.is_empty();
            audit.gpus.len() <= ROWS_FOR_ALL || gpu.status != Coverage::Missing || has_hope
        };
        let (listed, rest): (Vec<_>, Vec<_>) = audit.gpus.iter().partition(has_row);
        let rest = rest.iter().map(|gpu| &gpu.gpu).join(", ");
        let has_rest = !rest.is_empty() && !audit.libraries.is_empty();
        let problem = |UnreadFile { file, problem }: &UnreadFile| format!("{file}: {problem}");
        Self {
            sentences: sentences(audit),
            rows: listed.into_iter().map(Row::of).collect(),
            rest: has_rest.then(|| format!("Missing, and no override is safe: {rest}.")),
            problems: first_of(audit.problems.iter().map(problem), PROBLEMS_LISTED),
        }
    }

    pub fn text(&self) -> String {
        let lines = |lines: &[String]| lines.iter().map(|line| printable(line)).join("\n");
        let mut paragraphs = vec![lines(&self.sentences), self.aligned_table()];
        paragraphs.extend(self.rest.clone());
        if !self.problems.is_empty() {
            let problems = lines(&self.problems).replace('\n', "\n  ");
            paragraphs.push(format!("{}\n  {problems}", style("Could not be read").red().bold()));
        }
        paragraphs.iter().filter(|text| !text.is_empty()).join("\n\n") + "\n"
    }

    fn aligned_table(&self) -> String {
        let width = |column: usize| {
            let widths = self.rows.iter().map(|row| row.cells[column].len());
            widths.fold(HEADINGS[column].len(), usize::max)
        };
        let line = |cells: [&str; HEADINGS.len()], style: Style| {
            let padded = |(column, text)| format!("{:1$}", printable(text), width(column));
            let line = cells.into_iter().enumerate().map(padded).join("   ");
            style.apply_to(line.trim_end()).to_string()
        };
        let rows = self.rows.iter().map(|Row { status, cells }| {
            let style = match status {
                Coverage::Covered => Style::new().green(),
                Coverage::Partly => Style::new().yellow(),
                Coverage::Missing => Style::new(),
            };
            line(cells.each_ref().map(String::as_str), style)
        });
        let heading = (!self.rows.is_empty()).then(|| line(HEADINGS, Style::new().bold()));
        heading.into_iter().chain(rows).join("\n")
    }

    pub fn markdown(&self) -> Vec<String> {
        let row = |row: &Row| row.cells.iter().map(|cell| escape::markdown(cell)).join(" | ");
        let head = [HEADINGS.join(" | "), ["---"; HEADINGS.len()].join(" | ")];
        let table = head.into_iter().chain(self.rows.iter().map(row));
        let mut blocks = vec![
            escape::markdown(&self.sentences.join(" ")),
            table.map(|line| format!("| {line} |")).join("\n"),
        ];
        blocks.extend(self.rest.as_deref().map(escape::markdown));
        let problem = |text: &String| format!("> Could not be read: {}", escape::markdown(text));
        blocks.extend(self.problems.iter().map(problem));
        blocks
    }
}

impl Row {
    fn of(coverage: &GpuCoverage) -> Self {
        let GpuCoverage { gpu, product, status, r#override, lacking, oldest_rocm, remarks } =
            coverage;
        let mut notes = Vec::new();
        if *status == Coverage::Partly {
            let names = first_of(lacking.iter().cloned(), NAMES_LISTED).join(", ");
            notes.push(format!("lacking in {names}"));
        }
        match r#override {
            Some(value) => notes.push(format!("can use HSA_OVERRIDE_GFX_VERSION={value}")),
            None if *status == Coverage::Missing => notes.push("no override is safe".into()),
            None => {}
        }
        notes.extend(remarks.iter().cloned());
        let rocm = oldest_rocm.as_ref().map_or(String::new(), |rocm| format!("from {rocm}"));
        let product = product.clone().unwrap_or_default();
        Self {
            status: *status,
            cells: [gpu.clone(), product, status.to_string(), rocm, notes.join("; ")],
        }
    }
}

fn sentences(audit: &Audit) -> Vec<String> {
    let Audit { objects, targets, code_object_versions, oldest_rocm, libraries, .. } = audit;
    let inputs = first_of(audit.inputs.iter().cloned(), NAMES_LISTED).join(", ");
    let libraries = match libraries.len() {
        0 => return vec![format!("{inputs}: no code for AMD GPUs was found.")],
        1 => "1 library".into(),
        count => format!("{count} libraries"),
    };
    if *objects == 0 {
        return vec![format!("{inputs}: {libraries} with code in kpack files, but no such file.")];
    }
    let targets = if targets.is_empty() { "any GPU".into() } else { targets.join(", ") };
    let objects = counted(*objects, "code object");
    let mut sentences = vec![format!("{inputs}: {objects} in {libraries}, for {targets}.")];
    if let Some(rocm) = oldest_rocm {
        let versions = code_object_versions.iter().map(|it| format!("v{it}")).join(", ");
        let versions = if versions.is_empty() { "SPIR-V" } else { &versions };
        sentences.push(format!("The code is {versions}, and needs ROCm {rocm} or later."));
    }
    sentences
}

/// The first few, and a count of the rest.
fn first_of(items: impl ExactSizeIterator<Item = String>, limit: usize) -> Vec<String> {
    let rest = items.len().saturating_sub(limit);
    items.take(limit).chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}

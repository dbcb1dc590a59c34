//! The data behind the page's script. `reports/templates/script/data.js` gives its types.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;
use serde_json::json;
use strum::VariantArray;

use super::test_rows::{PackedTests, TestPacker};
use super::value_table::{ValueIndex, ValueTable};
use super::{filters, sections};
use crate::report::Report;
use crate::report::grid::{self, CellLabel};
use crate::report::history::format_time;
use crate::report::test_list::changed_tests;
use crate::results::diff::{Change, ChangeKind};
use crate::results::merged_cell::CellResults;
use crate::results::{Cell, Outcome, Run, StageRecord};
use crate::util::text::escape::shown_shell;

/// The page holds commands and logs until it reaches this size. The worst cells get theirs first.
const PAGE_BYTES: usize = 4_500_000;
/// The size of one result and its tile, without what is in the value table.
const RESULT_BYTES: usize = 280;
/// The value table always gets this much, so that even a huge page explains its worst failures.
const MIN_TABLE_BYTES: usize = 1_000_000;
const CHANGED_TESTS_LISTED: usize = 20;
/// Running a cell again must not overwrite the report that is being read.
const RERUN_OUT: [&str; 2] = ["--out", "reports/again"];

// These two are tuples because JSON arrays keep the page small.
/// The id, the index of its name in each filter field, the label, the changes, the history and the
/// results.
type PackedCell<'a> = (&'a str, Vec<usize>, ValueIndex, ValueIndex, ValueIndex, Vec<PackedResult>);
/// The verdict, the message, the causes, the sections, the stages, their milliseconds and the tests.
type PackedResult = (
    ValueIndex,
    ValueIndex,
    Vec<ValueIndex>,
    Vec<ValueIndex>,
    Vec<ValueIndex>,
    Vec<u64>,
    Option<PackedTests>,
);
type ChangesById<'a> = HashMap<&'a str, Vec<(ChangeKind, &'a Change)>>;

pub fn pack(report: &Report, merged_cells: &[CellResults]) -> String {
    let run = &report.results.run;
    let changes = changes_by_id(report);
    let first_change = |cell: &Cell| {
        let (kind, _) = changes.get(cell.id.as_str())?.first()?;
        Some(kind.title().into())
    };
    let fields = filters::fields(merged_cells, run, first_change);
    let max_bytes =
        PAGE_BYTES.saturating_sub(report.results.cells.len() * RESULT_BYTES).max(MIN_TABLE_BYTES);

    let mut table = ValueTable::default();
    let mut tests = TestPacker::new(&report.results.cells);
    let worst_first = merged_cells
        .iter()
        .enumerate()
        .sorted_by_key(|(_, merged_cell)| merged_cell.cell.outcome.rank());
    let cells = worst_first.map(|(index, merged_cell)| {
        let id = merged_cell.cell.id.as_str();
        let nights = table.add_each(report.history.results_of(id));
        let changes = changes.get(id).into_iter().flatten().map(|(kind, change)| {
            let differences = change.differences.iter().map(ToString::to_string).collect_vec();
            (
                kind.title(),
                change.transition(),
                changed_tests(change, CHANGED_TESTS_LISTED),
                differences,
            )
        });
        let cell: PackedCell = (
            id,
            fields.iter().map(|field| field.name_index_by_cell[index]).collect(),
            table.add(&CellLabel::of(merged_cell)),
            table.add(&changes.collect_vec()),
            table.add(&nights),
            merged_cell
                .results()
                .map(|cell| {
                    pack_result(&mut table, max_bytes, cell, run, tests.pack(&cell.details.tests))
                })
                .collect(),
        );
        (index, cell)
    });
    let cells = cells.sorted_by_key(|(index, _)| *index).map(|(_, cell)| cell).collect_vec();

    let start = ["rocmatrix", "run"].into_iter().chain(run.matrix_flags.iter().map(String::as_str));
    let head = json!({
        "facets": fields,
        "columns": grid::column_axis(merged_cells),
        "outcomes": Outcome::VARIANTS.iter().sorted_by_key(|outcome| outcome.rank()).collect_vec(),
        "nights": report.history.nights.iter().map(|night| &night.name).collect_vec(),
        "rerun": start.chain(RERUN_OUT).map(shown_shell).join(" "),
    });
    let cells = serde_json::to_string(&cells).expect("the page's data is plain");
    let (pool, tests) = (table.into_json(), tests.into_json());
    format!(r#"{{"head":{head},"cells":{cells},"pool":{pool},"test_pool":{tests}}}"#)
}

fn changes_by_id(report: &Report) -> ChangesById<'_> {
    let mut by_id = ChangesById::new();
    for (kind, changes) in report.diff.iter().flat_map(|diff| diff.lists()) {
        for change in changes {
            by_id.entry(&change.id).or_default().push((kind, change));
        }
    }
    by_id
}

/// Once the table holds `max_bytes`, a result keeps only the parts that many results share.
fn pack_result(
    table: &mut ValueTable,
    max_bytes: usize,
    cell: &Cell,
    run: &Run,
    tests: Option<PackedTests>,
) -> PackedResult {
    let is_whole = table.bytes() < max_bytes;
    let text = cell.summary().to_string();
    let finished = cell.details.finished.map(format_time);
    let mut message = cell.message.clone();
    let mut causes = cell.cause.iter().chain(&cell.details.other_causes).cloned().collect_vec();
    let mut sections = vec![sections::ending(cell), sections::versions(cell)];
    if is_whole {
        sections.extend([
            sections::device(cell, run.hosts.get(&cell.runner)),
            sections::code_object(cell),
        ]);
    } else {
        message = message.filter(|message| causes.is_empty() || table.has(message));
        causes.iter_mut().for_each(|cause| cause.evidence.clear());
    }
    let stages = &cell.details.stages;
    (
        table.add(&(cell.outcome, cell.device, text, &cell.runner, finished, is_whole)),
        table.add(&message),
        table.add_each(causes),
        table.add_each(sections.iter().filter(|section| !section.is_empty())),
        stages.iter().map(|record| pack_stage(table, record, is_whole)).collect(),
        stages.iter().map(|record| (record.seconds * 1000.0).round() as u64).collect(),
        tests,
    )
}

/// The stage, its status, whether it was cached, the words of its command and the lines of its log.
fn pack_stage(table: &mut ValueTable, record: &StageRecord, is_whole: bool) -> ValueIndex {
    let mut words = Vec::new();
    let mut lines = Vec::new();
    if is_whole {
        words = table.add_each(record.command.iter().map(|word| shown_shell(word)));
        lines = table.add_each(record.log.lines().map(without_colours));
    }
    let words = table.add(&words);
    let lines = table.add(&lines);
    table.add(&(record.stage, &record.status, record.cached, words, lines))
}

fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\u{1b}') { strip_ansi_escapes::strip_str(line).into() } else { line.into() }
}

//! The data behind the page's script. `reports/templates/script/data.js` gives its types.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::filters::{self, FilterField};
use super::sections::{self, DetailSection};
use super::test_rows::{PackedTests, TestPacker};
use super::value_table::{ValueIndex, ValueTable};
use crate::axis::Axis;
use crate::report::causes::{self, ExampleKey, Explanation};
use crate::report::findings::ShownFinding;
use crate::report::grid::CellLabel;
use crate::report::history::format_time;
use crate::report::test_list::change_details;
use crate::report::{Report, prose};
use crate::results::diff::{Change, ChangeKind};
use crate::results::merged_cell::CellResults;
use crate::results::{Cause, Cell, Outcome, ReleaseRecord, Stage, StageRecord};
use crate::util::text::escape::shown_shell;

/// The page holds commands and logs until it reaches this size. The worst cells get theirs first.
const PAGE_BYTES: usize = 4_500_000;
/// The size of one result and its tile, without what is in the value table.
const RESULT_BYTES: usize = 293;
/// The value table always gets this much, so that even a huge page explains its worst failures.
const MIN_TABLE_BYTES: usize = 1_000_000;
const CHANGED_TESTS_LISTED: usize = 20;
/// Running a cell again must not overwrite the report that is being read.
const RERUN_OUT: [&str; 2] = ["--out", "reports/again"];

// These are tuples because JSON arrays keep the page small.
/// The id, the index of its name in each filter field, the label, the changes, the history, the
/// example and the results.
type PackedCell<'a> = (
    &'a str,
    Vec<usize>,
    ValueIndex,
    ValueIndex,
    ValueIndex,
    Option<PackedExample>,
    Vec<PackedResult>,
);
/// The number of the cell's example key, and its explanation.
type PackedExample = (usize, ValueIndex);
/// The verdict, the message, the causes, the sections, the stages, their milliseconds, the tests
/// and the findings.
type PackedResult = (
    ValueIndex,
    ValueIndex,
    Vec<ValueIndex>,
    Vec<ValueIndex>,
    Vec<ValueIndex>,
    Vec<u64>,
    Option<PackedTests>,
    Vec<ValueIndex>,
);
/// A cell's changes, each with the index of its comparison. The latest come first.
type ChangesById<'a> = HashMap<&'a str, Vec<(usize, ChangeKind, &'a Change)>>;

struct Packer<'a> {
    report: &'a Report,
    changes: ChangesById<'a>,
    table: ValueTable,
    /// Once the table holds this much, a result keeps only the parts that many results share.
    max_bytes: usize,
    tests: TestPacker<'a>,
    example_numbers: HashMap<ExampleKey<'a>, usize>,
    /// Few cells have releases of their own, and the section on them is long.
    versions: HashMap<&'a BTreeMap<Axis, ReleaseRecord>, Option<ValueIndex>>,
    /// A quicker way to the stages without a command or a log, which most of a large page's are.
    bare_stages: HashMap<(Stage, Option<&'a str>, &'a str, bool), ValueIndex>,
}

pub fn pack<'a>(report: &'a Report, merged_cells: &[CellResults<'a>]) -> String {
    let results = &report.results.cells;
    let fields = filters::fields(merged_cells, &report.results.run);
    let mut packer = Packer {
        report,
        changes: changes_by_id(report),
        table: ValueTable::default(),
        max_bytes: PAGE_BYTES.saturating_sub(results.len() * RESULT_BYTES).max(MIN_TABLE_BYTES),
        tests: TestPacker::new(results),
        example_numbers: HashMap::new(),
        versions: HashMap::new(),
        bare_stages: HashMap::new(),
    };
    let worst_first = merged_cells
        .iter()
        .enumerate()
        .sorted_by_key(|(_, merged_cell)| merged_cell.cell.outcome.rank());
    let cells = worst_first.map(|(index, merged_cell)| {
        let names = fields.iter().map(|field| field.name_index_by_cell[index]).collect();
        (index, packer.cell(merged_cell, names))
    });
    let cells = cells.sorted_by_key(|(index, _)| *index).map(|(_, cell)| cell).collect_vec();

    let head = head(report, &fields);
    let cells = serde_json::to_string(&cells).expect("the page's data is plain");
    let (pool, tests) = (packer.table.into_json(), packer.tests.into_json());
    format!(r#"{{"head":{head},"cells":{cells},"pool":{pool},"test_pool":{tests}}}"#)
}

fn head(report: &Report, fields: &[FilterField]) -> Value {
    let flags = report.results.run.matrix_flags.iter().map(String::as_str);
    let rerun = ["rocmatrix", "run"].into_iter().chain(flags).chain(RERUN_OUT);
    let comparisons = report.comparisons.iter().map(|it| json!({ "key": it.key, "when": it.when }));
    json!({
        "facets": fields,
        "layout": report.layout,
        "outcomes": Outcome::VARIANTS.iter().sorted_by_key(|outcome| outcome.rank()).collect_vec(),
        "nights": report.history.nights.iter().map(|night| &night.name).collect_vec(),
        "comparisons": comparisons.collect_vec(),
        "examples_shown": {
            "partial": causes::PARTIAL_EXAMPLES_SHOWN,
            "other": causes::EXAMPLES_SHOWN,
        },
        // The cells of an audit belong to no matrix.
        "rerun": report.results.run.audit.is_none().then(|| rerun.map(shown_shell).join(" ")),
    })
}

fn changes_by_id(report: &Report) -> ChangesById<'_> {
    let mut by_id = ChangesById::new();
    for (index, comparison) in report.comparisons.iter().enumerate().rev() {
        for (kind, changes) in comparison.diff.lists() {
            for change in changes {
                by_id.entry(&change.id).or_default().push((index, kind, change));
            }
        }
    }
    by_id
}

impl<'a> Packer<'a> {
    fn cell(&mut self, merged_cell: &CellResults<'a>, names: Vec<usize>) -> PackedCell<'a> {
        let id = merged_cell.cell.id.as_str();
        let nights = self.table.add_each(self.report.history.results_of(id));
        (
            id,
            names,
            self.table.add(&CellLabel::of(merged_cell)),
            self.changes(id),
            self.table.add(&nights),
            self.example(merged_cell.cell),
            merged_cell.results().map(|cell| self.result(cell)).collect(),
        )
    }

    fn has_room(&self) -> bool {
        self.table.bytes() < self.max_bytes
    }

    fn changes(&mut self, id: &str) -> ValueIndex {
        let has_room = self.has_room();
        let changes = self.changes.get(id).into_iter().flatten().map(|(index, kind, change)| {
            let details = has_room.then(|| change_details(change, CHANGED_TESTS_LISTED));
            let differences = change.differences.iter().map(ToString::to_string).collect_vec();
            (index, kind.title(), change.transition(), details.unwrap_or_default(), differences)
        });
        self.table.add(&changes.collect_vec())
    }

    fn example(&mut self, cell: &'a Cell) -> Option<PackedExample> {
        causes::group_id(cell)?;
        let next = self.example_numbers.len();
        let number = *self.example_numbers.entry(ExampleKey::of(cell)).or_insert(next);
        Some((number, self.table.add(&Explanation::of(cell))))
    }

    fn result(&mut self, cell: &'a Cell) -> PackedResult {
        let is_whole = self.has_room();
        let table = &mut self.table;
        let text = cell.summary().to_string();
        let finished = cell.details.finished.map(format_time);
        let unexpected = &cell.details.unexpected;
        let mut message = prose::message_of(cell);
        let causes = cell.cause.iter().chain(&cell.details.other_causes);
        let mut add = |section: DetailSection| (!section.is_empty()).then(|| table.add(&section));
        let versions = self.versions.entry(&cell.details.versions);
        let versions = *versions.or_insert_with(|| add(sections::versions(cell)));
        let mut sections = vec![add(sections::ending(cell)), versions];
        if is_whole {
            let host = self.report.results.run.hosts.get(&cell.runner);
            sections.extend([sections::device(cell, host), sections::code_object(cell)].map(add));
        } else {
            message = message.filter(|message| cell.cause.is_none() || table.has(message));
        }
        let most_findings = if is_whole { usize::MAX } else { 1 };
        let findings = table.add_each(ShownFinding::all_of(cell).take(most_findings));
        let stages = &cell.details.stages;
        (
            table.add(&(
                cell.outcome,
                cell.device,
                text,
                &cell.runner,
                finished,
                is_whole,
                unexpected,
            )),
            table.add(&message),
            table.add_each(causes.map(|cause| shown_cause(cell, cause, is_whole))),
            sections.into_iter().flatten().collect(),
            stages.iter().map(|record| self.stage(stages, record, is_whole)).collect(),
            stages.iter().map(|record| (record.seconds * 1000.0).round() as u64).collect(),
            self.tests.pack(&cell.details.tests),
            findings,
        )
    }

    /// The stage's name, its status, whether it was cached, the words of its command and the lines
    /// of its log.
    fn stage(
        &mut self,
        all: &'a [StageRecord],
        record: &'a StageRecord,
        is_whole: bool,
    ) -> ValueIndex {
        let table = &mut self.table;
        let program = program_of_repeated_stage(all, record);
        let mut add = |command: &[String], log: &str| {
            let name = program.map_or_else(
                || record.stage.to_string(),
                |program| format!("{} ({program})", record.stage),
            );
            let words = table.add_each(command.iter().map(|word| shown_shell(word)));
            let lines = table.add_each(log.lines().map(without_colours));
            let [words, lines] = [words, lines].map(|list| table.add(&list));
            table.add(&(name, &record.status, record.cached, words, lines))
        };
        if is_whole && !(record.command.is_empty() && record.log.is_empty()) {
            return add(&record.command, &record.log);
        }
        let key = (record.stage, program, record.status.as_str(), record.cached);
        *self.bare_stages.entry(key).or_insert_with(|| add(&[], ""))
    }
}

#[derive(Serialize)]
struct ShownCause<'a> {
    id: &'a str,
    summary: &'a str,
    fix: &'a str,
    evidence: Vec<Cow<'a, str>>,
    tried: Vec<&'a str>,
}

fn shown_cause<'a>(cell: &'a Cell, cause: &'a Cause, is_whole: bool) -> ShownCause<'a> {
    let Cause { id, summary, fix, evidence } = cause;
    let evidence = evidence.iter().filter(|_| is_whole);
    let is_tried = causes::is_tried(cell, cause);
    let tried = cell.details.tried_fixes.iter().filter(|_| is_tried);
    ShownCause {
        id,
        summary,
        fix,
        evidence: evidence.map(|text| prose::message(cell.outcome, text)).collect(),
        tried: tried.map(|fix| fix.summary.as_str()).collect(),
    }
}

/// A stage that took several processes names the program of each, as in `codegen (opt)`.
fn program_of_repeated_stage<'a>(all: &[StageRecord], record: &'a StageRecord) -> Option<&'a str> {
    let path = record.command.first()?;
    all.iter().filter(|other| other.stage == record.stage).nth(1)?;
    path.rsplit('/').next()
}

fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\u{1b}') { strip_ansi_escapes::strip_str(line).into() } else { line.into() }
}

//! The data behind the page's script. `reports/templates/script/data.js` gives its types.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::facts;
use super::pool::{Pool, Ref};
use crate::axis::{Axis, version};
use crate::report::grid::{self, Mark};
use crate::report::history::minute;
use crate::report::{Report, causes};
use crate::results::diff::{Change, Kind};
use crate::results::standing::{self, Standing};
use crate::results::{Cell, Device, Run, StageRecord};
use crate::util::text::escape::shown_shell;

/// Commands and logs are kept, the worst cells' first, while the page stays below this size.
const PAGE_BYTES: usize = 4_500_000;
/// What a result takes outside the pool, with its tile.
const RESULT_BYTES: usize = 280;
/// A page that is too large anyway still explains its first failures.
const MIN_POOL_BYTES: usize = 1_000_000;
/// Running a cell again must not overwrite the report that is being read.
const RERUN_OUT: [&str; 2] = ["--out", "reports/again"];

/// Something to filter by and, if it is an axis, to lay a grid out by.
#[derive(Serialize)]
struct Facet {
    key: String,
    title: &'static str,
    axis: bool,
    /// False for an axis that only follows another, or is always at its default.
    stated: bool,
    /// An empty name stands for cells that have none.
    names: Vec<String>,
    /// For each name, the words that select it on the command line.
    flags: Vec<String>,
    #[serde(skip)]
    place_by_cell: Vec<usize>,
}

/// The id, a place in each facet, the mark, the changes, the history and the results.
type PackedCell<'a> = (&'a str, Vec<usize>, Ref, Ref, Ref, Vec<PackedResult>);
/// The verdict, the message, the causes, the sections, the stages and their milliseconds.
type PackedResult = (Ref, Ref, Vec<Ref>, Vec<Ref>, Vec<Ref>, Vec<u64>);
type Changes<'a> = HashMap<&'a str, Vec<(Kind, &'a Change)>>;

pub fn pack(report: &Report, standings: &[Standing]) -> String {
    let run = &report.results.run;
    let lists = report.diff.iter().flat_map(|diff| diff.lists());
    let changes =
        lists.flat_map(|(kind, list)| list.iter().map(move |c| (c.id.as_str(), (kind, c))));
    let changes: Changes = changes.into_group_map();
    let facets = facets(standings, &changes, run);
    let room =
        PAGE_BYTES.saturating_sub(report.results.cells.len() * RESULT_BYTES).max(MIN_POOL_BYTES);

    let mut pool = Pool::default();
    let worst_first =
        standings.iter().enumerate().sorted_by_key(|(_, one)| one.cell.outcome.rank());
    let cells = worst_first.map(|(index, standing)| {
        let id = standing.cell.id.as_str();
        let strip = pool.add_each(report.history.strip(id));
        let changes = changes.get(id).into_iter().flatten().map(|(kind, change)| {
            let differences = change.differences.iter().map(ToString::to_string).collect_vec();
            (kind.title(), change.transition(), differences)
        });
        let cell: PackedCell = (
            id,
            facets.iter().map(|facet| facet.place_by_cell[index]).collect(),
            pool.add(&Mark::of(standing)),
            pool.add(&changes.collect_vec()),
            pool.add(&strip),
            standing.results().map(|cell| result(&mut pool, room, cell, run)).collect(),
        );
        (index, cell)
    });
    let cells = cells.sorted_by_key(|(index, _)| *index).map(|(_, cell)| cell).collect_vec();

    let start = ["rocmatrix", "run"].into_iter().chain(run.matrix_flags.iter().map(String::as_str));
    let head = json!({
        "facets": facets,
        "columns": grid::column_axis(standings),
        "nights": report.history.nights.iter().map(|night| &night.name).collect_vec(),
        "rerun": start.chain(RERUN_OUT).map(shown_shell).join(" "),
    });
    let cells = serde_json::to_string(&cells).expect("the page's data is plain");
    format!(r#"{{"head":{head},"cells":{cells},"pool":{}}}"#, pool.into_json())
}

fn facets(standings: &[Standing], changes: &Changes, run: &Run) -> Vec<Facet> {
    let of_axis = |axis: Axis| {
        let stated = standing::is_stated(standings, axis);
        let facet = facet(standings, axis.title(), |cell| Some(cell.axes.name(axis).into()));
        let facet = Facet { key: axis.to_string(), axis: true, stated, ..facet };
        // Without the run's own flag, the matrix's values would come back.
        facet.with_flag(&axis.flag(), |_| stated || run.selected.contains_key(&axis))
    };
    let first_change = |cell: &Cell| Some(changes.get(cell.id.as_str())?.first()?.0.title().into());
    let rest = [
        facet(standings, "outcome", |cell| Some(cell.outcome.to_string())),
        facet(standings, "stage", |cell| {
            causes::group_id(cell).and(cell.stage).map(|s| s.to_string())
        }),
        facet(standings, "status", |cell| cell.brief().status()),
        facet(standings, "cause", |cell| causes::group_id(cell).map(String::from)),
        facet(standings, "device", |cell| Some(cell.device.to_string()))
            .with_flag("--device", |name| name != Device::None.to_string()),
        facet(standings, "engine", |cell| cell.engine.clone())
            .with_flag("--engine", |name| !name.is_empty()),
        facet(standings, "change", first_change),
    ];
    Axis::all().map(of_axis).chain(rest).collect()
}

fn facet(
    standings: &[Standing],
    title: &'static str,
    name_of: impl Fn(&Cell) -> Option<String>,
) -> Facet {
    let by_cell = standings.iter().map(|one| name_of(one.cell).unwrap_or_default()).collect_vec();
    let names = by_cell.iter().unique().sorted_by(|a, b| version::compare(a, b)).collect_vec();
    let places: HashMap<_, _> = names.iter().copied().zip(0..).collect();
    Facet {
        key: title.into(),
        title,
        axis: false,
        stated: true,
        place_by_cell: by_cell.iter().map(|name| places[name]).collect(),
        names: names.into_iter().cloned().collect(),
        flags: Vec::new(),
    }
}

impl Facet {
    fn with_flag(self, flag: &str, is_needed: impl Fn(&str) -> bool) -> Self {
        let words = |name: &String| match name {
            _ if !is_needed(name) => String::new(),
            // As a word of its own, it would be read as another flag or as the home folder.
            _ if name.starts_with(['-', '~']) => shown_shell(&format!("{flag}={name}")),
            _ => format!("{flag} {}", shown_shell(name)),
        };
        Self { flags: self.names.iter().map(words).collect(), ..self }
    }
}

/// Once the pool is full, a result keeps only what it has in common with many others.
fn result(pool: &mut Pool, room: usize, cell: &Cell, run: &Run) -> PackedResult {
    let is_whole = pool.bytes() < room;
    let (text, finished) = (cell.brief().to_string(), cell.details.finished.map(minute));
    let mut message = cell.message.clone();
    let mut causes = cell.cause.iter().chain(&cell.details.other_causes).cloned().collect_vec();
    let mut sections = vec![facts::ending(cell), facts::versions(cell)];
    if is_whole {
        sections
            .extend([facts::device(cell, run.hosts.get(&cell.runner)), facts::code_object(cell)]);
    } else {
        message = message.filter(|message| causes.is_empty() || pool.has(message));
        causes.iter_mut().for_each(|cause| cause.evidence.clear());
    }
    let stages = &cell.details.stages;
    (
        pool.add(&(cell.outcome, cell.device, text, &cell.runner, finished, is_whole)),
        pool.add(&message),
        pool.add_each(causes),
        pool.add_each(sections.iter().filter(|section| !section.is_empty())),
        stages.iter().map(|record| stage(pool, record, is_whole)).collect(),
        stages.iter().map(|record| (record.seconds * 1000.0).round() as u64).collect(),
    )
}

/// The stage, its status, whether it was cached, the words of its command and the lines of its log.
fn stage(pool: &mut Pool, record: &StageRecord, is_whole: bool) -> Ref {
    let (mut words, mut lines) = (Vec::new(), Vec::new());
    if is_whole {
        words = pool.add_each(record.command.iter().map(|word| shown_shell(word)));
        lines = pool.add_each(record.log.lines().map(without_colours));
    }
    let (words, lines) = (pool.add(&words), pool.add(&lines));
    pool.add(&(record.stage, &record.status, record.cached, words, lines))
}

fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\u{1b}') { strip_ansi_escapes::strip_str(line).into() } else { line.into() }
}

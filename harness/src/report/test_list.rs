//! The tests that did not pass, for the formats that have no room for a table of them all.

use std::borrow::Cow;
use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::prose;
use super::scope::Scopes;
use crate::axis::Axis;
use crate::results::diff::{Change, TestChange};
use crate::results::merged_cell::CellResults;
use crate::results::{Cell, Outcome, TestRecord};
use crate::util::text::counted;

const TESTS_LISTED: usize = 25;

#[derive(Serialize)]
pub struct TestList<'a> {
    /// The worst outcome comes first, and then the test that has it in most cells.
    pub listed: Vec<ListedTest<'a>>,
    pub unlisted: usize,
}

/// One test with one outcome.
#[derive(Serialize)]
pub struct ListedTest<'a> {
    pub name: &'a str,
    /// Such as `fail in 2 cells (LLVM 22)`.
    pub result: String,
    /// The first line of its message in the first of these cells.
    pub message: Option<Cow<'a, str>>,
}

impl<'a> TestList<'a> {
    pub const TITLE: &'static str = "Tests that did not pass";

    /// `None` if every test passed or was skipped.
    pub fn of(merged_cells: &[CellResults<'a>]) -> Option<Self> {
        let results = merged_cells.iter().flat_map(|&CellResults { cell, .. }| {
            let tests = cell.details.tests.iter();
            let tests = tests.filter(|test| !matches!(test.outcome, Outcome::Pass | Outcome::Skip));
            tests.map(move |test| (cell, test))
        });
        let groups = results.into_group_map_by(|&(cell, test)| {
            (test.outcome.rank(), cell.axes.name(Axis::Kernel), &test.name)
        });
        let unlisted = groups.len().saturating_sub(TESTS_LISTED);
        let first = groups.into_iter().k_smallest_by_key(TESTS_LISTED, |(key, results)| {
            let (rank, kernel, name) = *key;
            (rank, Reverse(results.len()), kernel, name)
        });
        let scopes = Scopes::of(merged_cells);
        let listed = first.map(|(_, results)| ListedTest::new(&results, &scopes)).collect_vec();
        (!listed.is_empty()).then_some(Self { listed, unlisted })
    }
}

impl<'a> ListedTest<'a> {
    fn new(results: &[(&'a Cell, &'a TestRecord)], scopes: &Scopes) -> Self {
        let (_, test) = results[0];
        let mut result = format!("{} in {}", test.outcome, counted(results.len(), "cell"));
        let scope = scopes.describe(results.iter().map(|(cell, _)| *cell));
        if !scope.is_empty() {
            result += &format!(" ({scope})");
        }
        Self { name: &test.name, result, message: test.message.as_deref().and_then(first_line) }
    }
}

fn first_line(message: &str) -> Option<Cow<'_, str>> {
    message.lines().map(str::trim).find(|line| !line.is_empty()).map(prose::with_short_paths)
}

/// What a change says beneath its transition: the cell's message and cause, and its first tests.
pub fn change_details(change: &Change, test_limit: usize) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(now) = change.now.as_ref().filter(|_| change.includes_cell) {
        lines.extend(change.message.iter().map(|text| prose::message(now.outcome, text).into()));
        lines.extend(change.cause.iter().map(|cause| format!("cause: {cause}")));
    }
    lines.append(&mut changed_tests(change, test_limit));
    lines
}

/// A line for each of the first changed tests of a cell, and one that counts the rest.
pub fn changed_tests(change: &Change, limit: usize) -> Vec<String> {
    let line = |test: &TestChange| {
        let message = test.message.as_deref().and_then(first_line);
        let message = message.map(|message| format!(": {message}")).unwrap_or_default();
        format!("{}: {}{message}", test.name, test.transition())
    };
    let mut lines = change.tests.iter().take(limit).map(line).collect_vec();
    if change.tests.len() > limit {
        lines.push(format!("and {}", counted(change.tests.len() - limit, "more test")));
    }
    lines
}

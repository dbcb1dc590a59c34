//! The HTML report: one file, whose summary and grids can be read before any script runs.

mod data;
mod filters;
mod sections;
mod test_rows;
mod value_table;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};
use tera::{Context, Kwargs, State, Tera};

use super::advice::ShownSets;
use super::findings::FindingList;
use super::grid::Grids;
use super::history::format_time;
use super::overview::{notices, pass_devices, test_headline, title, totals, unused_gpu_notice};
use super::test_list::{TestList, changed_tests};
use super::{Comparison, Report, ShownAudit, advice, causes, prose};
use crate::results::Results;
use crate::results::diff::{self, Change};
use crate::results::merged_cell::{self, CellResults};
use crate::results::recommend::{RecommendOptions, recommend};
use crate::util::assets;
use crate::util::text::{counted, escape};

const TEMPLATE: &str = "report.html";
/// The reader can find the rest with the `change` filter.
const CHANGES_LISTED: usize = 50;
/// There may be thirty earlier nights, and they must not fill the page.
const EARLIER_CHANGES_LISTED: usize = 10;
const CHANGED_TESTS_LISTED: usize = 3;

pub fn render(report: &Report) -> Result<String> {
    let merged_cells = merged_cell::of(&report.results.cells);
    let (data, mut context) =
        rayon::join(|| data::pack(report, &merged_cells), || summaries(report, &merged_cells));
    context.insert("data", &escape::script_json(&data));
    context.insert("style", &concatenate_assets("style/", ".css"));
    context.insert("script", &concatenate_assets("script/", ".js"));

    let mut tera = Tera::new();
    tera.register_filter("prose", |text: &str, _: Kwargs, _: &State| {
        tera::Value::safe_string(&prose::html(text))
    });
    tera.add_raw_template(TEMPLATE, assets::TEMPLATES.text("report.html"))?;
    Ok(tera.render(TEMPLATE, &context)?)
}

/// What the template shows without the script.
fn summaries(report: &Report, merged_cells: &[CellResults]) -> Context {
    let results = &report.results;
    let mut context = Context::new();
    context.insert("title", title(merged_cells));
    context.insert("about", &about(report, merged_cells));
    context.insert("totals", &totals(merged_cells));
    context.insert("pass_devices", &pass_devices(merged_cells));
    context.insert("has_unproven_pass", &unused_gpu_notice(merged_cells).is_some());
    context.insert("notices", &notices(&results.run, merged_cells));
    context.insert("works", &what_works(results));
    context.insert("audit", &results.run.audit.as_ref().map(ShownAudit::of));
    context.insert("comparisons", &comparisons(report));
    context.insert("table", &Grids::of(merged_cells, &report.layout));
    context.insert("causes", &causes::groups(merged_cells));
    context.insert("findings", &FindingList::of(merged_cells));
    context.insert("test_totals", &test_headline(merged_cells));
    context.insert("test_list", &TestList::of(merged_cells));
    context.insert("nights", &report.history.nights);
    context
}

fn concatenate_assets(folder: &str, extension: &str) -> String {
    let files = assets::TEMPLATES.files().into_iter();
    files
        .filter(|(path, _)| path.starts_with(folder) && path.ends_with(extension))
        .map(|(_, text)| text)
        .join("\n")
}

fn about(report: &Report, merged_cells: &[CellResults]) -> Vec<String> {
    let results = &report.results;
    let runners = results.cells.iter().map(|cell| &cell.runner).unique().count();
    let mut parts = vec![counted(merged_cells.len(), "cell")];
    parts.extend(report.layout.shared_names(merged_cells));
    if runners > 1 {
        parts.push(counted(runners, "runner"));
    }
    parts.extend(results.run.started.map(format_time));
    parts.extend(results.run.version.as_ref().map(|version| format!("rocmatrix {version}")));
    parts
}

fn what_works(results: &Results) -> Value {
    let all = recommend(&results.cells.iter().collect_vec(), &RecommendOptions::default());
    let ranges = advice::by_target(&all).into_iter().map(|(name, advice)| {
        let rows = advice.llvm_by_rocm.iter().rev();
        let rows =
            rows.map(|row| json!({ "rocm": row.release, "text": advice::describe_llvms(row) }));
        json!({ "name": name, "rows": rows.collect_vec() })
    });
    let overall = ShownSets::of(&all.overall);
    let mut targets = ShownSets::by_target(&all);
    if targets.iter().all(|(_, sets)| *sets == overall) {
        targets.clear();
    }
    json!({
        "overall": overall,
        "newest": advice::newest(&all, &all.overall),
        "targets": targets,
        "ranges": ranges.collect_vec(),
    })
}

fn comparisons(report: &Report) -> Vec<Value> {
    let Some((main, earlier)) = report.comparisons.split_last() else { return Vec::new() };
    let earlier = earlier.iter().map(|comparison| what_changed(comparison, EARLIER_CHANGES_LISTED));
    earlier.chain([what_changed(main, CHANGES_LISTED)]).collect()
}

fn what_changed(Comparison { when, diff, .. }: &Comparison, limit: usize) -> Value {
    let item = |change: &Change| {
        json!({
            "id": change.now.as_ref().map(|_| &change.id),
            "name": change.axes.to_string(),
            "transition": change.transition(),
            "tests": changed_tests(change, CHANGED_TESTS_LISTED),
            "differences": change.differences.iter().join("; "),
        })
    };
    let lists = diff.lists().map(|(kind, changes)| {
        json!({
            "kind": kind,
            "title": kind.title(),
            "count": changes.len(),
            "size": diff::describe_size(changes),
            "items": changes.iter().take(limit).map(item).collect_vec(),
            "rest": changes.len().saturating_sub(limit),
        })
    });
    json!({ "when": when, "lists": lists.collect_vec() })
}

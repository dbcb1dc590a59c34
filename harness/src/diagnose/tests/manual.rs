//! Keeps docs/causes.md equal to the catalogue.

use std::path::Path;

use itertools::Itertools;

use crate::diagnose::catalogue::{self, CauseEntry, StatusCode};

const UPDATE: &str = "ROCMATRIX_UPDATE_DOCS";

const INTRODUCTION: &str = "# Causes

These are the causes that a failed cell or `rocmatrix explain` can name, and that an `[[expect]]` can
ask for. Where the evidence allows, the summary and the fix name the versions and targets at hand.
[Diagnosis](diagnosis.md) says how causes are found, and how this page is written.

| Cause | What happened | Fix |
|---|---|---|
";

const STATUSES: &str = "
## Statuses

What leads to each status, likeliest first. The stage and the call narrow the list: from an
allocation, for example, 0x1008 is always `out-of-resources`.

| Status | Number | Causes |
|---|---|---|
";

fn cause_row(CauseEntry { id, summary, fix, .. }: &CauseEntry) -> String {
    format!("| `{id}` | {} | {} |\n", table_text(summary), table_text(fix))
}

fn table_text(text: &str) -> String {
    text.replace('|', "\\|").replace('*', "\\*")
}

fn page() -> String {
    let codes = catalogue::statuses().map(|(name, _)| StatusCode::parse(name).unwrap()[0]);
    let status_rows = codes.filter(|code| !code.causes_at(None).is_empty()).map(|code| {
        let shown = code.to_string().replace(" (", "` | ").replace(')', "");
        format!("| `{shown} | `{}` |\n", code.causes_at(None).join("`, `"))
    });
    let causes = catalogue::causes().iter().map(cause_row).join("");
    format!("{INTRODUCTION}{causes}{STATUSES}{}", status_rows.collect::<String>())
}

#[test]
fn the_manual_lists_every_cause() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/causes.md");
    if std::env::var_os(UPDATE).is_some() {
        std::fs::write(&file, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(file).unwrap() == page();
    assert!(is_current, "docs/causes.md is out of date; run this test with {UPDATE}=1");
}

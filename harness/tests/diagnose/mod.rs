//! Causes, tried fixes, `inspect` and `explain`, on what the real tools write and say.

mod cases;
mod causes;
mod corruption;
mod explain;
mod inspect;
pub mod objects;

use serde_json::Value;

/// The ids of a cell's causes, likeliest first.
fn causes(cell: &Value) -> Vec<&str> {
    let others = cell["other_causes"].as_array().into_iter().flatten();
    [&cell["cause"]].into_iter().chain(others).filter_map(|cause| cause["id"].as_str()).collect()
}

#[track_caller]
fn assert_causes(cell: &Value, expected: &[&str]) {
    assert_eq!(causes(cell), expected, "{cell:#}");
}

fn tried_fixes(cell: &Value) -> Vec<&str> {
    let fixes = cell["tried_fixes"].as_array().into_iter().flatten();
    fixes.map(|fix| fix["summary"].as_str().unwrap()).collect()
}

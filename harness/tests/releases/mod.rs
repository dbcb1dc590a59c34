//! Where releases come from, how they are pinned, and how the store is kept.

mod archives;
mod cache;
mod debian;
mod debian_pins;
mod downloads;
mod folders;
mod format_1;
mod mirror;
mod pins;
mod recipes;
pub mod server;
mod without_llc;

pub use folders::installed;

use serde_json::Value;

use crate::support::{Output, Project};

fn planned_with_its_own_store(project: &Project) -> Vec<Value> {
    let mut plan = project.command("plan --format json");
    let plan = Output::of(plan.env("ROCMATRIX_HOME", project.path("store"))).expect(0).json();
    plan["releases"].as_array().unwrap().clone()
}

//! Finds the release or the commit at which one cell changes.
//!
//! `releases` and `commits` each supply values and a way to try one. `inquiry` judges and records
//! the tries, so that both can be interrupted, and both end in the same `Finding`.

mod cell;
mod commits;
mod finding;
mod git;
mod inquiry;
mod notebook;
mod objects;
mod redirect;
mod releases;
mod report;
mod search;
mod trial;

pub use commits::{Project, over_commits};
pub use inquiry::Question;
pub use releases::{Method, over_axis};

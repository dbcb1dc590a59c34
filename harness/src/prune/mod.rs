//! What the store and its images take up, what is damaged, and the removal of what no run is using.

pub mod images;
mod remove;
pub mod usage;
pub mod verify;

pub use remove::{PruneLimits, PruneReport, prune, remove};

//! What the store and its images take up, and the removal of what no run is using.

pub mod images;
mod remove;
pub mod usage;

pub use remove::{PruneLimits, PruneReport, prune};

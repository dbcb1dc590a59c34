//! What the store and its images take up, and the removal of what no run is using.

pub mod images;
pub mod prune;
pub mod usage;

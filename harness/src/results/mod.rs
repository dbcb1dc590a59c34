//! The format of `results.json`, and merging, comparing and drawing advice from results. Nothing
//! here starts a process.

pub mod audit;
mod details;
pub mod diff;
mod file;
mod format;
pub mod merge;
pub mod merged_cell;
mod outcome;
pub mod recommend;
#[cfg(test)]
mod schema;
mod summary;
pub mod table_size;
pub mod target_groups;

pub use details::{
    AttemptRecord, Crash, Details, Gpu, Host, HsaAgent, ObjectRecord, ReleaseRecord, RuntimeRecord,
    StageRecord, SymbolLookup, TestRecord, TriedFix,
};
pub use file::{FILE_NAME, JOURNAL, file_in, read, to_json};
pub use format::{Cell, FORMAT, Results, Run, Shard, default_runner};
pub use merge::merge;
pub use outcome::{CallStatus, Cause, Device, Outcome, Stage};
pub use summary::CellSummary;

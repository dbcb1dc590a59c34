//! The format of `results.json`, and merging, comparing and drawing advice from results. Nothing
//! here starts a process.

mod brief;
mod details;
pub mod diff;
mod file;
mod format;
pub mod merge;
mod outcome;
pub mod recommend;
pub mod spread;
pub mod standing;
pub mod variants;

pub use brief::Brief;
pub use details::{
    Agent, Attempt, Crash, Details, Gpu, Host, Object, Release, Runtime, StageRecord, SymbolLookup,
    TriedFix,
};
pub use file::{FILE_NAME, JOURNAL, file_in, read, to_json};
pub use format::{Cell, FORMAT, Results, Run, Shard, default_runner};
pub use merge::merge;
pub use outcome::{Cause, Device, Outcome, Stage, Status};

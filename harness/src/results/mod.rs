//! The stored format, and the questions that can be asked of it. Nothing here starts a process.

mod axes;
mod details;
mod format;
mod verdict;

pub use axes::{Axes, Axis, DEFAULT_CODE_OBJECT, DEFAULT_LOADER};
pub use details::{
    Agent, Attempt, Crash, Details, Gpu, Host, Object, Release, Runtime, StageRecord, SymbolLookup,
    TriedFix,
};
pub use format::{Cell, FORMAT, Results, Run, Shard};
pub use verdict::{Cause, Device, Outcome, Stage, Status};

//! Checks for what a GPU lets a kernel get away with most of the time.
//!
//! A check only reports. The kernel runs on, so one dispatch shows every place that is wrong.

pub(super) mod bounds;
mod direction;
pub(super) mod fault;
pub(super) mod nop;
pub(super) mod race;
mod registers;
pub(super) mod replay;
mod report;
pub(super) mod sgprs;
pub(super) mod suspects;
pub(super) mod wait;

pub use report::{Kind, Reporter, Severity, Violation, WaveId};

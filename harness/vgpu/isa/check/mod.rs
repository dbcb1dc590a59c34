//! Checks for what a GPU lets a kernel get away with most of the time.
//!
//! A check only reports. The kernel runs on, so one dispatch shows every place that is wrong.

pub mod nop;
mod registers;
mod report;
pub mod wait;

pub use report::{Kind, Reporter, Severity, Violation, WaveId};

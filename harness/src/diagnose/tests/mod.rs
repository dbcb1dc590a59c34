//! The rules, tried on logs and on cells that are made up here. `harness/tests/diagnose` tries them
//! on what the real tools do.

mod advice;
mod cells;
mod logs;
mod manual;

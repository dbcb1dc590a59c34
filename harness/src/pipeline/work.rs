//! A cell while it is being run: what it has made so far, and the record of how.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::Timestamp;
use rocmatrix::amdgpu::messages::agent::{End, Finished};
use rocmatrix::amdgpu::target::TargetId;

use super::cache::Artifact;
use super::context::RunContext;
use super::halt::{self, Flow, Halt, Verdict};
use super::unstartable;
use crate::axis::Axes;
use crate::engine::ContainerSpec;
use crate::matrix::Kernel;
use crate::results::{Cell, Crash, Outcome, Stage, StageRecord};
use crate::util::interrupt;
use crate::util::text::escape;

/// Bytes of each end of a log that go into `results.json`. The cell's `log.txt` has the rest.
const LOG_END: usize = 4096;

pub struct Work<'a> {
    pub context: &'a RunContext,
    pub kernel: &'a Kernel,
    pub target: TargetId,
    pub gpu: TargetId,
    pub is_retry: bool,
    /// Its `stage` is the last one completed.
    pub cell: Cell,
    pub setup_dir: Option<PathBuf>,
    pub object: Option<Artifact>,
    is_in_container: bool,
    log: String,
}

impl<'a> Work<'a> {
    pub fn new(context: &'a RunContext, axes: &Axes, is_retry: bool) -> Result<Self> {
        let kernel = context.plan.kernel_of(axes);
        let mut cell = Cell::new(axes.clone(), Outcome::Pass);
        cell.engine = Some(context.engine.kind().to_string());
        cell.details.env = context.plan.env.clone();
        cell.details.env.extend(kernel.env.clone());
        Ok(Self {
            context,
            kernel,
            target: axes.target().context("no target")?.clone(),
            gpu: axes.gpu().context("no GPU")?.clone(),
            is_retry,
            cell,
            setup_dir: None,
            object: None,
            is_in_container: false,
            log: String::new(),
        })
    }

    /// The version on the `code_object` axis, unless it is left to the compiler.
    pub fn code_object_version(&self) -> Option<u8> {
        self.cell.axes.code_object_version()
    }

    /// A cell is said to have run under the engine of its last step.
    pub fn enter(&mut self, container: &ContainerSpec) {
        self.cell.engine = Some(self.context.engine.kind_for(container).to_string());
        self.is_in_container = container.image.is_some();
    }

    /// Records a process, and halts unless it succeeded.
    pub fn judge(
        &mut self,
        stage: Stage,
        command: &[String],
        finished: &Finished,
        cached: bool,
    ) -> Flow<()> {
        self.record(StageRecord { cached, ..stage_record(stage, command, finished) });
        if let End::Signalled(_) = finished.end {
            let signal = Some(halt::status(&finished.end));
            self.cell.details.crash = Some(Crash { signal, ..Crash::default() });
        }
        match halt::of_process(stage, command, finished) {
            Some(mut verdict) => {
                if let (End::NotStarted(_), Some(program)) = (&finished.end, command.first()) {
                    let remedy =
                        unstartable::remedy(program, &self.kernel.dir, self.is_in_container);
                    verdict.message.extend(remedy.map(|remedy| format!("; {remedy}")));
                }
                Err(Halt::Verdict(verdict))
            }
            None => {
                self.cell.stage = Some(stage);
                Ok(())
            }
        }
    }

    pub fn record(&mut self, mut record: StageRecord) {
        let StageRecord { stage, status, seconds, command, .. } = &record;
        let cached = if record.cached { ", cached" } else { "" };
        let _ = writeln!(self.log, "== {stage}: {status} ({seconds:.3} s{cached})");
        if !command.is_empty() {
            let line = command.iter().map(|word| escape::shell(word)).join(" ");
            let _ = writeln!(self.log, "$ {line}");
        }
        if !record.log.is_empty() {
            let _ = writeln!(self.log, "{}", record.log.trim_end());
        }
        record.log = shortened(record.log);
        self.cell.details.stages.push(record);
    }

    pub fn finish(mut self, flow: Flow<()>) -> Result<Cell> {
        if let Err(halt) = flow {
            // The interruption may be what stopped the cell, so it is left for `--resume`.
            interrupt::check()?;
            let verdict = match halt {
                Halt::Verdict(verdict) => verdict,
                Halt::Broken(error) => {
                    let (stage, message) = (self.cell.stage, format!("{error:#}"));
                    Verdict { outcome: Outcome::Error, stage, message }
                }
            };
            let _ = writeln!(self.log, "== {}: {}", verdict.outcome, verdict.message);
            self.cell.outcome = verdict.outcome;
            self.cell.stage = verdict.stage;
            self.cell.message = Some(verdict.message);
        }
        self.cell.details.finished = Some(Timestamp::now());
        self.write_log()?;
        Ok(self.cell)
    }

    fn write_log(&self) -> Result<()> {
        let dir = self.context.out.join("cells").join(&self.cell.id);
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&dir)?;
            let mut options = fs::File::options();
            options.create(true).write(true).append(self.is_retry).truncate(!self.is_retry);
            std::io::Write::write_all(&mut options.open(dir.join("log.txt"))?, self.log.as_bytes())
        };
        write().with_context(|| format!("cannot write the log in {}", dir.display()))
    }
}

pub fn stage_record(stage: Stage, command: &[String], finished: &Finished) -> StageRecord {
    StageRecord {
        stage,
        command: command.to_vec(),
        status: halt::status(&finished.end),
        seconds: seconds(finished.elapsed),
        cached: false,
        log: finished.output.clone(),
    }
}

/// To a tenth of a millisecond, which keeps the results readable.
pub fn seconds(elapsed: std::time::Duration) -> f64 {
    (elapsed.as_secs_f64() * 1e4).round() / 1e4
}

fn shortened(log: String) -> String {
    if log.len() <= 2 * LOG_END {
        return log;
    }
    let head = &log[..log.floor_char_boundary(LOG_END)];
    let tail = &log[log.ceil_char_boundary(log.len() - LOG_END)..];
    format!("{head}\n[cut here; the cell's log.txt has more]\n{tail}")
}

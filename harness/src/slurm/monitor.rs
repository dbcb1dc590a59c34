//! Follows submitted jobs to their end, through their journals and Slurm's queue.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::JobOptions;
use super::client::{self, ArrayId, TaskStatus};
use super::job::Job;
use crate::results::{Cell, Host};
use crate::util::{interrupt, progress};

const TICK: Duration = Duration::from_millis(250);
/// The pause between two polls of Slurm is a twentieth of the run so far, within these limits.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSES_PER_RUN: u32 = 20;
/// A controller that restarts loses no job, so an outage of up to this long is waited out.
const LONGEST_OUTAGE: Duration = Duration::from_secs(15 * 60);
/// How long NFS may hide a file that another machine has made.
const FILE_DELAY: Duration = Duration::from_secs(60);

pub struct SubmittedArray {
    pub id: ArrayId,
    /// Those that have not ended, by index.
    pub jobs: BTreeMap<usize, Job>,
}

pub struct JobMonitor<'a> {
    pub hosts: BTreeMap<String, Host>,
    pub lost_a_job: bool,
    arrays: Vec<SubmittedArray>,
    out: &'a Path,
    options: &'a JobOptions,
    collect: &'a mut dyn FnMut(Cell) -> Result<()>,
    /// When each job whose results are not visible yet was first seen to have succeeded.
    succeeded: BTreeMap<String, Instant>,
    last_note: String,
}

impl<'a> JobMonitor<'a> {
    pub fn new(
        out: &'a Path,
        options: &'a JobOptions,
        collect: &'a mut dyn FnMut(Cell) -> Result<()>,
    ) -> Self {
        Self {
            hosts: BTreeMap::new(),
            lost_a_job: false,
            arrays: Vec::new(),
            out,
            options,
            collect,
            succeeded: BTreeMap::new(),
            last_note: String::new(),
        }
    }

    pub fn add(&mut self, array: SubmittedArray) {
        self.arrays.push(array);
    }

    pub fn wait_for_all(&mut self) -> Result<()> {
        let started = Instant::now();
        let mut last_answer = started;
        while !self.arrays.is_empty() {
            let pause = (started.elapsed() / PAUSES_PER_RUN).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let next_poll = Instant::now() + pause;
            while Instant::now() < next_poll {
                thread::sleep(TICK);
                interrupt::check()?;
            }
            // Fixes are tried after a job's last cell, so the cells in its journal lack them.
            if !self.options.try_fixes {
                self.read_journals()?;
            }
            let tasks: Result<Vec<_>> =
                self.arrays.iter().map(|array| client::tasks(&array.id)).collect();
            match tasks {
                Ok(tasks) => {
                    last_answer = Instant::now();
                    self.update(&tasks)?;
                }
                Err(error) if last_answer.elapsed() > LONGEST_OUTAGE => {
                    return Err(error.context("Slurm has stopped answering"));
                }
                Err(error) => {
                    self.note(format!("Slurm does not answer; waiting for it: {error:#}"))
                }
            }
        }
        Ok(())
    }

    /// Cancels the jobs, and keeps what they have finished.
    pub fn cancel(&mut self) {
        for SubmittedArray { id, .. } in &self.arrays {
            match client::cancel(id) {
                Ok(()) => progress::note(format_args!("Cancelled Slurm array {}", id.number)),
                Err(error) => progress::warn(format_args!(
                    "cannot cancel Slurm array {}: {error:#}",
                    id.number
                )),
            }
        }
        // The error that led here is the one to report.
        let _ = self.read_journals();
    }

    fn read_journals(&mut self) -> Result<()> {
        for job in self.arrays.iter_mut().flat_map(|array| array.jobs.values_mut()) {
            for cell in job.new_cells() {
                job.copy_files(&cell, self.out)?;
                (self.collect)(cell)?;
            }
        }
        Ok(())
    }

    /// `tasks` has an entry for each array.
    fn update(&mut self, tasks: &[BTreeMap<usize, TaskStatus>]) -> Result<()> {
        for (position, tasks) in tasks.iter().enumerate() {
            for index in self.arrays[position].jobs.keys().copied().collect_vec() {
                let status = tasks.get(&index);
                if status.is_none_or(TaskStatus::is_final) {
                    self.finish_job(position, index, status.map(|status| status.state.as_str()))?;
                }
            }
        }
        self.arrays.retain(|array| !array.jobs.is_empty());

        let active = tasks.iter().flat_map(BTreeMap::values).filter(|status| !status.is_final());
        let counts = active.counts_by(|status| match status.state.as_str() {
            "PENDING" => format!("pending ({})", status.reason),
            state => state.to_lowercase(),
        });
        if !counts.is_empty() {
            let mut counts =
                counts.iter().sorted().map(|(state, count)| format!("{count} {state}"));
            self.note(format!("Slurm jobs: {}", counts.join(", ")));
        }
        Ok(())
    }

    /// Takes the rest of an ended job's cells. `state` is `None` if Slurm has forgotten the job.
    fn finish_job(&mut self, position: usize, index: usize, state: Option<&str>) -> Result<()> {
        let array = &mut self.arrays[position];
        let name = format!("Slurm job {}_{index}", array.id.number);
        let results = array.jobs.get(&index).and_then(Job::results);
        if results.is_none() && state == Some("COMPLETED") {
            let since = self.succeeded.entry(name.clone()).or_insert_with(Instant::now);
            if since.elapsed() < FILE_DELAY {
                return Ok(());
            }
        }
        let Some(mut job) = array.jobs.remove(&index) else { return Ok(()) };
        let (hosts, written) = results.map(|it| (it.run.hosts, it.cells)).unwrap_or_default();
        for (runner, host) in hosts {
            self.add_host(runner, host);
        }
        for cell in [job.accept(written), job.new_cells()].concat() {
            job.copy_files(&cell, self.out)?;
            (self.collect)(cell)?;
        }

        let job_ending =
            format!("{name} ended{}", state.map(|it| format!(" as {it}")).unwrap_or_default());
        let lost = job.mark_unfinished(&job_ending, &self.options.runner);
        if !lost.is_empty() {
            progress::warn(format_args!("{job_ending}; --resume runs the cells that it left"));
            self.lost_a_job = true;
        }
        lost.into_iter().try_for_each(&mut *self.collect)
    }

    /// All nodes share one runner label, so that a cell is compared with its baseline on any node.
    fn add_host(&mut self, runner: String, host: Host) {
        let known = self.hosts.entry(runner).or_insert_with(|| host.clone());
        let new_gpus = host.gpus.into_iter().filter(|gpu| !known.gpus.contains(gpu)).collect_vec();
        known.gpus.extend(new_gpus);
    }

    fn note(&mut self, note: String) {
        if note != self.last_note {
            progress::note(&note);
            self.last_note = note;
        }
    }
}

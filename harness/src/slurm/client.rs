//! The site's own `sbatch`, `squeue` and `scancel`.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::util::cleanup::CleanupOnExit;

/// In any other state, a job may yet run or is still being cleaned up.
const FINAL_STATES: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

/// A job array that Slurm has accepted.
pub struct ArrayId {
    pub number: String,
    /// `--clusters=NAME`, if it went to another cluster.
    cluster: Option<String>,
    /// Cancels it if we are killed, since nobody would collect its cells.
    _cleanup: CleanupOnExit,
}

pub struct TaskStatus {
    pub state: String,
    /// Why it is pending.
    pub reason: String,
}

impl TaskStatus {
    pub fn is_final(&self) -> bool {
        FINAL_STATES.contains(&self.state.as_str())
    }
}

/// Asks whether Slurm would take a job with these options, and submits nothing.
pub fn would_accept(options: &[String]) -> Result<()> {
    let shell = Shell::new()?;
    output(cmd!(shell, "sbatch --test-only {options...} --wrap=true")).map(drop)
}

/// `script` is the job's script, and then its arguments.
pub fn submit(options: &[String], script: &[OsString]) -> Result<ArrayId> {
    let shell = Shell::new()?;
    let answer = output(cmd!(shell, "sbatch --parsable {options...} {script...}"))?;
    // A site's wrapper may print a banner first.
    let mut fields = answer.trim().lines().last().unwrap_or_default().split(';');
    let number = fields.next().filter(|number| number.parse::<u64>().is_ok());
    let number = number.with_context(|| format!("sbatch gave no job id: {answer}"))?;
    let cluster = fields.next().map(|name| format!("--clusters={name}"));
    let cleanup =
        CleanupOnExit::register(["scancel"].into_iter().chain(cluster.as_deref()).chain([number]))?;
    Ok(ArrayId { number: number.into(), cluster, _cleanup: cleanup })
}

/// By index. Slurm forgets a task some minutes after it ends.
pub fn tasks(ArrayId { number, cluster, .. }: &ArrayId) -> Result<BTreeMap<usize, TaskStatus>> {
    let shell = Shell::new()?;
    let query = cmd!(
        shell,
        "squeue {cluster...} --jobs={number} --array --all --states=all --noheader --format=%K|%T|%r"
    );
    let listing = match output(query) {
        Err(error) if error.to_string().contains("Invalid job id") => String::new(),
        listing => listing?,
    };
    let task = |line: &str| {
        let mut fields = line.trim().splitn(3, '|');
        let index = fields.next()?.parse().ok()?;
        Some((index, TaskStatus { state: fields.next()?.into(), reason: fields.next()?.into() }))
    };
    Ok(listing.lines().filter_map(task).collect())
}

pub fn cancel(ArrayId { number, cluster, .. }: &ArrayId) -> Result<()> {
    let shell = Shell::new()?;
    output(cmd!(shell, "scancel {cluster...} {number}")).map(drop)
}

fn output(command: Cmd) -> Result<String> {
    let mut command = Command::from(command);
    // The user's defaults for squeue could hide a job, and those for scancel could make it prompt.
    for (name, _) in env::vars_os() {
        if ["SQUEUE_", "SCANCEL_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    let program = command.get_program().display().to_string();
    // Ctrl-C must not reach sbatch, which could then submit a job without telling its id.
    let output = command.process_group(0).output();
    let output = output.with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

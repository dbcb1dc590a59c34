//! `--executor slurm`: submits the cells as job arrays, and gathers what the jobs write.
//!
//! Slurm does all the scheduling. Each job is a plain `rocmatrix run` on a list of cells, in a
//! folder of its own below `--out`, which the nodes must share with this machine.

mod client;
mod job;
mod layout;
mod monitor;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{self, Path};
use std::{env, fs};

use anyhow::{Context, Result};
use itertools::Itertools;

use self::job::Job;
use self::layout::ArrayPlan;
use self::monitor::{JobMonitor, SubmittedArray};
use crate::axis::{Axes, Axis};
use crate::matrix::Plan;
use crate::results::{Cell, Host};
use crate::util::exit::BadInput;
use crate::util::{files, interrupt, progress};

const SCRIPT: &str = include_str!("job.sh");
const SCRIPT_NAME: &str = "job.sh";
/// Below `--out`, with a folder for each run.
const FOLDER: &str = "slurm";
const RUN_PREFIX: &str = "run-";

/// How each job is to run its cells.
pub struct JobOptions {
    /// The arguments of the job's `rocmatrix run` that choose the matrix and how its cells run.
    pub args: Vec<OsString>,
    pub try_fixes: bool,
    /// The label of a cell that a job never finished.
    pub runner: String,
}

/// Refuses, before anything is written, what Slurm would refuse.
pub fn check(plan: &Plan, cells: &[Axes]) -> Result<()> {
    for array in layout::arrays(&plan.slurm, cells) {
        client::would_accept(&array.options).context(BadInput(format!(
            "Slurm does not take a job with {}",
            array.options.join(" ")
        )))?;
        if array.gpu.is_none() && !plan.slurm.gpus.is_empty() {
            let mut gpus = array.jobs.iter().flatten().map(|axes| axes.name(Axis::Gpu)).unique();
            progress::warn(format_args!(
                "[slurm.gpu] has no entry for {}, so those jobs ask for no GPU",
                gpus.join(", ")
            ));
        }
    }
    Ok(())
}

/// Gives `collect` each cell as it ends, and returns the machines that ran them. If this ends
/// early for any reason, the jobs are cancelled.
pub fn run(
    plan: &Plan,
    cells: &[Axes],
    options: &JobOptions,
    out: &Path,
    mut collect: impl FnMut(Cell) -> Result<()>,
) -> Result<BTreeMap<String, Host>> {
    // The jobs of a run that was killed may still be writing, so each run has a new folder.
    let parent = path::absolute(out)?.join(FOLDER);
    let dir = fs::create_dir_all(&parent)
        .and_then(|()| tempfile::TempDir::with_prefix_in(RUN_PREFIX, &parent));
    let dir = dir.with_context(|| format!("cannot create {}", parent.display()))?.keep();
    files::replace(&dir.join(SCRIPT_NAME), SCRIPT)?;

    let mut monitor = JobMonitor::new(out, options, &mut collect);
    let arrays = layout::arrays(&plan.slurm, cells);
    let submitted = arrays.iter().enumerate().try_for_each(|(number, array)| {
        interrupt::check()?;
        monitor.add(submit(array, &dir, number, options)?);
        Ok(())
    });
    if let Err(error) = submitted.and_then(|()| monitor.wait_for_all()) {
        monitor.cancel();
        return Err(error);
    }
    if !monitor.lost_a_job {
        // Everything in it has been copied out.
        let _ = fs::remove_dir_all(&dir).and_then(|()| fs::remove_dir(&parent));
    }
    Ok(monitor.hosts)
}

/// Removes what the jobs of earlier runs left. The user may have a `slurm` folder there too.
pub fn remove_job_folders(out: &Path) {
    let parent = out.join(FOLDER);
    for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
        let script = fs::read_to_string(entry.path().join(SCRIPT_NAME));
        if entry.file_name().to_string_lossy().starts_with(RUN_PREFIX)
            && script.is_ok_and(|script| script == SCRIPT)
        {
            let _ = fs::remove_dir_all(entry.path()).and_then(|()| fs::remove_dir(&parent));
        }
    }
}

fn submit(
    plan: &ArrayPlan,
    dir: &Path,
    number: usize,
    options: &JobOptions,
) -> Result<SubmittedArray> {
    let array_dir = dir.join(format!("array-{number}"));
    let prepare = |(index, cells): (usize, &Vec<Axes>)| {
        Ok((index, Job::prepare(array_dir.join(index.to_string()), cells)?))
    };
    let jobs: BTreeMap<_, _> = (1..).zip(&plan.jobs).map(prepare).collect::<Result<_>>()?;
    let program = env::current_exe().context("cannot find this program's own file")?;
    let mut script = [dir.join(SCRIPT_NAME), array_dir, program].map(OsString::from).to_vec();
    script.push("run".into());
    script.extend_from_slice(&options.args);
    if options.try_fixes {
        script.push("--try-fixes".into());
    }
    let id = client::submit(&plan.options, &script).context("cannot submit to Slurm")?;
    progress::note(format_args!(
        "Submitted Slurm array {} (gpu: {}, jobs: {}, cells: {})",
        id.number,
        plan.gpu.as_deref().unwrap_or("any"),
        jobs.len(),
        plan.jobs.iter().map(Vec::len).sum::<usize>()
    ));
    Ok(SubmittedArray { id, jobs })
}

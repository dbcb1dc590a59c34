//! Which cells go into which job of which array.

use std::collections::BTreeMap;

use crate::axis::{Axes, Axis};
use crate::matrix::{PlannedCell, SlurmSettings, shard};

/// Without `jobs` in `[slurm]`, a job gets enough cells to be worth starting, and there are few
/// enough jobs not to flood the queue.
const CELLS_PER_JOB: usize = 50;
const MAX_DEFAULT_JOBS: usize = 32;

/// The cells that ask for the same kind of node.
#[derive(Debug, PartialEq)]
pub struct ArrayPlan {
    /// Its key in `[slurm.gpu]`. `None` for the cells whose GPU has no entry.
    pub gpu: Option<String>,
    pub options: Vec<String>,
    /// The cells of each job. Every job has at least one.
    pub jobs: Vec<Vec<Axes>>,
}

pub fn arrays(settings: &SlurmSettings, cells: &[Axes]) -> Vec<ArrayPlan> {
    let mut by_gpu: BTreeMap<Option<&String>, Vec<PlannedCell>> = BTreeMap::new();
    for axes in cells {
        let entry = |name: &str| settings.gpus.get_key_value(name).map(|(key, _)| key);
        let gpu = entry(axes.name(Axis::Gpu)).or_else(|| entry(&axes.gpu()?.processor));
        by_gpu.entry(gpu).or_default().push(axes.clone().into());
    }
    by_gpu.into_iter().map(|(gpu, cells)| array(settings, gpu, cells)).collect()
}

fn array(settings: &SlurmSettings, gpu: Option<&String>, cells: Vec<PlannedCell>) -> ArrayPlan {
    let by_size = cells.len().div_ceil(CELLS_PER_JOB).min(MAX_DEFAULT_JOBS);
    let count = settings.jobs.unwrap_or(by_size).min(cells.len());
    let mut jobs = vec![Vec::new(); count];
    for (index, cell) in shard::assign(&cells, count).into_iter().zip(cells) {
        jobs[index - 1].push(cell.axes);
    }

    // Of two options that disagree, sbatch takes the later.
    let mut options = vec![format!("--job-name=rocmatrix-{}", gpu.map_or("any", String::as_str))];
    options.extend(settings.sbatch_args.iter().cloned());
    options.extend(gpu.into_iter().flat_map(|gpu| &settings.gpus[gpu]).cloned());
    let throttle = settings.max_running.map(|most| format!("%{most}")).unwrap_or_default();
    options.push(format!("--array=1-{count}{throttle}"));
    // A requeued job would replace the journal that we are reading. The script writes its own log.
    options.extend(["--no-requeue".into(), "--output=/dev/null".into()]);
    ArrayPlan { gpu: gpu.cloned(), options, jobs }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_asks_for_the_node_that_fits_its_gpu_best() {
        let request = |gpu: &str, option: &str| (gpu.to_owned(), vec![option.to_owned()]);
        let settings = SlurmSettings {
            jobs: Some(4),
            max_running: Some(2),
            sbatch_args: vec!["--time=9".into()],
            gpus: [request("gfx90a", "--gres=a"), request("gfx90a:xnack+", "--constraint=b")]
                .into(),
        };
        let cells = ["gfx900", "gfx90a", "gfx90a:xnack-", "gfx90a:xnack+"]
            .map(|target| Axes::new("6.3", Some("19"), target, "saxpy"));
        let arrays = arrays(&settings, &cells);
        let options: Vec<_> = arrays.iter().map(|array| array.options[1..4].join(" ")).collect();
        assert_eq!(
            options,
            [
                "--time=9 --array=1-1%2 --no-requeue",
                "--time=9 --gres=a --array=1-2%2",
                "--time=9 --constraint=b --array=1-1%2"
            ]
        );
        assert_eq!(arrays[1].jobs, [[cells[1].clone()], [cells[2].clone()]]);
    }
}

//! The project's files that a cell was made from, so that `diff` and `--resume` can tell which of
//! them changed.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::cell_run::CellRun;
use super::context::RunContext;
use crate::axis::Axis;
use crate::matrix::{KernelBuild, KernelSource};
use crate::results::{Cell, Stage};

/// The digest of each, by its path from the kernel's folder. One that cannot be read is left out.
pub(super) fn digests(run: &CellRun) -> BTreeMap<String, String> {
    let store = &run.context.store;
    let dir = &run.kernel.dir;
    // A compiler's own headers change with its release, which is recorded already.
    let headers = run.used.headers.iter().filter(|path| {
        let mut folders = run.kernel.source().into_iter().flat_map(KernelSource::header_paths);
        let is_the_projects = path.starts_with(dir) || folders.any(|it| path.starts_with(it));
        is_the_projects && !path.starts_with(store.root())
    });
    let data = run.kernel.launch.iter().flat_map(|launch| launch.data_files());
    let named = run.kernel.input_paths().chain(headers).chain(data).cloned();
    let paths = named.chain(files_in_commands(run));
    paths.filter_map(|path| Some((name_of(&path, dir)?, digest(run.context, &path)?))).collect()
}

/// Whether each file that the cell was made from is still the same. One that lies outside the
/// kernel's folder is not found by its name, and so counts as changed.
pub fn are_unchanged(context: &RunContext, cell: &Cell) -> bool {
    let Some(kernel) = context.plan.kernels.get(cell.axes.name(Axis::Kernel)) else { return false };
    let mut sources = cell.details.sources.iter();
    sources.all(|(name, old)| digest(context, &kernel.dir.join(name)).as_ref() == Some(old))
}

fn digest(RunContext { cache, .. }: &RunContext, path: &Path) -> Option<String> {
    if path.is_dir() {
        cache.tree_digest(path).ok()
    } else {
        Some(cache.artifact(path).ok()?.sha256)
    }
}

/// The files of the project that the user's commands name, as in `python3 test.py`.
fn files_in_commands<'a>(run: &'a CellRun) -> impl Iterator<Item = PathBuf> + 'a {
    let has_own_compiler = matches!(run.kernel.build, Some(KernelBuild::Command(_)));
    let commands = run.stages.iter().filter(move |record| match record.stage {
        Stage::Setup | Stage::Run => true,
        stage => stage == Stage::Compile && has_own_compiler,
    });
    let words = commands.flat_map(|record| &record.command).map(Path::new);
    let paths = words.filter(|word| word.is_relative()).map(|word| run.kernel.dir.join(word));
    paths.filter(|path| path.is_file())
}

/// The same on every machine that has the project, wherever it lies there.
fn name_of(path: &Path, dir: &Path) -> Option<String> {
    let name = path.strip_prefix(dir).ok().or_else(|| path.file_name().map(Path::new))?;
    let name: PathBuf = name.components().filter(|part| *part != Component::CurDir).collect();
    Some(if name.as_os_str().is_empty() { ".".into() } else { name.display().to_string() })
}

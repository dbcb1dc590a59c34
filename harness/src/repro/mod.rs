//! Writes a folder whose `run.sh` repeats one cell without rocmatrix.
//!
//! `trace` runs the cell once more and records its commands, so the script cannot differ from what
//! the pipeline does. `folder` copies the files that those commands read, `path_map` rewrites their
//! paths to point at the copies, and `render` writes the script.

mod folder;
mod path_map;
mod releases;
mod render;
mod script;
mod sources;
mod trace;

use std::path::Path;

use anyhow::{Result, bail};

use self::folder::ReproFolder;
use self::releases::UsedReleases;
use self::render::TemplateInputs;
use self::sources::KernelSources;
use crate::matrix::Plan;
use crate::pipeline::object_name;
use crate::results::Cell;
use crate::schedule::{self, Session};
use crate::store::Store;
use crate::util::text::printable;
use crate::util::{files, progress};

/// A cell of an earlier run.
pub struct RecordedCell<'a> {
    pub cell: &'a Cell,
    /// The folder of its results file.
    pub dir: &'a Path,
}

/// The plan must hold only the recorded cell. Returns the result of running that cell again.
pub fn write(
    recorded: &RecordedCell,
    mut plan: Plan,
    store: Store,
    options: &schedule::SessionOptions,
    out: &Path,
) -> Result<Cell> {
    let run_dir = store.scratch()?;
    plan.releases.use_copy_of_lock_file(run_dir.path())?;
    let mut session = Session::open(plan, store, options, run_dir.path())?;
    let trace = trace::trace(&mut session, &recorded.cell.axes)?;
    let context = &session.context;
    let cell = &trace.cell;
    if !cell.outcome.is_verdict() {
        bail!(
            "the cell cannot be run here: {}",
            printable(cell.message.as_deref().unwrap_or_default())
        );
    }
    warn_of_changes(recorded.cell, cell);

    let kernel = context.plan.kernel_of(&cell.axes);
    let sources = KernelSources::of(kernel, &trace.commands, context.scratch_root())?;
    let releases = UsedReleases::of(context);
    let mut folder = ReproFolder::create(out)?;
    folder.paths.add_scratch(context.scratch_root());
    for release in &releases.on_host {
        folder.paths.add(release.path.as_ref(), release.variable, "");
    }
    folder.copy_sources(&sources, &kernel.dir)?;
    folder.copy_tools(context, &trace.commands)?;
    folder.copy_buffers(context, &trace.commands)?;
    folder.copy_hip_headers(&trace.commands)?;
    folder.copy_device_libs(context, &trace)?;
    if let Some(object) = &cell.details.object {
        folder.copy(&run_dir.path().join(&object.file), object_name(kernel))?;
    }
    copy_logs(&folder, "recorded", recorded)?;
    copy_logs(&folder, "repeated", &RecordedCell { cell, dir: run_dir.path() })?;

    let project = (!sources.is_complete).then_some(kernel.dir.as_path());
    if project.is_some() {
        progress::warn("the kernel lists no `inputs`, so the folder may lack files that it reads");
    }
    TemplateInputs {
        context,
        folder: &folder,
        releases: &releases,
        trace: &trace,
        recorded: recorded.cell,
        project,
        project_copy: &sources.relative(&kernel.dir),
    }
    .write_files()?;
    Ok(trace.cell)
}

fn warn_of_changes(then: &Cell, now: &Cell) {
    if !now.ends_like(then) || now.device != then.device {
        progress::warn(format_args!(
            "the cell gave {}, but now gives {}",
            then.summary(),
            now.summary()
        ));
    }
    for (axis, release) in &now.details.versions {
        if let Some(before) = then.details.versions.get(axis)
            && before.version != release.version
        {
            let before = printable(&before.version);
            let version = &release.version;
            progress::warn(format_args!("{axis} was {before}, but is now {version}"));
        }
    }
}

/// The cell's JSON is always written, because it holds the start and the end of each log. A merged
/// results file has no log files beside it.
fn copy_logs(
    folder: &ReproFolder,
    name: &str,
    RecordedCell { cell, dir }: &RecordedCell,
) -> Result<()> {
    folder.write(&format!("logs/{name}.json"), serde_json::to_string_pretty(cell)? + "\n")?;
    let log = (format!("cells/{}/log.txt", cell.id), "txt");
    let object = cell.details.object.as_ref().map(|object| (object.file.clone(), "hsaco"));
    for (file, extension) in [log].into_iter().chain(object) {
        // These names come from the results file, and must not lead out of its folder.
        if files::stays_inside(file.as_ref()) && dir.join(&file).is_file() {
            folder.copy(&dir.join(file), format!("logs/{name}.{extension}"))?;
        }
    }
    Ok(())
}

//! Writes a folder whose `run.sh` repeats one cell without rocmatrix.
//!
//! The cell is run once more and watched (`trace`), so the script's commands are the pipeline's
//! own and not a second description of them. What they read is copied (`folder`), and their paths
//! are rewritten to match (`places`).

mod documents;
mod folder;
mod places;
mod script;
mod sources;
mod toolchain;
mod trace;

use std::path::{Component, Path};

use anyhow::{Result, bail};

use self::documents::Documents;
use self::folder::Folder;
use self::sources::Sources;
use self::toolchain::Toolchain;
use crate::matrix::Plan;
use crate::pipeline::OBJECT;
use crate::results::Cell;
use crate::schedule::{self, Session};
use crate::store::Store;
use crate::util::progress;
use crate::util::text::printable;

/// A cell of an earlier run.
pub struct Recorded<'a> {
    pub cell: &'a Cell,
    /// The folder of its results file.
    pub dir: &'a Path,
}

/// The plan holds this one cell. Returns the cell as it ended this time.
pub fn write(
    recorded: &Recorded,
    mut plan: Plan,
    store: Store,
    options: &schedule::SessionOptions,
    out: &Path,
) -> Result<Cell> {
    let run_dir = store.scratch()?;
    plan.releases.borrow_pins(run_dir.path())?;
    let mut session = Session::open(plan, store, options, run_dir.path())?;
    let trace = trace::trace(&mut session, &recorded.cell.axes)?;
    let (context, cell) = (&session.context, &trace.cell);
    if !cell.outcome.is_verdict() {
        bail!(
            "the cell cannot be run here: {}",
            printable(cell.message.as_deref().unwrap_or_default())
        );
    }
    warn_of_changes(recorded.cell, cell);

    let kernel = context.plan.kernel_of(&cell.axes);
    let sources = Sources::of(kernel, &trace.commands, context.scratch_root())?;
    let toolchain = Toolchain::of(context);
    let mut folder = Folder::create(out)?;
    folder.places.add_scratch(context.scratch_root());
    for prefix in &toolchain.prefixes {
        folder.places.add(prefix.path.as_ref(), prefix.variable, "");
    }
    folder.take_sources(&sources, &kernel.dir)?;
    folder.take_tools(context, &trace.commands)?;
    folder.take_buffers(context, &trace.commands)?;
    folder.take_hip_headers(&trace.commands)?;
    folder.take_device_libs(context, &trace)?;
    if let Some(object) = &cell.details.object {
        folder.copy(&run_dir.path().join(&object.file), OBJECT)?;
    }
    keep_logs(&folder, "recorded", recorded)?;
    keep_logs(&folder, "repeated", &Recorded { cell, dir: run_dir.path() })?;

    let project = (!sources.is_complete).then_some(kernel.dir.as_path());
    if project.is_some() {
        progress::warn("the kernel lists no `inputs`, so the folder may lack files that it reads");
    }
    Documents {
        context,
        folder: &folder,
        toolchain: &toolchain,
        trace: &trace,
        recorded: recorded.cell,
        project,
        project_copy: &sources.relative(&kernel.dir),
    }
    .write()?;
    Ok(trace.cell)
}

fn warn_of_changes(then: &Cell, now: &Cell) {
    if !now.ends_like(then) || now.device != then.device {
        progress::warn(format_args!(
            "the cell gave {}, but now gives {}",
            then.brief(),
            now.brief()
        ));
    }
    for (axis, release) in &now.details.versions {
        if let Some(before) =
            then.details.versions.get(axis).filter(|it| it.version != release.version)
        {
            let (before, version) = (printable(&before.version), &release.version);
            progress::warn(format_args!("{axis} was {before}, but is now {version}"));
        }
    }
}

/// A merged results file has no logs beside it, but its cells hold both ends of each.
fn keep_logs(folder: &Folder, name: &str, Recorded { cell, dir }: &Recorded) -> Result<()> {
    folder.write(&format!("logs/{name}.json"), serde_json::to_string_pretty(cell)? + "\n")?;
    let log = (format!("cells/{}/log.txt", cell.id), "txt");
    let object = cell.details.object.as_ref().map(|object| (object.file.clone(), "hsaco"));
    for (file, extension) in [log].into_iter().chain(object) {
        // These names come from a file, and must not lead out of its folder.
        let is_inside = Path::new(&file).components().all(|it| matches!(it, Component::Normal(_)));
        if is_inside && dir.join(&file).is_file() {
            folder.copy(&dir.join(file), format!("logs/{name}.{extension}"))?;
        }
    }
    Ok(())
}

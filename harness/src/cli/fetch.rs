//! `rocmatrix fetch`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::output;
use crate::axis::Axes;
use crate::device;
use crate::engine::{self, Engine};
use crate::matrix::{self, Plan, shard};
use crate::prune::images;
use crate::release::{self, NeededPart, Releases};
use crate::results::Shard;
use crate::store::Store;
use crate::util::exit::Exit;
use crate::util::{interrupt, progress};

/// Install the releases and build the images that the cells need
///
/// Afterwards `run --offline` works. New pins are added to matrix.lock. The other flags of `run`
/// are accepted, and have no effect.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix fetch --rocm 6.3 --llvm 19
  rocmatrix fetch --profile rocm4 --containerfiles images")]
pub struct Args {
    #[command(flatten)]
    selection: matrix::MatrixFlags,
    #[command(flatten)]
    engine: engine::EngineFlag,
    #[command(flatten)]
    options: release::ReleaseOptions,
    /// Pin the newest builds of the selected releases, in place of their old pins
    #[arg(long, conflicts_with_all = ["offline", "locked", "containerfiles"])]
    update: bool,
    /// Only write the images' Containerfiles into this folder; fetch and build nothing
    #[arg(long, value_name = "DIR")]
    containerfiles: Option<PathBuf>,
    /// Fetch only for this part of the cells
    #[arg(long, value_name = "I/N", value_parser = shard::parse)]
    shard: Option<Shard>,
}

pub fn main(args: Args) -> Result<Exit> {
    let store = Store::open()?;
    let mut plan = matrix::load(&args.selection, &store, device::native_targets)?;
    if let Some(shard) = args.shard {
        plan.cells = shard::select(plan.cells, shard);
    }
    let needs = plan.needs();
    if let Some(dir) = &args.containerfiles {
        return write_containerfiles(&plan, &needs, dir);
    }
    interrupt::catch()?;
    // What is fetched must suit the engine that `run` will choose.
    let needs_group = || {
        device::Devices::open(device::DeviceMode::Auto, &store, &plan.emulators, &plan.dir)
            .is_ok_and(|devices| devices.need_a_group(plan.gpus()))
    };
    let settings = plan.engine.clone();
    let engine =
        Arc::new(Engine::open(args.engine.engine, &store, settings, &plan.dir, needs_group)?);
    let releases = Releases::open(
        &store,
        engine,
        &plan.releases,
        release::ReleaseOptions { update: args.update, ..args.options },
    )?;
    releases.resolve(&needs)?;
    let mut all_fetched = true;
    for need in &needs {
        let version =
            releases.record(need).map(|found| format!("{} ({})", found.version, found.packager));
        match version {
            Err(error) if plan.is_optional(need) => {
                progress::warn(format_args!("{need} is left out: {error:#}"));
            }
            version => all_fetched &= print_outcome(need, version)?,
        }
    }
    for reference in kernel_images(&plan)? {
        all_fetched &=
            print_outcome(&reference, releases.in_image(&reference).map(|_| "present".into()))?;
    }
    // Not every release has these parts. A cell that turns out to need a missing one reports it.
    for need in plan.possible_needs() {
        let _ = releases.install(&need);
    }
    // A run that is offline could not replace them.
    releases.make_all_whole()?;
    interrupt::check()?;
    Ok(if all_fetched { Exit::Done } else { Exit::HarnessFailed })
}

/// Returns whether it succeeded. One failure does not stop the rest from being fetched.
fn print_outcome(what: impl Display, outcome: Result<String>) -> Result<bool> {
    interrupt::check()?;
    match &outcome {
        Ok(found) => output::print(format_args!("{what}: {found}\n"))?,
        Err(error) => progress::note(format_args!("error: {what}: {error:#}")),
    }
    Ok(outcome.is_ok())
}

fn kernel_images(plan: &Plan) -> Result<BTreeSet<String>> {
    let running = plan.cells.iter().filter(|cell| cell.excluded.is_none());
    let image = |axes: &Axes| {
        let kernel = plan.kernel_of(axes);
        Some(kernel.image.as_ref()?.expand(&kernel.variables(axes)))
    };
    running.filter_map(|cell| image(&cell.axes)).collect()
}

fn write_containerfiles(plan: &Plan, needs: &BTreeSet<NeededPart>, dir: &Path) -> Result<Exit> {
    let recipes = release::recipes(&plan.releases, needs)?;
    if recipes.is_empty() {
        progress::note("These cells need no image to be built.");
    }
    for recipe in recipes {
        let context = dir.join(recipe.name());
        recipe.write_to(&context)?;
        output::print(format_args!("{}\t{}\n", images::tag(&recipe.name()), context.display()))?;
    }
    Ok(Exit::Done)
}

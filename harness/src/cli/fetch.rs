//! `rocmatrix fetch`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::output;
use crate::engine::{self, Engine};
use crate::exit::Exit;
use crate::matrix::{self, Plan};
use crate::release::{self, Need, Releases};
use crate::store::Store;
use crate::{device, interrupt, progress};

/// Install the releases and build the images that the cells need
///
/// Afterwards `run --offline` works. New pins are added to matrix.lock.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix fetch --rocm 6.3 --llvm 19
  rocmatrix fetch --profile rocm4 --containerfiles images")]
pub struct Args {
    #[command(flatten)]
    selection: matrix::Selection,
    #[command(flatten)]
    engine: engine::Flag,
    #[command(flatten)]
    options: release::Options,
    /// Only write the images' Containerfiles into this folder; fetch and build nothing
    #[arg(long, value_name = "DIR")]
    containerfiles: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<Exit> {
    let store = Store::open()?;
    let plan = matrix::load(&args.selection, &store, device::native_targets)?;
    let needs = plan.needs();
    if let Some(dir) = &args.containerfiles {
        return write_containerfiles(&plan, &needs, dir);
    }
    interrupt::catch()?;
    let engine = Arc::new(Engine::open(args.engine.engine, &store, plan.engine)?);
    let releases =
        Releases::open(&store, engine, plan.releases, plan.settings, plan.lock_file, args.options)?;
    releases.resolve(&needs)?;
    let mut exit = Exit::Done;
    for need in &needs {
        let installed = releases.record(need);
        interrupt::check()?;
        match installed {
            Ok(found) => {
                output::print(format_args!("{need}: {} ({})\n", found.version, found.packager))?
            }
            Err(error) => {
                progress::note(format_args!("error: {need}: {error:#}"));
                exit = Exit::HarnessFailed;
            }
        }
    }
    Ok(exit)
}

fn write_containerfiles(plan: &Plan, needs: &BTreeSet<Need>, dir: &Path) -> Result<Exit> {
    let recipes = release::recipes(needs, &plan.releases, &plan.settings)?;
    if recipes.is_empty() {
        progress::note("These cells need no image to be built.");
    }
    for recipe in recipes {
        let context = dir.join(recipe.name());
        recipe.write_to(&context)?;
        output::print(format_args!("{}\t{}\n", release::tag(&recipe.name()), context.display()))?;
    }
    Ok(Exit::Done)
}

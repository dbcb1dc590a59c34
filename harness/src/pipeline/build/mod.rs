//! Makes a cell's code object: from a source, with the user's commands, or by taking a prebuilt one.

mod cache;
mod comgr;
mod commands;
mod device_libs;
mod flags;
mod hip;
mod ir;
mod llvm;
mod object;
mod program;
mod step;

use anyhow::Context;

pub use self::cache::{Artifact, BuildCache};
use super::cell_run::CellRun;
use crate::matrix::{Compiler, Kernel, KernelBuild, KernelSource, Language};
use crate::verdict::Failure;

/// The name of the finished code object in a command line.
pub const OBJECT: &str = "kernel.hsaco";

/// The same for a `program`.
const PROGRAM: &str = "program";

type BuildResult<T> = Result<T, BuildError>;

#[derive(Debug)]
pub enum BuildError {
    /// A tool did not succeed, or did not make what the cell asked for.
    Failed(Box<Failure>),
    /// The harness could not do its part.
    Harness(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for BuildError {
    fn from(error: E) -> Self {
        Self::Harness(error.into())
    }
}

impl BuildError {
    fn failed(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

/// What commands call the file that is built for this kernel.
pub fn object_name(kernel: &Kernel) -> &'static str {
    if matches!(kernel.build, Some(KernelBuild::Program { .. })) { PROGRAM } else { OBJECT }
}

/// Leaves the object in `run.object`. A library, or a kernel that only has `run`, gets none.
pub fn build(run: &mut CellRun) -> BuildResult<()> {
    let kernel = run.kernel;
    if kernel.is_shipped {
        run.reliance.add_shipped_kernels();
    }
    if let Some(setup) = &kernel.setup {
        commands::set_up(run, setup)?;
    }
    let object = match &kernel.build {
        Some(KernelBuild::Source(source)) => {
            let source = source.for_cell(&run.axes, &kernel.variables(&run.axes))?;
            build_source(run, &source)?
        }
        Some(KernelBuild::Program { main, others }) => {
            let main = main.for_cell(&run.axes, &kernel.variables(&run.axes))?;
            program::build(run, &main, others)?
        }
        Some(KernelBuild::Command(command)) => commands::compile(run, command)?,
        Some(KernelBuild::Object(file)) => {
            run.context.cache.artifact(file).context("cannot read the code object")?
        }
        Some(KernelBuild::Library(_)) | None => return Ok(()),
    };
    object::accept(run, object)
}

/// Built-in functions are part of the language, so their absence would be our fault. If lld misses
/// one, the source is built again with the device library that defines it.
fn build_source(run: &mut CellRun, source: &KernelSource) -> BuildResult<Artifact> {
    let compile = match source.compiler {
        Compiler::Llvm => llvm::build,
        Compiler::Comgr => comgr::build,
    };
    let first_stage = run.stages.len();
    let completed_before = run.last_completed;
    let releases_before = run.used.releases.clone();
    match compile(run, source) {
        Err(BuildError::Failed(failure))
            if let Some(library) = missing_library(source, &failure) =>
        {
            run.abandoned_stages = first_stage..run.stages.len();
            run.last_completed = completed_before;
            run.used.releases = releases_before;
            run.used.object = None;
            let mut source = source.clone();
            source.libraries.push(library.into());
            compile(run, &source)
        }
        result => result,
    }
}

fn missing_library(source: &KernelSource, failure: &Failure) -> Option<&'static str> {
    let symbol = failure.undefined_symbol.as_ref()?;
    let library = match source.language {
        // OpenCL's built-ins are overloaded, so their names are mangled or show their parameters.
        Language::OpenCl if symbol.starts_with("_Z") || symbol.ends_with(')') => "opencl",
        Language::Hip if symbol.contains("__ockl_") || symbol.contains("__ocml_") => "hip",
        _ => return None,
    };
    let is_linked = source.libraries.iter().any(|name| name == library);
    if is_linked { None } else { Some(library) }
}

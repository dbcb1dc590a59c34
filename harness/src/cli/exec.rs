//! `rocmatrix exec`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;
use rocmatrix::probe::foreground;

use crate::axis::Axis;
use crate::device::{self, DeviceMode, Route};
use crate::engine::EngineChoice;
use crate::matrix::{self, MatrixFlags, Plan};
use crate::pipeline::{self, ChecksFlag, PipelineOptions, RunContext};
use crate::release::{self, ReleaseOptions};
use crate::store::Store;
use crate::util::exit::{Exit, bad_input};

/// Run a program, a debugger or a shell with one ROCm and one GPU, real or virtual
///
/// It needs no matrix. The command gets your streams, terminal and signals, and its exit code
/// becomes that of rocmatrix.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix exec --rocm 7.2 --gpu gfx1100 -- rocminfo
  rocmatrix exec --rocm 7.2 --gpu gfx942 --llvm 22")]
pub struct Args {
    /// The ROCm release, such as 7.2
    #[arg(long, value_name = "RELEASE")]
    rocm: String,
    /// The chip, such as gfx1100; `native` is that of this machine
    #[arg(long, value_name = "CHIP", alias = "target")]
    gpu: String,
    /// An LLVM release to put on PATH
    #[arg(long, value_name = "RELEASE")]
    llvm: Option<String>,
    /// The Linux whose checks the virtual GPU applies, such as 6.18.4
    #[arg(long, value_name = "VERSION")]
    driver: Option<String>,
    /// What runs the kernels; `auto` takes a matching GPU, else the virtual one
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceMode,
    /// Where the command runs; `auto` takes the host, unless a release exists only as an image
    #[arg(long, value_enum, default_value = "auto", env = "ROCMATRIX_ENGINE")]
    engine: EngineChoice,
    #[command(flatten)]
    checks: ChecksFlag,
    /// The matrix whose releases, pins and `env` apply [default: ./matrix.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    #[command(flatten)]
    releases: ReleaseOptions,
    /// The program and its arguments [default: your shell]
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

pub fn main(args: Args) -> Result<Exit> {
    foreground::end_like(run(args)?)
}

/// This returns before the process ends, so that its folders are removed and its GPU is freed.
fn run(args: Args) -> Result<ExitStatus> {
    if args.device == DeviceMode::None {
        return Err(bad_input("a command needs a GPU, and `--device none` gives it none"));
    }
    let load = |command: &[String]| {
        matrix::load_for_command(&args.selection(), command, device::native_targets)
    };
    let mut plan = load(&args.command)?;
    let engine = choose_engine(args.engine, &plan);
    if args.command.is_empty() {
        plan = load(&[shell(engine)])?;
    }
    let options = PipelineOptions {
        releases: args.releases,
        checks: args.checks,
        ..PipelineOptions::new(args.device, engine)
    };
    let context = RunContext::open(plan, Store::open()?, &options, Path::new("."))?;
    let axes = &context.plan.cells[0].axes;
    // This comes first, so that a mistyped chip does not wait for a download.
    match axes.gpu().map(|gpu| context.devices.route(gpu, axes.linux())) {
        Some(Route::NoDevice(reason)) => Err(bad_input(reason)),
        Some(Route::Absent(reason) | Route::Unusable(reason)) => Err(anyhow::anyhow!(reason)),
        _ => pipeline::run_in_foreground(&context, axes),
    }
}

impl Args {
    fn selection(&self) -> MatrixFlags {
        let mut selection = MatrixFlags { matrix: self.matrix.clone(), ..MatrixFlags::default() };
        let values = [
            (Axis::Rocm, Some(&self.rocm)),
            (Axis::Gpu, Some(&self.gpu)),
            (Axis::Llvm, self.llvm.as_ref()),
            (Axis::Driver, self.driver.as_ref()),
        ];
        for (axis, value) in values {
            value.inspect(|value| selection.axes.set(axis, value));
        }
        selection
    }
}

/// The user's programs, libraries and debugger are on the host, and in no image.
fn choose_engine(asked: EngineChoice, plan: &Plan) -> EngineChoice {
    let needs = plan.needs();
    let needs_image = needs.iter().any(|need| release::needs_an_engine(need, &plan.releases));
    if asked == EngineChoice::Auto && !needs_image { EngineChoice::Host } else { asked }
}

/// An image may lack the user's own shell.
fn shell(engine: EngineChoice) -> String {
    let own = env::var("SHELL").ok().filter(|it| engine == EngineChoice::Host && !it.is_empty());
    own.unwrap_or_else(|| "/bin/sh".into())
}

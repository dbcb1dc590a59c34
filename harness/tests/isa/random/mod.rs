//! The differential test: random kernels on the virtual GPU, against the same source as host C.
//!
//! `ROCMATRIX_TEST_KERNELS` sets how many to try, and `ROCMATRIX_TEST_SEED` which.

mod expression;
mod kernel;
pub mod rng;

use std::process::Command;
use std::sync::Mutex;
use std::{env, thread};

use itertools::Itertools;
use kernel::{CHECKPOINTS, Kernel};
use rng::Rng;

use super::objdump::decoder_problems;
use super::{WHEEL, rocm_for};
use crate::support::{Output, Project, repository, verdict};

const HEADERS: &str = "harness/tests/isa/random";
const FLAGS: [&str; 4] = ["-w", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv"];
/// On gfx803, HIP flushes denormals unless it is told otherwise.
const KEEP_DENORMALS: &str = "-fno-cuda-flush-denormals-to-zero";

/// Each kernel runs once with each of these numbers of threads.
const THREADS: [&str; 2] = ["1", "3"];

const INPUTS: usize = 512;
/// As in `common.h`.
const CELL_WORDS: usize = 4;
const TOTALS: usize = 8;

/// Kernels that are compiled together, which is far cheaper than one by one.
const BATCH: usize = 16;

/// An LLVM, a target and an optimisation level.
type Build = (&'static str, &'static str, &'static str);

/// LLVM 17 is never at `-O0`, where it keeps spilled SGPRs in a VGPR that callees overwrite.
#[rustfmt::skip]
const BUILDS: [Build; 32] = [
    ("12", "gfx803", "2"), ("22", "gfx900", "2"), ("19", "gfx90a", "2"), ("22", "gfx942", "2"),
    ("15", "gfx1030", "2"), ("22", "gfx1100", "2"), ("19", "gfx1151:wavefrontsize64+", "2"),
    ("22", "gfx1201", "2"), ("12", "gfx908", "0"), ("19", "gfx1201", "0"),
    // The quick round ends here.
    ("22", "gfx803", "2"), ("12", "gfx900", "2"), ("15", "gfx906", "2"), ("19", "gfx906", "2"),
    ("17", "gfx908", "2"), ("15", "gfx90a", "2"), ("17", "gfx942", "2"), ("12", "gfx1010", "2"),
    ("22", "gfx1010:wavefrontsize64+", "2"), ("19", "gfx1030", "2"), ("15", "gfx1100", "2"),
    ("22", "gfx1151", "2"), ("19", "gfx1201", "2"), ("22", "gfx1201:wavefrontsize64+", "2"),
    ("15", "gfx803", "0"), ("15", "gfx900", "0"), ("22", "gfx90a", "0"), ("19", "gfx942", "0"),
    ("19", "gfx1010", "0"), ("22", "gfx1030:wavefrontsize64+", "0"), ("19", "gfx1100", "0"),
    ("22", "gfx1151", "0"),
];
const QUICK_BUILDS: usize = 10;
const QUICK_KERNELS: usize = 60;

#[test]
fn random_kernels_compute_what_the_host_does() {
    match setting("ROCMATRIX_TEST_KERNELS") {
        Some(count) => assert_they_agree(count, &BUILDS),
        None => assert_they_agree(QUICK_KERNELS, &BUILDS[..QUICK_BUILDS]),
    }
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB"]
fn so_do_those_for_gfx1250() {
    let builds = [("22", "gfx1250", "2"), ("22", "gfx1250", "0")];
    assert_they_agree(setting("ROCMATRIX_TEST_KERNELS").unwrap_or(8), &builds);
}

fn setting(name: &str) -> Option<usize> {
    env::var(name).ok().map(|value| value.parse().unwrap())
}

fn assert_they_agree(count: usize, builds: &[Build]) {
    let seed = setting("ROCMATRIX_TEST_SEED").unwrap_or(0);
    // Two threads share the builds, since compiling a batch keeps only one core busy.
    let pending = Mutex::new(builds.iter().enumerate());
    let next = || pending.lock().unwrap().next();
    let work = || {
        let mut counts = Counts::default();
        while let Some((index, &build)) = next() {
            let seeds = (seed..seed + count).filter(|seed| seed % builds.len() == index);
            seeds
                .collect_vec()
                .chunks(BATCH)
                .for_each(|seeds| try_kernels(seeds, build, &mut counts));
            println!("after {build:?}, this thread has {counts:?}");
        }
        counts
    };
    let total = thread::scope(|scope| {
        let other = scope.spawn(work);
        work().plus(other.join().unwrap())
    });
    println!("in all: {total:?}");
    assert!(total.failed == 0 && total.unbuilt * 20 <= count, "{total:?}");
}

#[derive(Debug, Default)]
struct Counts {
    /// Runs, of which each kernel has one for each number of threads.
    passed: usize,
    /// LLVM crashed or refused, which says nothing about the interpreter.
    unbuilt: usize,
    failed: usize,
}

impl Counts {
    fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            unbuilt: self.unbuilt + other.unbuilt,
            failed: self.failed + other.failed,
        }
    }
}

fn try_kernels(seeds: &[usize], build: Build, counts: &mut Counts) {
    let project = project(seeds, build);
    let cells = project.run("--timeout 900");
    assert_eq!(cells.len(), seeds.len() * THREADS.len());
    if cells[0]["object"].is_null() {
        if let [seed] = seeds {
            println!("k{seed} was not built: {}", cells[0]["message"]);
            counts.unbuilt += 1;
        } else {
            seeds.chunks(seeds.len().div_ceil(2)).for_each(|half| try_kernels(half, build, counts));
        }
        return;
    }
    let mut failures = decoder_problems(&project, &cells);
    for cell in &cells {
        if cell["outcome"] == "pass" {
            counts.passed += 1;
        } else {
            failures.insert(format!("{} {}: {}", cell["id"], verdict(cell), cell["message"]));
        }
    }
    if !failures.is_empty() {
        println!("{}\nkept {}", failures.iter().join("\n"), project.path("").display());
        counts.failed += failures.len();
        std::mem::forget(project);
    }
}

/// The kernels, their matrix, and their expected output, which the host computes.
fn project(seeds: &[usize], (llvm, target, optimize): Build) -> Project {
    let names = seeds.iter().map(|seed| format!("k{seed}")).collect_vec();
    let generate = |(name, &seed): (&String, &usize)| kernel::generate(name, &mut Rng(seed as u64));
    let kernels = names.iter().zip(seeds).map(generate).collect_vec();
    let manifests =
        names.iter().zip(&kernels).map(|(name, kernel)| manifest(name, kernel, optimize));
    let project = Project::with_matrix(&format!(
        "[matrix]\nrocm = ['{}']\nllvm = ['{llvm}']\ntarget = ['{target}']\nkernel = {names:?}\n\
         env = {{ ROCMATRIX_VGPU_THREADS = '{{{{ threads }}}}' }}\naxes = {{ threads = {THREADS:?} }}\n{WHEEL}{}",
        rocm_for(target),
        manifests.format("")
    ));
    write_sources(&project, &kernels, &mut Rng(seeds[0] as u64));
    run_on_host(&project);
    project
}

fn manifest(name: &str, Kernel { grid, workgroup, .. }: &Kernel, optimize: &str) -> String {
    let words = grid.iter().product::<usize>() * (CELL_WORDS + CHECKPOINTS);
    format!(
        "[kernel.{name}]
         source = 'kernels.hip'
         includes = {includes:?}
         flags = {flags:?}
         optimize = '{optimize}'
         entry = '{name}'
         grid = {grid:?}
         workgroup = {workgroup:?}
         args = [
           {{ buffer = 'u64', len = {words}, expect = '{name}.out.bin' }},
           {{ buffer = 'u64', len = {TOTALS}, expect = '{name}.totals.bin' }},
           {{ buffer = 'u64', data = 'inputs.bin' }},
         ]\n",
        flags = [&FLAGS[..], &[KEEP_DENORMALS]].concat(),
        includes = [repository(HEADERS), repository("kernels")],
    )
}

fn write_sources(project: &Project, kernels: &[Kernel], rng: &mut Rng) {
    let inputs = (0..INPUTS).flat_map(|_| rng.interesting().to_le_bytes()).collect_vec();
    let kernels = kernels.iter().map(|kernel| &kernel.source).join("\n");
    let source = format!(
        "#define INPUTS {INPUTS}\n#define CHECKPOINTS {CHECKPOINTS}\n#include \"common.h\"\n\n{kernels}"
    );
    project.write("inputs.bin", inputs).write("kernels.hip", source);
}

fn run_on_host(project: &Project) {
    let mut cc = Command::new("cc");
    cc.args(FLAGS).arg("-I").arg(repository(HEADERS));
    cc.args(["-x", "c", "kernels.hip", "-o", "host", "-lm"]);
    for command in [&mut cc, &mut Command::new(project.path("host"))] {
        Output::of(command.current_dir(project.path(""))).expect(0);
    }
}

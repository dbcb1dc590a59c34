//! Counts the kernels in libraries that hold an instruction which the interpreter lacks.
//!
//! Usage: `cargo run --release --example survey -- PATH...`, with one file, package or folder for each library.

mod gaps;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::env;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use gaps::Decoders;
use indicatif::ProgressBar;
use itertools::Itertools;
use rocmatrix::finder::{self, Found};

#[derive(Default)]
struct Survey {
    decoders: Decoders,
    hasher: RandomState,
    /// The hashes of the objects so far. Libraries often hold one object several times.
    seen: HashSet<u64>,
    /// For each gap, the kernels that have it and their chips.
    gaps: BTreeMap<String, (usize, BTreeSet<&'static str>)>,
}

#[derive(Default, Clone, Copy)]
struct Counts {
    objects: usize,
    kernels: usize,
    with_gaps: usize,
}

fn main() -> Result<()> {
    let libraries: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    ensure!(!libraries.is_empty(), "name one file, package or folder for each library");
    let mut survey = Survey::default();
    let mut total = Counts::default();
    println!("| Library | Objects | Kernels | With a gap | Without |\n|---|---|---|---|---|");
    for library in &libraries {
        let counts = survey.library(library)?;
        counts.print(&library.display().to_string());
        total.objects += counts.objects;
        total.kernels += counts.kernels;
        total.with_gaps += counts.with_gaps;
    }
    total.print("All");
    println!("\n| Gap | Kernels | Chips |\n|---|---|---|");
    for (gap, (kernels, chips)) in survey.gaps.iter().sorted_by_key(|(_, found)| found.0).rev() {
        println!("| {gap} | {kernels} | {} |", chips.iter().format(", "));
    }
    Ok(())
}

impl Survey {
    fn library(&mut self, path: &Path) -> Result<Counts> {
        let mut counts = Counts::default();
        let mut first_error = None;
        finder::find(&[path], &ProgressBar::hidden(), |location, found| {
            let result = match found {
                Found::Code(code) => self.object(code.bytes, &mut counts),
                Found::KpackReference(_) => Ok(()),
                Found::Problem(problem) => Err(anyhow!(problem)),
            };
            if let Err(error) = result {
                first_error.get_or_insert(error.context(location.to_string()));
            }
        });
        first_error.map_or(Ok(counts), Err)
    }

    /// Anything but a code object is passed over.
    fn object(&mut self, bytes: &[u8], counts: &mut Counts) -> Result<()> {
        let Some(chip) = gaps::chip_of(bytes) else { return Ok(()) };
        if !self.seen.insert(self.hasher.hash_one(bytes)) {
            return Ok(());
        }
        counts.objects += 1;
        for gaps in self.decoders.gaps_of_kernels(chip, bytes)? {
            counts.kernels += 1;
            counts.with_gaps += usize::from(!gaps.is_empty());
            for gap in gaps {
                let (kernels, chips) = self.gaps.entry(gap).or_default();
                *kernels += 1;
                chips.insert(chip);
            }
        }
        Ok(())
    }
}

impl Counts {
    fn print(self, library: &str) {
        let Self { objects, kernels, with_gaps } = self;
        // It is rounded down, so that 100% means all.
        let share = (10_000 * (kernels - with_gaps) / kernels.max(1)) as f64 / 100.0;
        println!("| {library} | {objects} | {kernels} | {with_gaps} | {share:.2}% |");
    }
}

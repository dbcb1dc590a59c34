//! Counts the kernels in libraries that hold an instruction which the interpreter lacks.
//!
//! Usage: `cargo run --release --example survey -- PATH...`, with one file or folder for each library.

mod gaps;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use gaps::Decoders;
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::bundle::{self, Bundle, Method};
use walkdir::WalkDir;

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
    ensure!(!libraries.is_empty(), "name one file or folder for each library");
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
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                let named = || entry.path().display().to_string();
                let bytes = fs::read(entry.path()).with_context(named)?;
                self.file(&bytes, &mut counts).with_context(named)?;
            }
        }
        Ok(counts)
    }

    fn file(&mut self, bytes: &[u8], counts: &mut Counts) -> Result<()> {
        let bundles = match bundle::bundles(bytes) {
            Err(bundle::Error::NoBundle) => return self.object(bytes, counts),
            found => found?,
        };
        for bundle in bundles {
            match bundle {
                Bundle::Plain(entries) => {
                    entries.iter().try_for_each(|entry| self.object(entry.bytes, counts))?;
                }
                Bundle::Compressed { method, bytes, .. } => {
                    self.file(&unpack(method, bytes)?, counts)?;
                }
            }
        }
        Ok(())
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

fn unpack(method: Method, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    match method {
        Method::Zlib => io::copy(&mut flate2::read::ZlibDecoder::new(bytes), &mut unpacked)?,
        Method::Zstd => io::copy(&mut zstd::Decoder::new(bytes)?.single_frame(), &mut unpacked)?,
    };
    Ok(unpacked)
}

impl Counts {
    fn print(self, library: &str) {
        let Self { objects, kernels, with_gaps } = self;
        // It is rounded down, so that 100% means all.
        let share = (10_000 * (kernels - with_gaps) / kernels.max(1)) as f64 / 100.0;
        println!("| {library} | {objects} | {kernels} | {with_gaps} | {share:.2}% |");
    }
}

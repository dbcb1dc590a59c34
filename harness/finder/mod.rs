//! Finds the code for AMD GPUs in folders, packages, archives and libraries.
//!
//! Files are known by their content, never by their names, and each is read once from start to end.
//! Only one code object is in memory at a time. What cannot be read is reported, and the search
//! goes on behind it.

mod archives;
mod compression;
mod embedded;
mod files;
mod kpack;
mod limits;
mod offload_binary;
mod stream;

use std::fmt::{self, Display};
use std::path::Path;

use indicatif::ProgressBar;
use itertools::Itertools;

pub use self::archives::is_archive;
pub use self::compression::decompressed;
use self::limits::Allowance;

/// Calls `visit` with all that is found in these files and folders. The bar counts bytes on disk.
pub fn find(
    paths: &[impl AsRef<Path>],
    bar: &ProgressBar,
    mut visit: impl FnMut(&Location, Found),
) {
    Finder::new(&mut visit).read_paths(&paths.iter().map(AsRef::as_ref).collect_vec(), bar);
}

/// The same for a file that is in memory.
pub fn find_in(name: &str, mut bytes: &[u8], mut visit: impl FnMut(&Location, Found)) {
    let location = Location(vec![name.into()]);
    Finder::new(&mut visit).read_input(location, bytes.len() as u64, |finder| {
        finder.read_content(&mut bytes, None).map(drop)
    });
}

pub enum Found<'a> {
    Code(Code<'a>),
    /// The file's kernels have been moved to kpack files, which list them under this name.
    KpackReference(&'a str),
    /// Why the file, or a part of it, cannot be read.
    Problem(String),
}

/// A code object or, where a label says that it is for a GPU, anything else such as bitcode.
pub struct Code<'a> {
    pub bytes: &'a [u8],
    /// What its bundle or index calls it, such as `hipv4-amdgcn-amd-amdhsa--gfx90a` or `gfx90a`.
    pub label: Option<&'a str>,
    pub holder: Holder<'a>,
}

/// How a piece of code lies in its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder<'a> {
    /// The file starts with it.
    File,
    /// The file starts with the bundle that holds it.
    BundleFile,
    /// It is in the bundle of this number within the file. A HIP library has one for each source.
    Bundle(usize),
    /// It is somewhere else in the file.
    Embedded,
    /// It comes from the bundle of this number in a library that now has only a reference.
    Kpack { library: &'a str, bundle: usize },
}

/// A path as it was given, the file's path in that folder, and then its path in each archive.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Location(pub Vec<String>);

impl Location {
    /// Without the path that was given, unless that is all.
    pub fn within_input(&self) -> String {
        self.0[usize::from(self.0.len() > 1)..].join("/")
    }
}

impl Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().format("/").fmt(formatter)
    }
}

/// The state of a search. Each file beside this one adds the methods for its formats.
struct Finder<'a> {
    visit: &'a mut dyn FnMut(&Location, Found),
    /// That of the file that is being read.
    location: Location,
    /// How many archives and layers of compression are around it.
    nesting: usize,
    allowance: Allowance,
}

impl<'a> Finder<'a> {
    fn new(visit: &'a mut dyn FnMut(&Location, Found)) -> Self {
        Self { visit, location: Location::default(), nesting: 0, allowance: Allowance::default() }
    }

    /// Reads a file that is in no archive, with an allowance of its own.
    fn read_input(
        &mut self,
        location: Location,
        size: u64,
        read: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) {
        (self.location, self.allowance) = (location, Allowance::for_file(size));
        let result = read(self);
        self.report_failure(result);
        if let Err(error) = self.allowance.check(0) {
            self.report(Found::Problem(error.to_string()));
        }
    }

    fn report(&mut self, found: Found) {
        (self.visit)(&self.location, found);
    }

    fn report_code(&mut self, bytes: &[u8], label: Option<&str>, holder: Holder) {
        self.report(Found::Code(Code { bytes, label, holder }));
    }

    /// Once the allowance is spent, every read fails. That is reported once, for the file on disk.
    fn report_failure(&mut self, result: anyhow::Result<()>) {
        if let Err(error) = result
            && !self.allowance.is_spent()
        {
            self.report(Found::Problem(format!("{error:#}")));
        }
    }
}

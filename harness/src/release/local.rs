//! Releases in a folder of this machine: telling when one has changed, and taking it into a
//! container.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rocmatrix::probe::survey::PrefixContents;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::util::{digest, paths};

/// A Nix package finds its loader and its libraries in other folders of this one.
const NIX_STORE: &str = "/nix/store";

/// By `stat`, since hashing a build of LLVM takes seconds. Shared libraries and clang's own headers
/// count, because a rebuild may change those alone.
pub fn identity(survey: &PrefixContents) -> String {
    let is_library = |path: &PathBuf| path.to_string_lossy().contains(".so");
    let libraries = survey.library_dirs.iter().flat_map(|dir| children(dir)).filter(is_library);
    let resources = survey.library_dirs.iter().flat_map(|dir| children(&dir.join("clang")));
    let headers = resources.flat_map(|dir| children(&dir.join("include")));
    let bitcode = survey.device_libs.iter().flat_map(|dir| children(dir));
    let files = survey.binaries().cloned().chain(libraries).chain(headers).chain(bitcode);
    let stamp = |path: PathBuf| {
        let stat = fs::metadata(&path).ok()?;
        // The change time catches a copy that kept the size and the modification time.
        let times = [stat.mtime(), stat.mtime_nsec(), stat.ctime(), stat.ctime_nsec()];
        Some((path.to_string_lossy().into_owned(), stat.size(), times))
    };
    digest::key(&files.filter_map(stamp).collect_vec())
}

fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(dir).min_depth(1).max_depth(1).sort_by_file_name();
    entries.into_iter().flatten().map(|entry| entry.path().to_owned()).collect()
}

/// The prefix, and the places outside it that its links lead to.
pub fn mounts(survey: &PrefixContents) -> BTreeSet<PathBuf> {
    let links = survey.binaries().flat_map(|file| hops(file));
    let homes = links.filter_map(|file| {
        let dir = file.parent()?;
        // A tool finds its libraries and headers relative to itself.
        Some(if dir.ends_with("bin") { dir.parent()? } else { dir }.to_owned())
    });
    let widen = |dir: PathBuf| if dir.starts_with(NIX_STORE) { NIX_STORE.into() } else { dir };
    paths::outermost(&homes.chain([survey.prefix.clone()]).map(widen).collect())
}

/// The file and each step of the chain of links that it starts, in folders by their real names.
fn hops(file: &Path) -> impl Iterator<Item = PathBuf> {
    const MAX_LINKS: usize = 40;
    let settle = |file: &Path| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    let next = move |file: &PathBuf| settle(&file.parent()?.join(fs::read_link(file).ok()?));
    std::iter::successors(settle(file), next).take(MAX_LINKS)
}

/// The machine's libraries that the release uses, and that neither the mounts nor the image have.
/// `listing` is what `ldconfig -p` printed in the image.
pub fn borrowed_libraries(
    survey: &PrefixContents,
    mounts: &BTreeSet<PathBuf>,
    listing: &str,
) -> Vec<PathBuf> {
    let in_image: BTreeSet<_> =
        listing.lines().filter_map(|line| line.split_whitespace().next()).collect();
    let borrow = |line: &str| {
        let (soname, rest) = line.trim().split_once(" => ")?;
        let file = Path::new(rest.rsplit_once(" (")?.0).canonicalize().ok()?;
        let is_there = in_image.contains(soname) || mounts.iter().any(|dir| file.starts_with(dir));
        Some(file.with_file_name(soname)).filter(|file| !is_there && file.exists())
    };
    // Without ldd nothing is borrowed, and the loader names what it misses.
    ldd(survey).unwrap_or_default().lines().filter_map(borrow).unique().collect()
}

fn ldd(survey: &PrefixContents) -> xshell::Result<String> {
    let (shell, binaries) = (Shell::new()?, survey.binaries());
    let library_path = survey.library_dirs.iter().map(|dir| dir.display()).join(":");
    let ldd = cmd!(shell, "ldd {binaries...}").env("LD_LIBRARY_PATH", library_path);
    ldd.quiet().ignore_status().ignore_stderr().read()
}

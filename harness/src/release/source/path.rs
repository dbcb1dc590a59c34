//! `path = "FOLDER"`: a release in a folder of this machine.
//!
//! The user may rebuild it at any time, and it may link to files anywhere on the machine. So this
//! file also tells when it has changed, and what a container must be given to run it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rocmatrix::probe::survey::PrefixContents;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use super::{Provider, Source, SourceType};
use crate::axis::ReleaseKind;
use crate::engine::ContainerSpec;
use crate::release::download_plan::{Availability, Planner};
use crate::release::installer::Installer;
use crate::release::part::NeededPart;
use crate::release::release_files::{ReleaseFiles, survey_folder};
use crate::util::document::{Table, TomlEntry};
use crate::util::{digest, paths};

pub(super) const TYPE: SourceType = SourceType { key: "path", extra_keys: &[], read, pin: None };

/// A Nix package finds its loader and its libraries in other packages below this folder.
const NIX_STORE: &str = "/nix/store";

fn read(_: ReleaseKind, value: TomlEntry, _: &Table) -> Result<Source> {
    value.path().map(Source::Path)
}

impl Provider for PathBuf {
    fn packager(&self) -> &str {
        "path"
    }

    fn availability(&self, _: &NeededPart, _: &mut Planner) -> Availability {
        if self.exists() {
            Availability::Local { path: self.clone() }
        } else {
            Availability::Unavailable { reason: format!("{} does not exist", self.display()) }
        }
    }

    fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles> {
        let mut container = installer.base_container(need, self)?;
        let kind = need.part.kind();
        ensure!(self.exists(), "{kind} {}: {} does not exist", need.name, self.display());
        let mut contents = survey_folder(need, self)?;
        let image_id = container.image.as_ref().map(|image| &image.id);
        let identity = digest::key(&(fingerprint(&contents), image_id));
        if container.image.is_some() {
            mount_release(installer, &mut contents, &mut container);
        }
        Ok(ReleaseFiles::on_host(need, contents, container, identity))
    }
}

/// A digest of the sizes and times of the release's files, since hashing a build of LLVM takes
/// seconds. Shared libraries and clang's own headers count, because a rebuild may change only those.
fn fingerprint(contents: &PrefixContents) -> String {
    let is_library = |path: &PathBuf| path.to_string_lossy().contains(".so");
    let libraries = contents.library_dirs.iter().flat_map(|dir| children(dir)).filter(is_library);
    let resources = contents.library_dirs.iter().flat_map(|dir| children(&dir.join("clang")));
    let headers = resources.flat_map(|dir| children(&dir.join("include")));
    let bitcode = contents.device_libs.iter().flat_map(|dir| children(dir));
    let files = contents.binaries().cloned().chain(libraries).chain(headers).chain(bitcode);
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

/// Gives the container the release's folders, and the libraries of this machine that its image lacks.
fn mount_release(
    installer: &Installer,
    contents: &mut PrefixContents,
    container: &mut ContainerSpec,
) {
    let image_libraries = installer.images.run_command(container, &[], &["ldconfig", "-p"]);
    container.mounts = folders_to_mount(contents);
    // Without ldconfig the image would seem to lack every library, so then none is mounted.
    if let Ok(image_libraries) = image_libraries {
        for library in libraries_to_mount(contents, &container.mounts, &image_libraries) {
            contents.library_dirs.extend(library.parent().map(Path::to_owned));
            container.mounts.insert(library);
        }
    }
    contents.library_dirs = contents.library_dirs.iter().unique().cloned().collect();
}

/// The prefix, and the folders outside it that its links lead to.
fn folders_to_mount(contents: &PrefixContents) -> BTreeSet<PathBuf> {
    let files = contents.binaries().flat_map(|file| link_chain(file));
    let folders = files.filter_map(|file| {
        let dir = file.parent()?;
        // A tool finds its libraries and headers relative to itself.
        let folder = if dir.ends_with("bin") { dir.parent()? } else { dir };
        Some(folder.to_owned())
    });
    let widen = |dir: PathBuf| if dir.starts_with(NIX_STORE) { NIX_STORE.into() } else { dir };
    paths::outermost(&folders.chain([contents.prefix.clone()]).map(widen).collect())
}

/// The file and, if it is a symbolic link, each file that it leads to in turn.
fn link_chain(file: &Path) -> impl Iterator<Item = PathBuf> {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        with_canonical_folder(&target)
    };
    std::iter::successors(with_canonical_folder(file), follow).take(MAX_LINKS)
}

fn with_canonical_folder(file: &Path) -> Option<PathBuf> {
    Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
}

/// The machine's libraries that the release uses, and that neither the mounts nor the image have.
/// `ldconfig_output` is what `ldconfig -p` printed in the image.
fn libraries_to_mount(
    contents: &PrefixContents,
    mounts: &BTreeSet<PathBuf>,
    ldconfig_output: &str,
) -> Vec<PathBuf> {
    let in_image: BTreeSet<_> =
        ldconfig_output.lines().filter_map(|line| line.split_whitespace().next()).collect();
    let missing_library = |ldd_line: &str| {
        let (soname, rest) = ldd_line.trim().split_once(" => ")?;
        let (file, _address) = rest.rsplit_once(" (")?;
        let file = Path::new(file).canonicalize().ok()?;
        if in_image.contains(soname) || mounts.iter().any(|dir| file.starts_with(dir)) {
            return None;
        }
        let library = file.with_file_name(soname);
        library.exists().then_some(library)
    };
    // Without ldd no library is mounted, and the dynamic linker later names the one that it misses.
    ldd(contents).unwrap_or_default().lines().filter_map(missing_library).unique().collect()
}

fn ldd(contents: &PrefixContents) -> xshell::Result<String> {
    let shell = Shell::new()?;
    let binaries = contents.binaries();
    let library_path = contents.library_dirs.iter().map(|dir| dir.display()).join(":");
    let ldd = cmd!(shell, "ldd {binaries...}").env("LD_LIBRARY_PATH", library_path);
    ldd.quiet().ignore_status().ignore_stderr().read()
}

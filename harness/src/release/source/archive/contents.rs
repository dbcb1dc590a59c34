//! Finding the release in unpacked archives, which may have it at any depth.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use rocmatrix::probe::survey::{self, Package, PrefixContents};
use walkdir::WalkDir;

use super::install::Unpacked;
use super::requirement::WheelName;
use crate::axis::ReleaseKind;
use crate::release::part::NeededPart;
use crate::release::release_files::survey_folder;

/// Triton's wheels have their ROCm three folders down.
const MAX_DEPTH: usize = 5;
/// The wheel whose version is that of ROCm.
const AMD_CORE_WHEEL: &str = "rocm-sdk-core";

pub fn find(need: &NeededPart, unpacked: &Unpacked, path: Option<&Path>) -> Result<PrefixContents> {
    let kind = need.part.kind();
    let prefix = match path {
        Some(path) => unpacked.dir.join(path),
        None => only_release(need, &unpacked.dir)?,
    };
    let mut contents = survey_folder(need, &prefix)?;
    let wheels = unpacked.pins.iter().filter_map(|pin| WheelName::parse(&pin.file)).collect_vec();
    if kind == ReleaseKind::Rocm {
        let of_core_wheel = wheels.iter().find(|wheel| wheel.project == AMD_CORE_WHEEL);
        let in_file_name = || unpacked.pins.iter().find_map(|pin| version_in_file_name(&pin.file));
        contents.version = of_core_wheel
            .map(|wheel| wheel.version.to_string())
            .or_else(|| most_exact(contents.version.take(), in_file_name()));
    }
    contents.packages.extend(wheels.into_iter().map(|wheel| Package {
        name: wheel.project,
        version: wheel.version.to_string(),
        build: wheel.tags,
    }));
    Ok(contents)
}

/// The folder nearest to the top that holds a release. Without one, it is the top itself.
fn only_release(need: &NeededPart, top: &Path) -> Result<PathBuf> {
    let kind = need.part.kind();
    // Each function gives the file by which a release is known, in the order of preference.
    let main_files: &[fn(&Path) -> Option<PathBuf>] = match kind {
        ReleaseKind::Rocm => {
            &[|dir| survey::rocm(dir)?.runtime, |dir| survey::rocm(dir)?.device_libs]
        }
        ReleaseKind::Llvm => &[|dir| survey::llvm(dir)?.tools.into_values().next()],
    };
    for (main_file, depth) in main_files.iter().cartesian_product(0..=MAX_DEPTH) {
        let entries = WalkDir::new(top).min_depth(depth).max_depth(depth).sort_by_file_name();
        let folders = entries.into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        let found = folders.filter_map(|entry| {
            let file = main_file(entry.path())?.canonicalize().ok()?;
            Some((entry.path().to_owned(), file))
        });
        let found = found.unique_by(|(_, file)| file.clone()).map(|(dir, _)| dir).collect_vec();
        match found.as_slice() {
            [] => {}
            [only] => return Ok(only.clone()),
            several => {
                let names = several.iter().flat_map(|dir| dir.strip_prefix(top)).format(", ");
                bail!("{kind} {} could be any of {names:?}; `path` says which", need.name)
            }
        }
    }
    Ok(top.to_owned())
}

/// AMD's `therock-dist-linux-FAMILY-VERSION.tar.gz`, or a wheel such as `torch-2.5.1+rocm6.2-…`.
fn version_in_file_name(file: &str) -> Option<String> {
    let text = match WheelName::parse(file) {
        Some(wheel) => wheel.version.to_string().split_once("+rocm")?.1.to_owned(),
        None => {
            file.strip_prefix("therock-dist-")?.split_once(".tar")?.0.rsplit('-').next()?.into()
        }
    };
    let version = regex::Regex::new(r"^[0-9]+(\.[0-9]+)+((a|rc)[0-9]+)?").ok()?.find(&text)?;
    Some(version.as_str().to_owned())
}

/// A file can be renamed, so its name may only add to what the release itself says.
fn most_exact(in_files: Option<String>, in_name: Option<String>) -> Option<String> {
    match (in_files, in_name) {
        (Some(stated), Some(named)) => {
            let added = named.strip_prefix(&stated);
            Some(if added.is_some_and(|added| added.starts_with(['.', 'a'])) {
                named
            } else {
                stated
            })
        }
        (stated, named) => stated.or(named),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_may_tell_the_version() {
        for (file, version) in [
            ("therock-dist-linux-gfx94X-dcgpu-10.3.0a20261025.tar.gz", Some("10.3.0a20261025")),
            ("torch-2.5.1+rocm6.2.4-cp311-cp311-linux_x86_64.whl", Some("6.2.4")),
            ("hrx_demos-0.2.0-py3-none-manylinux_2_28_x86_64.whl", None),
            ("therock-dist-linux-gfx1151.tar.gz", None),
            ("backup-1.2.tar.gz", None),
        ] {
            assert_eq!(version_in_file_name(file).as_deref(), version, "{file}");
        }
    }
}

//! Finds the parts of a ROCm or LLVM release below a folder, whoever laid it out.
//!
//! The harness calls this directly for the host's folders, and as `probe survey` in an image.

mod amd_build;
mod layout;
mod packages;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::layout::{bitcode_file, expand};
pub use self::packages::Package;

/// The programs of an LLVM release that the pipeline runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Tool {
    LlvmLink,
    Opt,
    Llc,
    Clang,
    Lld,
}

impl Tool {
    pub const ALL: [Self; 5] = [Self::LlvmLink, Self::Opt, Self::Llc, Self::Clang, Self::Lld];

    pub fn name(self) -> &'static str {
        match self {
            Self::LlvmLink => "llvm-link",
            Self::Opt => "opt",
            Self::Llc => "llc",
            Self::Clang => "clang",
            Self::Lld => "ld.lld",
        }
    }
}

/// What one prefix holds. Only the fields of the kind of release that was asked for are filled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PrefixContents {
    pub prefix: PathBuf,
    /// The version of ROCm, if its files tell it. For LLVM, the harness asks the tools instead.
    pub version: Option<String>,
    pub packages: Vec<Package>,
    pub library_dirs: Vec<PathBuf>,
    pub runtime: Option<PathBuf>,
    pub hip: Option<PathBuf>,
    pub comgr: Option<PathBuf>,
    pub device_libs: Option<PathBuf>,
    pub tools: BTreeMap<Tool, PathBuf>,
}

impl PrefixContents {
    /// The libraries and programs that were found.
    pub fn binaries(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.runtime, &self.hip, &self.comgr].into_iter().flatten().chain(self.tools.values())
    }

    pub fn package(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&Package> {
        self.packages.iter().find(|package| is_wanted(&package.name))
    }
}

/// What `probe survey` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FoundReleases {
    pub rocm: Option<PrefixContents>,
    pub llvm: Option<PrefixContents>,
}

pub fn print(prefix: Option<&Path>) -> serde_json::Result<()> {
    serde_json::to_writer(std::io::stdout(), &find_releases(prefix))
}

/// Looks in `prefix` or, without one, in the places where images keep their releases.
fn find_releases(prefix: Option<&Path>) -> FoundReleases {
    let search = |usual: &[&str], survey: fn(&Path) -> Option<PrefixContents>| match prefix {
        Some(prefix) => survey(prefix),
        None => layout::expand(Path::new("/"), usual).iter().find_map(|prefix| survey(prefix)),
    };
    FoundReleases {
        rocm: search(layout::ROCM_PREFIXES, rocm),
        llvm: search(layout::LLVM_PREFIXES, llvm),
    }
}

/// `None` if the folder holds no part of ROCm.
pub fn rocm(prefix: &Path) -> Option<PrefixContents> {
    let prefix = folder(prefix)?;
    let dirs = layout::expand_in_roots(&prefix, layout::LIBRARY_DIRS);
    let [runtime, hip, comgr, thunk] = [layout::RUNTIME, layout::HIP, layout::COMGR, layout::THUNK]
        .map(|names| layout::library(&dirs, names));
    let bitcode_dirs = layout::expand_in_roots(&prefix, layout::BITCODE_DIRS);
    let device_libs = bitcode_dirs.into_iter().find(|dir| bitcode_file(dir, "ocml").is_some());
    let libraries = [&runtime, &hip, &comgr, &thunk];
    let holds_a_library = |dir: &PathBuf| {
        libraries.iter().copied().flatten().any(|library| library.parent() == Some(dir))
    };
    let mut library_dirs: Vec<_> = dirs.into_iter().filter(holds_a_library).collect();
    // A library that is reached through a link looks for its companions beside the link.
    for real_dir in libraries.into_iter().flatten().filter_map(|library| folder(library)) {
        if !library_dirs.contains(&real_dir) {
            library_dirs.push(real_dir);
        }
    }
    if library_dirs.is_empty() && device_libs.is_none() {
        return None;
    }
    let mut packages = packages::installed_in(&prefix, packages::ROCM);
    let version = packages::rocm_version(&prefix, &packages, runtime.as_deref());
    let mut version = amd_build::version_in_tree(&prefix, version);
    if packages.is_empty()
        && let Some(build) = runtime.as_deref().and_then(amd_build::RuntimeBuild::read)
    {
        packages.push(build.package);
        version = version.or(build.release);
    }
    let tools = BTreeMap::new();
    Some(PrefixContents {
        prefix,
        version,
        packages,
        library_dirs,
        runtime,
        hip,
        comgr,
        device_libs,
        tools,
    })
}

/// `None` if the folder holds none of the tools.
pub fn llvm(prefix: &Path) -> Option<PrefixContents> {
    let (bin, tools) = layout::expand_in_roots(&folder(prefix)?, layout::TOOL_DIRS)
        .into_iter()
        .map(|dir| (dir.clone(), layout::tools(&dir)))
        .find(|(_, tools)| !tools.is_empty())?;
    let prefix = if bin.ends_with("bin") { bin.parent()?.to_owned() } else { bin };
    Some(PrefixContents {
        packages: packages::installed_in(&prefix, packages::LLVM),
        library_dirs: layout::expand(&prefix, &["lib", "lib64"]),
        prefix,
        tools,
        ..PrefixContents::default()
    })
}

/// The path itself if it is a folder, or else the folder that holds the file.
fn folder(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    if path.is_dir() { Some(path) } else { path.parent().map(Path::to_owned) }
}

#[cfg(test)]
mod tests;

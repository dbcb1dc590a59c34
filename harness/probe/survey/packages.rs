//! What the package managers' records and a release's own files say of its version.

use std::fmt;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::layout;

/// How the names of the packages that matter to a verdict start.
pub const ROCM: &[&str] = &[
    "amdrocm-runtime",
    "comgr",
    "hip-rocclr",
    "hip-runtime-amd",
    "hsa-rocr",
    "hsakmt-roct",
    "libamd-comgr",
    "libamdhip64",
    "libhsa-runtime64",
    "libhsakmt",
    "rocm-comgr",
    "rocm-device-libs",
    "rocr-runtime",
    "roct-thunk-interface",
];
pub const LLVM: &[&str] = &["amdrocm-llvm", "clang", "libllvm", "lld", "llvm", "rocm-llvm"];

/// Packages whose version is that of ROCm, with the most reliable first. AMD's own packages have
/// other version numbers.
const NUMBERED_AS_ROCM: &[&str] = &["rocr-runtime", "libhsa-runtime64", "rocm-device-libs"];
/// AMD's package of the device libraries has the same name as Debian's, but is always 0.0.1 or 1.0.0.
const PLACEHOLDER_VERSIONS: &[&str] = &["0.0.1", "1.0.0"];

const DPKG: &str = "/var/lib/dpkg";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// conda's build string, or Debian's revision.
    pub build: String,
}

impl Package {
    /// The version without what a packager added to it: 6.4.3 for `6.4.3+dfsg`.
    pub fn upstream_version(&self) -> Option<String> {
        leading_version(self.version.rsplit(':').next()?)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}={}={}", self.name, self.version, self.build)
    }
}

pub fn installed_in(prefix: &Path, name_prefixes: &[&str]) -> Vec<Package> {
    let is_relevant =
        |package: &Package| name_prefixes.iter().any(|start| package.name.starts_with(start));
    let records = layout::names_starting(&prefix.join("conda-meta"), "");
    let mut packages: Vec<_> = if records.is_empty() {
        let status = fs::read_to_string(Path::new(DPKG).join("status")).unwrap_or_default();
        let all = status.split("\n\n").filter_map(dpkg_package);
        all.filter(|package| is_relevant(package) && has_files_in(package, prefix)).collect()
    } else {
        records.iter().filter_map(|record| conda_package(record)).filter(is_relevant).collect()
    };
    packages.sort();
    packages
}

fn conda_package(record: &str) -> Option<Package> {
    let (rest, build) = record.strip_suffix(".json")?.rsplit_once('-')?;
    let (name, version) = rest.rsplit_once('-')?;
    Some(Package { name: name.into(), version: version.into(), build: build.into() })
}

fn dpkg_package(stanza: &str) -> Option<Package> {
    let field = |start: &str| stanza.lines().find_map(|line| line.strip_prefix(start));
    if !field("Status: ")?.ends_with(" installed") {
        return None;
    }
    let version = field("Version: ")?;
    let (version, build) = version.rsplit_once('-').unwrap_or((version, ""));
    Some(Package { name: field("Package: ")?.into(), version: version.into(), build: build.into() })
}

fn has_files_in(package: &Package, prefix: &Path) -> bool {
    ["", ":amd64"].iter().any(|architecture| {
        let list = format!("{DPKG}/info/{}{architecture}.list", package.name);
        let files = fs::read_to_string(list).unwrap_or_default();
        files.lines().any(|file| Path::new(file).starts_with(prefix))
    })
}

pub fn rocm_version(prefix: &Path, packages: &[Package], runtime: Option<&Path>) -> Option<String> {
    let from_file = || {
        let text = fs::read_to_string(prefix.join(".info/version")).ok()?;
        leading_version(&text)
    };
    let from_package = |start: &&str| {
        let package = packages.iter().find(|package| package.name.starts_with(start))?;
        let is_placeholder = PLACEHOLDER_VERSIONS.iter().any(|it| package.version.starts_with(it));
        package.upstream_version().filter(|_| !is_placeholder)
    };
    from_file()
        .or_else(|| version_in_file_name(&runtime?.canonicalize().ok()?))
        .or_else(|| version_in_folder_name(prefix))
        .or_else(|| NUMBERED_AS_ROCM.iter().find_map(from_package))
}

/// AMD names ROCm 4.3.1's runtime `libhsa-runtime64.so.1.3.40301`.
fn version_in_file_name(runtime: &Path) -> Option<String> {
    let number: u32 = runtime.extension()?.to_str()?.parse().ok()?;
    let (major, minor, patch) = (number / 10_000, number / 100 % 100, number % 100);
    (major > 0).then(|| format!("{major}.{minor}.{patch}"))
}

/// `/opt/rocm-6.2.0`, or Nix's `HASH-rocm-runtime-6.0.2`.
fn version_in_folder_name(prefix: &Path) -> Option<String> {
    let (name, version) = prefix.file_name()?.to_str()?.rsplit_once('-')?;
    let is_exact = version.split('.').count() == 3;
    if is_exact && name.contains("roc") { leading_version(version) } else { None }
}

pub fn leading_version(text: &str) -> Option<String> {
    let version = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let version = version.trim_end_matches('.');
    (!version.is_empty()).then(|| version.to_owned())
}

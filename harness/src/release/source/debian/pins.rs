//! The exact Debian packages behind each part of a release, as `matrix.lock` holds them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Error, Result, ensure};
use rocmatrix::probe::survey::Package;
use serde::{Deserialize, Serialize};

use crate::release::part::Part;

/// The name of the section in `matrix.lock`.
pub const SECTION: &str = "debian";
pub const GLIBC_PACKAGE: &str = "libc6";
/// No package of ROCm's runtime or of LLVM comes near this.
const MAX_PACKAGE_BYTES: u64 = 1_000_000_000;
/// How the names of the source packages of ROCm and LLVM start.
const OWN_SOURCES: [&str; 2] = ["roc", "llvm-toolchain"];

/// The parts of each release, by a name such as `rocm-7.2`.
pub type DebianPins = BTreeMap<String, BTreeMap<Part, Pins>>;

/// All the packages of one tree.
pub type Pins = BTreeSet<Pin>;

/// One exact package. It is written as one line: `SOURCE/NAME_VERSION_ARCHITECTURE SIZE SHA256`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pin {
    pub source: String,
    pub name: String,
    /// With its epoch, if it has one.
    pub version: String,
    pub architecture: String,
    pub size: u64,
    pub sha256: String,
}

impl Pin {
    /// Where a mirror keeps the file. Its name there has no epoch.
    pub fn pool_path(&self) -> String {
        let Self { source, name, version, architecture, .. } = self;
        let initial = &source[..if source.starts_with("lib") { source.len().min(4) } else { 1 }];
        let version = version.rsplit(':').next().unwrap_or(version);
        format!("pool/main/{initial}/{source}/{name}_{version}_{architecture}.deb")
    }

    /// Whether it is a piece of ROCm or LLVM, and not a library that those use.
    pub fn is_the_releases_own(&self) -> bool {
        OWN_SOURCES.iter().any(|start| self.source.starts_with(start))
    }

    pub fn package(&self) -> Package {
        let (version, revision) = self.version.rsplit_once('-').unwrap_or((&self.version, ""));
        Package { name: self.name.clone(), version: version.into(), build: revision.into() }
    }
}

impl TryFrom<String> for Pin {
    type Error = Error;

    fn try_from(line: String) -> Result<Self> {
        let complaint = || format!("{line:?} is not SOURCE/NAME_VERSION_ARCHITECTURE SIZE SHA256");
        let fields: Vec<_> = line.split(['/', '_', ' ']).collect();
        let [source, name, version, architecture, size, sha256] =
            <[&str; 6]>::try_from(fields.as_slice()).ok().with_context(complaint)?;
        // The fields become parts of addresses.
        let is_plain = |field: &&str| {
            field.starts_with(|c: char| c.is_ascii_alphanumeric())
                && field.chars().all(|c| c.is_ascii_alphanumeric() || ".+-~:".contains(c))
        };
        let is_digest = hex::decode(sha256).is_ok_and(|bytes| bytes.len() == 32);
        ensure!(fields.iter().all(is_plain) && is_digest, complaint());
        let size = size.parse().ok().with_context(complaint)?;
        ensure!(size <= MAX_PACKAGE_BYTES, "{name} is larger than the limit of 1 GB");
        Ok(Self {
            source: source.into(),
            name: name.into(),
            version: version.into(),
            architecture: architecture.into(),
            size,
            sha256: sha256.to_lowercase(),
        })
    }
}

impl From<Pin> for String {
    fn from(Pin { source, name, version, architecture, size, sha256 }: Pin) -> Self {
        format!("{source}/{name}_{version}_{architecture} {size} {sha256}")
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.name, self.version)
    }
}

/// Whether the two sets have one of the release's own packages in different versions.
pub fn mixes_versions(pins: &Pins, others: &Pins) -> bool {
    let differs = |pin: &Pin| {
        others.iter().any(|other| other.name == pin.name && other.version != pin.version)
    };
    pins.iter().any(|pin| pin.is_the_releases_own() && differs(pin))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pin(file: &str) -> Result<Pin> {
        format!("{file} 1 {}", "0".repeat(64)).try_into()
    }

    #[test]
    fn the_path_in_the_pool_follows_from_the_pin() {
        let path = |file| pin(file).unwrap().pool_path();
        assert_eq!(path("zlib/zlib1g_1:1.3-4_amd64"), "pool/main/z/zlib/zlib1g_1.3-4_amd64.deb");
        assert_eq!(path("libdrm/libdrm2_2-3_all"), "pool/main/libd/libdrm/libdrm2_2-3_all.deb");
    }

    #[test]
    fn a_pin_cannot_lead_out_of_the_pool() {
        for file in ["../a_1_all", "a/../b_1_all", "a/b_.._all", "a/b_1?x_all", "/b_1_all", "a"] {
            assert!(pin(file).is_err(), "{file}");
        }
    }
}

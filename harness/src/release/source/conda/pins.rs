//! The exact conda packages behind each part of a release, as `matrix.lock` holds them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use anyhow::{Context, Result, anyhow, bail};
use rattler_conda_types::package::CondaArchiveIdentifier;
use serde::{Deserialize, Serialize};

use crate::axis::ReleaseKind;
use crate::axis::version::Version;
use crate::release::part::Part;

/// A part of a release, by the version that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PinRequest {
    pub kind: ReleaseKind,
    pub version: Version,
    pub part: Part,
}

impl PinRequest {
    pub fn new(part: Part, version: &Version) -> Self {
        // lld comes with the other tools, so that all share one libLLVM.
        let part = if part == Part::Lld { Part::Llvm } else { part };
        Self { kind: part.kind(), version: version.clone(), part }
    }

    /// Whether a package with this version is the release's own, and not one that it depends on.
    pub fn is_for(&self, version: &str) -> bool {
        version.parse().is_ok_and(|version| self.version.covers(&version))
    }
}

impl fmt::Display for PinRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.part.label(&self.version))
    }
}

/// All the packages of one prefix.
pub type Pins = BTreeSet<Pin>;

/// One exact package.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pin {
    /// The path below the channel: `linux-64/NAME-VERSION-BUILD.conda`.
    pub file: String,
    pub sha256: String,
    pub size: u64,
}

impl Pin {
    /// The folder of the channel, and the package's name, version and build.
    pub fn identify(&self) -> Result<(&str, CondaArchiveIdentifier)> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+!".contains(c);
        if let Some((subdir, name)) = self.file.split_once('/')
            && ["linux-64", "noarch"].contains(&subdir)
            && name.chars().all(is_plain)
            && let Some(archive) = CondaArchiveIdentifier::try_from_filename(name)
        {
            return Ok((subdir, archive));
        }
        bail!("{:?} is not linux-64/NAME-VERSION-BUILD.conda", self.file)
    }

    pub fn digest(&self) -> Result<[u8; 32]> {
        let mut digest = [0; 32];
        hex::decode_to_slice(&self.sha256, &mut digest)
            .map_err(|_| anyhow!("the sha256 of {} is not 64 hexadecimal digits", self.file))?;
        Ok(digest)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CondaPins(pub BTreeMap<PinRequest, Pins>);

type PartsByVersion = BTreeMap<String, BTreeMap<Part, Vec<String>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    rocm: PartsByVersion,
    llvm: PartsByVersion,
    packages: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    sha256: String,
    size: u64,
}

impl CondaPins {
    /// The top-level tables of `matrix.lock` that hold them.
    pub const TABLES: [&str; 3] = ["rocm", "llvm", "packages"];

    /// `text` is the whole of `matrix.lock`.
    pub fn parse(text: &str) -> Result<Self> {
        let tables: Tables = toml::from_str(text)?;
        let pin = |file: &String| {
            let Archive { sha256, size } =
                tables.packages.get(file).with_context(|| format!("[packages] lacks {file}"))?;
            let pin = Pin { file: file.clone(), sha256: sha256.to_lowercase(), size: *size };
            pin.identify()?;
            pin.digest()?;
            Ok(pin)
        };
        let mut lock = Self::default();
        for (version, parts) in tables.rocm.iter().chain(&tables.llvm) {
            for (part, files) in parts {
                let pins = files.iter().map(pin).collect::<Result<_>>()?;
                lock.0.insert(PinRequest::new(*part, &version.parse()?), pins);
            }
        }
        Ok(lock)
    }

    /// Writes one line for each package, so that a change is easy to review.
    pub fn render(&self) -> Result<String> {
        let mut text = String::new();
        let mut table = None;
        for (PinRequest { kind, version, part }, pins) in &self.0 {
            if table != Some((kind, version)) {
                table = Some((kind, version));
                writeln!(text, "\n[{}.\"{version}\"]", kind.key())?;
            }
            let key = serde_json::to_string(part)?;
            writeln!(text, "{} = [", key.trim_matches('"'))?;
            pins.iter().try_for_each(|pin| writeln!(text, "    \"{}\",", pin.file))?;
            writeln!(text, "]")?;
        }
        writeln!(text, "\n[packages]")?;
        let packages: BTreeMap<_, _> =
            self.0.values().flatten().map(|pin| (&pin.file, pin)).collect();
        for Pin { file, sha256, size } in packages.values() {
            writeln!(text, "\"{file}\" = {{ sha256 = \"{sha256}\", size = {size} }}")?;
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::lock_file::LockFile;

    #[test]
    fn lld_is_pinned_with_the_other_tools() {
        let pins = LockFile::read(None).unwrap().conda;
        assert!(pins.0.contains_key(&PinRequest::new(Part::Lld, &"19".parse().unwrap())));
    }

    #[test]
    fn a_pin_cannot_lead_out_of_the_channel() {
        for file in ["../x-1-0.conda", "linux-64/../../x-1-0.conda", "noarch/x\"-1-0.conda", "x"] {
            let pin = Pin { file: file.into(), sha256: String::new(), size: 0 };
            assert!(pin.identify().is_err(), "{file}");
        }
    }
}

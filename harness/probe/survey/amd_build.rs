//! What AMD's builds say of themselves when no package manager has installed them.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::layout;
use super::packages::{Package, leading_version};

/// AMD's own place for the manifest, and that of wheels which bundle AMD's runtime.
const MANIFESTS: [&str; 2] = ["share/therock/therock_manifest.json", "rocm-manifest.json"];

#[derive(Deserialize)]
struct Manifest {
    rocm_package_version: Option<String>,
    rocm_version: Option<String>,
}

/// Completes the version that is known so far. Only the manifest has the date of a nightly.
pub fn version_in_tree(prefix: &Path, known: Option<String>) -> Option<String> {
    let roots = layout::expand_in_roots(prefix, &[""]);
    let read = |name: &str| roots.iter().find_map(|root| fs::read_to_string(root.join(name)).ok());
    let known = known.or_else(|| leading_version(&read(".info/version")?));
    let manifest = MANIFESTS.iter().find_map(|name| serde_json::from_str(&read(name)?).ok());
    let Some(Manifest { rocm_package_version, rocm_version }) = manifest else { return known };

    let stated = rocm_package_version.or(rocm_version).filter(|text| is_plain(text));
    match (known, stated) {
        // A candidate may have been promoted to the release without a new manifest.
        (Some(known), Some(stated)) if !stated.starts_with(&known) || stated.contains("rc") => {
            Some(known)
        }
        (known, stated) => stated.or(known),
    }
}

/// What ROCr's library says of the build that made it.
pub struct RuntimeBuild {
    /// The build id, such as `rocr=1.7.0=rocm-rel-5.4-104-8c882858`.
    pub package: Package,
    /// The version of ROCm, if this is the build of a release.
    pub release: Option<String>,
}

impl RuntimeBuild {
    pub fn read(runtime: &Path) -> Option<Self> {
        let bytes = fs::read(runtime).ok()?;
        let id = word_after(&bytes, "ROCR BUILD ID: ")?;
        let (version, build) = id.split_once('-').unwrap_or((id, ""));
        let series = build.strip_prefix("rocm-rel-").and_then(leading_version);
        // The id lacks the patch number, but the tag of the release's own compiler has it.
        let release = series.map(|series| {
            let tag = word_after(&bytes, "llvm-project roc-").and_then(leading_version);
            tag.filter(|tag| tag.starts_with(&format!("{series}."))).unwrap_or(series)
        });
        let package = Package { name: "rocr".into(), version: version.into(), build: build.into() };
        Some(Self { package, release })
    }
}

fn word_after<'a>(bytes: &'a [u8], marker: &str) -> Option<&'a str> {
    let start = bytes.windows(marker.len()).position(|window| window == marker.as_bytes())?;
    let rest = &bytes[start + marker.len()..];
    let rest = rest.strip_prefix(b"\"").unwrap_or(rest);
    let word = rest.split(|byte| b"\" \0".contains(byte)).next()?;
    str::from_utf8(word).ok().filter(|word| is_plain(word))
}

/// These texts are shown to the user, so nothing but a version is taken for one.
fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || ".+-_".contains(c))
}

//! What the matrix and the command line say about getting releases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::source::Definitions;

pub const LOCK_FILE_NAME: &str = "matrix.lock";
/// This image's glibc is new enough to run what most hosts build.
const DEFAULT_BASE: &str = "docker.io/library/debian:trixie";

/// What a matrix says about releases.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ReleaseConfig {
    pub definitions: Definitions,
    pub settings: ReleaseSettings,
    /// `None` for the built-in matrix, whose pins are built in too.
    pub lock_file: Option<PathBuf>,
}

impl ReleaseConfig {
    /// Switches to a copy of the lock file in `dir`. The user's pins still hold, but the releases
    /// that a command only tries out are not added to the user's file.
    pub fn use_copy_of_lock_file(&mut self, dir: &Path) -> Result<()> {
        let Some(original) = &mut self.lock_file else { return Ok(()) };
        let copy = dir.join(LOCK_FILE_NAME);
        if original.is_file() && !copy.exists() {
            xshell::Shell::new()?.copy_file(&*original, &copy)?;
        }
        *original = copy;
        Ok(())
    }
}

/// The keys of `[settings]` that concern releases.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ReleaseSettings {
    /// A mirror of conda-forge: a channel's name or address.
    pub conda_channel: Option<String>,
    pub base_image: Option<String>,
    /// Further Debian packages for every image, such as `python3` for a kernel's commands.
    pub image_packages: Vec<String>,
    /// Replaces the start of an image reference, or of the address of a repository or an archive.
    pub mirrors: BTreeMap<String, String>,
}

impl ReleaseSettings {
    /// The image in which `conda` and `path` releases run, before any mirror.
    pub fn base(&self) -> &str {
        self.base_image.as_deref().unwrap_or(DEFAULT_BASE)
    }

    /// Replaces the longest start of the address that has a mirror.
    pub fn mirrored(&self, address: &str) -> String {
        // Of two starts of one address, the longer comes later in the map.
        for (original, mirror) in self.mirrors.iter().rev() {
            if let Some(rest) = address.strip_prefix(original) {
                return format!("{mirror}{rest}");
            }
        }
        address.to_owned()
    }
}

/// How releases may be obtained.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "release_options")]
pub struct ReleaseOptions {
    /// Use no network; a release that is not installed is an error
    #[arg(long)]
    pub offline: bool,
    /// Refuse to change matrix.lock
    #[arg(long)]
    pub locked: bool,
    /// Set by `fetch --update`.
    #[arg(skip)]
    pub update: bool,
}

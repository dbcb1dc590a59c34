//! What a matrix can say about releases: where its own come from, and the settings for all.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Rocm,
    Llvm,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rocm => "ROCm",
            Self::Llvm => "LLVM",
        })
    }
}

/// A part of a release, with the release's name on its axis.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    Runtime(String),
    Hip(String),
    Comgr(String),
    DeviceLibs(String),
    Llvm(String),
    /// With `llvm-config`, headers and libraries.
    LlvmDev(String),
    Lld(String),
}

/// The `[rocm.NAME]` and `[llvm.NAME]` tables.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definitions {
    pub rocm: BTreeMap<String, Source>,
    pub llvm: BTreeMap<String, Source>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "SourceTable")]
pub enum Source {
    /// A version on conda-forge.
    Conda(String),
    Path(PathBuf),
    /// `path` says where in the image, if it holds several releases or an unusual layout.
    Image {
        reference: String,
        path: Option<PathBuf>,
    },
    Apt(Box<Apt>),
}

impl Source {
    /// Resolves the paths of this machine against the folder of the file that names them.
    pub fn relative_to(self, dir: &Path) -> Self {
        match self {
            Self::Path(path) => Self::Path(dir.join(path)),
            Self::Apt(mut apt) => {
                if let Some(Key::File(file)) = &mut apt.key {
                    *file = dir.join(&file);
                }
                Self::Apt(apt)
            }
            Self::Conda(_) | Self::Image { .. } => self,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceTable {
    conda: Option<String>,
    path: Option<PathBuf>,
    image: Option<String>,
    apt: Option<Box<Apt>>,
}

impl TryFrom<SourceTable> for Source {
    type Error = String;

    fn try_from(table: SourceTable) -> Result<Self, String> {
        match (table.conda, table.path, table.image, table.apt) {
            (Some(version), None, None, None) => Ok(Self::Conda(version)),
            (None, Some(path), None, None) => Ok(Self::Path(path)),
            (None, path, Some(reference), None) => Ok(Self::Image { reference, path }),
            (None, None, None, Some(apt)) => Ok(Self::Apt(apt)),
            _ => Err("a release takes exactly one of `conda`, `path`, `image` and `apt`".into()),
        }
    }
}

/// Debian packages, installed on a base image.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Apt {
    pub base: String,
    /// The suite of `repository` or, without one, a further suite of the base's own archive.
    pub suite: Option<String>,
    pub repository: Option<String>,
    pub components: Option<Vec<String>>,
    /// What `repository` is signed with.
    pub key: Option<Key>,
    pub packages: Vec<String>,
    /// Where in the image the release is, if its layout is unusual.
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String")]
pub enum Key {
    Url(String),
    File(PathBuf),
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        if text.contains("://") { Self::Url(text) } else { Self::File(text.into()) }
    }
}

/// The keys of `[settings]` that concern releases.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A mirror of conda-forge: a channel's name or address.
    pub conda_channel: Option<String>,
    /// The image in which `conda` and `path` releases run.
    pub base_image: Option<String>,
    /// Further Debian packages for every image, such as `python3` for a kernel's commands.
    pub image_packages: Vec<String>,
    /// Replaces the start of an image reference or of an apt repository's address.
    pub mirrors: BTreeMap<String, String>,
}

/// How releases may be obtained.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "release_options")]
pub struct Options {
    /// Use no network; a release that is not installed is an error
    #[arg(long)]
    pub offline: bool,
    /// Refuse to change matrix.lock
    #[arg(long)]
    pub locked: bool,
}

//! What a matrix can say about releases: where its own come from, and the settings for all.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::version::Version;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Rocm,
    Llvm,
}

impl Kind {
    /// As files spell it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Rocm => "rocm",
            Self::Llvm => "llvm",
        }
    }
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

impl Need {
    pub fn part_and_name(&self) -> (Part, &str) {
        match self {
            Self::Runtime(name) => (Part::Runtime, name),
            Self::Hip(name) => (Part::Hip, name),
            Self::Comgr(name) => (Part::Comgr, name),
            Self::DeviceLibs(name) => (Part::DeviceLibs, name),
            Self::Llvm(name) => (Part::Llvm, name),
            Self::LlvmDev(name) => (Part::LlvmDev, name),
            Self::Lld(name) => (Part::Lld, name),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (part, name) = self.part_and_name();
        formatter.write_str(&part.label(name))
    }
}

/// Parts are installed one by one, so that a run downloads only what its cells use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Runtime,
    Hip,
    Comgr,
    DeviceLibs,
    #[serde(rename = "tools")]
    Llvm,
    #[serde(rename = "dev")]
    LlvmDev,
    Lld,
}

impl Part {
    pub fn kind(self) -> Kind {
        match self {
            Self::Runtime | Self::Hip | Self::Comgr | Self::DeviceLibs => Kind::Rocm,
            Self::Llvm | Self::LlvmDev | Self::Lld => Kind::Llvm,
        }
    }

    /// Such as `ROCm 6.3` or `HIP of ROCm 6.3`.
    pub fn label(self, name: impl fmt::Display) -> String {
        match self {
            Self::Runtime => format!("ROCm {name}"),
            Self::Hip => format!("HIP of ROCm {name}"),
            Self::Comgr => format!("comgr of ROCm {name}"),
            Self::DeviceLibs => format!("device libraries of ROCm {name}"),
            Self::Llvm => format!("LLVM {name}"),
            Self::LlvmDev => format!("development files of LLVM {name}"),
            Self::Lld => format!("lld {name}"),
        }
    }
}

/// The `[rocm.NAME]` and `[llvm.NAME]` tables.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definitions {
    pub rocm: BTreeMap<String, Source>,
    pub llvm: BTreeMap<String, Source>,
}

impl Definitions {
    pub fn of(&self, kind: Kind) -> &BTreeMap<String, Source> {
        match kind {
            Kind::Rocm => &self.rocm,
            Kind::Llvm => &self.llvm,
        }
    }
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
            (Some(version), None, None, None) => match version.parse::<Version>() {
                Ok(_) => Ok(Self::Conda(version)),
                Err(error) => Err(error.to_string()),
            },
            (None, Some(path), None, None) => Ok(Self::Path(path)),
            (None, path, Some(reference), None) => {
                Word::Image.check(&reference).map(|()| Self::Image { reference, path })
            }
            (None, None, None, Some(apt)) => apt.check().map(|()| Self::Apt(apt)),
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

impl Apt {
    pub fn check(&self) -> Result<(), String> {
        if self.packages.is_empty() {
            return Err("`packages` must name at least one package".into());
        }
        if self.repository.is_some() && (self.suite.is_none() || self.key.is_none()) {
            return Err("a `repository` needs its `suite` and the `key` it is signed with".into());
        }
        if self.repository.is_none() && self.key.is_some() {
            return Err("a `key` belongs to a `repository`, and there is none".into());
        }
        if let Some(Key::Url(address)) = &self.key {
            Word::Address.check(address)?;
        }
        Word::Image.check(&self.base)?;
        Word::Address.check_all(&self.repository)?;
        Word::Suite.check_all(self.suite.iter().chain(self.components.iter().flatten()))?;
        Word::Package.check_all(&self.packages)
    }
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

impl Settings {
    pub fn check(&self) -> Result<(), String> {
        Word::Image.check_all(&self.base_image)?;
        Word::Package.check_all(&self.image_packages)?;
        self.mirrors.iter().try_for_each(|(original, mirror)| {
            let word = if original.contains("://") { Word::Address } else { Word::Image };
            word.check_all([original, mirror])
        })
    }

    /// The longest start that matches is the one replaced.
    pub fn mirrored(&self, address: &str) -> String {
        let mut replaced = self.mirrors.iter().rev().filter_map(|(original, mirror)| {
            Some(format!("{mirror}{}", address.strip_prefix(original)?))
        });
        replaced.next().unwrap_or_else(|| address.to_owned())
    }
}

/// What a matrix can put into a Containerfile. Quoting protects the shell, but apt and the engine
/// give a meaning of their own to spaces, dashes and dollars.
#[derive(Clone, Copy)]
pub enum Word {
    Image,
    Address,
    Suite,
    Package,
}

impl Word {
    pub fn check(self, text: &str) -> Result<(), String> {
        let (marks, example) = match self {
            Self::Image => ("._-/:@", "an image such as docker.io/library/debian:trixie"),
            Self::Address => ("._-/:@~%+=?&[]", "an address such as https://example.org/apt"),
            Self::Suite => ("._-/+", "a suite or component such as trixie"),
            Self::Package => ("._-/:~+=*", "a package such as clang-19 or clang-19=1:19.1.7-3"),
        };
        let is_right = !text.is_empty()
            && !text.starts_with('-')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
            && (!matches!(self, Self::Address) || text.contains("://") && Url::parse(text).is_ok());
        if is_right { Ok(()) } else { Err(format!("{text:?} is not {example}")) }
    }

    fn check_all<'a>(self, texts: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
        texts.into_iter().try_for_each(|text| self.check(text))
    }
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
    /// Set by `fetch --update`.
    #[arg(skip)]
    pub update: bool,
}

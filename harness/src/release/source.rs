//! Where a release of the user's own comes from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::axis::ReleaseKind;

/// The `[rocm.NAME]` and `[llvm.NAME]` tables.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definitions {
    pub rocm: BTreeMap<String, Source>,
    pub llvm: BTreeMap<String, Source>,
}

impl Definitions {
    pub fn of(&self, kind: ReleaseKind) -> &BTreeMap<String, Source> {
        match kind {
            ReleaseKind::Rocm => &self.rocm,
            ReleaseKind::Llvm => &self.llvm,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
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

/// Debian packages, installed on a base image.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Deserialize)]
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

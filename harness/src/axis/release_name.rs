//! The names of releases.

use std::fmt;

use super::version::Version;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReleaseKind {
    Rocm,
    Llvm,
}

impl ReleaseKind {
    /// As files spell it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Rocm => "rocm",
            Self::Llvm => "llvm",
        }
    }
}

impl fmt::Display for ReleaseKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rocm => "ROCm",
            Self::Llvm => "LLVM",
        })
    }
}

/// A name on a release's axis: `6.1`, `6.1@debian`, or one of the user's own, such as `trunk`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReleaseName {
    pub number: Option<Version>,
    pub packager: Option<String>,
}

impl ReleaseName {
    pub fn parse(name: &str) -> Self {
        let (number, packager) = match name.split_once('@') {
            Some((number, packager)) => (number, Some(packager.to_owned())),
            None => (name, None),
        };
        Self { number: number.parse().ok(), packager }
    }
}

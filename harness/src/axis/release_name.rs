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

/// A release that is named by its number: `6.1`, or with its packager, `6.1@debian`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReleaseName {
    pub number: Version,
    pub packager: Option<String>,
}

impl ReleaseName {
    /// `None` for a name of the user's own, such as `trunk`.
    pub fn parse(name: &str) -> Option<Self> {
        let (number, packager) = match name.split_once('@') {
            Some((number, packager)) => (number, Some(packager.to_owned())),
            None => (name, None),
        };
        Some(Self { number: number.parse().ok()?, packager })
    }

    /// Whether `other` is this release or one of its patch releases, from a packager that fits.
    pub fn covers(&self, other: &Self) -> bool {
        self.number.covers(&other.number) && other.is_from(self.packager.as_deref())
    }

    /// Asking for no packager accepts any.
    pub fn is_from(&self, packager: Option<&str>) -> bool {
        packager.is_none() || packager == self.packager.as_deref()
    }
}

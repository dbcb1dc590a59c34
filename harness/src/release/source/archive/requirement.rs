//! A requirement such as `rocm-sdk-core==10.2.0`, and the wheels that meet it.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use jiff::civil::Date;
use pep440_rs::{Operator, Version, VersionSpecifiers};
use serde::{Serialize, Serializer};

#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    pub project: String,
    versions: Versions,
}

#[derive(Debug, Clone, PartialEq)]
enum Versions {
    Matching(VersionSpecifiers),
    /// AMD's build of that night, whichever release it leads up to.
    Nightly(Date),
}

impl Requirement {
    pub fn nightly(project: &str, date: Date) -> Self {
        Self { project: normalized(project), versions: Versions::Nightly(date) }
    }

    pub fn accepts(&self, wheel: &WheelName) -> bool {
        wheel.project == self.project
            && match &self.versions {
                Versions::Matching(specifiers) => specifiers.contains(&wheel.version),
                Versions::Nightly(date) => {
                    wheel.version.to_string().ends_with(&date.strftime("a%Y%m%d").to_string())
                }
            }
    }

    /// As in pip, only such a requirement takes a wheel that has been yanked.
    pub fn is_exact(&self) -> bool {
        let Versions::Matching(specifiers) = &self.versions else { return true };
        specifiers.iter().any(|it| matches!(it.operator(), Operator::Equal | Operator::ExactEqual))
    }

    /// As in pip, any other requirement takes a pre-release only if no release meets it.
    pub fn names_a_prerelease(&self) -> bool {
        let Versions::Matching(specifiers) = &self.versions else { return true };
        specifiers.iter().any(|specifier| specifier.any_prerelease())
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
        if rest.contains(['[', ';']) {
            return Err("a requirement takes no extras or markers here, because dependencies are \
                        not installed; list each wheel, as in [\"rocm-sdk-core==10.2.0\"]"
                .into());
        }
        match rest.trim().parse() {
            Ok(specifiers) if name.starts_with(|c: char| c.is_ascii_alphanumeric()) => {
                Ok(Self { project: normalized(name), versions: Versions::Matching(specifiers) })
            }
            _ => Err(format!(
                "{text:?} is no requirement such as \"rocm-sdk-core==10.2.0\", and no .whl file"
            )),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.versions {
            Versions::Matching(specifiers) => {
                write!(formatter, "{}{}", self.project, specifiers.iter().format(","))
            }
            Versions::Nightly(date) => write!(formatter, "{} of the night {date}", self.project),
        }
    }
}

impl Serialize for Requirement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What the name of a wheel's file says: `PROJECT-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`.
#[derive(Debug, Clone)]
pub struct WheelName {
    pub project: String,
    pub version: Version,
    /// Such as `py3-none-linux_x86_64`.
    pub tags: String,
}

impl WheelName {
    pub fn parse(file: &str) -> Option<Self> {
        let is_plain = file.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c));
        let (project, version, tags) = file.strip_suffix(".whl")?.splitn(3, '-').collect_tuple()?;
        let version = version.parse().ok().filter(|_| is_plain)?;
        Some(Self { project: normalized(project), version, tags: tags.into() })
    }

    /// The version of Python does not matter, since only the native files are used.
    pub fn is_for_this_machine(&self) -> bool {
        let mut platforms = self.tags.rsplit('-').next().unwrap_or_default().split('.');
        platforms.any(|platform| {
            ["any", "linux_x86_64"].contains(&platform)
                || (platform.starts_with("manylinux") && platform.ends_with("_x86_64"))
        })
    }
}

/// An index takes `Rocm_SDK.core` and `rocm-sdk-core` for the same project.
fn normalized(name: &str) -> String {
    name.to_lowercase().split(['.', '_', '-']).filter(|word| !word.is_empty()).join("-")
}

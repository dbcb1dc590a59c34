//! The values of a matrix that end up in a Containerfile, and the characters that each may have.
//!
//! Quoting makes a value safe for the shell. That is not enough, because apt and the engine give a
//! meaning of their own to spaces, dashes and dollar signs.

use anyhow::Result;
use url::Url;

use crate::util::document::TomlEntry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContainerfileValue {
    Image,
    Address,
    Suite,
    Package,
}

impl ContainerfileValue {
    /// Reads a value of this kind from the matrix.
    pub fn read(self, node: TomlEntry) -> Result<String> {
        self.check(node.text()?).map_err(|reason| node.error(reason))?;
        node.string()
    }

    pub fn check(self, text: &str) -> Result<(), String> {
        let (punctuation, example) = match self {
            Self::Image => ("._-/:@", "an image such as docker.io/library/debian:trixie"),
            Self::Address => ("._-/:@~%+=?&[]", "an address such as https://example.org/apt"),
            Self::Suite => ("._-/+", "a suite or component such as trixie"),
            Self::Package => ("._-/:~+=*", "a package such as clang-19 or clang-19=1:19.1.7-3"),
        };
        let is_url = || text.contains("://") && Url::parse(text).is_ok();
        let is_valid = !text.is_empty()
            && !text.starts_with('-')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
            && (self != Self::Address || is_url());
        if is_valid { Ok(()) } else { Err(format!("{text:?} is not {example}")) }
    }
}

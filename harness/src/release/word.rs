//! What a matrix can put into a Containerfile. Quoting protects the shell, but apt and the engine
//! give a meaning of their own to spaces, dashes and dollars.

use url::Url;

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
}

//! The names of the axes that a user adds with `[matrix.axes]`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// The table in `matrix.toml`, and the field of a cell, that holds the user's axes.
pub const CUSTOM_AXES_KEY: &str = "axes";
/// Each axis is a column of every table, so their number is limited.
pub const MAX_CUSTOM_AXES: usize = 64;
const MAX_NAME_BYTES: usize = 64;

/// These mean something else in one of the places where the name of an axis can stand.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    // The keys of `[matrix]` and of rules.
    "axes", "env", "reason", "outcome", "stage", "device", "cause", "test",
    // The variables of templates.
    "processor", "wave_size", "output", "object", "junit", "setup_dir", "rocm_path", "llvm_path",
    "lld_path", "device_libs_path",
    // The words of the template language.
    "and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "null", "loop",
    // The columns of CSV, and the keys in the page's address.
    "id", "engine", "runner", "message", "fix", "finished", "rocm_version", "llvm_version",
    "hsa_status", "hsa_status_name", "hip_status", "hip_status_name", "status", "change",
    "changed", "cell", "rows", "columns", "tables", "night", "warning",
];

/// A name that can be a template's variable. Each is kept until the program ends, so that an axis
/// is as cheap to copy as a built-in one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CustomName(&'static str);

impl CustomName {
    /// The error tells the user what would be right.
    pub(super) fn new(name: &str) -> Result<Self, String> {
        static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

        let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_identifier || name.len() > MAX_NAME_BYTES {
            return Err(format!(
                "`{}` cannot name an axis; start with a letter, and use up to {MAX_NAME_BYTES} \
                 letters, digits and underscores",
                name.escape_debug()
            ));
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = known.get(name).copied().unwrap_or_else(|| String::from(name).leak());
        known.insert(kept);
        Ok(Self(kept))
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// Whether a matrix may not give an axis this name. Stored results may hold any.
    pub fn is_reserved(self) -> bool {
        RESERVED.contains(&self.0) || ["True", "False", "None"].contains(&self.0)
    }
}

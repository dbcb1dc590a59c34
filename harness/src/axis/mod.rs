//! The axes of a matrix.

mod release_name;
pub mod version;

pub use release_name::{ReleaseKind, ReleaseName};

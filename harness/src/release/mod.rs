//! ROCm and LLVM releases: from a name on an axis to files that can be run.

mod source;

pub use source::{Definitions, Kind, Need, Options, Settings, Source};

//! What the virtual GPU found wrong with one instruction of a kernel.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The id of a cause, such as `missing-wait` or `memory-fault`.
    pub check: String,
    /// Whether the kernel may be right all the same.
    pub is_warning: bool,
    pub message: String,
    pub place: Place,
    /// The load, or the other access.
    pub other: Option<Place>,
    pub workgroup: [u32; 3],
    /// Its number in the workgroup.
    pub wave: u32,
    /// `None` where the whole wave is concerned.
    pub lane: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The kernel, or a function that it called. `None` for code without a symbol.
    pub function: Option<String>,
    /// In bytes from the start of that function, or else of the running kernel.
    pub offset: i64,
    pub instruction: String,
    /// As `file:line`, where the code object has debug information.
    pub source: Option<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { check, message, place, workgroup: [x, y, z], wave, .. } = self;
        let severity = if self.is_warning { "warning: " } else { "" };
        writeln!(f, "{severity}{check}: {message}")?;
        writeln!(f, "  at    {place}")?;
        if let Some(other) = &self.other {
            writeln!(f, "  after {other}")?;
        }
        write!(f, "  in    workgroup ({x}, {y}, {z}), wave {wave}")?;
        self.lane.map_or(Ok(()), |lane| write!(f, ", lane {lane}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function.as_deref().unwrap_or("entry");
        let sign = if self.offset < 0 { '-' } else { '+' };
        write!(f, "{function}{sign}{:#x}: {}", self.offset.unsigned_abs(), self.instruction)?;
        self.source.as_ref().map_or(Ok(()), |source| write!(f, "  ({source})"))
    }
}

//! What the virtual GPU found wrong with one instruction of a kernel.
//!
//! `results.json` holds these types, so a field is never renamed or removed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::messages::checks::Check;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Finding {
    /// The id of a cause, such as `missing-wait` or `memory-fault`.
    pub check: String,
    /// Whether the kernel may be right all the same.
    pub is_warning: bool,
    pub message: String,
    /// The symbol of the kernel that was running, if it could be read.
    pub kernel: Option<String>,
    #[serde(flatten)]
    pub place: Place,
    /// An earlier instruction that is involved: the load, or the other access.
    pub other: Option<Place>,
    pub workgroup: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: u32,
    /// Null where the whole wave is concerned.
    pub lane: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Place {
    /// The symbol of the kernel, or of a function that it called.
    pub function: Option<String>,
    /// In bytes from that symbol or, without one, from the kernel's first instruction.
    pub offset: i64,
    pub instruction: String,
    /// As `file:line`, where the code object has debug information.
    pub source: Option<String>,
}

impl Finding {
    /// Whether it fails a cell by itself. A GPU fault is for the runtime to report.
    pub fn is_failed_check(&self) -> bool {
        !self.is_warning && Check::ALL.iter().any(|check| check.id() == self.check)
    }

    /// Such as `warning: data-race`.
    pub fn title(&self) -> String {
        if self.is_warning { format!("warning: {}", self.check) } else { self.check.clone() }
    }

    /// The lines that say where it happened, each with a label.
    pub fn whereabouts(&self) -> Vec<(&'static str, String)> {
        let Self { kernel, place, workgroup: [x, y, z], wave, .. } = self;
        let mut thread = format!("workgroup ({x}, {y}, {z}), wave {wave}");
        thread.extend(self.lane.map(|lane| format!(", lane {lane}")));
        let caller = kernel.as_ref().filter(|_| *kernel != place.function);
        thread.extend(caller.map(|kernel| format!(" of {kernel}")));

        let mut lines = vec![("at", place.to_string())];
        lines.extend(self.other.as_ref().map(|other| ("after", other.to_string())));
        lines.push(("in", thread));
        lines
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.title(), self.message)?;
        let mut lines = self.whereabouts().into_iter();
        lines.try_for_each(|(label, text)| write!(formatter, "\n  {label:5} {text}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function.as_deref().unwrap_or("entry");
        let sign = if self.offset < 0 { '-' } else { '+' };
        let distance = self.offset.unsigned_abs();
        write!(formatter, "{function}{sign}{distance:#x}: {}", self.instruction)?;
        self.source.as_ref().map_or(Ok(()), |source| write!(formatter, " ({source})"))
    }
}

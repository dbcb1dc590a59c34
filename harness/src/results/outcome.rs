//! The parts of a cell's verdict: its outcome, stage, device, status and cause.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[derive(Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// The kernel ran, its output was right, and the runtime shut down cleanly.
    Pass,
    /// Everything tried worked, but the cell stopped early.
    Partial,
    /// Some attempts passed and some did not.
    Flaky,
    /// A tool or the runtime refused, the GPU faulted, or the output was wrong.
    Fail,
    /// A process died of a signal.
    Crash,
    /// A stage passed its deadline.
    Timeout,
    /// Excluded, or its GPU is not on this machine.
    Skip,
    /// The harness or the machine failed. This says nothing about compatibility.
    Error,
}

impl Outcome {
    /// Whether the combination was shown not to work.
    pub fn is_failure(self) -> bool {
        match self {
            Self::Fail | Self::Crash | Self::Timeout => true,
            Self::Pass | Self::Partial | Self::Flaky | Self::Skip | Self::Error => false,
        }
    }

    /// Whether anything was learnt about the combination.
    pub fn is_verdict(self) -> bool {
        !matches!(self, Self::Skip | Self::Error)
    }

    /// Where several results share a place in a table, the one with the lowest rank is shown.
    pub fn rank(self) -> u8 {
        match self {
            Self::Crash => 0,
            Self::Timeout => 1,
            Self::Fail => 2,
            Self::Error => 3,
            Self::Flaky => 4,
            Self::Partial => 5,
            Self::Pass => 6,
            Self::Skip => 7,
        }
    }
}

/// In the order in which they run. `Run` stands in for `Init` to `Shutdown`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[derive(Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Setup,
    Compile,
    Bitcode,
    Codegen,
    Link,
    Init,
    Load,
    Symbol,
    Dispatch,
    Verify,
    Shutdown,
    Run,
}

/// What loaded and ran the kernel, from the weakest evidence to the strongest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[derive(Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Device {
    /// No device was reached.
    #[default]
    None,
    Virtual,
    Emulator,
    Hardware,
}

/// What a call into the HSA or HIP runtime returned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Status"))]
pub struct CallStatus {
    pub code: u32,
    /// Null for a number that has no known name.
    pub name: Option<String>,
    /// Null for a status that was picked out of a program's output.
    pub call: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    pub id: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub fix: String,
    /// The observations that the cause rests on.
    #[serde(default)]
    pub evidence: Vec<String>,
}

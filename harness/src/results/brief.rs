//! A result without its evidence, and the few words in which it is told.

use std::fmt;

use serde::Serialize;

use super::format::Cell;
use super::outcome::{Device, Outcome, Stage, Status};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Brief {
    pub outcome: Outcome,
    pub stage: Option<Stage>,
    pub device: Device,
    pub runner: String,
    pub hsa_status: Option<Status>,
    pub hip_status: Option<Status>,
}

impl Cell {
    pub fn brief(&self) -> Brief {
        Brief {
            outcome: self.outcome,
            stage: self.stage,
            device: self.device,
            runner: self.runner.clone(),
            hsa_status: self.hsa_status.clone(),
            hip_status: self.hip_status.clone(),
        }
    }

    /// Whether two results end in the same way, whatever they ran on.
    pub fn ends_like(&self, other: &Self) -> bool {
        let ending = |cell: &Self| {
            let codes = [&cell.hsa_status, &cell.hip_status].map(|s| s.as_ref().map(|s| s.code));
            (cell.outcome, cell.outcome.is_failure().then_some((cell.stage, codes)))
        };
        ending(self) == ending(other)
    }
}

impl Brief {
    /// Such as `0x1010` or `HIP 303`: each as its own runtime's users know it.
    pub fn status_code(&self) -> Option<String> {
        let hsa = self.hsa_status.as_ref().map(|status| format!("{:#x}", status.code));
        hsa.or_else(|| self.hip_status.as_ref().map(|status| format!("HIP {}", status.code)))
    }

    /// The code and, where it has one, the name.
    pub fn status(&self) -> Option<String> {
        let code = self.status_code()?;
        let status = self.hsa_status.as_ref().or(self.hip_status.as_ref())?;
        Some(status.name.as_ref().map_or_else(|| code.clone(), |name| format!("{code} {name}")))
    }
}

/// Such as `pass on hardware` or `fail at load (0x1010) on the virtual GPU`.
impl fmt::Display for Brief {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.outcome)?;
        match (self.outcome, self.stage) {
            (Outcome::Pass | Outcome::Skip, _) | (_, None) => {}
            (Outcome::Partial, Some(stage)) => write!(formatter, " after {stage}")?,
            (_, Some(stage)) => write!(formatter, " at {stage}")?,
        }
        if let Some(code) = self.status_code() {
            write!(formatter, " ({code})")?;
        }
        match self.device {
            Device::None => Ok(()),
            device => write!(formatter, " on {}", device.phrase()),
        }
    }
}

impl Device {
    /// What follows "on" in a sentence.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::None => "no device",
            Self::Virtual => "the virtual GPU",
            Self::Emulator => "an emulator",
            Self::Hardware => "hardware",
        }
    }
}

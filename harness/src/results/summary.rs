//! A cell's result without its details, and the one-line form in which it is printed.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::details::TestRecord;
use super::format::Cell;
use super::outcome::{CallStatus, Device, Outcome, Stage};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CellSummary {
    pub outcome: Outcome,
    pub stage: Option<Stage>,
    pub device: Device,
    pub runner: String,
    pub hsa_status: Option<CallStatus>,
    pub hip_status: Option<CallStatus>,
    pub dispatches: Option<u64>,
}

impl Cell {
    pub fn summary(&self) -> CellSummary {
        CellSummary {
            outcome: self.outcome,
            stage: self.stage,
            device: self.device,
            runner: self.runner.clone(),
            hsa_status: self.hsa_status.clone(),
            hip_status: self.hip_status.clone(),
            dispatches: self.details.dispatches,
        }
    }

    /// Whether the cell's program succeeded and never opened a GPU, as after a fallback to the CPU.
    /// The stage tells it from a result of another tool's that merely leaves the device out.
    pub fn passed_without_gpu(&self) -> bool {
        (self.outcome, self.stage, self.device) == (Outcome::Pass, Some(Stage::Run), Device::None)
    }

    /// Whether the cell's program opened the GPU and succeeded, but ran no kernel there.
    pub fn passed_without_dispatch(&self) -> bool {
        self.outcome == Outcome::Pass
            && self.device != Device::None
            && self.details.dispatches == Some(0)
    }

    pub fn failed_tests(&self) -> impl Iterator<Item = &TestRecord> {
        self.details.tests.iter().filter(|test| test.outcome.is_failure())
    }

    /// Whether two results end alike, and the same tests fail in both.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let [own, others] = [self, other]
            .map(|cell| cell.failed_tests().map(|test| &test.name).collect::<HashSet<_>>());
        self.ends_like(other) && own == others
    }

    /// Whether two results have the same outcome and, if they are failures, the same stage and
    /// status codes. The device and the runner do not count.
    pub fn ends_like(&self, other: &Self) -> bool {
        let code = |status: &Option<CallStatus>| status.as_ref().map(|status| status.code);
        let fails_alike = self.stage == other.stage
            && code(&self.hsa_status) == code(&other.hsa_status)
            && code(&self.hip_status) == code(&other.hip_status);
        self.outcome == other.outcome && (!self.outcome.is_failure() || fails_alike)
    }
}

impl CellSummary {
    /// Such as `0x1010` or `HIP 303`. By custom, HSA's codes are hexadecimal and HIP's decimal.
    pub fn status_code(&self) -> Option<String> {
        let hsa = self.hsa_status.as_ref().map(|status| format!("{:#x}", status.code));
        hsa.or_else(|| self.hip_status.as_ref().map(|status| format!("HIP {}", status.code)))
    }

    /// The code and, where it has one, the name.
    pub fn status(&self) -> Option<String> {
        let code = self.status_code()?;
        let status = self.hsa_status.as_ref().or(self.hip_status.as_ref())?;
        match &status.name {
            Some(name) => Some(format!("{code} {name}")),
            None => Some(code),
        }
    }
}

/// Such as `pass on hardware` or `fail at load (0x1010) on the virtual GPU`.
impl fmt::Display for CellSummary {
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
        match (self.outcome, self.device, self.dispatches) {
            (Outcome::Pass, Device::None, _) => write!(formatter, " without opening a GPU"),
            (_, Device::None, _) => Ok(()),
            (Outcome::Pass, device, Some(0)) => {
                write!(formatter, " on {} with no dispatch", device.phrase())
            }
            (_, device, _) => write!(formatter, " on {}", device.phrase()),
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

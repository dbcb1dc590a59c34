//! The kinds of change, and which of them a pair of results is.

use clap::ValueEnum;
use serde::Serialize;
use strum::VariantArray;

use crate::results::{Cell, Device, Outcome, Stage};

/// The ways in which a cell can change, from the most urgent to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(ValueEnum, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// It worked, and now fails
    #[value(alias = "regression")]
    Regressions,
    /// Its verdict is gone, or rests on less
    Lost,
    /// It has become flaky
    Flaky,
    /// It fails in another way
    Changed,
    /// It failed, and now passes
    #[value(alias = "fix")]
    Fixes,
}

impl ChangeKind {
    pub(super) fn fits_cell(self, before: Option<&Cell>, now: &Cell) -> bool {
        match (self, before.filter(|before| before.outcome.is_verdict())) {
            (Self::Changed, Some(before)) => {
                before.outcome.is_failure() && now.outcome.is_failure() && !before.ends_like(now)
            }
            (Self::Lost, Some(before)) => proves_less(before, now),
            _ => self.fits_outcomes(before.map(|before| before.outcome), now.outcome),
        }
    }

    /// What the outcomes alone show, which is all that there is of a test.
    pub(super) fn fits_outcomes(self, before: Option<Outcome>, now: Outcome) -> bool {
        let Some(before) = before.filter(|before| before.is_verdict()) else {
            return self == Self::Flaky && now == Outcome::Flaky;
        };
        match self {
            Self::Regressions => !before.is_failure() && now.is_failure(),
            Self::Fixes => before.is_failure() && now == Outcome::Pass,
            Self::Changed => before.is_failure() && now.is_failure() && before != now,
            Self::Flaky => before != Outcome::Flaky && now == Outcome::Flaky,
            Self::Lost => !now.is_verdict() || (before, now) == (Outcome::Pass, Outcome::Partial),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Regressions => "Regressions",
            Self::Lost => "Lost coverage",
            Self::Flaky => "Newly flaky",
            Self::Changed => "Changed failures",
            Self::Fixes => "Fixes",
        }
    }
}

fn proves_less(before: &Cell, now: &Cell) -> bool {
    if now.outcome == Outcome::Skip && now.details.excluded {
        return false;
    }
    let is_broken_build = now.device == Device::None && now.outcome.is_failure();
    let left_hardware = before.device == Device::Hardware && now.device != Device::Hardware;
    ChangeKind::Lost.fits_outcomes(Some(before.outcome), now.outcome)
        || (left_hardware && !is_broken_build)
        || stopped_using_the_gpu(before, now)
}

/// A program that falls back to the CPU still exits with 0.
fn stopped_using_the_gpu(before: &Cell, now: &Cell) -> bool {
    if before.outcome.is_failure() || !matches!(now.outcome, Outcome::Pass | Outcome::Flaky) {
        return false;
    }
    let had_device = before.device != Device::None;
    match before.details.dispatches {
        Some(1..) => now.details.dispatches == Some(0) || now.device == Device::None,
        // Earlier releases named the virtual GPU for every program, whether or not it opened one.
        None if before.stage == Some(Stage::Run) && before.device == Device::Virtual => false,
        Some(0) | None => had_device && now.device == Device::None,
    }
}

#[derive(Debug, Clone, clap::Args)]
pub struct FailOn {
    /// The kinds of change that make the exit code 1: any of regressions, lost, flaky, changed and
    /// fixes, or none [default: regressions,lost]
    #[arg(long, value_name = "LIST", value_parser = parse_kinds)]
    fail_on: Option<KindList>,
}

impl FailOn {
    pub fn is_given(&self) -> bool {
        self.fail_on.is_some()
    }

    pub fn kinds(&self) -> &[ChangeKind] {
        self.fail_on.as_deref().unwrap_or(&[ChangeKind::Regressions, ChangeKind::Lost])
    }
}

/// Clap treats a field of type `Vec` as a repeated flag. This alias makes it parse the whole list as
/// one value, so that `none` can give an empty list.
type KindList = Vec<ChangeKind>;

fn parse_kinds(list: &str) -> Result<KindList, String> {
    let names = list.split(',').map(str::trim).filter(|name| !name.eq_ignore_ascii_case("none"));
    let kind = |name| {
        ChangeKind::from_str(name, true).map_err(|_| {
            format!("{name:?} is not regressions, lost, flaky, changed, fixes or none")
        })
    };
    names.map(kind).collect()
}

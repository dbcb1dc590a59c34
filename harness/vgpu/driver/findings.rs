//! Turns what the interpreter's checks report into findings for the user.

use std::env;
use std::sync::LazyLock;

use super::notices;
use crate::amdgpu::messages::checks::{CHECKS_VARIABLE, Checks};
use crate::amdgpu::messages::finding::{Finding, Place};
use crate::amdgpu::messages::vgpu::VgpuNotice;
use crate::vgpu::isa::check::{Kind, Severity, Violation};

pub fn wanted_checks() -> Checks {
    static CHECKS: LazyLock<Checks> = LazyLock::new(|| {
        env::var(CHECKS_VARIABLE).ok().and_then(|list| list.parse().ok()).unwrap_or_default()
    });
    *CHECKS
}

pub fn report(violation: Violation) {
    let place =
        |pc| Place { function: None, offset: pc as i64, instruction: String::new(), source: None };
    let check = match violation.kind {
        Kind::Check(check) => check.id(),
        Kind::Fault(cause) => cause,
    };
    notices::send(VgpuNotice::Found(Box::new(Finding {
        check: check.into(),
        is_warning: violation.severity == Severity::Warning,
        message: violation.message,
        place: place(violation.pc),
        other: violation.other_pc.map(place),
        workgroup: violation.wave.workgroup,
        wave: violation.wave.index,
        lane: violation.lane,
    })));
}

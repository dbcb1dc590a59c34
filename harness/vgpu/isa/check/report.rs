//! How a check tells the driver what it found.

use std::collections::HashSet;

use crate::amdgpu::messages::checks::{Check, Checks};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Check(Check),
    /// What stops a GPU too, by the id of its cause.
    Fault(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Severity {
    /// It may be harmless.
    Warning,
    /// The chip's manual makes it wrong.
    Error,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WaveId {
    pub workgroup: [u32; 3],
    pub index: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub kind: Kind,
    pub severity: Severity,
    /// The address of the instruction.
    pub pc: u64,
    /// The address of an earlier one that is involved: the load, or the other access.
    pub other_pc: Option<u64>,
    pub wave: WaveId,
    /// `None` where the whole wave is concerned.
    pub lane: Option<u32>,
    /// What happened, without the place: "v1 is read while the load into it is outstanding".
    pub message: String,
}

/// Passes on the violations that one thread finds, once for each place.
pub struct Reporter<'a> {
    pub checks: Checks,
    receiver: &'a dyn Fn(Violation),
    reported: HashSet<(Kind, Severity, u64)>,
}

impl<'a> Reporter<'a> {
    pub fn new(checks: Checks, receiver: &'a dyn Fn(Violation)) -> Self {
        Self { checks, receiver, reported: HashSet::new() }
    }

    #[cold]
    pub fn report(&mut self, violation: Violation) {
        let is_wanted = match violation.kind {
            Kind::Check(check) => self.checks.has(check),
            Kind::Fault(_) => true,
        };
        if is_wanted && self.reported.insert((violation.kind, violation.severity, violation.pc)) {
            (self.receiver)(violation);
        }
    }
}

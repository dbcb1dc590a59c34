//! Turns what the interpreter's checks report into findings, which name the place in the user's code.

use std::collections::BTreeSet;
use std::env;
use std::sync::{LazyLock, Mutex};

use super::gpu::lock;
use super::notices;
use super::queue::Queue;
use super::symbolize::Symbolizer;
use crate::amdgpu::finding::{Finding, Place};
use crate::amdgpu::messages::checks::{CHECKS_VARIABLE, Checks};
use crate::amdgpu::messages::vgpu::VgpuNotice;
use crate::vgpu::isa::check::{Kind, Severity, Violation};
use crate::vgpu::isa::{Dispatch, Listing};

/// For each check and severity. One broken pass of a compiler can damage thousands of places.
const MOST_PLACES: usize = 20;

/// A check, whether it only warned, and an instruction's address and text. The text is there because
/// an address is used again once its code object is unloaded.
type ReportedPlace = (&'static str, bool, u64, String);

pub fn wanted_checks() -> Checks {
    static CHECKS: LazyLock<Checks> = LazyLock::new(|| {
        env::var(CHECKS_VARIABLE).ok().and_then(|list| list.parse().ok()).unwrap_or_default()
    });
    *CHECKS
}

pub fn report(queue: &Queue, dispatch: &Dispatch, violation: Violation) {
    let Some(listing) = Listing::of(dispatch, queue.gpu) else { return };
    let (check, is_warning) = match violation.kind {
        Kind::Fault(cause) => (cause, false),
        Kind::Check(check) => {
            // The runtime's own kernels run in every cell, and say nothing of the user's code.
            let is_runtimes = !queue.is_programs_kernel(listing.descriptor());
            (check.id(), is_runtimes || violation.severity == Severity::Warning)
        }
    };
    if !is_new((check, is_warning, violation.pc, listing.text_at(violation.pc))) {
        return;
    }

    let object = queue.loaded_objects.and_then(|list| list.object_at(listing.descriptor()));
    let file = object.as_ref().and_then(|object| object.original_file());
    let symbolizer = file.as_deref().and_then(Symbolizer::new);
    let in_file = |address: u64| address.wrapping_sub(object.as_ref().map_or(0, |it| it.address));
    let place = |pc: u64| {
        let function = symbolizer.as_ref().and_then(|it| it.function(in_file(pc)));
        let (function, offset) = function.unzip();
        Place {
            function,
            offset: offset.unwrap_or(pc.wrapping_sub(listing.entry())) as i64,
            instruction: listing.text_at(pc),
            source: symbolizer.as_ref().and_then(|it| it.source_line(in_file(pc))),
        }
    };
    notices::send(VgpuNotice::Found(Box::new(Finding {
        check: check.into(),
        is_warning,
        message: violation.message,
        kernel: symbolizer.as_ref().and_then(|it| it.kernel(in_file(listing.descriptor()))),
        place: place(violation.pc),
        other: violation.other_pc.map(place),
        workgroup: violation.wave.workgroup,
        wave: violation.wave.index,
        lane: violation.lane,
    })));
}

/// A process reports each place once, however many dispatches reach it.
fn is_new(place: ReportedPlace) -> bool {
    static REPORTED: Mutex<BTreeSet<ReportedPlace>> = Mutex::new(BTreeSet::new());
    let mut reported = lock(&REPORTED);
    let (check, is_warning, ..) = place;
    let alike = reported.iter().filter(|other| (other.0, other.1) == (check, is_warning));
    alike.count() < MOST_PLACES && reported.insert(place)
}

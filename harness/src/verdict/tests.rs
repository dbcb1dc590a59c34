//! `classify` as a table: what was observed, and the verdict that it must give.

use std::time::Duration;

use rocmatrix::amdgpu::finding::Finding;
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessOutput, Resources};
use rocmatrix::amdgpu::messages::probe::{Phase, ProbeEvent, StopReason};
use rocmatrix::amdgpu::messages::vgpu::{Shortage, VgpuNotice};

use super::GpuHealth::{NoFaultFound, OutOfMemory, Unhealthy};
use super::*;

const ABORT: ProcessEnd = ProcessEnd::Signalled(6);
const NULL_FAULT: &str = "Memory access fault by GPU node-1 on address (nil). Reason: Unknown.";
const WILD_FAULT: &str = "Memory access fault by GPU node-1 on address 0x1000. Reason: Unknown.";
const ECC_FAULT: &str =
    "Memory access fault by GPU node-1 on address (nil). Reason: SRAM ECC failure.";
const RESET_OF_NODE_2: &str = "HW Exception by GPU node-2 (Agent handle: 0x55) reason :GPU Hang";

fn finished(end: ProcessEnd, output: &str) -> ProcessOutput {
    ProcessOutput::new(end, output, Duration::ZERO)
}

fn ended(ending: AttemptEnd) -> Observation {
    Observation::new(ending, Some(Stage::Link))
}

fn failed(failure: Option<Failure>) -> Observation {
    ended(AttemptEnd::Failed(Box::new(failure.unwrap())))
}

/// A probe whose process ended in this phase without a word.
fn died(phase: Phase, end: ProcessEnd, output: &str) -> Observation {
    let report = ProbeReport::from(vec![ProbeEvent::Phase(phase, Duration::ZERO)]);
    failed(report.failure(&finished(end, output)))
}

fn stopped(phase: Phase, stop: StopReason) -> Observation {
    let report = ProbeReport::from(vec![
        ProbeEvent::Phase(phase, Duration::ZERO),
        ProbeEvent::Stopped(stop),
    ]);
    failed(report.failure(&finished(ProcessEnd::Exited(0), "")))
}

fn program(end: ProcessEnd, output: &str) -> Observation {
    failed(process::failure(Stage::Run, &["test".into()], &finished(end, output)))
}

fn fault(line: &str) -> Observation {
    died(Phase::Dispatch, ABORT, line)
}

fn hang(phase: Phase) -> Observation {
    died(phase, ProcessEnd::TimedOut, "")
}

fn no_memory() -> Observation {
    stopped(Phase::Load, StopReason::Hsa { call: "load".into(), status: 0x1008 })
}

impl Observation {
    fn on_hardware(mut self, node: u32, health: GpuHealth) -> Self {
        self.gpu.is_hardware = true;
        self.gpu.node = Some(node);
        self.gpu.health = Some(health);
        self
    }

    fn with_gap(mut self) -> Self {
        self.gpu.notices.push(VgpuNotice::Unsupported("v_mfma".into()));
        self
    }

    fn with_bug(mut self) -> Self {
        self.gpu.notices.push(VgpuNotice::Panicked("overflow".into()));
        self
    }

    fn with_notice(mut self, notice: VgpuNotice) -> Self {
        self.gpu.notices.push(notice);
        self
    }

    fn with_resources(mut self, resources: Resources) -> Self {
        if let AttemptEnd::Failed(failure) = &mut self.ending {
            failure.resources = resources;
        }
        self
    }

    fn calling_the_host(mut self) -> Self {
        self.gpu.lacks_host_call_buffer = true;
        self
    }

    fn beside_hidden_gpu(mut self) -> Self {
        self.gpu.hides_needed_link = true;
        self
    }

    fn with_finding(mut self, check: &str, is_warning: bool) -> Self {
        self.findings.push(Finding { check: check.into(), is_warning, ..Finding::default() });
        self
    }

    fn unable_to_start(mut self) -> Self {
        self.gpu.runtime_start_error = Some("cannot open /dev/kfd".into());
        self
    }
}

/// Each row has the start of `OUTCOME STAGE: MESSAGE`.
#[track_caller]
fn check<const N: usize>(table: [(Observation, &str); N]) {
    for (observation, expected) in table {
        let Verdict { outcome, stage, message } = classify(&observation);
        let stage = stage.map_or("-".into(), |stage| stage.to_string());
        let found = format!("{outcome} {stage}: {}", message.unwrap_or_default());
        assert!(found.starts_with(expected), "{found:?} is not {expected:?} for {observation:#?}");
    }
}

#[test]
fn a_failed_check_fails_what_would_pass_and_hides_no_other_failure() {
    let passed = || ended(AttemptEnd::ProgramSucceeded);
    check([
        (passed().with_finding("data-race", false), "fail run: data-race"),
        (passed().with_finding("data-race", true), "pass"),
        // A program may provoke a fault in a child, and expect it.
        (passed().with_finding("memory-fault", false), "pass"),
        (hang(Phase::Dispatch).with_finding("data-race", false), "timeout dispatch"),
        (fault("").with_gap().with_finding("data-race", false), "fail dispatch: data-race"),
        (fault("").with_bug().with_finding("data-race", false), "error"),
    ]);
}

#[test]
fn a_hidden_link_excuses_only_a_failure_to_start() {
    let refusal = || stopped(Phase::Init, StopReason::Hsa { call: "init".into(), status: 0x1008 });
    check([
        (refusal(), "fail init"),
        (refusal().beside_hidden_gpu(), "error init: this ROCm cannot start while"),
        (program(ProcessEnd::Exited(1), "").beside_hidden_gpu(), "error run"),
        (no_memory().beside_hidden_gpu(), "fail load"),
    ]);
}

#[test]
fn only_a_compared_output_or_a_successful_program_passes() {
    check([
        (ended(AttemptEnd::Verified), "pass shutdown"),
        (ended(AttemptEnd::ProgramSucceeded), "pass run"),
        (ended(AttemptEnd::OnlyDispatched), "partial dispatch: no argument has `expect`"),
        (ended(AttemptEnd::OnlyLoaded), "partial symbol: the kernel has neither"),
        (ended(AttemptEnd::OnlyBuilt("no device".into())), "partial link: no device"),
        (ended(AttemptEnd::GpuAbsent("no gfx900".into())), "skip -: no gfx900"),
        (ended(AttemptEnd::ReleaseAbsent("no mirror".into())), "skip -: no mirror"),
        (ended(AttemptEnd::HarnessError("no space".into())), "error link: no space"),
    ]);
}

#[test]
fn a_failure_that_no_rule_explains_stands() {
    check([
        (no_memory(), "fail load: load gave HSA_STATUS_ERROR_OUT_OF_RESOURCES"),
        (fault(WILD_FAULT), "fail dispatch: Memory access fault"),
        (fault(NULL_FAULT), "fail dispatch"),
        (died(Phase::Load, ABORT, ""), "crash load: SIGABRT"),
        (hang(Phase::Load), "timeout load"),
        (stopped(Phase::Dispatch, StopReason::TimedOut), "timeout dispatch"),
        (died(Phase::Load, ProcessEnd::Signalled(9), ""), "error load: the probe was killed"),
        (stopped(Phase::Init, StopReason::Unable("no libdrm".into())), "error init: no libdrm"),
        (program(ProcessEnd::Exited(1), ""), "fail run: test exited with 1"),
        (program(ABORT, ""), "crash run"),
        (program(ABORT, WILD_FAULT), "fail run: Memory access fault"),
    ]);
}

#[test]
fn our_own_limits_are_no_incompatibilities() {
    check([
        (died(Phase::Dispatch, ABORT, "").with_gap(), "partial link: the virtual GPU lacks v_mfma"),
        (program(ProcessEnd::Exited(1), "").with_gap(), "partial link: the virtual GPU lacks"),
        (hang(Phase::Dispatch).with_bug(), "error link: the virtual GPU has a bug"),
        (fault(NULL_FAULT).calling_the_host(), "partial symbol: the kernel calls the host"),
        (fault(WILD_FAULT).calling_the_host(), "fail dispatch"),
        (ended(AttemptEnd::Verified).with_gap(), "pass shutdown"),
    ]);
}

#[test]
fn the_machines_faults_are_errors() {
    check([
        (program(ProcessEnd::Exited(1), "").unable_to_start(), "error link: cannot open /dev/kfd"),
        (fault(ECC_FAULT).on_hardware(1, NoFaultFound), "error dispatch: a GPU's memory is faulty"),
        (
            program(ABORT, ECC_FAULT).on_hardware(1, NoFaultFound),
            "error run: a GPU's memory is faulty",
        ),
        (
            program(ProcessEnd::Exited(1), "SRAM ECC failure").on_hardware(1, NoFaultFound),
            "error run",
        ),
        (
            fault(RESET_OF_NODE_2).on_hardware(1, NoFaultFound),
            "error dispatch: another GPU was reset",
        ),
        (no_memory().on_hardware(1, OutOfMemory), "error load: the GPU has no memory"),
        (hang(Phase::Load).on_hardware(1, Unhealthy), "error load: the GPU was hung already"),
    ]);
}

#[test]
fn what_the_cell_may_have_done_to_the_gpu_is_held_against_it() {
    check([
        (hang(Phase::Dispatch).on_hardware(1, Unhealthy), "timeout dispatch"),
        (hang(Phase::Load).on_hardware(1, NoFaultFound), "timeout load"),
        (hang(Phase::Dispatch).on_hardware(1, OutOfMemory), "timeout dispatch"),
        (fault(WILD_FAULT).on_hardware(1, OutOfMemory), "fail dispatch"),
        (fault(RESET_OF_NODE_2).on_hardware(2, Unhealthy), "fail dispatch: HW Exception"),
        (no_memory().on_hardware(1, NoFaultFound), "fail load"),
    ]);
}

#[test]
fn the_earlier_rule_decides_where_two_apply() {
    let failing_program = || program(ABORT, ECC_FAULT).on_hardware(1, OutOfMemory);
    check([
        (failing_program().unable_to_start().with_gap(), "partial link: the virtual GPU lacks"),
        (failing_program().unable_to_start(), "error link: cannot open /dev/kfd"),
        (failing_program(), "error run: a GPU's memory is faulty"),
        (fault(ECC_FAULT).on_hardware(1, Unhealthy).calling_the_host(), "error dispatch"),
    ]);
}

#[test]
fn no_failure_is_believed_of_a_process_that_may_have_run_short() {
    let refusal = |resources| program(ProcessEnd::Exited(1), "wrong").with_resources(resources);
    let none = Resources::default();
    let four_gib = Resources { address_space: Some(4 << 30), ..none };
    check([
        (refusal(four_gib), "fail run"),
        (refusal(Resources { peak_memory: 3 << 30, ..four_gib }), "error run: `ulimit -v` allows"),
        (refusal(Resources { peak_memory: 3 << 30, ..none }), "fail run"),
        (refusal(Resources { data: Some(45 << 20), ..none }), "error run: `ulimit -d` allows"),
        (refusal(Resources { open_files: Some(1024), ..none }), "fail run"),
        (refusal(Resources { open_files: Some(16), ..none }), "error run: `ulimit -n` allows"),
        (refusal(Resources { spare_threads: Some(3), ..none }), "error run: `ulimit -u` leaves"),
        (refusal(Resources { met_oom_kill: true, ..none }), "error run: Linux killed"),
        (refusal(Resources { met_refused_thread: true, ..none }), "error run: the job reached"),
        (refusal(none).with_notice(VgpuNotice::RanShort(Shortage::Threads)), "error run: the proc"),
    ]);
}

#[test]
fn a_generous_limit_excuses_only_what_one_refused_request_would_cause() {
    let limit = Resources { address_space: Some(64 << 30), ..Resources::default() };
    let bad_alloc = || program(ABORT, "what():  std::bad_alloc");
    let null_pointer = || program(ProcessEnd::Signalled(11), "");
    let no_gpu = || stopped(Phase::Init, StopReason::Hsa { call: "init".into(), status: 0x1008 });
    check([
        (bad_alloc(), "crash run"),
        (bad_alloc().with_resources(limit), "error run: `ulimit -v` allows only 64.00 GiB"),
        (null_pointer(), "crash run"),
        (null_pointer().with_resources(limit), "error run"),
        (no_memory().with_resources(limit), "error load"),
        (no_gpu().with_resources(limit), "fail init"),
        (no_gpu().with_resources(limit).on_hardware(1, NoFaultFound), "error init"),
        (program(ABORT, "assertion failed").with_resources(limit), "crash run"),
        (fault(WILD_FAULT).with_resources(limit), "fail dispatch"),
    ]);
}

#[test]
fn the_size_of_the_virtual_gpu_is_no_verdict_but_a_refused_queue_is() {
    let full = || program(ProcessEnd::Exited(1), "hipMalloc: out of memory");
    let on_virtual_gpu = || full().with_notice(VgpuNotice::Opened);
    check([
        (full().on_hardware(1, NoFaultFound), "fail run"),
        (on_virtual_gpu(), "error run: the virtual GPU has only 8 GiB"),
        (on_virtual_gpu().with_notice(VgpuNotice::RefusedQueue("too small".into())), "fail run"),
    ]);
}

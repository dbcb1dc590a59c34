//! Reads a failure from the events of a probe, and from the way that its process ended.

use std::time::Duration;

use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessOutput};
use rocmatrix::amdgpu::messages::probe::{
    Library, Lookup, Phase, ProbeEvent, ProbedAgent, StopReason,
};
use rocmatrix::amdgpu::status::hsa_name;

use super::failure::{Failure, GpuFault, Symptom};
use super::process;
use crate::diagnose;
use crate::results::{CallStatus, Crash, Stage};

/// All that one probe process reported, gathered from its events.
#[derive(Debug, Default)]
pub struct ProbeReport {
    /// Each stage that began, and when.
    pub stages: Vec<(Stage, Duration)>,
    pub agents: Vec<ProbedAgent>,
    pub lookups: Vec<Lookup>,
    /// The files that the two runtimes were really loaded from.
    pub hsa_file: Option<String>,
    pub hip_file: Option<String>,
    /// The last call that was announced, unless the probe reached its end.
    pending_call: Option<String>,
    backtrace: Vec<String>,
    /// Why the probe first stopped, and in which stage.
    stop: Option<(Option<Stage>, StopReason)>,
    reached_its_end: bool,
}

impl From<Vec<ProbeEvent>> for ProbeReport {
    fn from(events: Vec<ProbeEvent>) -> Self {
        let mut report = Self::default();
        for event in events {
            report.add(event);
        }
        report
    }
}

impl ProbeReport {
    fn add(&mut self, event: ProbeEvent) {
        match event {
            ProbeEvent::Phase(phase, began) => self.stages.push((stage_of(phase), began)),
            ProbeEvent::Calling(call) => self.pending_call = Some(call),
            ProbeEvent::Loaded { library, file } => {
                let file = Some(file.display().to_string());
                match library {
                    Library::Hsa => self.hsa_file = file,
                    Library::Hip => self.hip_file = file,
                }
            }
            ProbeEvent::Agent(agent) => self.agents.push(agent),
            ProbeEvent::Lookup(lookup) => self.lookups.push(lookup),
            ProbeEvent::Stopped(stop) => {
                let stage = self.last_stage();
                self.stop.get_or_insert((stage, stop));
            }
            ProbeEvent::Backtrace(frames) => self.backtrace = frames,
            ProbeEvent::Done(_) => {
                self.reached_its_end = true;
                self.pending_call = None;
            }
        }
    }

    pub fn last_stage(&self) -> Option<Stage> {
        self.stages.last().map(|(stage, _)| *stage)
    }

    pub fn stage_before(&self, stage: Option<Stage>) -> Option<Stage> {
        self.stages.iter().map(|(stage, _)| *stage).rfind(|earlier| Some(*earlier) < stage)
    }

    /// The node of the GPU that the probe went on with.
    pub fn gpu_node(&self) -> Option<u32> {
        self.agents.iter().find(|agent| agent.chosen).map(|agent| agent.node)
    }

    /// The status that an HSA call returned, if that is what stopped the probe.
    pub fn hsa_status(&self) -> Option<CallStatus> {
        let (_, StopReason::Hsa { call, status }) = self.stop.as_ref()? else { return None };
        let name = hsa_name(*status).map(Into::into);
        Some(CallStatus { code: *status, name, call: Some(call.clone()) })
    }

    pub fn hip_status(&self) -> Option<CallStatus> {
        let (_, StopReason::Hip { call, status, name }) = self.stop.as_ref()? else { return None };
        Some(CallStatus { code: *status, name: Some(name.clone()), call: Some(call.clone()) })
    }

    /// `None` if all that the probe tried worked.
    pub fn failure(&self, finished: &ProcessOutput) -> Option<Failure> {
        let failure = match (&self.stop, self.last_stage()) {
            (Some((stage, stop)), _) => reported_failure(stop, *stage, &finished.output),
            (None, _) if self.reached_its_end && finished.end == ProcessEnd::Exited(0) => {
                return None;
            }
            (None, Some(stage)) => self.unreported_failure(stage, finished),
            (None, None) => failure_to_start(finished),
        };
        // A runtime that aborts prints its status instead of returning it.
        let printed_status = || diagnose::statuses_in(&finished.output).0;
        Some(Failure {
            hsa_status: self.hsa_status().or_else(printed_status),
            hip_status: self.hip_status(),
            crash: self.crash(&finished.end),
            ..failure.with_resources_of(finished)
        })
    }

    /// The process ended inside the runtime, so the probe could not say why.
    fn unreported_failure(&self, stage: Stage, finished: &ProcessOutput) -> Failure {
        if let Some(fault) = gpu_fault(Some(stage), &finished.output) {
            return fault;
        }
        let call = self.pending_call.as_deref().unwrap_or("the runtime's exit handlers");
        let error_line_or = |plain| diagnose::first_error_line(&finished.output).unwrap_or(plain);
        let (symptom, message) = match &finished.end {
            end if process::was_killed(end) => {
                (Symptom::MachineFault, process::killed_message("the probe", end))
            }
            // Only the probe's own code runs in this stage.
            ProcessEnd::TimedOut if stage == Stage::Verify => {
                (Symptom::MachineFault, "comparing the buffers took longer than --timeout".into())
            }
            ProcessEnd::TimedOut => (Symptom::TimedOut, format!("{call} did not return in time")),
            end @ ProcessEnd::Signalled(_) => {
                let signal = process::describe_end(end);
                (Symptom::Crashed, error_line_or(format!("{signal} in {call}")))
            }
            ProcessEnd::Exited(_) | ProcessEnd::NotStarted(_) => {
                (Symptom::Rejected, error_line_or(format!("{call} ended the process")))
            }
        };
        Failure::new(symptom, Some(stage), message)
    }

    fn crash(&self, end: &ProcessEnd) -> Option<Crash> {
        let signal = match end {
            ProcessEnd::Signalled(_) => Some(process::describe_end(end)),
            ProcessEnd::TimedOut => None,
            ProcessEnd::Exited(_) | ProcessEnd::NotStarted(_) => return None,
        };
        Some(Crash {
            signal,
            call: self.pending_call.clone(),
            backtrace: self.backtrace.clone(),
            kernel_log: Vec::new(),
        })
    }
}

/// The probe said why it stopped. That counts, even if the runtime then crashed while shutting down.
fn reported_failure(stop: &StopReason, stage: Option<Stage>, output: &str) -> Failure {
    let failure = |symptom| Failure::new(symptom, stage, stop.to_string());
    match stop {
        StopReason::Hsa { .. } => {
            // The runtime's own words say more than the name of a status.
            let Some(line) = diagnose::first_error_line(output) else {
                return failure(Symptom::Rejected);
            };
            let gpu_fault = GpuFault::find(&line).map(|(fault, _)| fault);
            Failure { gpu_fault, ..Failure::new(Symptom::Rejected, stage, line) }
        }
        StopReason::TimedOut => {
            gpu_fault(stage, output).unwrap_or_else(|| failure(Symptom::TimedOut))
        }
        StopReason::Unable(_) => failure(Symptom::MachineFault),
        StopReason::Hip { .. }
        | StopReason::NoGpu(_)
        | StopReason::Refused(_)
        | StopReason::WrongResult(_) => failure(Symptom::Rejected),
    }
}

/// The runtime aborts or hangs on purpose after a GPU fault, so that is no crash of its own.
fn gpu_fault(stage: Option<Stage>, output: &str) -> Option<Failure> {
    let (fault, line) = GpuFault::find(output)?;
    Some(Failure { gpu_fault: Some(fault), ..Failure::new(Symptom::Rejected, stage, line) })
}

fn failure_to_start(finished: &ProcessOutput) -> Failure {
    let detail = match (&finished.end, finished.output.lines().next()) {
        (ProcessEnd::NotStarted(reason), _) => reason.clone(),
        (_, Some(first_line)) => first_line.to_owned(),
        (end, None) => process::describe_end(end),
    };
    Failure::new(Symptom::MachineFault, None, format!("the probe did not start: {detail}"))
}

fn stage_of(phase: Phase) -> Stage {
    match phase {
        Phase::Init => Stage::Init,
        Phase::Load => Stage::Load,
        Phase::Symbol => Stage::Symbol,
        Phase::Dispatch => Stage::Dispatch,
        Phase::Verify => Stage::Verify,
        Phase::Shutdown => Stage::Shutdown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Outcome;

    const SIGABRT: ProcessEnd = ProcessEnd::Signalled(6);

    fn phase(phase: Phase) -> ProbeEvent {
        ProbeEvent::Phase(phase, Duration::ZERO)
    }

    fn verdict(events: Vec<ProbeEvent>, end: ProcessEnd, output: &str) -> (Outcome, Option<Stage>) {
        let finished = ProcessOutput::new(end, output, Duration::ZERO);
        let failure = ProbeReport::from(events).failure(&finished).unwrap();
        (failure.symptom.outcome(), failure.stage)
    }

    #[test]
    fn the_first_stop_decides_even_if_the_shutdown_then_aborts() {
        let stop = StopReason::Hsa { call: "load".into(), status: 0x1010 };
        let events = vec![phase(Phase::Load), ProbeEvent::Stopped(stop), phase(Phase::Shutdown)];
        assert_eq!(verdict(events, SIGABRT, ""), (Outcome::Fail, Some(Stage::Load)));
    }

    #[test]
    fn a_crash_after_the_probes_end_is_a_crash_at_shutdown() {
        let events = vec![phase(Phase::Shutdown), ProbeEvent::Done(Duration::ZERO)];
        assert_eq!(verdict(events, SIGABRT, ""), (Outcome::Crash, Some(Stage::Shutdown)));
    }

    #[test]
    fn a_runtime_that_exits_with_0_in_a_call_has_not_passed() {
        let events = vec![phase(Phase::Load)];
        assert_eq!(verdict(events, ProcessEnd::Exited(0), ""), (Outcome::Fail, Some(Stage::Load)));
    }

    #[test]
    fn a_slow_comparison_is_our_error() {
        let timed_out = |last| verdict(vec![phase(last)], ProcessEnd::TimedOut, "").0;
        assert_eq!(timed_out(Phase::Dispatch), Outcome::Timeout);
        assert_eq!(timed_out(Phase::Verify), Outcome::Error);
    }

    #[test]
    fn a_probe_that_never_began_is_our_error() {
        assert_eq!(verdict(vec![], SIGABRT, ""), (Outcome::Error, None));
    }

    #[test]
    fn an_unknown_status_keeps_its_number() {
        let stop = StopReason::Hsa { call: "hsa_init".into(), status: 0x7777 };
        let status = ProbeReport::from(vec![ProbeEvent::Stopped(stop)]).hsa_status().unwrap();
        assert_eq!((status.code, status.name), (0x7777, None));
    }
}

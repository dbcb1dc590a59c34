//! From a probe's events, and the way that it ended, to a verdict. Nothing here does I/O.

use std::time::Duration;

use rocmatrix::amdgpu::messages::agent::{End, Finished};
use rocmatrix::amdgpu::messages::probe::{Agent, Event, Library, Phase, Stop};
use rocmatrix::amdgpu::status::hsa_name;

use super::halt::{self, Verdict};
use crate::diagnose;
use crate::results::{self, Outcome, Runtime, Stage, Status, SymbolLookup};

/// What the runtime prints before it aborts because the GPU faulted.
const GPU_FAULTS: [&str; 4] = [
    "Memory access fault by GPU",
    "inactivated due to async error",
    "aborting with error : HSA_STATUS_",
    HW_EXCEPTION,
];
/// The driver tells every process of a reset, and the runtime aborts whichever GPU it was.
const HW_EXCEPTION: &str = "HW Exception by GPU";
const ECC_ERRORS: [&str; 2] = ["reason :ECC", "RAM ECC failure"];

#[derive(Debug, Default)]
pub struct Evidence {
    /// Each stage that began, and when.
    pub stages: Vec<(Stage, Duration)>,
    pub agents: Vec<Agent>,
    pub runtime: Runtime,
    /// The last call that was announced.
    pub call: Option<String>,
    pub backtrace: Vec<String>,
    stop: Option<(Option<Stage>, Stop)>,
    is_done: bool,
}

impl From<Vec<Event>> for Evidence {
    fn from(events: Vec<Event>) -> Self {
        let mut evidence = Self::default();
        events.into_iter().for_each(|event| evidence.add(event));
        evidence
    }
}

impl Evidence {
    fn add(&mut self, event: Event) {
        match event {
            Event::Phase(phase, at) => self.stages.push((stage_of(phase), at)),
            Event::Calling(call) => self.call = Some(call),
            Event::Loaded { library, file } => {
                let file = Some(file.display().to_string());
                match library {
                    Library::Hsa => self.runtime.file = file,
                    Library::Hip => self.runtime.hip_file = file,
                }
            }
            Event::Agent(agent) => {
                let Agent { name, is_gpu, isas, full_profile, chosen, .. } = agent.clone();
                self.runtime.agents.push(results::Agent {
                    name,
                    is_gpu,
                    isas,
                    full_profile,
                    chosen,
                });
                self.agents.push(agent);
            }
            Event::Lookup(lookup) => self.runtime.symbols.push(SymbolLookup {
                kernel: lookup.kernel,
                name: lookup.by_name == 0,
                name_kd: lookup.by_descriptor_name == 0,
                iteration: lookup.by_iteration,
            }),
            Event::Stopped(stop) => {
                let stage = self.last_stage();
                self.stop.get_or_insert((stage, stop));
            }
            Event::Backtrace(frames) => self.backtrace = frames,
            Event::Done(_) => (self.is_done, self.call) = (true, None),
        }
    }

    pub fn last_stage(&self) -> Option<Stage> {
        self.stages.last().map(|(stage, _)| *stage)
    }

    pub fn stage_before(&self, stage: Option<Stage>) -> Option<Stage> {
        self.stages.iter().map(|(stage, _)| *stage).rfind(|earlier| Some(*earlier) < stage)
    }

    /// `None` if all that the probe tried worked.
    pub fn verdict(&self, finished: &Finished) -> Option<Verdict> {
        if let Some((stage, stop)) = &self.stop {
            let (outcome, message) = explain(stop, &finished.output);
            return Some(Verdict { outcome, stage: *stage, message });
        }
        if self.is_done && finished.end == End::Exited(0) {
            return None;
        }
        let status = halt::status(&finished.end);
        let Some(stage) = self.last_stage() else {
            let detail = match &finished.end {
                End::NotStarted(reason) => reason,
                _ => finished.output.lines().next().unwrap_or(&status),
            };
            let message = format!("the probe did not start: {detail}");
            return Some(Verdict { outcome: Outcome::Error, stage: None, message });
        };
        let call = self.call.as_deref().unwrap_or("the runtime's exit handlers");
        let said = diagnose::first_error_line(&finished.output);
        let (outcome, message) = match (&finished.end, gpu_fault(&finished.output)) {
            (_, Some(fault)) => (Outcome::Fail, fault),
            (end, _) if halt::was_killed(end) => (Outcome::Error, halt::killed("the probe", end)),
            (End::TimedOut, _) => (Outcome::Timeout, format!("{call} did not return in time")),
            (End::Signalled(_), _) => {
                (Outcome::Crash, said.unwrap_or(format!("{status} in {call}")))
            }
            _ => (Outcome::Fail, said.unwrap_or(format!("{call} ended the process"))),
        };
        Some(Verdict { outcome, stage: Some(stage), message })
    }

    pub fn hsa_status(&self) -> Option<Status> {
        let (_, Stop::Hsa { call, status }) = self.stop.as_ref()? else { return None };
        let name = hsa_name(*status).map(Into::into);
        Some(Status { code: *status, name, call: Some(call.clone()) })
    }

    pub fn hip_status(&self) -> Option<Status> {
        let (_, Stop::Hip { call, status, name }) = self.stop.as_ref()? else { return None };
        Some(Status { code: *status, name: Some(name.clone()), call: Some(call.clone()) })
    }
}

/// The runtime's report of a GPU fault. Its abort then is a refusal, and no crash of its own.
pub fn gpu_fault(output: &str) -> Option<String> {
    let line = output.lines().find(|line| GPU_FAULTS.iter().any(|fault| line.contains(fault)))?;
    Some(line.trim().to_owned())
}

/// Why a fault that the runtime reported is none of the cell's making, if it is not.
pub fn excuse(fault: &str, agents: &[Agent]) -> Option<&'static str> {
    if ECC_ERRORS.iter().any(|error| fault.contains(error)) {
        return Some("a GPU's memory is faulty");
    }
    let (_, after) = fault.split_once(HW_EXCEPTION)?;
    let node: u32 = after.strip_prefix(" node-")?.split(' ').next()?.parse().ok()?;
    let own = agents.iter().find(|agent| agent.chosen)?;
    (node != own.node).then_some("another GPU was reset")
}

fn explain(stop: &Stop, output: &str) -> (Outcome, String) {
    let (outcome, runtimes_words) = match stop {
        Stop::Hsa { .. } => (Outcome::Fail, diagnose::first_error_line(output)),
        Stop::TimedOut if let Some(fault) = gpu_fault(output) => (Outcome::Fail, Some(fault)),
        Stop::TimedOut => (Outcome::Timeout, None),
        Stop::Unable(_) => (Outcome::Error, None),
        Stop::Hip { .. } | Stop::NoGpu(_) | Stop::Refused(_) | Stop::WrongResult(_) => {
            (Outcome::Fail, None)
        }
    };
    (outcome, runtimes_words.unwrap_or_else(|| stop.to_string()))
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

    const SIGABRT: End = End::Signalled(6);

    fn phase(phase: Phase) -> Event {
        Event::Phase(phase, Duration::ZERO)
    }

    fn verdict(events: Vec<Event>, end: End, output: &str) -> (Outcome, Option<Stage>) {
        let finished = Finished { end, output: output.into(), elapsed: Duration::ZERO };
        let verdict = Evidence::from(events).verdict(&finished).unwrap();
        (verdict.outcome, verdict.stage)
    }

    #[test]
    fn the_first_stop_decides_even_if_the_shutdown_then_aborts() {
        let stop = Stop::Hsa { call: "load".into(), status: 0x1010 };
        let events = vec![phase(Phase::Load), Event::Stopped(stop), phase(Phase::Shutdown)];
        assert_eq!(verdict(events, SIGABRT, ""), (Outcome::Fail, Some(Stage::Load)));
    }

    #[test]
    fn a_crash_after_the_probes_end_is_a_crash_at_shutdown() {
        let events = vec![phase(Phase::Shutdown), Event::Done(Duration::ZERO)];
        assert_eq!(verdict(events, SIGABRT, ""), (Outcome::Crash, Some(Stage::Shutdown)));
    }

    #[test]
    fn a_runtime_that_exits_with_0_in_a_call_has_not_passed() {
        let events = vec![phase(Phase::Load)];
        assert_eq!(verdict(events, End::Exited(0), ""), (Outcome::Fail, Some(Stage::Load)));
    }

    #[test]
    fn a_probe_that_never_began_is_our_error() {
        assert_eq!(verdict(vec![], SIGABRT, ""), (Outcome::Error, None));
    }

    #[test]
    fn an_unknown_status_keeps_its_number() {
        let stop = Stop::Hsa { call: "hsa_init".into(), status: 0x7777 };
        let status = Evidence::from(vec![Event::Stopped(stop)]).hsa_status().unwrap();
        assert_eq!((status.code, status.name), (0x7777, None));
    }
}

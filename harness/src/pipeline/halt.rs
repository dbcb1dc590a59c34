//! The ways in which a cell stops short of a pass.

use rocmatrix::amdgpu::messages::agent::{End, Finished};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use signal_hook::low_level::signal_name;

use crate::diagnose;
use crate::results::{Outcome, Stage};

pub type Flow<T> = Result<T, Halt>;

#[derive(Debug)]
pub enum Halt {
    Verdict(Verdict),
    /// Our fault or the machine's, and so never an incompatibility.
    Broken(anyhow::Error),
}

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub stage: Option<Stage>,
    pub message: String,
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Broken(error.into())
    }
}

impl Halt {
    pub fn verdict(outcome: Outcome, stage: Option<Stage>, message: impl Into<String>) -> Self {
        Self::Verdict(Verdict { outcome, stage, message: message.into() })
    }

    pub fn fail(stage: Stage, message: impl Into<String>) -> Self {
        Self::verdict(Outcome::Fail, Some(stage), message)
    }
}

/// What a process says when the machine is to blame for its failure, and not its input.
const MACHINE_FAULTS: [&str; 6] = [
    "error while loading shared libraries",
    "cannot open shared object file",
    "' not found (required by ",
    "No space left on device",
    "Disk quota exceeded",
    READ_ONLY,
];
const READ_ONLY: &str = "Read-only file system";
/// Only a `setup` may use the network.
const NETWORK_FAULTS: [&str; 7] = [
    "Could not resolve host",
    "Temporary failure in name resolution",
    "Name or service not known",
    "Network is unreachable",
    "Failed to connect to",
    "Connection timed out",
    "Connection reset by peer",
];
const SHELL_LACKS_COMMAND: End = End::Exited(127);

/// The line in which a process that failed blames the machine. A warning did not stop it.
pub fn machine_fault(stage: Stage, finished: &Finished) -> Option<&str> {
    let last_line = finished.output.trim_end().lines().last().unwrap_or_default();
    if finished.end == SHELL_LACKS_COMMAND && last_line.contains("not found") {
        return Some(last_line);
    }
    // A user's test suite prints much that it survives, so only its last words count.
    let lines = if stage == Stage::Run { last_line } else { &finished.output }.lines();
    let faults =
        MACHINE_FAULTS.iter().chain(NETWORK_FAULTS.iter().filter(|_| stage == Stage::Setup));
    let is_fault = |line: &&str| faults.clone().any(|fault| line.contains(fault));
    lines.filter(is_fault).find(|line| !line.to_lowercase().contains("warning"))
}

fn with_remedy(fault: &str) -> String {
    let remedy = "; in a container, write to $HOME or /tmp, or set `engine = \"host\"`";
    format!("{fault}{}", if fault.contains(READ_ONLY) { remedy } else { "" })
}

/// The verdict on a process that should have exited with 0, if it did not.
pub fn of_process(stage: Stage, command: &[String], finished: &Finished) -> Option<Verdict> {
    let program = command.first().map_or("", |path| path.rsplit('/').next().unwrap_or(path));
    let error_line_or = |plain| diagnose::first_error_line(&finished.output).unwrap_or(plain);
    let (outcome, message) = match &finished.end {
        End::Exited(0) => return None,
        End::NotStarted(reason) => (Outcome::Error, format!("cannot start {program}: {reason}")),
        End::TimedOut => (Outcome::Timeout, format!("{program} passed its deadline")),
        // The user's program may well signal itself.
        end if stage != Stage::Run && was_killed(end) => (Outcome::Error, killed(program, end)),
        _ if let Some(line) = machine_fault(stage, finished) => (Outcome::Error, with_remedy(line)),
        End::Exited(code) => {
            (Outcome::Fail, error_line_or(format!("{program} exited with {code}")))
        }
        End::Signalled(_) => {
            let signal = status(&finished.end);
            (Outcome::Crash, error_line_or(format!("{program} died of {signal}")))
        }
    };
    Some(Verdict { outcome, stage: Some(stage), message })
}

/// Whether the signal is one that only comes from outside: a scheduler, a person, the OOM killer.
pub fn was_killed(end: &End) -> bool {
    matches!(end, End::Signalled(SIGHUP | SIGINT | SIGKILL | SIGTERM))
}

pub fn killed(program: &str, end: &End) -> String {
    format!("{program} was killed from outside with {}; is memory short?", status(end))
}

/// How a process ended, in a word or two.
pub fn status(end: &End) -> String {
    match end {
        End::Exited(0) => "ok".into(),
        End::Exited(code) => format!("exit {code}"),
        End::Signalled(signal) => {
            signal_name(*signal).map_or_else(|| format!("signal {signal}"), Into::into)
        }
        End::TimedOut => "timeout".into(),
        End::NotStarted(_) => "not started".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(end: End, output: &str) -> Option<Outcome> {
        let finished = Finished { end, output: output.into(), elapsed: Default::default() };
        of_process(Stage::Link, &["/bin/lld".into()], &finished).map(|verdict| verdict.outcome)
    }

    #[test]
    fn the_machines_faults_are_no_incompatibilities() {
        for output in [
            "lld: error while loading shared libraries: libxml2.so.2: cannot open",
            "lld: /lib/libc.so.6: version `GLIBC_2.38' not found (required by lld)",
            "ld.lld: error: failed to write output: No space left on device",
        ] {
            assert_eq!(outcome(End::Exited(1), output), Some(Outcome::Error));
        }
        assert_eq!(outcome(End::NotStarted("no such file".into()), ""), Some(Outcome::Error));
        assert_eq!(outcome(End::Exited(1), "error: undefined symbol: f"), Some(Outcome::Fail));
        assert_eq!(outcome(End::Signalled(6), "LLVM ERROR: x"), Some(Outcome::Crash));
        assert_eq!(outcome(End::Signalled(SIGKILL), ""), Some(Outcome::Error));
        assert_eq!(outcome(End::Exited(0), "No space left on device"), None);
    }
}

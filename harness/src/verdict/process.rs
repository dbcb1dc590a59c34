//! Reads a failure from the exit and the output of a build tool, or of a user's command.

use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessOutput};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXCPU, SIGXFSZ};
use signal_hook::low_level::signal_name;

use super::failure::{Failure, GpuFault, Symptom};
use crate::diagnose;
use crate::release::GLIBC_LAUNCHER;
use crate::results::{Crash, Stage};
use crate::suite::pytest;

/// What a process prints when the machine is to blame for its failure, and not its input.
const MACHINE_FAULTS: [&str; 15] = [
    "error while loading shared libraries",
    "cannot open shared object file",
    "' not found (required by ",
    "No module named ",
    "No space left on device",
    "Disk quota exceeded",
    READ_ONLY,
    "LLVM ERROR: out of memory",
    "Cannot allocate memory",
    "Too many open files",
    "File too large",
    "fork: Resource temporarily unavailable",
    // LLVM and the C++ library say these when they cannot start a thread.
    "pthread_create failed",
    "what():  Resource temporarily unavailable",
    // Clang says this when the process that it started is killed.
    "unable to execute command: Killed",
];
const READ_ONLY: &str = "Read-only file system";
/// These count only in a `setup`, since nothing else may use the network.
const NETWORK_FAULTS: [&str; 7] = [
    "Could not resolve host",
    "Temporary failure in name resolution",
    "Name or service not known",
    "Network is unreachable",
    "Failed to connect to",
    "Connection timed out",
    "Connection reset by peer",
];
const SHELL_LACKS_COMMAND: ProcessEnd = ProcessEnd::Exited(127);
/// A shell exits with this plus the number of the signal that its command died of.
const SHELLS_SIGNAL_BASE: i32 = 128;

/// `None` if the process exited with 0.
pub fn failure(stage: Stage, command: &[String], finished: &ProcessOutput) -> Option<Failure> {
    let (symptom, message) = symptom(stage, program_name(command), finished)?;
    let mut failure = Failure::new(symptom, Some(stage), message).with_resources_of(finished);
    if let ProcessEnd::Signalled(_) = finished.end {
        failure.crash =
            Some(Crash { signal: Some(describe_end(&finished.end)), ..Crash::default() });
    }
    match stage {
        Stage::Link => failure.undefined_symbol = undefined_symbol(&finished.output),
        Stage::Run => add_runtime_reports(&mut failure, &finished.output),
        _ => {}
    }
    Some(failure)
}

fn program_name(command: &[String]) -> &str {
    let mut names = command.iter().filter_map(|path| path.rsplit('/').next());
    names.find(|name| *name != GLIBC_LAUNCHER).unwrap_or_default()
}

fn symptom(stage: Stage, program: &str, finished: &ProcessOutput) -> Option<(Symptom, String)> {
    let error_line_or = |plain| diagnose::first_error_line(&finished.output).unwrap_or(plain);
    Some(match &finished.end {
        ProcessEnd::Exited(0) => return None,
        ProcessEnd::NotStarted(reason) => {
            (Symptom::MachineFault, format!("cannot start {program}: {reason}"))
        }
        ProcessEnd::TimedOut => (Symptom::TimedOut, format!("{program} passed its deadline")),
        // A user's program may well send itself these, so there they count as a crash.
        end @ ProcessEnd::Signalled(SIGHUP | SIGINT | SIGTERM) if stage == Stage::Run => {
            (Symptom::Crashed, error_line_or(format!("{program} died of {}", describe_end(end))))
        }
        end if was_killed(end) => (Symptom::MachineFault, killed_message(program, end)),
        _ if let Some(line) = machine_fault(stage, finished) => {
            (Symptom::MachineFault, with_remedy(line))
        }
        ProcessEnd::Exited(code) => {
            (Symptom::Rejected, error_line_or(format!("{program} exited with {code}")))
        }
        end @ ProcessEnd::Signalled(_) => {
            (Symptom::Crashed, error_line_or(format!("{program} died of {}", describe_end(end))))
        }
    })
}

/// The `f` in lld's `error: undefined hidden symbol: f`.
fn undefined_symbol(output: &str) -> Option<String> {
    let line = diagnose::first_error_line(output)?;
    let (_, rest) = line.split_once("undefined")?;
    let (_, symbol) = rest.split_once(": ")?;
    Some(symbol.to_owned())
}

/// A user's program has no channel to us, so its statuses and GPU faults are read from its output.
fn add_runtime_reports(failure: &mut Failure, output: &str) {
    (failure.hsa_status, failure.hip_status) = diagnose::statuses_in(output);
    if let Some((fault, line)) = GpuFault::find(output) {
        // The runtime aborts on purpose after a GPU fault, so that is no crash of its own.
        failure.symptom = Symptom::Rejected;
        failure.message = line.to_owned();
        failure.gpu_fault = Some(fault);
    }
}

/// The line in which a process that failed blames the machine.
pub fn machine_fault(stage: Stage, finished: &ProcessOutput) -> Option<&str> {
    let last_line = finished.output.trim_end().lines().last().unwrap_or_default();
    if finished.end == SHELL_LACKS_COMMAND && last_line.contains("not found") {
        return Some(last_line);
    }
    // A test suite prints many errors that it survives, so only its last line counts.
    let text = if stage == Stage::Run { last_line } else { &finished.output };
    let network_faults: &[&str] = if stage == Stage::Setup { &NETWORK_FAULTS } else { &[] };
    text.lines().find(|line| {
        let names_fault = MACHINE_FAULTS.iter().chain(network_faults).any(|it| line.contains(it));
        // The machine's linker says this of a library that was built for a newer glibc.
        let lacks_glibc = line.contains("undefined reference to") && line.contains("@GLIBC");
        (names_fault || lacks_glibc) && !line.to_lowercase().contains("warning")
    })
}

fn with_remedy(fault: &str) -> String {
    if fault.contains(READ_ONLY) {
        format!("{fault}; in a container, write to $HOME or /tmp, or set `engine = \"host\"`")
    } else if fault.contains(pytest::PLUGIN) {
        format!("{fault}; a script that starts pytest must add to PYTHONPATH, and not replace it")
    } else {
        fault.to_owned()
    }
}

/// Whether the signal comes only from outside: a scheduler, a person, a limit or the OOM killer.
pub(super) fn was_killed(end: &ProcessEnd) -> bool {
    match *end {
        ProcessEnd::Signalled(signal) => {
            [SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXCPU, SIGXFSZ].contains(&signal)
        }
        ProcessEnd::Exited(code) => {
            [SIGKILL, SIGXCPU, SIGXFSZ].contains(&(code - SHELLS_SIGNAL_BASE))
        }
        ProcessEnd::TimedOut | ProcessEnd::NotStarted(_) => false,
    }
}

pub(super) fn killed_message(program: &str, end: &ProcessEnd) -> String {
    match end {
        ProcessEnd::Signalled(SIGXCPU) => format!("{program} reached the limit of `ulimit -t`"),
        ProcessEnd::Signalled(SIGXFSZ) => format!("{program} reached the limit of `ulimit -f`"),
        ProcessEnd::Exited(code) => killed_message(
            &format!("a process that {program} started"),
            &ProcessEnd::Signalled(code - SHELLS_SIGNAL_BASE),
        ),
        _ => {
            let signal = describe_end(end);
            format!("{program} was killed from outside with {signal}; is memory short?")
        }
    }
}

/// Such as `ok`, `exit 1` or `SIGABRT`.
pub fn describe_end(end: &ProcessEnd) -> String {
    match end {
        ProcessEnd::Exited(0) => "ok".into(),
        ProcessEnd::Exited(code) => format!("exit {code}"),
        ProcessEnd::Signalled(signal) => {
            signal_name(*signal).map_or_else(|| format!("signal {signal}"), Into::into)
        }
        ProcessEnd::TimedOut => "timeout".into(),
        ProcessEnd::NotStarted(_) => "not started".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Outcome;

    fn link_failure(end: ProcessEnd, output: &str) -> Option<Failure> {
        let finished = ProcessOutput::new(end, output, Default::default());
        failure(Stage::Link, &["/bin/lld".into()], &finished)
    }

    fn outcome(end: ProcessEnd, output: &str) -> Option<Outcome> {
        link_failure(end, output).map(|failure| failure.symptom.outcome())
    }

    #[test]
    fn the_machines_faults_are_no_incompatibilities() {
        for output in [
            "lld: error while loading shared libraries: libxml2.so.2: cannot open",
            "lld: /lib/libc.so.6: version `GLIBC_2.38' not found (required by lld)",
            "ld: libamdhip64.so: undefined reference to `fmod@GLIBC_2.38'",
            "ld.lld: error: failed to write output: No space left on device",
        ] {
            assert_eq!(outcome(ProcessEnd::Exited(1), output), Some(Outcome::Error));
        }
        assert_eq!(
            outcome(ProcessEnd::NotStarted("no such file".into()), ""),
            Some(Outcome::Error)
        );
        assert_eq!(
            outcome(ProcessEnd::Exited(1), "error: undefined symbol: f"),
            Some(Outcome::Fail)
        );
        assert_eq!(outcome(ProcessEnd::Signalled(6), "LLVM ERROR: x"), Some(Outcome::Crash));
        assert_eq!(outcome(ProcessEnd::Signalled(SIGKILL), ""), Some(Outcome::Error));
        assert_eq!(outcome(ProcessEnd::Exited(0), "No space left on device"), None);
    }

    #[test]
    fn an_undefined_symbol_is_taken_from_llds_error() {
        let symbol = |output| link_failure(ProcessEnd::Exited(1), output).unwrap().undefined_symbol;
        let hidden =
            "ld.lld: error: undefined hidden symbol: get_global_id(unsigned int)\n>>> by k";
        assert_eq!(symbol(hidden).unwrap(), "get_global_id(unsigned int)");
        assert_eq!(symbol("ld.lld: error: unknown abi version: 4"), None);
    }
}

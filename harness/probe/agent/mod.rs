//! The resident agent: runs the harness's steps, one at a time, wherever it was started.
//!
//! Starting a process through a container engine costs as much as a new container, and killing the
//! engine's client stops nothing. So the agent stays in the container. It ends when its stdin
//! closes, which is also what happens when the harness is killed.

mod capture;
mod open_watch;
mod process_tree;
mod resources;
mod system;

use std::io::{self, BufRead};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use self::capture::Capture;
use self::open_watch::OpenWatch;
use self::resources::ResourceWatch;
pub(super) use self::system::forbid_core_dumps;
use super::deadline;
use crate::amdgpu::messages::agent::{
    AgentReady, Heartbeat, ProcessEnd, ProcessOutput, ProcessSpec,
};
use crate::amdgpu::messages::send;

/// A process that is stuck in the GPU driver may outlive SIGKILL. It is then left behind.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The process group of the step that is running.
type RunningGroup = Arc<Mutex<Option<u32>>>;

pub fn serve() -> io::Result<()> {
    forbid_core_dumps();
    let running = RunningGroup::default();
    let steps = listen(running.clone());
    let env = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    send(io::stdout(), &AgentReady { env })?;
    for line in steps {
        let step: ProcessSpec = serde_json::from_str(&line)?;
        send(io::stdout(), &run(&step, &running))?;
        system::reap_orphans();
    }
    Ok(())
}

/// Reads stdin on a thread of its own, so that its end is noticed in the middle of a step.
fn listen(running: RunningGroup) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
        // Holding the lock until the exit keeps another step from starting.
        let group = running.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(leader) = *group {
            process_tree::kill(leader);
        }
        process::exit(0);
    });
    receiver
}

fn run(step: &ProcessSpec, running: &RunningGroup) -> ProcessOutput {
    let watch = step.watched_device.as_deref().and_then(OpenWatch::start);
    let resource_watch = ResourceWatch::start();
    let started = Instant::now();
    let lock_group = || running.lock().unwrap_or_else(PoisonError::into_inner);
    let spawned = {
        let mut group = lock_group();
        let spawned = spawn(step);
        if let Ok((child, _)) = &spawned {
            *group = Some(child.id());
        }
        spawned
    };
    let ((end, peak_memory), output) = match spawned {
        Ok((child, capture)) => (supervise(step, child, &capture), capture.finish()),
        Err(error) => ((ProcessEnd::NotStarted(error.to_string()), 0), String::new()),
    };
    *lock_group() = None;
    let left_device_unopened = watch.is_some_and(|watch| watch.stayed_unopened());
    let (elapsed, resources) = (started.elapsed(), resource_watch.finish(peak_memory));
    ProcessOutput { end, output, elapsed, left_device_unopened, resources }
}

fn spawn(step: &ProcessSpec) -> io::Result<(Child, Capture)> {
    let (reader, writer) = io::pipe()?;
    let child = step
        .command()
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let markers = match &step.heartbeat {
        Some(Heartbeat::Output(markers) | Heartbeat::Never(markers)) => markers.clone(),
        Some(Heartbeat::File(_)) | None => Vec::new(),
    };
    Ok((child, Capture::start(reader, markers)))
}

/// Waits for the child or its deadline, then ends whatever is left of it. Returns how it ended, and
/// its peak memory.
fn supervise(step: &ProcessSpec, child: Child, capture: &Capture) -> (ProcessEnd, u64) {
    let group = child.id();
    let (sender, exit) = mpsc::channel();
    thread::spawn(move || sender.send(system::wait_and_measure(child)));

    let ended = match deadline::receive(&exit, step.timeout, || since_heartbeat(step, capture)) {
        Ok(Ok((status, peak_memory))) => (end_of(status), peak_memory),
        Ok(Err(error)) => (ProcessEnd::NotStarted(error.to_string()), 0),
        Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
            process_tree::kill(group);
            let killed = exit.recv_timeout(KILL_TIMEOUT).ok().and_then(Result::ok);
            return (ProcessEnd::TimedOut, killed.map_or(0, |(_, peak_memory)| peak_memory));
        }
    };
    system::kill_group(group);
    ended
}

fn since_heartbeat(step: &ProcessSpec, capture: &Capture) -> Option<Duration> {
    match step.heartbeat.as_ref()? {
        Heartbeat::File(file) => file.metadata().ok()?.modified().ok()?.elapsed().ok(),
        Heartbeat::Output(_) => Some(capture.last_marker()?.elapsed()),
        Heartbeat::Never(_) => None,
    }
}

fn end_of(status: ExitStatus) -> ProcessEnd {
    match status.signal() {
        Some(signal) => ProcessEnd::Signalled(signal),
        None => ProcessEnd::Exited(status.code().unwrap_or(-1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, timeout: Duration) -> ProcessOutput {
        shell_with_heartbeat(script, timeout, None)
    }

    fn shell_with_heartbeat(
        script: &str,
        timeout: Duration,
        heartbeat: Option<Heartbeat>,
    ) -> ProcessOutput {
        let step = ProcessSpec {
            argv: ["/bin/sh", "-c", script].map(String::from).into(),
            env: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            dir: "/".into(),
            timeout,
            heartbeat,
            watched_device: None,
        };
        run(&step, &RunningGroup::default())
    }

    const LONG_TIMEOUT: Duration = Duration::from_secs(600);

    #[test]
    fn tells_an_exit_from_a_signal_and_from_a_hang() {
        assert_eq!(shell("exit 124", LONG_TIMEOUT).end, ProcessEnd::Exited(124));
        assert_eq!(shell("kill -KILL $$", LONG_TIMEOUT).end, ProcessEnd::Signalled(9));
        assert_eq!(shell("sleep 600", Duration::from_millis(50)).end, ProcessEnd::TimedOut);
    }

    #[test]
    fn interleaves_both_streams_and_inherits_no_variable() {
        let finished = shell("echo a; echo b >&2; echo ${CARGO_PKG_NAME-unset}", LONG_TIMEOUT);
        assert_eq!(finished.output, "a\nb\nunset\n");
    }

    fn exits_soon(pid: &str) -> bool {
        let is_alive = || {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
            stat.is_ok_and(|stat| !stat.contains(") Z "))
        };
        assert!(pid.trim().parse::<u32>().is_ok(), "{pid:?} is no process");
        (0..3000).any(|_| {
            thread::sleep(Duration::from_millis(10));
            !is_alive()
        })
    }

    #[test]
    fn a_grandchild_ends_with_the_step() {
        assert!(exits_soon(&shell("sleep 600 & echo $!", LONG_TIMEOUT).output));
    }

    #[test]
    fn a_timeout_reaches_children_in_other_groups_and_sessions() {
        for wrapper in ["timeout 600", "setsid", "timeout 600 setsid --wait"] {
            let script = format!("{wrapper} sh -c 'echo $$; exec sleep 600'; true");
            // On a busy machine the deadline may come before the child has started.
            let mut tries = (7..16).map(|power| shell(&script, Duration::from_millis(1 << power)));
            let finished = tries.find(|finished| !finished.output.is_empty()).unwrap();
            assert!(exits_soon(&finished.output), "{wrapper}");
        }
    }

    #[test]
    fn floods_do_not_push_out_the_lines_with_a_marker() {
        let script = "for test in 1 2 3; do echo START $test; yes | head -c 900000; done";
        let heartbeat = Some(Heartbeat::Output(vec!["START".into()]));
        let output = shell_with_heartbeat(script, LONG_TIMEOUT, heartbeat).output;
        let marked: Vec<_> = output.lines().filter(|line| line.contains("START")).collect();
        assert_eq!(marked, ["START 1", "START 2", "START 3"]);
        assert!(output.len() < 900_000);
    }

    #[test]
    fn a_flood_keeps_its_head_and_its_tail() {
        let output = shell("echo head; yes | head -c 20000000; echo tail", LONG_TIMEOUT).output;
        assert!(output.starts_with("head\ny\n") && output.ends_with("y\ntail\n"));
        assert!(output.contains("bytes left out") && output.len() < 2 * capture::KEPT_BYTES + 100);
    }
}

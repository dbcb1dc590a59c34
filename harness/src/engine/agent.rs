//! Starting a resident agent, sending it steps, and stopping it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rocmatrix::amdgpu::messages::agent::{AgentReady, Heartbeat, ProcessOutput, ProcessSpec};
use rocmatrix::amdgpu::messages::send;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::util::interrupt;

const INTERRUPT_POLL: Duration = Duration::from_millis(100);
const START_TIMEOUT: Duration = Duration::from_secs(300);
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// The agent enforces the step's timeout, which heartbeats can extend. If it stays silent for this
/// many timeouts, the engine itself has hung.
const MAX_SILENT_TIMEOUTS: u32 = 20;

/// A running agent: a child process on the host, or the first process of a container.
pub struct AgentProcess {
    /// The environment that the agent started with.
    pub env: BTreeMap<String, String>,
    process: Child,
    /// This is a socket, since a pipe has no read timeout.
    answers: BufReader<UnixStream>,
    stderr: File,
    /// The command that removes the container if it does not end by itself.
    remove_container: Option<Command>,
    /// A folder that the container uses. It is removed after the agent has stopped.
    pub work_dir: Option<TempDir>,
}

impl AgentProcess {
    pub fn start(mut command: Command, remove_container: Option<Command>) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(INTERRUPT_POLL))?;
        let stderr = tempfile::tempfile().context("cannot create a file in $TMPDIR")?;
        // In a group of its own, the agent survives Ctrl-C long enough to clean up.
        let process = command
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(theirs))
            .stderr(stderr.try_clone()?)
            .process_group(0)
            .spawn()?;
        // The command holds the other end of the socket, which would hide the agent's death.
        drop(command);
        let answers = BufReader::new(ours);
        let mut agent = Self {
            env: BTreeMap::new(),
            process,
            answers,
            stderr,
            remove_container,
            work_dir: None,
        };
        agent.env = agent.read_answer::<AgentReady>(START_TIMEOUT)?.env;
        Ok(agent)
    }

    pub fn run(&mut self, step: &ProcessSpec) -> Result<ProcessOutput> {
        interrupt::check()?;
        let stdin = self.process.stdin.as_mut().context("the agent was dismissed")?;
        let longest_silence = match step.heartbeat {
            // A suite has any number of tests, each with a timeout of its own.
            Some(Heartbeat::Output(_)) => Duration::MAX,
            Some(Heartbeat::File(_) | Heartbeat::Never(_)) | None => {
                step.timeout * MAX_SILENT_TIMEOUTS + START_TIMEOUT
            }
        };
        match send(stdin, step) {
            Ok(()) => self.read_answer(longest_silence),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(self.stop_and_read_error()),
            Err(error) => Err(error).context("cannot send a step to the agent"),
        }
    }

    /// Closes the agent's stdin, which tells it to end. This does not wait.
    pub fn request_stop(&mut self) {
        self.process.stdin = None;
    }

    fn read_answer<T: DeserializeOwned>(&mut self, timeout: Duration) -> Result<T> {
        let asked = Instant::now();
        let mut line = Vec::new();
        loop {
            match self.answers.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return serde_json::from_slice(&line).context("the agent's answer is garbled");
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => interrupt::check()?,
                Ok(_) | Err(_) => return Err(self.stop_and_read_error()),
            }
            if asked.elapsed() > timeout {
                bail!("the agent did not answer within {} s", timeout.as_secs());
            }
        }
    }

    fn stop_and_read_error(&mut self) -> anyhow::Error {
        self.stop();
        let mut stderr = String::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_string(&mut stderr));
        match stderr.trim() {
            "" => anyhow!("the agent ended unexpectedly"),
            message => anyhow!("{message}"),
        }
    }

    fn stop(&mut self) {
        self.request_stop();
        let succeeded = wait_or_kill(&mut self.process);
        if let Some(mut remove) = self.remove_container.take()
            && !succeeded
        {
            remove.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            if let Ok(mut remover) = remove.spawn() {
                wait_or_kill(&mut remover);
            }
        }
    }
}

/// Returns whether the process exited with success.
fn wait_or_kill(process: &mut Child) -> bool {
    let started = Instant::now();
    while let Ok(None) = process.try_wait() {
        if started.elapsed() > STOP_TIMEOUT {
            let _ = process.kill();
            break;
        }
        thread::sleep(Duration::from_millis(1).max(started.elapsed() / 8));
    }
    process.wait().is_ok_and(|status| status.success())
}

impl Drop for AgentProcess {
    fn drop(&mut self) {
        self.stop();
    }
}

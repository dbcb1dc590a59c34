//! The harness's end of one resident agent.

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
use rocmatrix::amdgpu::messages::agent::{Finished, Ready, Step};
use rocmatrix::amdgpu::messages::send;
use serde::de::DeserializeOwned;

use crate::util::interrupt;

const INTERRUPT_POLL: Duration = Duration::from_millis(100);
const TIME_TO_START: Duration = Duration::from_secs(300);
const TIME_TO_STOP: Duration = Duration::from_secs(15);

/// The agent keeps the step's deadline, and heartbeats extend it. Silence for this many timeouts
/// means that the engine itself has hung.
const TIMEOUTS_OF_SILENCE: u32 = 20;

pub struct Agent {
    pub env: BTreeMap<String, String>,
    process: Child,
    /// A socket, since a pipe has no read timeout.
    answers: BufReader<UnixStream>,
    stderr: File,
    /// Removes the container, should it not end by itself.
    last_resort: Option<Command>,
}

impl Agent {
    pub fn start(mut command: Command, last_resort: Option<Command>) -> Result<Self> {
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
        let mut agent = Self { env: BTreeMap::new(), process, answers, stderr, last_resort };
        agent.env = agent.answer::<Ready>(TIME_TO_START)?.env;
        Ok(agent)
    }

    pub fn run(&mut self, step: &Step) -> Result<Finished> {
        interrupt::check()?;
        let stdin = self.process.stdin.as_mut().context("the agent was dismissed")?;
        match send(stdin, step) {
            Ok(()) => self.answer(step.timeout * TIMEOUTS_OF_SILENCE + TIME_TO_START),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(self.last_words()),
            Err(error) => Err(error).context("cannot send a step to the agent"),
        }
    }

    /// Tells the agent to end, without waiting for it.
    pub fn dismiss(&mut self) {
        self.process.stdin = None;
    }

    fn answer<T: DeserializeOwned>(&mut self, patience: Duration) -> Result<T> {
        let asked = Instant::now();
        let mut line = Vec::new();
        loop {
            match self.answers.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return serde_json::from_slice(&line).context("the agent's answer is garbled");
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => interrupt::check()?,
                Ok(_) | Err(_) => return Err(self.last_words()),
            }
            if asked.elapsed() > patience {
                bail!("the agent did not answer within {} s", patience.as_secs());
            }
        }
    }

    fn last_words(&mut self) -> anyhow::Error {
        self.stop();
        let mut words = String::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_string(&mut words));
        match words.trim() {
            "" => anyhow!("the agent ended unexpectedly"),
            words => anyhow!("{words}"),
        }
    }

    fn stop(&mut self) {
        self.dismiss();
        let ended_well = wait_or_kill(&mut self.process);
        if let Some(mut remove) = self.last_resort.take().filter(|_| !ended_well) {
            let remover =
                remove.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            remover.map(|mut remover| wait_or_kill(&mut remover)).ok();
        }
    }
}

/// Returns whether the process ended well.
fn wait_or_kill(process: &mut Child) -> bool {
    let started = Instant::now();
    while let Ok(None) = process.try_wait() {
        if started.elapsed() > TIME_TO_STOP {
            let _ = process.kill();
            break;
        }
        thread::sleep(Duration::from_millis(1).max(started.elapsed() / 8));
    }
    process.wait().is_ok_and(|status| status.success())
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.stop();
    }
}

//! The resident agent says [`AgentReady`] on stdout, then answers each [`ProcessSpec`] on its stdin with
//! [`ProcessOutput`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentReady {
    /// What the agent was started with: the image's variables, or the harness's own.
    pub env: BTreeMap<String, String>,
}

/// One process, started in a process group of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessSpec {
    pub argv: Vec<String>,
    /// The whole environment: nothing is inherited.
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub timeout: Duration,
    pub heartbeat: Option<Heartbeat>,
    /// A device file to watch, for [`ProcessOutput::left_device_unopened`].
    pub watched_device: Option<PathBuf>,
}

/// What starts a process's timeout afresh, so that each of its stages or tests has a deadline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Heartbeat {
    /// Each write to this file.
    File(PathBuf),
    /// Each line of output that contains one of these markers. A flood is then cut between two
    /// such lines, so that one test cannot push the others out of the output.
    Output(Vec<String>),
    /// Nothing, but a flood is cut between the lines with these markers in the same way.
    Never(Vec<String>),
}

impl ProcessSpec {
    pub fn program(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }

    /// The program with its arguments, its variables and its folder.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        command.args(self.argv.iter().skip(1)).env_clear().envs(&self.env).current_dir(&self.dir);
        command
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProcessOutput {
    pub end: ProcessEnd,
    /// Stdout and stderr as they were interleaved. A flood is cut, keeping its head and its tail.
    pub output: String,
    pub elapsed: Duration,
    /// Whether it is certain that nothing opened the watched device while the process ran.
    #[serde(default)]
    pub left_device_unopened: bool,
    #[serde(default)]
    pub resources: Resources,
}

impl ProcessOutput {
    pub fn new(end: ProcessEnd, output: impl Into<String>, elapsed: Duration) -> Self {
        let (output, resources) = (output.into(), Resources::default());
        Self { end, output, elapsed, left_device_unopened: false, resources }
    }
}

/// What the machine allowed a process, and what it refused. `None` stands for no limit, and sizes
/// are in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub address_space: Option<u64>,
    pub data: Option<u64>,
    pub stack: Option<u64>,
    pub file_size: Option<u64>,
    pub open_files: Option<u64>,
    /// At least this many more threads or processes could be started when it ended.
    pub spare_threads: Option<u64>,
    /// The most that it, or any one of its children, held at once.
    pub peak_memory: u64,
    /// Whether Linux killed a process of its cgroup meanwhile, for lack of memory.
    pub met_oom_kill: bool,
    /// Whether its cgroup refused a thread or a process meanwhile.
    pub met_refused_thread: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessEnd {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// The operating system's reason.
    NotStarted(String),
}

//! The resident agent says [`Ready`] on stdout, then answers each [`Step`] on its stdin with
//! [`Finished`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ready {
    /// What the agent was started with: the image's variables, or the harness's own.
    pub env: BTreeMap<String, String>,
}

/// One process, started in a process group of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub argv: Vec<String>,
    /// The whole environment: nothing is inherited.
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub timeout: Duration,
    /// Each write to this file starts the timeout afresh, which gives every stage of a probe a
    /// deadline of its own.
    pub heartbeat: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    pub end: End,
    /// Stdout and stderr as they were interleaved. A flood is cut, keeping its head and its tail.
    pub output: String,
    pub elapsed: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// The operating system's reason.
    NotStarted(String),
}

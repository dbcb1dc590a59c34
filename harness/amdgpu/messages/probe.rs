//! `probe run REQUEST.json` reads a [`ProbeRequest`] and appends [`ProbeEvent`]s to the file that it names.
//!
//! Events go to a file because the runtime under test prints what it likes on stdout and stderr.
//! `probe replay` is for people: it also prints the events, and exits with 1 if it was stopped.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::amdgpu::launch::{Launch, Mismatch};
use crate::amdgpu::status::hsa_name;

pub const TARGET_SEPARATOR: char = '@';

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProbeRequest {
    pub loader: Loader,
    /// The full path of `libhsa-runtime64.so`.
    pub runtime: PathBuf,
    /// The full path of `libamdhip64.so`, for [`Loader::Hip`].
    pub hip_runtime: Option<PathBuf>,
    /// A code object, a bundle, or a library's folder. That has a folder for each bundle, in which
    /// each file's name ends with [`TARGET_SEPARATOR`] and its target.
    pub object: PathBuf,
    /// The kernel's name. `None` looks up every kernel in the object.
    pub entry: Option<String>,
    /// `None` stops after the symbol lookup.
    pub launch: Option<Launch>,
    /// How long to wait for the dispatch.
    pub timeout: Duration,
    pub events: PathBuf,
}

/// `probe health REQUEST.json` runs a kernel that is known to be good, with the same [`ProbeEvent`]s.
/// `probe start REQUEST.json` stops once it has seen the agents.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HealthRequest {
    pub runtime: PathBuf,
    pub timeout: Duration,
    pub events: PathBuf,
}

/// `probe comgr REQUEST.json` compiles through a release's own comgr. It prints `stage: NAME`
/// before each action and comgr's log after it, and exits with 1 if comgr refuses.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CompileRequest {
    /// The full path of `libamd_comgr.so`.
    pub comgr: PathBuf,
    pub source: PathBuf,
    pub language: Language,
    /// Folders to search for headers, after the source's own.
    pub includes: Vec<PathBuf>,
    /// For the compiler, with the optimisation level.
    pub flags: Vec<String>,
    /// A target id, such as `gfx90a:xnack-`.
    pub target: String,
    pub code_object_version: Option<u8>,
    pub link_device_libs: bool,
    pub output: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    OpenCl,
    Hip,
    Ir,
    Bitcode,
    Assembly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loader {
    Hsa,
    HsaLegacy,
    Hip,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Init,
    Load,
    Symbol,
    Dispatch,
    Verify,
    Shutdown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ProbeEvent {
    /// A phase begins, this long after the probe started.
    Phase(Phase, Duration),
    /// Announced before the call, so that an abort or a hang can be pinned to it.
    Calling(String),
    /// The file that a library was really loaded from.
    Loaded {
        library: Library,
        file: PathBuf,
    },
    /// One for every agent that the runtime shows.
    Agent(ProbedAgent),
    Lookup(Lookup),
    /// The first of these decides the cell. The probe still shuts the runtime down if it can.
    Stopped(StopReason),
    /// Written by the handler of a fatal signal, innermost frame first.
    Backtrace(Vec<String>),
    /// The probe reached its end, this long after it started.
    Done(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Library {
    Hsa,
    Hip,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProbedAgent {
    pub name: String,
    /// As this runtime counts them, which leaves out the nodes that it cannot see.
    pub node: u32,
    pub is_gpu: bool,
    /// Full ISA names, such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`.
    pub isas: Vec<String>,
    pub full_profile: bool,
    /// Whether the probe went on with this agent.
    pub chosen: bool,
}

/// How one kernel could be found. A status of 0 means that it was.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub kernel: String,
    pub by_name: u32,
    pub by_descriptor_name: u32,
    /// The name under which iterating the symbols showed it.
    pub by_iteration: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum StopReason {
    /// An HSA call, or the queue's error callback, gave this status.
    Hsa {
        call: String,
        status: u32,
    },
    /// `name` is HIP's own name for the status.
    Hip {
        call: String,
        status: u32,
        name: String,
    },
    /// The runtime started, but shows no GPU, or not the one that was asked for.
    NoGpu(String),
    /// The object has no kernel to run, or its metadata disagrees with the launch.
    Refused(String),
    /// The dispatch did not complete in time.
    TimedOut,
    WrongResult(Vec<Mismatch>),
    /// The machine or the harness is at fault: a library cannot be loaded, or the device opened.
    Unable(String),
}

impl fmt::Display for StopReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hsa { call, status } => {
                let name = hsa_name(*status).unwrap_or("an unknown status");
                write!(out, "{call} gave {name} ({status:#x})")
            }
            Self::Hip { call, status, name } => write!(out, "{call} gave {name} ({status})"),
            Self::NoGpu(why) | Self::Refused(why) | Self::Unable(why) => out.write_str(why),
            Self::TimedOut => out.write_str("the kernel did not finish in time"),
            Self::WrongResult(mismatches) => {
                let each: Vec<String> = mismatches.iter().map(Mismatch::to_string).collect();
                out.write_str(&each.join("; "))
            }
        }
    }
}

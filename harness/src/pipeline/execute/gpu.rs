//! Starts processes on the GPU that a cell holds, whether that is real or virtual.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io};

use anyhow::Result;
use rocmatrix::amdgpu::finding::Finding;
use rocmatrix::amdgpu::messages::agent::{Heartbeat, ProcessOutput, ProcessSpec};
use rocmatrix::amdgpu::messages::checks::CHECKS_VARIABLE;
use rocmatrix::amdgpu::messages::probe::{HealthRequest, ProbeEvent};
use rocmatrix::amdgpu::messages::received;
use rocmatrix::amdgpu::messages::vgpu::{NOTICES_VARIABLE, VgpuNotice};
use rocmatrix::vgpu::isa::threads::CPUS_VARIABLE;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::axis::version::Version;
use crate::device::Lease;
use crate::engine::ContainerSpec;
use crate::pipeline::cell_run::{CellRun, Used};
use crate::pipeline::context::{REQUEST, RunContext};
use crate::pipeline::environment::{self, Env};
use crate::release::Rocm;
use crate::results::Device;
use crate::verdict::{Failure, ProbeReport};

pub const EVENTS: &str = "events.jsonl";
const NOTICES: &str = "notices.jsonl";

/// The probe's own timeout should come first, because it can say what was pending.
const PROBE_GRACE: Duration = Duration::from_secs(2);

/// These releases give up at a link in the topology that they may not read. Older ones do not look
/// at such links, and newer ones skip them.
const ROCM_THAT_READS_EVERY_LINK: [[u32; 2]; 2] = [[4, 1], [4, 2]];

/// This release sets a thread's CPU affinity after starting it, and frees memory twice if the thread
/// has ended by then. On a busy machine that now and then crashes `hsa_init`.
const ROCM_WITH_AFFINITY_RACE: [[u32; 2]; 1] = [[6, 1]];

/// Dropping this frees a real GPU for the next cell.
pub struct LeasedGpu<'a> {
    context: &'a RunContext,
    pub lease: Lease<'a>,
}

/// A process that ran on the GPU and has ended.
pub struct GpuProcess {
    pub command: Vec<String>,
    pub finished: ProcessOutput,
    /// What the virtual GPU reported while the process ran.
    pub notices: Vec<VgpuNotice>,
}

/// A probe that has ended, and what it reported.
pub struct ProbeProcess {
    pub process: GpuProcess,
    pub report: ProbeReport,
}

/// The runtime that a probe loads, and what it is started with.
#[derive(Clone, Copy)]
pub struct RuntimeSetup<'a> {
    pub rocm: &'a Rocm,
    pub container: &'a ContainerSpec,
    /// The variables that the matrix sets.
    pub env: &'a Env,
}

impl<'a> RuntimeSetup<'a> {
    /// In the release's own container.
    pub fn new(rocm: &'a Rocm, env: &'a Env) -> Self {
        Self { rocm, container: &rocm.installed.container, env }
    }
}

impl<'a> LeasedGpu<'a> {
    /// For a real GPU, this waits until one is free.
    pub fn acquire(run: &CellRun<'a>) -> Result<Self> {
        let lease = run.context.devices.lease(&run.gpu, run.axes.linux())?;
        Ok(Self { context: run.context, lease })
    }

    pub fn is_hardware(&self) -> bool {
        self.lease.device == Device::Hardware
    }

    /// Gives the container this GPU, and returns the variables that a process needs to use it.
    pub fn attach(&self, rocm: &Rocm, container: &mut ContainerSpec) -> Result<Env> {
        let mut env = self.lease.attach(&self.context.engine, container)?;
        env.insert("LOADER_ENABLE_LOGGING".into(), "1".into());
        // From 2.41 on, glibc will not dlopen a library that asks for an executable stack, as
        // ROCm 6.0's HIP does.
        env.insert("GLIBC_TUNABLES".into(), "glibc.rtld.execstack=2".into());
        if is_one_of(rocm, &ROCM_WITH_AFFINITY_RACE) {
            env.insert("HSA_OVERRIDE_CPU_AFFINITY_DEBUG".into(), "0".into());
        }
        let checks = self.context.options.checks.fewer_than_all();
        env.extend(checks.map(|checks| (CHECKS_VARIABLE.into(), checks.to_string())));
        Ok(env)
    }

    /// `make_step` is given the variables that a process needs to use this GPU. What `adjust` then
    /// changes, to follow or to pick tests, is not shown as part of the command.
    pub fn run(
        &self,
        rocm: &Rocm,
        container: &ContainerSpec,
        scratch: &Path,
        make_step: impl FnOnce(&Env) -> Result<ProcessSpec>,
        adjust: impl FnOnce(&mut ProcessSpec) -> io::Result<()>,
    ) -> Result<GpuProcess> {
        let mut container = container.clone();
        let notices = scratch.join(NOTICES);
        let mut env = self.attach(rocm, &mut container)?;
        env.insert(NOTICES_VARIABLE.into(), notices.display().to_string());
        env.insert(CPUS_VARIABLE.into(), self.context.cpus_per_cell.load(Relaxed).to_string());
        let mut step = make_step(&env)?;
        step.watched_device = self.lease.driver_device(&container);
        let mut adjusted = step.clone();
        adjust(&mut adjusted)?;
        for argv in [&mut step.argv, &mut adjusted.argv] {
            argv.splice(..0, self.lease.prefix.iter().cloned());
        }
        let finished = self.context.run_adjusted(&container, &step, &adjusted)?;
        Ok(GpuProcess { command: step.argv, finished, notices: read_messages(&notices) })
    }

    /// Runs `probe SUBCOMMAND` in a fresh process, in `dir`, with nothing inherited.
    pub fn run_probe(
        &self,
        runtime: RuntimeSetup,
        subcommand: &str,
        request: &impl Serialize,
        dir: &Path,
    ) -> Result<ProbeProcess> {
        fs::write(dir.join(REQUEST), serde_json::to_vec(request)?)?;
        let make_step = |gpu_env: &Env| {
            let mut env = environment::clean(&runtime.rocm.installed.library_dirs, dir);
            if !self.lease.prefix.is_empty() {
                // An emulator is the user's own program, so it gets the user's `PATH`.
                let inherited = self.context.environment(runtime.container)?;
                env.extend(inherited.into_iter().filter(|(name, _)| name == "PATH"));
            }
            environment::overlay(&mut env, gpu_env);
            environment::overlay(&mut env, runtime.env);
            let mut step = ProcessSpec {
                argv: self.context.probe_command(subcommand)?,
                env,
                dir: dir.to_owned(),
                timeout: self.context.options.stage_timeout() + PROBE_GRACE,
                heartbeat: Some(Heartbeat::File(dir.join(EVENTS))),
                watched_device: None,
            };
            if let Some(glibc) = &runtime.rocm.installed.own_glibc {
                glibc.apply_to_probe(&mut step);
            }
            Ok(step)
        };
        let process = self.run(runtime.rocm, runtime.container, dir, make_step, |_| Ok(()))?;
        let events: Vec<ProbeEvent> = read_messages(&dir.join(EVENTS));
        Ok(ProbeProcess { process, report: events.into() })
    }

    /// Starts the runtime and lists its agents, but runs nothing.
    pub fn start_runtime(&self, runtime: RuntimeSetup) -> Result<ProbeProcess> {
        self.run_probe_without_object(runtime, "start")
    }

    pub fn run_known_good_kernel(&self, runtime: RuntimeSetup) -> Result<ProbeProcess> {
        self.run_probe_without_object(runtime, "health")
    }

    fn run_probe_without_object(
        &self,
        runtime: RuntimeSetup,
        subcommand: &str,
    ) -> Result<ProbeProcess> {
        let request = HealthRequest {
            runtime: runtime.rocm.runtime.clone(),
            timeout: self.context.options.stage_timeout(),
            events: EVENTS.into(),
        };
        self.run_probe(runtime, subcommand, &request, self.context.scratch()?.path())
    }

    /// Whether a device cgroup hides a link between real GPUs that this release has to read.
    pub fn hides_link_needed_by(&self, rocm: &Rocm) -> bool {
        is_one_of(rocm, &ROCM_THAT_READS_EVERY_LINK) && self.lease.has_hidden_peer_link()
    }

    /// Notes the probe's device. One that opened the virtual GPU is labelled virtual, whichever
    /// device was leased.
    pub fn note_probe(&self, used: &mut Used, process: &GpuProcess) {
        used.device = self.device_used_by(process);
        self.note_dispatches(used, process);
    }

    /// Notes what one run of the user's program did with the GPU. Several runs add up.
    pub fn note_program(&self, used: &mut Used, process: &GpuProcess) {
        if self.may_have_been_opened_by(process) {
            used.device = self.device_used_by(process);
        }
        self.note_dispatches(used, process);
    }

    fn device_used_by(&self, process: &GpuProcess) -> Device {
        if process.opened_virtual_gpu() { Device::Virtual } else { self.lease.device }
    }

    /// A real driver's file does not tell who opened it, and an emulator tells nothing at all.
    fn may_have_been_opened_by(&self, process: &GpuProcess) -> bool {
        process.opened_virtual_gpu()
            || (self.lease.device != Device::Virtual && !process.finished.left_device_unopened)
    }

    fn note_dispatches(&self, used: &mut Used, process: &GpuProcess) {
        if self.device_used_by(process) == Device::Virtual {
            let dispatches = process.notices.iter().filter(|it| **it == VgpuNotice::Dispatched);
            *used.dispatches.get_or_insert(0) += dispatches.count() as u64;
            used.findings.extend(process.findings().cloned());
        }
    }
}

impl GpuProcess {
    pub fn opened_virtual_gpu(&self) -> bool {
        self.notices.contains(&VgpuNotice::Opened)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.notices.iter().filter_map(|notice| match notice {
            VgpuNotice::Found(finding) => Some(&**finding),
            _ => None,
        })
    }

    /// The process's output, followed by what the virtual GPU found or refused.
    pub fn log(&self) -> String {
        let mut log = self.finished.output.clone();
        for notice in &self.notices {
            if let VgpuNotice::Fault(what) | VgpuNotice::RefusedQueue(what) = notice {
                log += &format!("virtual GPU: {what}\n");
            }
        }
        log.extend(self.findings().map(|finding| format!("virtual GPU: {finding}\n")));
        log
    }
}

impl ProbeProcess {
    pub fn failure(&self) -> Option<Failure> {
        self.report.failure(&self.process.finished)
    }
}

fn is_one_of(rocm: &Rocm, series: &[[u32; 2]]) -> bool {
    let Some(version) = rocm.installed.version() else { return false };
    series.iter().any(|&series| Version::from(series).covers(&version))
}

/// A process that sent no message leaves no file.
fn read_messages<T: DeserializeOwned>(file: &Path) -> Vec<T> {
    received(&String::from_utf8_lossy(&fs::read(file).unwrap_or_default())).collect()
}

//! The flags that say how a cell is run.

use std::time::Duration;

use rocmatrix::amdgpu::messages::checks::Checks;

use crate::util::flags;
use crate::{device, engine, release};

const STAGE_TIMEOUT: Duration = Duration::from_secs(120);
const SETUP_TIMEOUT: Duration = Duration::from_secs(4 * 3600);
const MAX_TIMEOUT_SECONDS: f64 = 7.0 * 24.0 * 3600.0;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "pipeline-options")]
pub struct PipelineOptions {
    /// What loads and runs the kernel; `auto` takes a matching GPU, else the virtual one
    #[arg(long, value_enum, default_value = "auto")]
    pub device: device::DeviceMode,
    #[command(flatten)]
    pub engine: engine::EngineFlag,
    /// The deadline of one stage or test [default: 120, and 14400 for a kernel's `setup`]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub checks: ChecksFlag,
    /// Rebuild every kernel; installed releases stay
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub releases: release::ReleaseOptions,
}

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct ChecksFlag {
    /// What the virtual GPU checks: `all`, `none`, or some of missing-wait, missing-nop, data-race
    /// and out-of-bounds [default: all]
    #[arg(long, value_name = "LIST")]
    pub checks: Option<Checks>,
}

impl ChecksFlag {
    /// `None` for the default, which leaves no trace in stored digests and commands.
    pub fn fewer_than_all(self) -> Option<Checks> {
        self.checks.filter(|checks| *checks != Checks::ALL)
    }
}

impl PipelineOptions {
    /// The options of a command that has only these two of the flags.
    pub fn new(device: device::DeviceMode, engine: engine::EngineChoice) -> Self {
        Self {
            device,
            engine: engine::EngineFlag { engine },
            timeout: None,
            checks: ChecksFlag::default(),
            no_cache: false,
            releases: release::ReleaseOptions::default(),
        }
    }

    /// For a process that only submits the cells, and so needs no GPU and no engine.
    pub fn leave_to_other_machines(&mut self) {
        self.device = device::DeviceMode::None;
        self.engine.engine = engine::EngineChoice::Host;
    }

    /// The arguments that give another process the same options.
    pub fn to_args(&self) -> Vec<String> {
        let Self { device, engine, timeout, checks, no_cache, releases } = self;
        let mut args = vec![
            format!("--device={}", flags::value_name(*device)),
            format!("--engine={}", flags::value_name(engine.engine)),
        ];
        args.extend(timeout.map(|timeout| format!("--timeout={}", timeout.as_secs_f64())));
        args.extend(checks.checks.map(|checks| format!("--checks={checks}")));
        let switches = [
            ("--no-cache", *no_cache),
            ("--offline", releases.offline),
            ("--locked", releases.locked),
        ];
        args.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()));
        args
    }

    /// The flags that can change a verdict, as the results record them.
    pub fn recorded_flags(&self) -> Vec<String> {
        let timeout = self.timeout.map(|it| ["--timeout".into(), it.as_secs_f64().to_string()]);
        let checks = self.checks.fewer_than_all().map(|it| ["--checks".into(), it.to_string()]);
        timeout.into_iter().chain(checks).flatten().collect()
    }

    pub fn stage_timeout(&self) -> Duration {
        self.timeout.unwrap_or(STAGE_TIMEOUT)
    }

    pub fn setup_timeout(&self) -> Duration {
        self.timeout.unwrap_or(SETUP_TIMEOUT)
    }
}

pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(format!("give a number of seconds above 0 and up to {MAX_TIMEOUT_SECONDS}")),
    }
}

//! The guest that runs beside a release: as the resident agent, and as the probe of one cell.
//!
//! It links no ROCm library. Each is opened at run time, by the path that the harness gives.

pub mod agent;
mod comgr;
mod crash;
mod deadline;
mod event_log;
pub mod foreground;
pub mod heap;
mod hip;
mod hsa;
mod job;
mod library;
mod start_failure;
pub mod survey;

use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use serde::de::DeserializeOwned;

use self::event_log::Audience;
use crate::amdgpu::messages::probe::{HealthRequest, Loader, ProbeRequest};

const USAGE: &str = "usage: probe agent \
                     | probe run|replay|start|health|comgr|foreground REQUEST.json \
                     | probe device-libs LIBCOMGR OUT_DIR | probe survey [PREFIX]";

const EXIT_FAILED: u8 = 1;
/// The exit code when the probe could not do its job, which says nothing about compatibility.
pub const EXIT_UNABLE: u8 = 3;

pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    execute(&args).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(EXIT_UNABLE)
    })
}

fn execute(args: &[OsString]) -> Result<ExitCode, Box<dyn Error>> {
    let (command, paths) = args.split_first().ok_or(USAGE)?;
    let paths: Vec<&Path> = paths.iter().map(Path::new).collect();
    match (command.to_str(), paths.as_slice()) {
        (Some("agent"), []) => agent::serve()?,
        (Some("run"), [file]) => return probe(&read_request(file)?, Audience::Harness),
        (Some("replay"), [file]) => return probe(&read_request(file)?, Audience::Person),
        (Some("start"), [file]) => probe_health(&read_request(file)?, hsa::health::only_start)?,
        (Some("health"), [file]) => probe_health(&read_request(file)?, hsa::health::check)?,
        (Some("comgr"), [file]) => return comgr::compile::compile(&read_request(file)?),
        (Some("foreground"), [file]) => {
            foreground::run_in_container(&read_request(file)?, File::open(file)?)
        }
        (Some("device-libs"), [comgr, out_dir]) => comgr::device_libs::extract(comgr, out_dir)?,
        (Some("survey"), prefix @ ([] | [_])) => survey::print(prefix.first().copied())?,
        _ => return Err(USAGE.into()),
    }
    Ok(ExitCode::SUCCESS)
}

fn probe(request: &ProbeRequest, audience: Audience) -> Result<ExitCode, Box<dyn Error>> {
    let work = || match request.loader {
        Loader::Hsa | Loader::HsaLegacy => hsa::probe(request),
        Loader::Hip => hip::probe(request),
    };
    Ok(event_log::run_logged(&request.events, audience, work)?.into())
}

fn probe_health(
    request: &HealthRequest,
    work: fn(&HealthRequest) -> event_log::Result<()>,
) -> std::io::Result<()> {
    event_log::run_logged(&request.events, Audience::Harness, || work(request))?;
    Ok(())
}

fn read_request<T: DeserializeOwned>(file: &Path) -> Result<T, String> {
    let describe = |error: &dyn Error| format!("cannot read {}: {error}", file.display());
    let text = std::fs::read(file).map_err(|error| describe(&error))?;
    serde_json::from_slice(&text).map_err(|error| describe(&error))
}

//! Finds HIP's headers for a source that needs them.
//!
//! A source is first compiled without them, and gets them only if the compiler misses one. So most
//! sources do not depend on the cell's ROCm, and are compiled once for all ROCm releases.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::cache::CachedStep;
use crate::axis::Axis;
use crate::diagnose;
use crate::pipeline::cell_run::CellRun;
use crate::release::{BUILTIN_HIP_HEADER, Releases, Rocm};

/// The attributes that the headers would define.
const ATTRIBUTES: [&str; 5] = ["global", "device", "host", "shared", "constant"];
/// A source for hipRTC uses these without including anything.
const BUILT_INS: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];

pub enum HipHeaders {
    None,
    Installed(Arc<Rocm>),
    /// A folder with the release's header for hipRTC.
    BuiltIn(PathBuf),
}

impl HipHeaders {
    /// The headers that hipRTC would give to comgr, if the release has them.
    pub fn of_hiprtc(run: &mut CellRun) -> Result<Self> {
        let rocm = run.rocm(Releases::hip)?;
        let dir = run.context.releases.builtin_hip_headers(&rocm)?;
        Ok(dir.inspect(|dir| run.reliance.add_installed(dir)).map_or(Self::None, Self::BuiltIn))
    }

    /// To be searched before the kernel's own folders.
    pub fn folder(&self) -> Option<PathBuf> {
        match self {
            Self::None => None,
            Self::Installed(rocm) => Some(rocm.installed.prefix.join("include")),
            Self::BuiltIn(dir) => Some(dir.clone()),
        }
    }

    /// `no_search` is the flag that keeps this clang from looking for HIP's headers by itself.
    pub fn flags(&self, no_search: &str) -> Vec<String> {
        match self {
            Self::None => {
                let attributes = ATTRIBUTES.map(|it| format!("-D__{it}__=__attribute__(({it}))"));
                [no_search.to_owned()].into_iter().chain(attributes).collect()
            }
            Self::Installed(rocm) => {
                vec![format!("--rocm-path={}", rocm.installed.prefix.display())]
            }
            Self::BuiltIn(_) => {
                [no_search, "-D__HIPCC_RTC__", "-std=c++17", "-include", BUILTIN_HIP_HEADER]
                    .map(String::from)
                    .into()
            }
        }
    }
}

/// Tries `compile_with` with no headers, then with the installed ones, then with hipRTC's.
pub fn compile(
    run: &mut CellRun,
    compile_with: impl Fn(&mut CellRun, HipHeaders) -> Result<CachedStep>,
) -> Result<CachedStep> {
    let mut result = compile_with(run, HipHeaders::None)?;
    if lacks_header(&result) {
        let rocm = run.rocm(Releases::hip)?;
        result = compile_with(run, HipHeaders::Installed(rocm))?;
    }
    if !lacks_header(&result) && !lacks_built_in(&result) {
        return Ok(result);
    }
    match HipHeaders::of_hiprtc(run)? {
        HipHeaders::None if !lacks_header(&result) => return Ok(result),
        HipHeaders::None => {}
        built_in => result = compile_with(run, built_in)?,
    }
    // hipRTC's header lacks much, such as the host's API. So an error in the source may be our
    // fault, while an error in the header itself shows that this LLVM cannot compile it.
    if !result.succeeded()
        && let Some(line) = diagnose::first_error_line(&result.finished.output)
        && !line.contains(BUILTIN_HIP_HEADER)
    {
        let name = run.axes.name(Axis::Rocm);
        bail!(
            "ROCm {name} came without HIP's headers, and the one built into hipRTC does not do \
             for this source ({line}); mend the source, or use a release that has them"
        );
    }
    Ok(result)
}

fn lacks_header(result: &CachedStep) -> bool {
    let is_missing = |line: &str| line.contains("'hip/") && line.contains("file not found");
    result.finished.output.lines().any(is_missing)
}

fn lacks_built_in(result: &CachedStep) -> bool {
    let output = &result.finished.output;
    BUILT_INS.iter().any(|name| output.contains(&format!("undeclared identifier '{name}'")))
}

//! Finding HIP's headers for a source that wants them.
//!
//! The compiler's own complaint shows that it does. So only such a source is made to depend on the
//! cell's ROCm, and the others are compiled once for all.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::cache::Record;
use super::work::Work;
use crate::axis::Axis;
use crate::diagnose;
use crate::release::{BUILTIN_HIP_HEADER, Releases, Rocm};

/// The attributes that the headers would define.
const ATTRIBUTES: [&str; 5] = ["global", "device", "host", "shared", "constant"];
/// A source for hipRTC uses these without including anything.
const BUILT_INS: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];

pub enum Headers {
    None,
    Installed(Arc<Rocm>),
    /// A folder with the release's header for hipRTC.
    BuiltIn(PathBuf),
}

impl Headers {
    /// What hipRTC would give to comgr.
    pub fn of_hiprtc(work: &mut Work) -> Result<Self> {
        let rocm = work.rocm(Releases::hip)?;
        Ok(work.context.releases.builtin_hip_headers(&rocm)?.map_or(Self::None, Self::BuiltIn))
    }

    /// To be searched before the kernel's own folders.
    pub fn folder(&self) -> Option<PathBuf> {
        match self {
            Self::None => None,
            Self::Installed(rocm) => Some(rocm.installed.prefix.join("include")),
            Self::BuiltIn(dir) => Some(dir.clone()),
        }
    }

    /// `no_search` is this clang's flag against looking for HIP's headers.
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

/// `try_with` compiles the source, and says whether its record came from the cache.
pub fn compile(
    work: &mut Work,
    try_with: impl Fn(&mut Work, Headers) -> Result<(Record, bool)>,
) -> Result<(Record, bool)> {
    let mut tried = try_with(work, Headers::None)?;
    if lacks_header(&tried.0) {
        let rocm = work.rocm(Releases::hip)?;
        tried = try_with(work, Headers::Installed(rocm))?;
    }
    if !lacks_header(&tried.0) && !lacks_built_in(&tried.0) {
        return Ok(tried);
    }
    match Headers::of_hiprtc(work)? {
        Headers::None if !lacks_header(&tried.0) => return Ok(tried),
        Headers::None => {}
        built_in => tried = try_with(work, built_in)?,
    }
    // An error in the source may only show what the header lacks, such as the host's API.
    let is_in_doubt = |line: &String| !line.contains(BUILTIN_HIP_HEADER);
    let error = diagnose::first_error_line(&tried.0.finished.output);
    if let Some(line) = error.filter(is_in_doubt).filter(|_| !tried.0.succeeded()) {
        let name = work.cell.axes.name(Axis::Rocm);
        bail!(
            "ROCm {name} came without HIP's headers, and the one built into hipRTC does not do \
             for this source ({line}); mend the source, or use a release that has them"
        );
    }
    Ok(tried)
}

fn lacks_header(record: &Record) -> bool {
    let is_missing = |line: &str| line.contains("'hip/") && line.contains("file not found");
    record.finished.output.lines().any(is_missing)
}

fn lacks_built_in(record: &Record) -> bool {
    let output = &record.finished.output;
    BUILT_INS.iter().any(|name| output.contains(&format!("undeclared identifier '{name}'")))
}

//! What the loaders share: the runtime's library, the object, the kernel to run, its data, and
//! the check of its output.

use std::fs;
use std::path::Path;

use super::crash;
use super::event_log::{self, Result, refuse, unable};
use super::library::Library;
use crate::amdgpu::code_object::{CodeObject, Kernel, bundle};
use crate::amdgpu::launch::{Argument, Buffer, Launch};
use crate::amdgpu::messages::probe::{
    self, Phase, ProbeEvent, ProbeRequest, ProbedAgent, StopReason,
};
use crate::amdgpu::target::TargetId;
use crate::amdgpu::{compare, kernarg};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| unable(format!("cannot read {}: {error}", path.display())))
}

/// Opens a runtime's library and records which file provides its `init` function.
pub fn open_library(path: &Path, library: probe::Library, init: &str) -> Result<Library> {
    event_log::calling("dlopen");
    let opened = Library::open(path)?;
    if let Some(events) = event_log::file() {
        crash::trace_fatal_signals(events);
    }
    event_log::record(ProbeEvent::Loaded { library, file: opened.file_of(init)? });
    Ok(opened)
}

pub fn isa_of(gpu: &ProbedAgent) -> TargetId {
    let isa = gpu.isas.first().and_then(|isa| isa.parse().ok());
    isa.unwrap_or_else(|| TargetId::new(&gpu.name))
}

/// The code object for this GPU: the file itself, or its entry in an offload bundle.
pub fn unbundle<'a>(file: &'a [u8], gpu: &ProbedAgent) -> std::result::Result<&'a [u8], String> {
    let entries = match bundle::entries(file) {
        Ok(entries) => entries,
        Err(bundle::Error::NoBundle) => return Ok(file),
        Err(error) => return Err(format!("the object cannot be used: {error}")),
    };
    let isa = isa_of(gpu);
    match bundle::entry_for(&entries, &isa) {
        Some(entry) => Ok(entry.bytes),
        None => {
            let ids: Vec<&str> = entries.iter().map(|entry| entry.id.as_str()).collect();
            Err(format!("the offload bundle has no entry for {isa}, only {}", ids.join(", ")))
        }
    }
}

/// The kernels to look up. If there is a launch, that is exactly one.
///
/// An entry that the metadata lacks is still looked up, so that the runtime gives the verdict.
pub fn kernels(request: &ProbeRequest, object: &CodeObject) -> Result<Vec<Kernel>> {
    let names: Vec<&str> = object.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    if let Some(entry) = &request.entry {
        if let Some(kernel) = object.kernel(entry) {
            return Ok(vec![kernel.clone()]);
        }
        if !names.is_empty() {
            eprintln!("error: the object has no kernel `{entry}`, only {}", names.join(", "));
        }
        return Ok(vec![Kernel {
            name: entry.clone(),
            symbol: entry.clone(),
            ..Kernel::default()
        }]);
    }
    if names.is_empty() {
        return Err(refuse("the object holds no kernel".into()));
    }
    if names.len() > 1 && request.launch.is_some() {
        return Err(refuse(format!("`entry` must name one of the kernels {}", names.join(", "))));
    }
    Ok(object.kernels.clone())
}

/// Begins the dispatch phase. Returns the launch as it fits the kernel, and the initial content of
/// each buffer.
pub fn begin_dispatch(kernel: &Kernel, launch: &Launch) -> Result<(Launch, Vec<Vec<u8>>)> {
    event_log::phase(Phase::Dispatch);
    let launch = kernarg::fit(kernel, launch).map_err(refuse)?;
    let inputs = buffers(&launch).map(|(_, buffer)| content(buffer, buffer.data.as_deref()));
    let inputs = inputs.collect::<Result<_>>()?;
    Ok((launch, inputs))
}

/// Makes a buffer of each input, with free memory on both sides. A runtime puts small buffers side by
/// side, so an access just outside one would land in the next, and look right.
///
/// The gaps are returned second. Drop them right before the dispatch, so that nothing fills them.
pub fn upload_apart<Buffer, Gap>(
    inputs: &[Vec<u8>],
    upload: impl Fn(&[u8]) -> Result<Buffer>,
    reserve: impl Fn(usize) -> Result<Gap>,
) -> Result<(Vec<Buffer>, Vec<Gap>)> {
    // An odd number of pages, which a stride of a power of two does not skip exactly.
    const GAP_BYTES: usize = 17 << 12;
    let (mut buffers, mut gaps) = (Vec::new(), vec![reserve(GAP_BYTES)?]);
    for input in inputs {
        buffers.push(upload(input)?);
        gaps.push(reserve(GAP_BYTES)?);
    }
    Ok((buffers, gaps))
}

/// Compares what each buffer holds now with what it should.
pub fn verify(launch: &Launch, outputs: &[Vec<u8>]) -> Result<()> {
    event_log::phase(Phase::Verify);
    let mut mismatches = Vec::new();
    for ((argument, buffer), actual) in buffers(launch).zip(outputs) {
        if let Some(file) = &buffer.expect {
            let expected = content(buffer, Some(file))?;
            mismatches.extend(compare::mismatch(argument, buffer, &expected, actual));
        }
    }
    if mismatches.is_empty() {
        Ok(())
    } else {
        Err(event_log::stop(StopReason::WrongResult(mismatches)))
    }
}

/// The launch's buffers, each with its position among the arguments.
fn buffers(launch: &Launch) -> impl Iterator<Item = (usize, &Buffer)> {
    launch.args.iter().enumerate().filter_map(|(position, argument)| match argument {
        Argument::Buffer(buffer) => Some((position, buffer)),
        Argument::Scalar(_) | Argument::Lds(_) | Argument::NullPointer => None,
    })
}

fn content(buffer: &Buffer, file: Option<&Path>) -> Result<Vec<u8>> {
    let size = buffer.len.saturating_mul(buffer.element.size());
    let Some(file) = file else {
        // A failed allocation would abort, and the harness would take that for a runtime crash.
        let mut zeros = Vec::new();
        zeros.try_reserve_exact(size).map_err(|_| unable(format!("no memory for {size} bytes")))?;
        zeros.resize(size, 0);
        return Ok(zeros);
    };
    let bytes = read(file)?;
    if bytes.len() != size {
        return Err(unable(format!("{} has {} bytes, not {size}", file.display(), bytes.len())));
    }
    Ok(bytes)
}

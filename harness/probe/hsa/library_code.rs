//! Loads all the code that a library has for the GPU, for `audit`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::executable::Executable;
use super::runtime::Runtime;
use crate::amdgpu::messages::probe::{Phase, ProbeRequest, TARGET_SEPARATOR};
use crate::amdgpu::target::TargetId;
use crate::probe::event_log::{self, Result, unable};
use crate::probe::job;

type Bundle = Vec<(PathBuf, Option<TargetId>)>;

pub fn load(request: &ProbeRequest) -> Result<()> {
    let bundles = list_bundles(&request.object)
        .map_err(|error| unable(format!("cannot list the library's code: {error}")))?;
    let runtime = Runtime::start(Runtime::open_library(&request.runtime)?)?;
    let gpu = runtime.choose_gpu()?;

    event_log::phase(Phase::Load);
    for file in choose(&bundles, &job::isa_of(&gpu.description)) {
        let bytes = job::read(file)?;
        Executable::load(&runtime, gpu.agent, &bytes).inspect_err(|_| {
            eprintln!("the object was {}", file.file_name().unwrap_or_default().display());
        })?;
    }
    event_log::phase(Phase::Shutdown);
    Ok(())
}

/// If nothing suits the GPU, this takes an object that does not, so that the runtime decides.
fn choose<'a>(bundles: &'a [Bundle], gpu: &TargetId) -> Vec<&'a PathBuf> {
    let chosen = bundles.iter().flat_map(|bundle| gpu.choose(bundle, |(_, it)| it.as_ref()));
    let mut chosen: Vec<_> = chosen.collect();
    if chosen.is_empty() {
        eprintln!("error: the library has no code for {gpu}");
        chosen.extend(bundles.iter().flatten().next());
    }
    chosen.into_iter().map(|(file, _)| file).collect()
}

fn list_bundles(library: &Path) -> io::Result<Vec<Bundle>> {
    let with_target = |file: PathBuf| {
        let name = file.to_str().and_then(|name| name.rsplit_once(TARGET_SEPARATOR));
        let target = name.and_then(|(_, target)| target.parse().ok());
        (file, target)
    };
    let bundle = |dir: &PathBuf| Ok(list(dir)?.into_iter().map(with_target).collect());
    list(library)?.iter().map(bundle).collect()
}

fn list(dir: &Path) -> io::Result<BTreeSet<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}

//! The code of one library, and how much of it a GPU gets.

use std::collections::BTreeSet;

use rocmatrix::amdgpu::target::TargetId;

#[derive(Debug, Default)]
pub struct Library {
    pub name: String,
    pub objects: usize,
    /// The code of each source file. A GPU that one of them lacks cannot run that file's kernels.
    pub bundles: Vec<BTreeSet<Code>>,
    /// Code objects that are in no bundle. The library picks among them as it sees fit.
    pub loose: BTreeSet<Code>,
    /// Whether its code has been moved to kpack files.
    pub uses_kpack: bool,
}

/// What a piece of code is for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Code {
    /// `None` for SPIR-V, which HIP compiles for whichever GPU it finds.
    pub target: Option<TargetId>,
    /// `None` for anything but a code object.
    pub version: Option<u8>,
}

impl Library {
    pub fn code(&self) -> impl Iterator<Item = &Code> {
        self.bundles.iter().flatten().chain(&self.loose)
    }

    pub fn code_for(&self, gpu: &TargetId) -> impl Iterator<Item = &Code> {
        self.bundles.iter().chain([&self.loose]).flat_map(|code| choose(gpu, code))
    }

    pub fn bundles_that_lack(&self, gpu: &TargetId) -> usize {
        self.bundles.iter().filter(|bundle| choose(gpu, bundle).is_empty()).count()
    }

    pub fn covers(&self, gpu: &TargetId) -> bool {
        self.code_for(gpu).next().is_some() && self.bundles_that_lack(gpu) == 0
    }
}

fn choose<'a>(gpu: &TargetId, code: &'a BTreeSet<Code>) -> Vec<&'a Code> {
    let compiled = gpu.choose(code, |code| code.target.as_ref());
    let spirv = || code.iter().filter(|code| code.target.is_none()).collect();
    if compiled.is_empty() { spirv() } else { compiled }
}

//! Which GPUs the code in wheels, packages and libraries serves.
//!
//! `inventory` sorts what the finder finds into libraries, and `coverage` compares those with each
//! GPU. `extraction` writes the code out, for a runtime to load.

mod coverage;
mod extraction;
mod gpus;
mod inventory;
mod library;
mod names;

use std::path::PathBuf;

use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;

pub use self::extraction::Extraction;
pub use self::gpus::named_gpus;
pub use self::inventory::Inventory;
use crate::results::audit::{Audit, AuditedLibrary};

/// With no `gpus`, it takes every chip that was sold or that the code is for.
pub fn summarize(paths: &[PathBuf], inventory: &Inventory, gpus: &[TargetId]) -> Audit {
    let Inventory { libraries, problems, .. } = inventory;
    let code = || libraries.iter().flat_map(|library| library.code());
    let targets = gpus::in_order(code().filter_map(|code| code.target.as_ref()));
    let gpus = if gpus.is_empty() { gpus::usual_gpus(&targets) } else { gpus.to_vec() };
    let versions = code().filter_map(|code| code.version).sorted().dedup().collect_vec();
    let describe = |library: &library::Library| {
        let targets = gpus::in_order(library.code().filter_map(|code| code.target.as_ref()));
        AuditedLibrary {
            name: library.name.clone(),
            objects: library.objects,
            targets: targets.iter().map(ToString::to_string).collect(),
        }
    };
    Audit {
        inputs: paths.iter().map(|path| names::last_part(&path.to_string_lossy())).collect(),
        objects: libraries.iter().map(|library| library.objects).sum(),
        targets: targets.into_iter().map(|target| target.processor).dedup().collect(),
        oldest_rocm: coverage::oldest_rocm_for(code()),
        code_object_versions: versions,
        libraries: libraries.iter().map(describe).collect(),
        gpus: gpus.iter().map(|gpu| coverage::of(gpu, libraries)).collect(),
        problems: problems.clone(),
    }
}

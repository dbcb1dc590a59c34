//! The cells to run and all that they need, after the matrix has been validated.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::messages::probe::Loader;
use rocmatrix::amdgpu::target::TargetId;

use super::kernel::{Compiler, Kernel, KernelBuild, Language, setting};
use super::rules::Expectation;
use super::settings::SlurmSettings;
use crate::axis::{self, Axes, Axis, AxisValueKind, ReleaseKind};
use crate::engine;
use crate::release::{self, NeededPart, Part};
use crate::results::Cell;

/// The one release of the built-in matrix that is not from conda-forge. A machine that reaches no
/// Debian mirror must still be able to run the rest.
const OPTIONAL_ROCM: &str = "7.2";

#[derive(Clone)]
pub struct Plan {
    pub cells: Vec<PlannedCell>,
    /// The kernels that the cells name.
    pub kernels: BTreeMap<String, Kernel>,
    /// Variables for the runtime, as they were written. A kernel's own `env` overrides them.
    pub env: BTreeMap<String, String>,
    /// A digest of the tables that define kernels and releases, as the file has them.
    pub definitions_digest: String,
    pub releases: release::ReleaseConfig,
    pub engine: engine::EngineSettings,
    /// The command that starts each chip's emulator.
    pub emulators: BTreeMap<String, Vec<String>>,
    pub slurm: SlurmSettings,
    /// The folder of the matrix file, or the current one for the built-in matrix.
    pub dir: PathBuf,
    /// The axes that flags replaced.
    pub selected: BTreeMap<Axis, Vec<String>>,
    /// The flags that chose the file and the profile.
    pub matrix_flags: Vec<String>,
    pub(super) expectations: Vec<Expectation>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlannedCell {
    pub axes: Axes,
    /// The reason, for a cell that is listed but not run.
    pub excluded: Option<String>,
    /// Whether only an `[[include]]` put it into the plan.
    pub included: bool,
}

impl From<Axes> for PlannedCell {
    fn from(axes: Axes) -> Self {
        Self { axes, excluded: None, included: false }
    }
}

impl Plan {
    /// Panics unless the cell has one of the plan's kernels.
    pub fn kernel_of(&self, axes: &Axes) -> &Kernel {
        &self.kernels[axes.name(Axis::Kernel)]
    }

    /// The matrix's variables for a cell.
    pub fn matrix_env(&self, axes: &Axes) -> Result<BTreeMap<String, String>> {
        setting::expand_env(&self.env, &self.kernel_of(axes).variables(axes))
    }

    pub fn digest(&self) -> String {
        axis::plan_digest(self.cells.iter().map(|cell| &cell.axes))
    }

    /// How the cell contradicts an `[[expect]]`, if it does.
    pub fn contradiction(&self, cell: &Cell) -> Option<String> {
        Expectation::first_contradiction(&self.expectations, cell)
    }

    /// Whether the cells that need this are skipped if it cannot be had. That never holds for a
    /// release that the user has named.
    pub fn is_optional(&self, need: &NeededPart) -> bool {
        let is_built_in = self.releases.lock_file.is_none();
        let names_it =
            |axis| self.selected.get(&axis).is_some_and(|names| names.contains(&need.name));
        is_built_in
            && need.part.kind() == ReleaseKind::Rocm
            && need.name == OPTIONAL_ROCM
            && !names_it(Axis::Rocm)
            && !names_it(Axis::DeviceLibs)
    }

    /// The GPU of each cell that is not excluded.
    pub fn gpus(&self) -> impl Iterator<Item = &TargetId> {
        self.cells.iter().filter(|cell| cell.excluded.is_none()).filter_map(|cell| cell.axes.gpu())
    }

    /// The parts of releases that the cells use. An excluded cell uses none.
    pub fn needs(&self) -> BTreeSet<NeededPart> {
        self.cells_with_distinct_needs().flat_map(|axes| self.needs_of(axes)).collect()
    }

    /// The parts that a user's source or program might also need, which is known only once it runs.
    pub fn possible_needs(&self) -> BTreeSet<NeededPart> {
        let mut needs = BTreeSet::new();
        for axes in self.cells_with_distinct_needs() {
            let kernel = self.kernel_of(axes);
            if kernel.is_shipped || kernel.image.is_some() {
                continue;
            }
            let language = kernel.source().map(|source| source.language);
            if matches!(language, Some(Language::OpenCl | Language::Hip)) {
                needs.insert(Part::DeviceLibs.of(axes.name(Axis::DeviceLibs)));
            }
            if language == Some(Language::Hip) || kernel.run.is_some() {
                needs.insert(Part::Hip.of(axes.name(Axis::Rocm)));
            }
            if matches!(&kernel.build, Some(KernelBuild::Command(it)) if it.text().contains("hip"))
            {
                needs.extend(axes.get(Axis::Llvm).map(|llvm| Part::Bundler.of(llvm)));
            }
        }
        needs
    }

    /// Leaves out the cells that differ from an earlier one only in the chip, which no need depends
    /// on. That saves most of the work on a large matrix.
    fn cells_with_distinct_needs(&self) -> impl Iterator<Item = &Axes> {
        let running = self.cells.iter().filter(|cell| cell.excluded.is_none());
        let relevant_axes =
            Axis::built_in().filter(|axis| axis.value_kind() != AxisValueKind::Target);
        running.map(|cell| &cell.axes).unique_by(move |&axes| {
            relevant_axes.clone().map(|axis| axes.value(axis)).collect_vec()
        })
    }

    /// The parts of releases that one cell uses.
    pub fn needs_of(&self, axes: &Axes) -> Vec<NeededPart> {
        let kernel = self.kernel_of(axes);
        if kernel.image.is_some() {
            // A kernel's own image holds its releases.
            return Vec::new();
        }
        let source = kernel.source();
        let compiler = source.map(|source| source.compiler);
        let links_libraries = source.is_some_and(|source| !source.libraries.is_empty());
        // A user's command may find LLVM's tools on its PATH, without naming them.
        let compiles = compiler == Some(Compiler::Llvm)
            || matches!(kernel.build, Some(KernelBuild::Command(_)));
        let compiles_hip = kernel.compiles_hip(axes);
        let uses_libraries =
            (compiles && links_libraries) || kernel.uses("device_libs_path") || compiles_hip;
        let builds_against_llvm = kernel
            .setup
            .as_ref()
            .is_some_and(|setup| setup.uses("llvm") || setup.uses("llvm_path"));
        let parts = [
            (Part::Llvm, Axis::Llvm, compiles || kernel.run.is_some()),
            (Part::LlvmDev, Axis::Llvm, builds_against_llvm),
            (Part::Bundler, Axis::Llvm, compiles_hip),
            (Part::Lld, Axis::Lld, compiles || kernel.uses("lld_path")),
            (Part::DeviceLibs, Axis::DeviceLibs, uses_libraries),
            (Part::Comgr, Axis::Rocm, compiler == Some(Compiler::Comgr)),
            (Part::Runtime, Axis::Rocm, true),
            (Part::Hip, Axis::Rocm, axes.loader() == Loader::Hip || compiles_hip),
        ];
        let mut needs = Vec::new();
        for (part, axis, is_used) in parts {
            if is_used && let Some(release) = axes.get(axis) {
                needs.push(part.of(release));
            }
        }
        needs
    }
}

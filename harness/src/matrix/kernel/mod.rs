//! `[kernel.NAME]`: where a code object comes from, and how it is run.

mod formula;
mod hip_program;
mod launch;
mod npy;
mod number;
pub mod setting;
mod sizes;
mod source;
mod template;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use rocmatrix::amdgpu::target::TargetId;
use serde::Serialize;
use strum::VariantArray;

pub use self::launch::LaunchPlan;
use self::source::DEFAULT_OPTIMIZATION;
pub use self::source::{Compiler, KernelSource, Language};
use self::template::TemplateVariables;
pub use self::template::{CommandTemplate, Template, WAVE_SIZE, read_words};
use super::custom_axes::CustomAxes;
use crate::axis::{Axes, Axis, PROCESSOR};
use crate::store::Store;
use crate::suite::SuiteKind;
use crate::util::assets;
use crate::util::document::{Document, Table, TomlEntry};

const MANIFEST_FILE_NAME: &str = "kernel.toml";

/// The size limit for a `source` or an `object`.
const MAX_FILE_GIB: u64 = 1;
#[rustfmt::skip]
pub const KEYS: [&str; 21] = [
    "source", "program", "object", "compile", "setup", "run", "suite",
    "inputs", "image", "engine", "env",
    "includes", "flags", "libraries", "optimize", "compiler",
    "entry", "grid", "workgroup", "dynamic_lds", "args",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Kernel {
    /// The folder of the file that defines it, where its commands start.
    pub dir: PathBuf,
    pub setup: Option<CommandTemplate>,
    /// `None` for a kernel that has only a `run` command.
    pub build: Option<KernelBuild>,
    /// The files and folders that its commands read. Without them, nothing is cached.
    pub inputs: Option<Vec<PathBuf>>,
    pub run: Option<CommandTemplate>,
    /// The framework of the tests that `run` starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<SuiteKind>,
    /// The user's own image, which holds both ROCm and LLVM.
    pub image: Option<Template>,
    /// Whether its commands run on the host, whatever the engine.
    pub on_host: bool,
    /// As it was written. [`Kernel::expand_env`] gives a cell's.
    pub env: BTreeMap<String, String>,
    pub entry: Option<String>,
    pub is_shipped: bool,
    /// `None` if the kernel has no `args`.
    pub launch: Option<LaunchPlan>,
}

/// Where a kernel's code object comes from.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum KernelBuild {
    /// The harness compiles a source file.
    Source(KernelSource),
    /// The harness builds a program for the host and the GPU. `main` has the options of all files.
    Program { main: KernelSource, others: Vec<PathBuf> },
    /// The code object exists already.
    Object(PathBuf),
    /// The user's `compile` command writes it.
    Command(CommandTemplate),
    /// `audit` has written the code objects of a library into this folder of the store.
    Library(PathBuf),
}

pub fn shipped_names() -> impl Iterator<Item = String> {
    let folder =
        |path: &str| Some(path.strip_suffix(MANIFEST_FILE_NAME)?.strip_suffix('/')?.to_owned());
    assets::KERNELS.files().into_iter().filter_map(move |(path, _)| folder(path))
}

impl Kernel {
    /// `None` unless the harness compiles the kernel itself.
    pub fn source(&self) -> Option<&KernelSource> {
        match &self.build {
            Some(KernelBuild::Source(main) | KernelBuild::Program { main, .. }) => Some(main),
            _ => None,
        }
    }

    /// The files and folders that it is made from, as far as the matrix says.
    pub fn input_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().flatten().chain(self.files())
    }

    /// The files that `source`, `program` or `object` names.
    pub fn files(&self) -> Vec<&PathBuf> {
        match &self.build {
            Some(KernelBuild::Source(source)) => vec![&source.file],
            Some(KernelBuild::Program { main, others }) => {
                [&main.file].into_iter().chain(others).collect()
            }
            Some(KernelBuild::Object(file)) => vec![file],
            Some(KernelBuild::Command(_) | KernelBuild::Library(_)) | None => Vec::new(),
        }
    }

    /// Whether it is known beforehand that the build needs the cell's HIP and bundler.
    pub fn compiles_hip(&self, axes: &Axes) -> bool {
        let gets_our_clang = self.image.is_none() && axes.get(Axis::Llvm).is_some();
        match &self.build {
            Some(KernelBuild::Program { .. }) => true,
            Some(KernelBuild::Command(command)) => {
                gets_our_clang && hip_program::is_compiled_by(command)
            }
            _ => false,
        }
    }

    /// The values that every template of a cell has.
    pub fn variables(&self, axes: &Axes) -> BTreeMap<&'static str, String> {
        let own_level = self.source().map_or(DEFAULT_OPTIMIZATION, |source| &source.optimize);
        let level = axes.get(Axis::Optimize).unwrap_or(own_level);
        let mut values = axes.variables();
        values.insert(Axis::Optimize.name(), level.to_owned());
        values.extend(axes.target().map(|target| (WAVE_SIZE, wave_size(target).to_string())));
        values
    }

    /// Leaves out what names a path that `values` lacks.
    pub fn expand_env(&self, values: &BTreeMap<&str, String>) -> Result<BTreeMap<String, String>> {
        setting::expand_env(&self.env, values)
    }

    pub fn env_uses(&self, variable: &str) -> bool {
        setting::any_uses(self.env.values(), variable)
    }

    /// Whether one of its templates has this variable.
    pub fn uses(&self, variable: &str) -> bool {
        let compile = match &self.build {
            Some(KernelBuild::Command(command)) => Some(command),
            _ => None,
        };
        let mut commands = [self.setup.as_ref(), compile, self.run.as_ref()].into_iter().flatten();
        commands.any(|command| command.uses(variable))
            || self.image.as_ref().is_some_and(|image| image.uses(variable))
            || self.env_uses(variable)
            || self.launch.as_ref().is_some_and(|launch| launch.uses(variable))
            || self.source().is_some_and(|source| setting::any_uses(&source.flags, variable))
    }

    /// Whether another value on this axis would make another code object.
    pub fn object_depends_on(&self, axis: Axis) -> bool {
        match (&self.build, axis) {
            (Some(KernelBuild::Object(_)), _) if self.run.is_none() => false,
            (Some(KernelBuild::Source(_) | KernelBuild::Program { .. }), _) => true,
            (Some(KernelBuild::Command(command)), Axis::Target | Axis::DeviceLibs)
                if hip_program::is_compiled_by(command) =>
            {
                true
            }
            // A command may find clang and lld on its PATH, without naming them.
            (Some(KernelBuild::Command(_)), Axis::Llvm | Axis::Lld) => true,
            (_, Axis::Target) if self.uses(PROCESSOR) || self.uses(WAVE_SIZE) => true,
            _ => self.uses(axis.name()),
        }
    }

    /// Whether the cell cannot do without a value on the `llvm` axis.
    pub(super) fn requires_llvm(&self, axes: &Axes) -> bool {
        let needs_clang = self.source().is_some_and(|source| source.compiler == Compiler::Llvm);
        // Without a value of its own, `lld` takes that of `llvm`.
        let lacks_lld = axes.get(Axis::Lld).is_none();
        let needs_files =
            needs_clang || self.uses("llvm_path") || (lacks_lld && self.uses("lld_path"));
        let needs_name = self.uses("llvm") || (lacks_lld && self.uses("lld"));
        // The kernel's own image supplies the files.
        needs_name || (needs_files && self.image.is_none())
    }

    pub(super) fn shipped(name: &str, store: &Store) -> Result<Self> {
        let manifest = store.assets()?.join(name).join(MANIFEST_FILE_NAME);
        let kernel = Document::open(&manifest)?
            .read(|root| Self::read(&root.table(&KEYS)?, &CustomAxes::default()))?;
        Ok(Self { is_shipped: true, ..kernel })
    }

    /// A kernel that only runs this command, in `dir`.
    pub(super) fn of_command(words: &[String], dir: PathBuf) -> Self {
        Self { dir, run: Some(CommandTemplate::plain(words)), ..Self::default() }
    }

    pub(super) fn of_library(dir: PathBuf) -> Self {
        Self { build: Some(KernelBuild::Library(dir.clone())), dir, ..Self::default() }
    }

    /// The folder with all the code objects that a cell of an audit loads.
    pub fn library(&self) -> Option<&PathBuf> {
        match &self.build {
            Some(KernelBuild::Library(dir)) => Some(dir),
            _ => None,
        }
    }

    pub(super) fn read(table: &Table, custom: &CustomAxes) -> Result<Self> {
        table.one_of(&["args", "run"])?;
        table.one_of(&["image", "engine"])?;
        let of_cell = TemplateVariables::of_cell(custom);
        let of_command = with_paths(table, &of_cell);
        let build = read_build(table, &of_cell)?;
        if build.is_none() && table.get("run").is_none() {
            return Err(table
                .node
                .error("a kernel needs `source`, `program`, `object`, `compile` or `run`"));
        }
        let of_run = of_command.and(["junit"]).and(build.is_some().then_some("object"));
        let run = match table.get("run") {
            Some(node) => Some(CommandTemplate::read(node, &of_run)?),
            None => table.read("program", |_| CommandTemplate::of_object())?,
        };
        if run.is_none() {
            table.refuse(&["suite"], "needs a `run` command that starts the tests")?;
        }
        Ok(Self {
            dir: table.node.document.dir.clone(),
            setup: table.read("setup", |node| CommandTemplate::read(node, &of_command))?,
            build,
            inputs: table.read("inputs", |node| node.each(TomlEntry::existing_path))?,
            run,
            suite: table.read("suite", |node| node.choice(SuiteKind::VARIANTS))?,
            image: table.read("image", |node| Template::read(node, node.text()?, &of_cell))?,
            on_host: table.read("engine", |node| node.choice(&["host"]))?.is_some(),
            env: table
                .read("env", |node| setting::read_env(node, &of_command))?
                .unwrap_or_default(),
            entry: table.read("entry", TomlEntry::string)?,
            is_shipped: false,
            launch: table.read("args", |args| LaunchPlan::read(table, args, &of_cell))?,
        })
    }
}

/// The target's wave size if it states one, or else the compiler's default.
fn wave_size(target: &TargetId) -> u8 {
    const WITH_WAVES_OF_64: [&str; 4] = ["gfx6", "gfx7", "gfx8", "gfx9"];
    let is_64 = WITH_WAVES_OF_64.iter().any(|family| target.processor.starts_with(family));
    target.wave_size.unwrap_or(if is_64 { 64 } else { 32 })
}

fn read_build(table: &Table, of_cell: &TemplateVariables) -> Result<Option<KernelBuild>> {
    let node = table.one_of(&["source", "program", "object", "compile"])?;
    if node.is_none_or(|node| !["source", "program"].contains(&node.key)) {
        let why = "is for a kernel with a `source`";
        table.refuse(&["includes", "flags", "optimize", "compiler"], why)?;
        if !table.list("libraries", Ok)?.is_empty() {
            let why = format!("{why}; a command finds them in {{{{ device_libs_path }}}}");
            table.refuse(&["libraries"], &why)?;
        }
    }
    let Some(node) = node else { return Ok(None) };
    let build = match node.key {
        "source" => {
            let file = read_kernel_file(table, node)?;
            let language = source::read_language(node, &file)?;
            KernelBuild::Source(KernelSource::read(table, file, language, of_cell)?)
        }
        "program" => hip_program::read(table, node, of_cell)?,
        "object" => KernelBuild::Object(read_kernel_file(table, node)?),
        _ => KernelBuild::Command(CommandTemplate::read(
            node,
            &with_paths(table, of_cell).and(["output"]),
        )?),
    };
    Ok(Some(build))
}

/// Reads the path of a `source` or an `object`.
fn read_kernel_file(table: &Table, node: TomlEntry) -> Result<PathBuf> {
    let path = node.path()?;
    if path.is_dir() {
        return Err(node.wrong_type("a file"));
    }
    // `setup` cannot make this file, because the setups of all cells would write to the same path.
    if !path.exists() && table.get("setup").is_some() {
        return Err(node.error(
            "there is no such file; a file that `setup` makes goes into {{ setup_dir }}, where a \
             `compile` command can take it",
        ));
    }
    if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_GIB << 30) {
        return Err(node.error(format!("this file is larger than the limit of {MAX_FILE_GIB} GiB")));
    }
    node.existing_path()
}

/// The matrix's own `env`, which has no paths since it also serves kernels without commands.
pub fn read_matrix_env(node: TomlEntry, custom: &CustomAxes) -> Result<BTreeMap<String, String>> {
    setting::read_env(node, &TemplateVariables::of_cell(custom))
}

/// The variables of a kernel's commands and of its `env`.
fn with_paths(table: &Table, of_cell: &TemplateVariables) -> TemplateVariables {
    if ["setup", "compile", "program", "run"].iter().all(|key| table.get(key).is_none()) {
        return of_cell.clone();
    }
    let has_setup = table.get("setup").is_some();
    of_cell.and(setting::PATHS.into_iter().filter(|&path| has_setup || path != "setup_dir"))
}

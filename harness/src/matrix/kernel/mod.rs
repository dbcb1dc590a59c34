//! `[kernel.NAME]`: where a code object comes from, and how it is run.

mod formula;
mod launch;
mod number;
mod source;
mod template;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rocmatrix::amdgpu::launch::Launch;
use serde::Serialize;

use self::launch::LaunchPlan;
pub use self::source::{Compiler, KernelSource, Language};
pub use self::template::{CommandTemplate, Template, read_words};
use crate::axis::{Axes, Axis, PROCESSOR};
use crate::store::Store;
use crate::util::assets;
use crate::util::document::{Document, Table, TomlEntry};

const MANIFEST_FILE_NAME: &str = "kernel.toml";

/// The size limit for a `source` or an `object`.
const MAX_FILE_GIB: u64 = 1;
#[rustfmt::skip]
pub const KEYS: [&str; 19] = [
    "source", "object", "compile", "setup", "run", "inputs", "image", "engine", "env",
    "includes", "flags", "libraries", "optimize", "compiler",
    "entry", "grid", "workgroup", "dynamic_lds", "args",
];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Kernel {
    /// The folder of the file that defines it, where its commands start.
    pub dir: PathBuf,
    pub setup: Option<CommandTemplate>,
    /// `None` for a kernel that has only a `run` command.
    pub build: Option<KernelBuild>,
    /// The files and folders that its commands read. Without them, nothing is cached.
    pub inputs: Option<Vec<PathBuf>>,
    pub run: Option<CommandTemplate>,
    /// The user's own image, which holds both ROCm and LLVM.
    pub image: Option<Template>,
    /// Whether its commands run on the host, whatever the engine.
    pub on_host: bool,
    pub env: BTreeMap<String, String>,
    pub entry: Option<String>,
    pub is_shipped: bool,
    launch: Option<LaunchPlan>,
}

/// Where a kernel's code object comes from.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum KernelBuild {
    /// The harness compiles a source file.
    Source(KernelSource),
    /// The code object exists already.
    Object(PathBuf),
    /// The user's `compile` command writes it.
    Command(CommandTemplate),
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
            Some(KernelBuild::Source(source)) => Some(source),
            Some(KernelBuild::Object(_) | KernelBuild::Command(_)) | None => None,
        }
    }

    /// Writes the buffers' files into `dir`. `None` if the kernel has no `args`.
    pub fn launch(&self, dir: &Path) -> Result<Option<Launch>> {
        self.launch.as_ref().map(|launch| launch.write(dir)).transpose()
    }

    /// Whether one of its commands, or its image, has this variable.
    pub fn uses(&self, variable: &str) -> bool {
        let compile = match &self.build {
            Some(KernelBuild::Command(command)) => Some(command),
            _ => None,
        };
        let mut commands = [self.setup.as_ref(), compile, self.run.as_ref()].into_iter().flatten();
        commands.any(|command| command.uses(variable))
            || self.image.as_ref().is_some_and(|image| image.uses(variable))
    }

    /// Whether another value on this axis would make another code object.
    pub fn object_depends_on(&self, axis: Axis) -> bool {
        match (&self.build, axis) {
            (Some(KernelBuild::Source(_)), _) => true,
            // A command may find lld on its PATH, without naming it.
            (Some(KernelBuild::Command(_)), Axis::Lld) => true,
            (_, Axis::Target) if self.uses(PROCESSOR) => true,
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
        let kernel = Document::open(&manifest)?.read(|root| Self::read(&root.table(&KEYS)?))?;
        Ok(Self { is_shipped: true, ..kernel })
    }

    pub(super) fn read(table: &Table) -> Result<Self> {
        table.one_of(&["args", "run"])?;
        table.one_of(&["image", "engine"])?;
        let build = read_build(table)?;
        if build.is_none() && table.get("run").is_none() {
            return Err(table.node.error("a kernel needs `source`, `object`, `compile` or `run`"));
        }
        let object_variable = build.is_some().then_some("object");
        Ok(Self {
            dir: table.node.document.dir.clone(),
            setup: table.read("setup", |node| read_command(table, node, None))?,
            build,
            inputs: table.read("inputs", |node| node.each(TomlEntry::existing_path))?,
            run: table.read("run", |node| read_command(table, node, object_variable))?,
            image: table
                .read("image", |node| Template::read(node, node.text()?, &variables_and([])))?,
            on_host: table.read("engine", |node| node.choice(&["host"]))?.is_some(),
            env: table.read("env", TomlEntry::variables)?.unwrap_or_default(),
            entry: table.read("entry", TomlEntry::string)?,
            is_shipped: false,
            launch: table.read("args", |args| LaunchPlan::read(table, args))?,
        })
    }
}

fn read_build(table: &Table) -> Result<Option<KernelBuild>> {
    let node = table.one_of(&["source", "object", "compile"])?;
    if node.is_none_or(|node| node.key != "source") {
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
            KernelBuild::Source(KernelSource::read(table, node, read_kernel_file(table, node)?)?)
        }
        "object" => KernelBuild::Object(read_kernel_file(table, node)?),
        _ => KernelBuild::Command(read_command(table, node, Some("output"))?),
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

/// `own_variable` is the variable that only this command has.
fn read_command(
    table: &Table,
    node: TomlEntry,
    own_variable: Option<&'static str>,
) -> Result<CommandTemplate> {
    let paths = ["rocm_path", "llvm_path", "lld_path", "device_libs_path"];
    let setup_dir = table.get("setup").map(|_| "setup_dir");
    CommandTemplate::read(
        node,
        &variables_and(paths.into_iter().chain(setup_dir).chain(own_variable)),
    )
}

/// The variables that every template has, and these.
fn variables_and(others: impl IntoIterator<Item = &'static str>) -> Vec<String> {
    let of_cell = Axis::all().map(Axis::name).chain([PROCESSOR]);
    of_cell.chain(others).map(String::from).collect()
}

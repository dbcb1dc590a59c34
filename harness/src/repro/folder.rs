//! Copies into the reproducer what its commands need, and remembers where each thing went.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocmatrix::vgpu::machine::MACHINE_VARIABLE;
use walkdir::WalkDir;
use xshell::Shell;

use super::path_map::{HERE, PathMap};
use super::sources::KernelSources;
use super::trace::{CellTrace, TracedCommand};
use crate::axis::Axis;
use crate::pipeline::RunContext;
use crate::release::BUILTIN_HIP_HEADER;
use crate::store::manifest::MANIFEST;

/// The variables for the probe's folder, and for the virtual GPU's library.
const TOOLS: &str = "TOOLS";
const VGPU: &str = "VGPU";
/// The variable for the kernel's original folder. It is used if the copies may be incomplete.
pub const PROJECT: &str = "PROJECT";

pub struct ReproFolder {
    pub dir: PathBuf,
    pub paths: PathMap,
    shell: Shell,
}

impl ReproFolder {
    pub fn create(dir: &Path) -> Result<Self> {
        let shell = Shell::new()?;
        Ok(Self { dir: shell.create_dir(dir)?, paths: PathMap::default(), shell })
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(self.shell.write_file(self.dir.join(name), content)?)
    }

    pub fn copy(&self, file: &Path, name: impl AsRef<Path>) -> Result<()> {
        let copy = self.dir.join(name);
        self.shell.create_dir(copy.parent().context("a file has a folder")?)?;
        Ok(self.shell.copy_file(file, copy)?)
    }

    fn copy_tree(&self, root: &Path, name: &str) -> Result<()> {
        for entry in WalkDir::new(root).follow_links(true) {
            let entry = entry?;
            let copy = Path::new(name).join(entry.path().strip_prefix(root)?);
            if entry.file_type().is_dir() {
                fs::create_dir_all(self.dir.join(copy))?;
            } else if entry.file_name() != MANIFEST {
                self.copy(entry.path(), copy)?;
            }
        }
        Ok(())
    }

    /// If the copies may be incomplete, the user's commands run in the kernel's original folder.
    pub fn copy_sources(&mut self, sources: &KernelSources, kernel_dir: &Path) -> Result<()> {
        let name = |path| {
            Path::new("source").join(sources.relative(path)).components().collect::<PathBuf>()
        };
        for file in &sources.files {
            self.copy(file, name(file))?;
        }
        for folder in &sources.folders {
            self.shell.create_dir(self.dir.join(name(folder)))?;
        }
        for path in sources.files.iter().chain(&sources.folders) {
            if path == kernel_dir && !sources.is_complete {
                self.paths.add(path, PROJECT, "");
            } else {
                self.paths.add(path, HERE, name(path));
            }
        }
        Ok(())
    }

    pub fn copy_tools(&mut self, context: &RunContext, commands: &[TracedCommand]) -> Result<()> {
        if commands.iter().any(|command| command.request.is_some()) {
            let probe = context.store.probe()?;
            self.copy(&probe, "tools/probe")?;
            self.paths.add(&probe, TOOLS, "probe");
        }
        if let Some(machine) =
            commands.iter().find_map(|command| command.step.env.get(MACHINE_VARIABLE))
        {
            let vgpu = context.store.vgpu()?;
            self.copy(&vgpu, "tools/libvgpu.so")?;
            self.paths.add(&vgpu, VGPU, "");
            if let Some(dir) = vgpu.parent() {
                self.paths.add(dir, TOOLS, "");
            }
            self.copy_tree(machine.as_ref(), "tools/machine")?;
            self.paths.add(machine.as_ref(), TOOLS, "machine");
        }
        Ok(())
    }

    /// Copies the kernel's input and its expected output.
    pub fn copy_buffers(&mut self, context: &RunContext, commands: &[TracedCommand]) -> Result<()> {
        let paths = commands.iter().flat_map(TracedCommand::requested_paths);
        for file in paths.filter(|path| path.starts_with(context.scratch_root()) && path.is_file())
        {
            let name = Path::new("data").join(file.file_name().unwrap_or_default());
            self.copy(&file, &name)?;
            self.paths.add(&file, HERE, name);
        }
        Ok(())
    }

    /// The harness extracted these headers from a library, so no package would install them.
    pub fn copy_hip_headers(&mut self, commands: &[TracedCommand]) -> Result<()> {
        const NAME: &str = "hip-headers";
        let words = commands.iter().flat_map(|command| &command.step.argv);
        let of_clang = words.filter_map(|word| word.strip_prefix("-I")).map(PathBuf::from);
        let mut searched = of_clang.chain(commands.iter().flat_map(TracedCommand::requested_paths));
        if let Some(dir) = searched.find(|dir| dir.join(BUILTIN_HIP_HEADER).is_file()) {
            self.copy_tree(&dir, NAME)?;
            self.paths.add(&dir, HERE, NAME);
        }
        Ok(())
    }

    /// The libraries are small, and no package would install those that were extracted from comgr.
    pub fn copy_device_libs(&mut self, context: &RunContext, trace: &CellTrace) -> Result<()> {
        const NAME: &str = "device-libs";
        let kernel = context.plan.kernel_of(&trace.cell.axes);
        if !trace.cell.details.versions.contains_key(&Axis::DeviceLibs) || kernel.image.is_some() {
            return Ok(());
        }
        let dir = context.releases.device_libs(trace.cell.axes.name(Axis::DeviceLibs))?.dir.clone();
        let needs_all = kernel.uses("device_libs_path") || kernel.compiles_hip(&trace.cell.axes);
        let words = || trace.commands.iter().flat_map(|command| &command.step.argv);
        for file in self.shell.read_dir(&dir)? {
            let is_bitcode = file.extension().is_some_and(|extension| extension == "bc");
            if is_bitcode && (needs_all || words().any(|word| file == Path::new(word))) {
                let name = Path::new(NAME).join(file.strip_prefix(&dir)?);
                self.copy(&file, &name)?;
                self.paths.add(&file, HERE, name);
            }
        }
        // In some releases this folder also holds the runtime, whose path must not be rewritten.
        if needs_all && !dir.join("libhsa-runtime64.so").exists() {
            self.paths.add(&dir, HERE, NAME);
        }
        Ok(())
    }
}

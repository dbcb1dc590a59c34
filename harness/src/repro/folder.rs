//! Copies into the reproducer what its commands need, and remembers where each thing went.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocmatrix::vgpu::machine::MACHINE_VARIABLE;
use walkdir::WalkDir;
use xshell::Shell;

use super::places::{HERE, Places};
use super::sources::Sources;
use super::trace::{Command, Trace};
use crate::axis::Axis;
use crate::pipeline::RunContext;
use crate::release::BUILTIN_HIP_HEADER;

/// The variables for the probe's folder, and for the virtual GPU's library.
const TOOLS: &str = "TOOLS";
const VGPU: &str = "VGPU";
/// The variable for the kernel's own folder, where the reproducer cannot do without it.
pub const PROJECT: &str = "PROJECT";

pub struct Folder {
    pub dir: PathBuf,
    pub places: Places,
    shell: Shell,
}

impl Folder {
    pub fn create(dir: &Path) -> Result<Self> {
        let shell = Shell::new()?;
        Ok(Self { dir: shell.create_dir(dir)?, places: Places::default(), shell })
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
            match entry.file_type().is_dir() {
                true => fs::create_dir_all(self.dir.join(copy))?,
                false => self.copy(entry.path(), copy)?,
            }
        }
        Ok(())
    }

    /// The user's commands start among the copies only if nothing can be missing from them.
    pub fn take_sources(&mut self, sources: &Sources, kernel_dir: &Path) -> Result<()> {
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
            match path == kernel_dir && !sources.is_complete {
                true => self.places.add(path, PROJECT, ""),
                false => self.places.add(path, HERE, name(path)),
            }
        }
        Ok(())
    }

    pub fn take_tools(&mut self, context: &RunContext, commands: &[Command]) -> Result<()> {
        if commands.iter().any(|command| command.request.is_some()) {
            let probe = context.store.probe()?;
            self.copy(&probe, "tools/probe")?;
            self.places.add(&probe, TOOLS, "probe");
        }
        if let Some(machine) =
            commands.iter().find_map(|command| command.step.env.get(MACHINE_VARIABLE))
        {
            let vgpu = context.store.vgpu()?;
            self.copy(&vgpu, "tools/libvgpu.so")?;
            self.places.add(&vgpu, VGPU, "");
            vgpu.parent().inspect(|dir| self.places.add(dir, TOOLS, ""));
            self.copy_tree(machine.as_ref(), "tools/machine")?;
            self.places.add(machine.as_ref(), TOOLS, "machine");
        }
        Ok(())
    }

    /// The kernel's input and its expected output.
    pub fn take_buffers(&mut self, context: &RunContext, commands: &[Command]) -> Result<()> {
        let paths = commands.iter().flat_map(Command::requested_paths);
        for file in paths.filter(|path| path.starts_with(context.scratch_root()) && path.is_file())
        {
            let name = Path::new("data").join(file.file_name().unwrap_or_default());
            self.copy(&file, &name)?;
            self.places.add(&file, HERE, name);
        }
        Ok(())
    }

    /// They came out of a library, and are in no package.
    pub fn take_hip_headers(&mut self, commands: &[Command]) -> Result<()> {
        const NAME: &str = "hip-headers";
        let words = commands.iter().flat_map(|command| &command.step.argv);
        let of_clang = words.filter_map(|word| word.strip_prefix("-I")).map(PathBuf::from);
        let mut searched = of_clang.chain(commands.iter().flat_map(Command::requested_paths));
        if let Some(dir) = searched.find(|dir| dir.join(BUILTIN_HIP_HEADER).is_file()) {
            self.copy_tree(&dir, NAME)?;
            self.places.add(&dir, HERE, NAME);
        }
        Ok(())
    }

    /// They are small, and those that came out of comgr are in no package.
    pub fn take_device_libs(&mut self, context: &RunContext, trace: &Trace) -> Result<()> {
        const NAME: &str = "device-libs";
        if !trace.cell.details.versions.contains_key(&Axis::DeviceLibs)
            || context.plan.kernel_of(&trace.cell.axes).image.is_some()
        {
            return Ok(());
        }
        let dir = context.releases.device_libs(trace.cell.axes.name(Axis::DeviceLibs))?.dir.clone();
        let takes_all = context.plan.kernel_of(&trace.cell.axes).uses("device_libs_path");
        let words = || trace.commands.iter().flat_map(|command| &command.step.argv);
        for file in self.shell.read_dir(&dir)? {
            let is_bitcode = file.extension().is_some_and(|extension| extension == "bc");
            if is_bitcode && (takes_all || words().any(|word| file == Path::new(word))) {
                let name = Path::new(NAME).join(file.strip_prefix(&dir)?);
                self.copy(&file, &name)?;
                self.places.add(&file, HERE, name);
            }
        }
        // In some releases this folder holds the runtime too, so it is moved only if need be.
        if takes_all && !dir.join("libhsa-runtime64.so").exists() {
            self.places.add(&dir, HERE, NAME);
        }
        Ok(())
    }
}

//! Prepares one of the user's commands: its releases, its variables, and where it runs.

pub mod mounts;
mod start_hint;

use std::collections::BTreeMap;
use std::env;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::ProcessSpec;
use rocmatrix::amdgpu::messages::probe::Loader;

pub use self::start_hint::start_hint;
use super::build::BuildCache;
use super::environment::{self, Env};
use super::hip_toolchain::HipToolchain;
use crate::axis::Axis;
use crate::device;
use crate::engine::ContainerSpec;
use crate::matrix::CommandTemplate;
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::context::RunContext;
use crate::release::{DeviceLibs, Installed, Llvm, Releases, Rocm, Tool};
use crate::util::{digest, progress};

/// Which key of a kernel holds the command. This decides the releases that it gets without naming
/// them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandRole {
    /// Gets none, so that it runs only once for each distinct expansion of its arguments.
    Setup,
    /// Gets LLVM and lld.
    Compile,
    /// Gets ROCm and LLVM.
    Run,
    /// The command of `exec`, which also gets ROCm's utilities.
    Foreground,
}

/// A command with its releases installed, ready to be expanded and run.
pub struct UserCommand<'a> {
    template: &'a CommandTemplate,
    dir: &'a Path,
    variables: BTreeMap<&'static str, String>,
    pub rocm: Option<Arc<Rocm>>,
    llvm: Option<Arc<Llvm>>,
    lld: Option<Arc<Llvm>>,
    device_libs: Option<Arc<DeviceLibs>>,
    bundler: Option<Arc<Llvm>>,
    hip: Option<HipToolchain>,
    pub container: ContainerSpec,
}

impl<'a> UserCommand<'a> {
    pub fn new(
        run: &mut CellRun<'a>,
        template: &'a CommandTemplate,
        role: CommandRole,
    ) -> Result<Self> {
        let llvm = llvm_for(run, template, role)?;
        let kernel = run.kernel;
        let uses =
            |path| template.uses(path) || (role != CommandRole::Setup && kernel.env_uses(path));
        let has_lld = run.axes.get(Axis::Lld).is_some();
        let wants_lld = uses("lld_path") || (role == CommandRole::Compile && has_lld);
        let lld = if wants_lld { Some(run.lld()?) } else { None };
        let wants_rocm =
            uses("rocm_path") || matches!(role, CommandRole::Run | CommandRole::Foreground);
        let get_rocm = match (role, run.axes.loader()) {
            (CommandRole::Foreground, _) => utilities_if_any,
            (_, Loader::Hip) => Releases::hip,
            _ => hip_if_any,
        };
        let rocm = if wants_rocm { Some(run.rocm(get_rocm)?) } else { None };
        let device_libs = if uses("device_libs_path") { Some(run.device_libs()?) } else { None };

        let mut command = Self {
            template,
            dir: &run.kernel.dir,
            variables: kernel.variables(&run.axes),
            rocm,
            llvm,
            lld,
            device_libs,
            bundler: None,
            hip: None,
            container: ContainerSpec::default(),
        };
        command.set_release_paths(run);
        command.choose_container(run)?;
        Ok(command)
    }

    pub fn add_bundler(&mut self, run: &mut CellRun) -> Result<()> {
        self.bundler = Some(run.bundler()?);
        self.choose_container(run)
    }

    /// Lets the command call `hipcc` or `clang++ -x hip`.
    pub fn add_hip(&mut self, run: &mut CellRun) -> Result<()> {
        self.hip = Some(HipToolchain::new(run)?);
        self.add_bundler(run)
    }

    pub fn has_bundler(&self) -> bool {
        self.bundler.is_some()
    }

    pub fn has_hip(&self) -> bool {
        self.hip.is_some()
    }

    pub fn set(&mut self, variable: &'static str, path: &Path) {
        self.variables.insert(variable, path.display().to_string());
    }

    /// Call this while the paths that differ from run to run are still placeholders. The key covers
    /// all that the command reads only if the kernel lists its `inputs`.
    pub fn cache_key(&self, run: &CellRun) -> Result<String> {
        let cache = &run.context.cache;
        let argv = self.template.expand(&self.variables)?;
        let program = argv.first().and_then(|program| self.program_identity(cache, program));
        let inputs = run.kernel.inputs.iter().flatten().map(|path| cache.tree_digest(path));
        let inputs = (inputs.collect::<Result<Vec<_>>>()?, program);
        let mut releases = self.releases().map(|release| release.identity.clone()).collect_vec();
        releases.extend(self.hip.as_ref().map(HipToolchain::identity));
        let libs = self.device_libs.as_ref().map(|libs| &libs.identity);
        let image = self.container.image.as_ref().map(|image| &image.id);
        let env = self.users_env(run)?;
        // A setup's folder is named by its key, so the path stands for all that went into the setup.
        let setup = &run.setup_dir;
        Ok(cache.key(&(argv, self.dir, inputs, releases, libs, image, env, setup)))
    }

    /// `runtime_env` selects the GPU. The matrix's own variables override it.
    pub fn step(&self, run: &CellRun, runtime_env: &Env, timeout: Duration) -> Result<ProcessSpec> {
        let context = run.context;
        // The user's commands need their `PATH`, `CC`, virtual environment and so on.
        let mut env = context.environment(&self.container)?;
        env.retain(|name, _| !device::affects_runtime(name));
        if self.container.image.is_some() {
            // The image's home, if it has one, belongs to another user.
            env.insert("HOME".into(), context.run_folder("home")?.display().to_string());
            // The image may not know the user's id, so the name is passed in.
            let is_name = |name: &str| ["USER", "LOGNAME"].contains(&name);
            let is_proxy =
                |name: &str| self.container.network && name.to_lowercase().ends_with("_proxy");
            let inherited = context.environment(&ContainerSpec::default())?;
            env.extend(inherited.into_iter().filter(|(name, _)| is_name(name) || is_proxy(name)));
        }
        let linker_dir = self.linker_dir(context)?;
        let llvm_dir = self.llvm.iter().map(|llvm| llvm.installed.prefix.join("bin"));
        environment::prepend(&mut env, "PATH", &Vec::from_iter(llvm_dir));
        if let (Some(llvm), Some(bundler)) = (&self.llvm, &self.bundler) {
            let dirs = [llvm, bundler].map(|release| release.installed.prefix.join("bin"));
            environment::prepend(&mut env, "COMPILER_PATH", &dirs);
        }
        if let Some(hip) = &self.hip {
            hip.add_to(&mut env);
        }
        // Clang prefers the lld beside itself to one on `PATH`, but not to one on `COMPILER_PATH`.
        for search_path in ["PATH", "COMPILER_PATH"] {
            environment::prepend(&mut env, search_path, linker_dir.as_slice());
        }
        environment::prepend(&mut env, "LD_LIBRARY_PATH", &self.library_dirs());
        if let Some(rocm) = &self.rocm {
            env.insert("ROCM_PATH".into(), rocm.installed.prefix.display().to_string());
        }
        environment::overlay(&mut env, runtime_env);
        environment::overlay(&mut env, &self.users_env(run)?);
        let argv = self.template.expand(&self.variables)?;
        let mut step = ProcessSpec {
            argv,
            env,
            dir: self.dir.to_owned(),
            timeout,
            heartbeat: None,
            watched_device: None,
        };
        // The newest glibc also serves the libraries that were built for an older one.
        let glibcs = self.releases().filter_map(|release| release.own_glibc.as_ref());
        if let Some(glibc) = glibcs.max_by_key(|glibc| &glibc.version) {
            glibc.apply_to_command(&mut step)?;
        }
        Ok(step)
    }

    /// The cell's variables, and those of the kernel's that name one of this command's paths.
    fn users_env(&self, run: &CellRun) -> Result<Env> {
        Ok(run.env.clone().into_iter().chain(run.kernel.expand_env(&self.variables)?).collect())
    }

    /// The program is an input whether or not it is listed. One in an image has no file here, and
    /// is covered by the image's id.
    fn program_identity(&self, cache: &BuildCache, program: &str) -> Option<String> {
        let folders = if program.contains('/') {
            vec![self.dir.to_owned()]
        } else if self.container.image.is_none() {
            env::split_paths(&env::var_os("PATH")?).collect()
        } else {
            return None;
        };
        let file = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file())?;
        cache.tree_digest(&file).ok()
    }

    fn releases(&self) -> impl Iterator<Item = &Installed> {
        let rocm = self.rocm.iter().map(|rocm| &rocm.installed);
        rocm.chain(
            self.llvm.iter().chain(&self.lld).chain(&self.bundler).map(|llvm| &llvm.installed),
        )
    }

    fn choose_container(&mut self, run: &mut CellRun) -> Result<()> {
        self.container = self.find_container(run)?;
        run.use_container(&self.container);
        run.used.image = self.container.image.as_ref().map(|image| image.id.clone());
        Ok(())
    }

    fn find_container(&self, run: &CellRun) -> Result<ContainerSpec> {
        // HIP's files are only read, so the command needs none of that release's libraries.
        let hip = self.hip.iter().map(|hip| &hip.rocm.installed);
        let releases: Vec<_> = self.releases().chain(hip).collect();
        if run.kernel.on_host {
            for release in releases {
                let (version, prefix) = (&release.record.version, release.prefix.display());
                ensure!(
                    release.is_on_host(),
                    "the kernel's commands run on the host, but {prefix} ({version}) is in an image"
                );
            }
            return Ok(ContainerSpec::default());
        }
        let mut container = match run.kernel_image()? {
            Some(image) if releases.is_empty() => image.container.clone(),
            _ => run.context.releases.shared_container(&releases)?,
        };
        let named = mounts::named_by(&self.template.plain_words(), self.dir);
        container.mounts.extend(mounts::of_kernel(run.kernel, named));
        container.mounts.extend(self.device_libs.iter().map(|libs| libs.dir.clone()));
        Ok(container)
    }

    fn set_release_paths(&mut self, run: &CellRun) {
        let paths = [
            ("rocm_path", self.rocm.as_ref().map(|rocm| rocm.installed.prefix.clone())),
            ("llvm_path", self.llvm.as_ref().map(|llvm| llvm.installed.prefix.clone())),
            ("lld_path", self.lld.as_ref().map(|lld| lld.installed.prefix.clone())),
            ("device_libs_path", self.device_libs.as_ref().map(|libs| libs.dir.clone())),
            ("setup_dir", run.setup_dir.clone()),
        ];
        for (variable, path) in paths {
            if let Some(path) = path {
                self.set(variable, &path);
            }
        }
    }

    /// The cell's lld gets a folder to itself, since its release may have another `clang` too.
    fn linker_dir(&self, context: &RunContext) -> Result<Option<PathBuf>> {
        let Some(lld) = &self.lld else { return Ok(None) };
        let linker = lld.tool(Tool::Lld)?;
        let dir = context.run_folder(&digest::key(&linker))?;
        // For HIP, clang calls the linker by the shorter name.
        for name in [Tool::Lld.name(), "lld"] {
            match symlink(linker, dir.join(name)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => {}
            }
        }
        Ok(Some(dir))
    }

    fn library_dirs(&self) -> Vec<PathBuf> {
        let runtime = self.rocm.iter().filter_map(|rocm| Some(rocm.runtime.parent()?.to_owned()));
        let declared = self.releases().flat_map(|release| release.library_dirs.iter().cloned());
        let llvm = self.llvm.iter().map(|llvm| llvm.installed.prefix.join("lib"));
        let glibcs = self.releases().filter_map(|release| release.own_glibc.as_ref());
        // Of two copies of a system library, only the newer serves both releases.
        let newest_first = glibcs.sorted_by(|a, b| b.version.cmp(&a.version));
        let unpacked = newest_first.map(|glibc| glibc.library_dir.clone());
        unpacked.chain(runtime).chain(declared).chain(llvm).collect()
    }
}

fn llvm_for(
    run: &mut CellRun,
    template: &CommandTemplate,
    role: CommandRole,
) -> Result<Option<Arc<Llvm>>> {
    let has_llvm = run.axes.get(Axis::Llvm).is_some();
    let names_llvm = template.uses("llvm")
        || template.uses("llvm_path")
        || (role != CommandRole::Setup && run.kernel.env_uses("llvm_path"));
    let setup_builds_against_llvm =
        run.kernel.setup.as_ref().is_some_and(|setup| setup.uses("llvm_path"));
    let get = match role {
        CommandRole::Setup if names_llvm && (has_llvm || run.kernel.image.is_some()) => {
            Releases::llvm_dev
        }
        CommandRole::Setup => return Ok(None),
        _ if !has_llvm && !names_llvm => return Ok(None),
        // What `setup` built may need the same libraries when it runs.
        _ if setup_builds_against_llvm => Releases::llvm_dev,
        _ => Releases::llvm,
    };
    run.llvm(get).map(Some)
}

/// A program may use HIP whatever the `loader` axis says, but old releases have none.
fn hip_if_any(releases: &Releases, name: &str) -> Result<Arc<Rocm>> {
    releases.hip(name).or_else(|_| releases.rocm(name))
}

fn utilities_if_any(releases: &Releases, name: &str) -> Result<Arc<Rocm>> {
    releases.utilities(name).or_else(|error| {
        let rocm = hip_if_any(releases, name)?;
        progress::warn(format_args!("going on without OpenCL: {error:#}"));
        Ok(rocm)
    })
}

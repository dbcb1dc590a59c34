//! Prepares one of the user's commands: its releases, its variables, and where it runs.

use std::collections::BTreeMap;
use std::env;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rocmatrix::amdgpu::messages::agent::Step;

use super::cache::Cache;
use super::context::RunContext;
use super::environment::{self, Env};
use super::mounts;
use super::work::Work;
use crate::axis::Axis;
use crate::device;
use crate::engine::ContainerSpec;
use crate::matrix::CommandTemplate;
use crate::release::{DeviceLibs, Installed, Llvm, Releases, Rocm, Tool};
use crate::util::digest;

/// The releases that a command is given even if it does not name them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// None, so that it runs once for each distinct expansion.
    Setup,
    /// LLVM and lld.
    Compile,
    /// ROCm and LLVM.
    Run,
}

pub struct UserCommand<'a> {
    template: &'a CommandTemplate,
    dir: &'a Path,
    variables: BTreeMap<&'static str, String>,
    pub rocm: Option<Arc<Rocm>>,
    llvm: Option<Arc<Llvm>>,
    lld: Option<Arc<Llvm>>,
    device_libs: Option<Arc<DeviceLibs>>,
    pub container: ContainerSpec,
}

impl<'a> UserCommand<'a> {
    pub fn new(
        work: &mut Work<'a>,
        template: &'a CommandTemplate,
        purpose: Purpose,
    ) -> Result<Self> {
        let has_llvm = work.cell.axes.get(Axis::Llvm).is_some() || work.kernel.image.is_some();
        let names = |axis: &str| template.uses(axis) || template.uses(&format!("{axis}_path"));
        let llvm = match purpose {
            Purpose::Setup if has_llvm && names("llvm") => Some(work.llvm(Releases::llvm_dev)?),
            // What `setup` built may need the same libraries when it runs.
            Purpose::Compile | Purpose::Run
                if work.cell.axes.get(Axis::Llvm).is_some() || names("llvm") =>
            {
                let is_dev =
                    work.kernel.setup.as_ref().is_some_and(|setup| setup.uses("llvm_path"));
                Some(work.llvm(if is_dev { Releases::llvm_dev } else { Releases::llvm })?)
            }
            _ => None,
        };
        let wants_lld = template.uses("lld_path")
            || (purpose == Purpose::Compile && work.cell.axes.get(Axis::Lld).is_some());
        let lld = wants_lld.then(|| work.lld()).transpose()?;
        let wants_rocm = purpose == Purpose::Run || template.uses("rocm_path");
        let get_rocm =
            if work.cell.axes.name(Axis::Loader) == "hip" { Releases::hip } else { hip_if_any };
        let rocm = wants_rocm.then(|| work.rocm(get_rocm)).transpose()?;
        let device_libs =
            template.uses("device_libs_path").then(|| work.device_libs()).transpose()?;

        let mut command = Self {
            template,
            dir: &work.kernel.dir,
            variables: work.cell.axes.variables(),
            rocm,
            llvm,
            lld,
            device_libs,
            container: ContainerSpec::default(),
        };
        command.container = command.find_container(work)?;
        command.name_paths(work);
        work.enter(&command.container);
        work.cell.details.image = command.container.image.as_ref().map(|image| image.id.clone());
        Ok(command)
    }

    pub fn set(&mut self, variable: &'static str, path: &Path) {
        self.variables.insert(variable, path.display().to_string());
    }

    /// A key for the cache, to be taken while the paths that vary by run are still placeholders.
    /// Also says whether it covers all that the command reads.
    pub fn key(&self, work: &Work) -> Result<(String, bool)> {
        let cache = &work.context.cache;
        let argv = self.template.expand(&self.variables)?;
        let program = argv.first().and_then(|program| self.program_identity(cache, program));
        let inputs = work.kernel.inputs.iter().flatten().map(|path| cache.tree_digest(path));
        let inputs = (inputs.collect::<Result<Vec<_>>>()?, program);
        let releases: Vec<_> = self.releases().map(|release| &release.identity).collect();
        let libs = self.device_libs.as_ref().map(|libs| &libs.identity);
        let image = self.container.image.as_ref().map(|image| &image.id);
        let env = &work.cell.details.env;
        // A setup's folder is named by its key.
        let key = cache.key(&(argv, self.dir, inputs, releases, libs, image, env, &work.setup_dir));
        Ok((key, work.kernel.inputs.is_some()))
    }

    /// `runtime_env` is what selects the GPU. It goes under the matrix's own variables.
    pub fn step(&self, work: &Work, runtime_env: &Env, timeout: Duration) -> Result<Step> {
        let context = work.context;
        // The user's commands need their `PATH`, `CC`, virtual environment and so on.
        let mut env = context.environment(&self.container)?;
        env.retain(|name, _| !device::falsifies(name));
        if self.container.image.is_some() {
            // The image's home, if it has one, belongs to another user.
            env.insert("HOME".into(), context.run_folder("home")?.display().to_string());
            // The image may have no name for the user's number either.
            let is_name = |name: &str| ["USER", "LOGNAME"].contains(&name);
            let is_proxy =
                |name: &str| self.container.network && name.to_lowercase().ends_with("_proxy");
            let inherited = context.environment(&ContainerSpec::default())?;
            env.extend(inherited.into_iter().filter(|(name, _)| is_name(name) || is_proxy(name)));
        }
        let linker_dir = self.linker_dir(context)?;
        let llvm_dir = self.llvm.iter().map(|llvm| llvm.installed.prefix.join("bin"));
        environment::prepend(&mut env, "PATH", &Vec::from_iter(llvm_dir));
        // Clang prefers the lld beside itself to one on `PATH`, but not to one on `COMPILER_PATH`.
        for search_path in ["PATH", "COMPILER_PATH"] {
            environment::prepend(&mut env, search_path, linker_dir.as_slice());
        }
        environment::prepend(&mut env, "LD_LIBRARY_PATH", &self.library_dirs());
        if let Some(rocm) = &self.rocm {
            env.insert("ROCM_PATH".into(), rocm.installed.prefix.display().to_string());
        }
        environment::overlay(&mut env, runtime_env);
        environment::overlay(&mut env, &work.cell.details.env);
        let argv = self.template.expand(&self.variables)?;
        Ok(Step { argv, env, dir: self.dir.to_owned(), timeout, heartbeat: None })
    }

    /// The program is an input whether or not it is listed. One in an image has no file here, and
    /// is covered by the image's id.
    fn program_identity(&self, cache: &Cache, program: &str) -> Option<String> {
        let search_path = env::var_os("PATH").filter(|_| self.container.image.is_none());
        let folders = match program.contains('/') {
            true => vec![self.dir.to_owned()],
            false => env::split_paths(&search_path?).collect(),
        };
        let file = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file())?;
        cache.tree_digest(&file).ok()
    }

    fn releases(&self) -> impl Iterator<Item = &Installed> {
        let rocm = self.rocm.iter().map(|rocm| &rocm.installed);
        rocm.chain(self.llvm.iter().chain(&self.lld).map(|llvm| &llvm.installed))
    }

    fn find_container(&self, work: &Work) -> Result<ContainerSpec> {
        let releases: Vec<_> = self.releases().collect();
        if work.kernel.on_host {
            for release in releases {
                let (version, prefix) = (&release.record.version, release.prefix.display());
                ensure!(
                    release.is_on_host(),
                    "the kernel's commands run on the host, but {prefix} ({version}) is in an image"
                );
            }
            return Ok(ContainerSpec::default());
        }
        let mut container = match work.own_image()? {
            Some(image) if releases.is_empty() => image.container.clone(),
            _ => work.context.releases.shared_container(&releases)?,
        };
        let named = mounts::named_by(&self.template.plain_words(), self.dir);
        container.mounts.extend(mounts::of_kernel(work.kernel, named));
        container.mounts.extend(self.device_libs.iter().map(|libs| libs.dir.clone()));
        Ok(container)
    }

    fn name_paths(&mut self, work: &Work) {
        let paths = [
            ("rocm_path", self.rocm.as_ref().map(|rocm| rocm.installed.prefix.clone())),
            ("llvm_path", self.llvm.as_ref().map(|llvm| llvm.installed.prefix.clone())),
            ("lld_path", self.lld.as_ref().map(|lld| lld.installed.prefix.clone())),
            ("device_libs_path", self.device_libs.as_ref().map(|libs| libs.dir.clone())),
            ("setup_dir", work.setup_dir.clone()),
        ];
        for (variable, path) in paths {
            path.inspect(|path| self.set(variable, path));
        }
    }

    /// The cell's lld gets a folder to itself, since its release may have another `clang` too.
    fn linker_dir(&self, context: &RunContext) -> Result<Option<PathBuf>> {
        let Some(lld) = &self.lld else { return Ok(None) };
        let linker = lld.tool(Tool::Lld)?;
        let dir = context.run_folder(&digest::key(&linker))?;
        match symlink(linker, dir.join(Tool::Lld.name())) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(Some(dir)),
        }
    }

    fn library_dirs(&self) -> Vec<PathBuf> {
        let runtime = self.rocm.iter().filter_map(|rocm| Some(rocm.runtime.parent()?.to_owned()));
        let declared = self.releases().flat_map(|release| release.library_dirs.iter().cloned());
        let llvm = self.llvm.iter().map(|llvm| llvm.installed.prefix.join("lib"));
        runtime.chain(declared).chain(llvm).collect()
    }
}

/// A program may use HIP whatever the `loader` axis says, but old releases have none.
fn hip_if_any(releases: &Releases, name: &str) -> Result<Arc<Rocm>> {
    releases.hip(name).or_else(|_| releases.rocm(name))
}

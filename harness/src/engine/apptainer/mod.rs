//! The `apptainer` command line. Apptainer has no daemon, and its images are plain files.

mod local_image;

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::geteuid;

pub use self::local_image::is_local_image;
use super::container::{mount, run_client};
use super::spec::{ContainerSpec, Image};
use super::{EngineKind, EngineSettings};

/// By default Apptainer shares most of the host. These flags take that back, including what a site
/// adds: its folders, and its own ROCm, which would stand in for the release under test.
const ISOLATION: [&str; 11] = [
    "--contain",
    "--cleanenv",
    "--ipc",
    "--no-mount=home,cwd,hostfs,bind-paths",
    "--no-rocm",
    "--no-nv",
    "--no-privs",
    "--no-init",
    "--no-eval",
    "--no-umask",
    "--pwd=/",
];

/// Any flag can also be set by a variable. Only those that start like this are passed on, since
/// they say where Apptainer keeps its files and how it reaches a registry.
const KEPT_SETTINGS: [&str; 7] =
    ["TMPDIR", "CACHEDIR", "CONFIG", "AUTH", "DOCKER_", "NO_HTTPS", "NOHTTPS"];

/// The command-line client of an Apptainer that is known to start.
pub struct Apptainer {
    settings: EngineSettings,
    /// The matrix's folder, to which the path of an image is relative.
    dir: PathBuf,
}

impl Apptainer {
    pub fn connect(settings: EngineSettings, dir: &Path) -> Result<Self> {
        call(Path::new("/"), ["version"]).context("apptainer does not work here")?;
        Ok(Self { settings, dir: dir.to_owned() })
    }

    /// The image in a `.sif` file or a folder that the matrix names.
    pub fn local_image(&self, reference: &str) -> Result<Image> {
        local_image::open(reference, &self.dir.join(reference))
    }

    /// The image in a file that was pulled or built.
    pub fn stored_image(&self, reference: &str, file: &Path) -> Result<Image> {
        local_image::open(reference, file)
    }

    /// Apptainer's own cache is left out, since the store keeps the image and can prune it.
    pub fn pull(&self, reference: &str, dir: &Path, output: &str) -> Result<()> {
        let scheme = if reference.contains("://") { "" } else { "docker://" };
        call(dir, ["pull", "--disable-cache", output, &format!("{scheme}{reference}")])
    }

    /// `source` is a definition file or another image. It and `output` are names in `dir`.
    pub fn build(&self, source: &str, dir: &Path, output: &str) -> Result<()> {
        let extra = self.settings.build_args.iter().map(String::as_str);
        call(dir, ["build"].into_iter().chain(extra).chain([output, source]))
    }

    /// Starts a container whose first process is the probe. When that ends, Linux ends the rest.
    /// `work_dir` holds the container's `/tmp`, which would otherwise be limited to 64 MB.
    pub(super) fn container_command(
        &self,
        container: &ContainerSpec,
        image: &Image,
        store: &Path,
        probe: &Path,
        work_dir: &Path,
        has_terminal: bool,
    ) -> Result<Command> {
        let file = image.file.as_ref().context("the image is not one of Apptainer's")?;
        let mut command = client();
        command.args(["--quiet", "exec"]).args(ISOLATION).arg("--workdir").arg(work_dir);
        // A shell must hand the terminal back to its owner, which a new PID namespace would hide.
        command.args((!has_terminal).then_some("--pid"));
        command.args(mounts(container, store)?);
        if !container.network && has_network_namespaces() {
            command.args(["--net", "--network=none"]);
        }
        if file.is_file() && !can_mount_images() {
            command.arg("--unsquash");
        }
        // Apptainer would pass these into every container, and they may hold passwords.
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
                command.env_remove(name);
            }
        }
        command.args(&self.settings.run_args).arg(file).arg(probe);
        Ok(command)
    }
}

/// Apptainer mounts in the order given, so a folder must come before those inside it.
fn mounts(container: &ContainerSpec, store: &Path) -> Result<Vec<String>> {
    let hosts = Some(Path::new("/etc/hosts")).filter(|hosts| container.network && hosts.exists());
    let read_only = container.mounts.iter().map(AsRef::as_ref).chain([store]).chain(hosts);
    // Apptainer cannot give a device another name.
    let devices = container.gpu.iter().flat_map(|gpu| &gpu.nodes).map(|(_, inside)| inside);
    let writable = container.writable.iter().chain(devices).map(|path| (path.as_path(), ""));
    let options: BTreeMap<_, _> = read_only.map(|path| (path, ",ro")).chain(writable).collect();
    options.into_iter().map(|(path, options)| mount(path, options)).collect()
}

/// Many clusters turn them off, and a container then has the host's network.
fn has_network_namespaces() -> bool {
    !fs::read_to_string("/proc/sys/user/max_net_namespaces").is_ok_and(|limit| limit.trim() == "0")
}

/// An ordinary user mounts a `.sif` file through FUSE.
fn can_mount_images() -> bool {
    geteuid().is_root() || File::options().read(true).write(true).open("/dev/fuse").is_ok()
}

fn call<'a>(dir: &Path, args: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut command = client();
    command.current_dir(dir);
    run_client(EngineKind::Apptainer, command, args).map(drop)
}

fn client() -> Command {
    let mut command = Command::new(EngineKind::Apptainer.to_string());
    for (name, _) in env::vars_os() {
        if changes_containers(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    command
}

fn changes_containers(variable: &str) -> bool {
    let rest = ["APPTAINER", "SINGULARITY"].iter().find_map(|name| variable.strip_prefix(name));
    let is_kept = |setting: &str| KEPT_SETTINGS.iter().any(|kept| setting.starts_with(kept));
    rest.is_some_and(|rest| !rest.strip_prefix('_').is_some_and(is_kept))
}

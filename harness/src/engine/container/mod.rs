//! The `docker` and `podman` command lines.

mod call;

use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail};
use rustix::process::{getegid, geteuid, getgroups};
use serde_json::Value;
use xshell::{Shell, cmd};

use self::call::call;
pub(super) use self::call::run_client;
use super::spec::{ContainerSpec, GpuAccess, Image};
use super::{ContainerCommands, EngineKind, EngineSettings};

/// Every container of ours has this label.
const LABEL: &str = "rocmatrix";

/// The command-line client of a Docker or Podman that is known to work.
pub struct ContainerClient {
    pub kind: EngineKind,
    pub rootless: bool,
    /// Whether a rootless container can keep the user's groups, which only a local crun allows.
    pub keeps_groups: bool,
    settings: EngineSettings,
}

impl ContainerClient {
    pub fn connect(kind: EngineKind, settings: EngineSettings) -> Result<Self> {
        let ask = || -> Result<Value> {
            let info: Value = serde_json::from_str(&call(kind, ["info", "--format={{json .}}"])?)?;
            // Without its daemon, Docker 20 still exits 0.
            if let Some(error) = info["ServerErrors"][0].as_str() {
                bail!("{error}");
            }
            Ok(info)
        };
        let info = ask().with_context(|| format!("{kind} does not work here"))?;
        let rootless = info["host"]["security"]["rootless"] == true
            || info["SecurityOptions"].to_string().contains("name=rootless");
        let keeps_groups =
            info["host"]["ociRuntime"]["name"] == "crun" && info["host"]["serviceIsRemote"] != true;
        Ok(Self { kind, rootless, keeps_groups, settings })
    }

    pub fn has_run_args(&self) -> bool {
        !self.settings.run_args.is_empty()
    }

    pub fn drops_groups(&self) -> bool {
        self.rootless && !self.keeps_groups
    }

    /// Runs the client and returns its stdout.
    pub fn call<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<String> {
        call(self.kind, args)
    }

    pub fn find_image(&self, reference: &str) -> Option<Image> {
        let id = self.call(["image", "inspect", "--format={{.Id}}", "--", reference]).ok()?;
        let id = format!("sha256:{}", id.trim().trim_start_matches("sha256:"));
        Some(Image { reference: reference.to_owned(), id, file: None })
    }

    pub fn pull(&self, reference: &str) -> Result<Image> {
        self.call(["pull", "--", reference])?;
        self.find_image(reference).with_context(|| format!("{reference} was pulled but is gone"))
    }

    /// `context` is a folder with a `Containerfile`.
    pub fn build_image(&self, tag: &str, context: &Path) -> Result<Image> {
        let context = context.to_str().context("the store's path is not UTF-8")?;
        let file = format!("{context}/Containerfile");
        let extra = self.settings.build_args.iter().map(String::as_str);
        // On the host's network, the build can use the host's VPN or local proxy to reach a mirror.
        let build = ["build", "--force-rm", "--network=host", "--tag", tag, "--file", &file];
        self.call(build.into_iter().chain(extra).chain([context]))?;
        self.find_image(tag).with_context(|| format!("{tag} was built but is gone"))
    }

    pub(super) fn container_commands(
        &self,
        container: &ContainerSpec,
        image: &Image,
        store: &Path,
        probe: &Path,
        has_terminal: bool,
    ) -> Result<ContainerCommands> {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let serial = STARTED.fetch_add(1, Ordering::Relaxed);
        // Harnesses that are themselves in containers can share a daemon and a process id.
        let moment = jiff::Timestamp::now().subsec_nanosecond();
        let name = format!("{LABEL}-{}-{moment:x}-{serial}", process::id());

        let read_only = container.mounts.iter().map(AsRef::as_ref).chain([store]);
        let mounts = read_only
            .filter(|path| !container.writable.contains(*path))
            .map(|path| mount(path, ",readonly"))
            .chain(container.writable.iter().map(|path| mount(path, "")))
            .collect::<Result<Vec<_>>>()?;
        let network = if container.network { "host" } else { "none" };
        // A rootless engine maps the container's root to the user.
        let user = if self.rootless {
            "0:0".to_owned()
        } else {
            format!("{}:{}", geteuid().as_raw(), getegid().as_raw())
        };
        // Shared files are often readable only through one of the user's other groups.
        let groups = if self.rootless { Vec::new() } else { getgroups()? };
        let groups = groups.iter().map(|group| format!("--group-add={}", group.as_raw()));
        let gpu = container.gpu.as_ref().map(|gpu| self.gpu_args(gpu)).unwrap_or_default();
        let terminal = has_terminal.then_some("--tty");
        let program = self.kind.to_string();
        let extra = &self.settings.run_args;
        let id = &image.id;

        // Without `label=disable`, SELinux denies access to the mounts and the device nodes.
        let shell = Shell::new()?;
        let start = cmd!(
            shell,
            "{program} run --rm --interactive --log-driver=none --name={name} --label={LABEL}
             --network={network} --user={user} --cap-drop=ALL --security-opt=no-new-privileges
             --security-opt=label=disable {groups...} {mounts...} {gpu...} {extra...}
             {terminal...} --entrypoint={probe} {id}"
        );
        let remove = cmd!(shell, "{program} rm --force {name}");
        Ok(ContainerCommands { start: start.into(), remove: Some(remove.into()), work_dir: None })
    }

    fn gpu_args(&self, gpu: &GpuAccess) -> Vec<String> {
        let nodes = gpu.nodes.iter().map(|(outside, inside)| {
            format!("--device={}:{}", outside.display(), inside.display())
        });
        let groups = if !self.rootless {
            gpu.groups.iter().map(|group| format!("--group-add={group}")).collect()
        } else if self.keeps_groups {
            // The host's group numbers mean nothing in a user namespace.
            vec!["--group-add=keep-groups".to_owned()]
        } else {
            Vec::new()
        };
        nodes.chain(groups).collect()
    }
}

/// Every engine reads the option as CSV, so quoting lets a path hold any character.
pub(super) fn mount(path: &Path, options: &str) -> Result<String> {
    let path = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    let path = path.replace('"', "\"\"");
    Ok(format!("--mount=type=bind,\"source={path}\",\"target={path}\"{options}"))
}

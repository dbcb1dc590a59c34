//! Running programs with a release that brings its own glibc.
//!
//! A glibc works only with its own loader. Our probe is one process, so it is simply started
//! through that loader. A user's command may start any other program, and each of those asks for
//! the machine's loader by its path.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Error, Result, anyhow, ensure};
use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::ProcessSpec;
use xshell::{Cmd, Shell, cmd};

use crate::axis::version::Version;

pub const LOADER: &str = "ld-linux-x86-64.so.2";
/// The script that runs a command with the release's loader in place of the machine's.
pub const LAUNCHER: &str = "with-this-glibc";
const LAUNCHER_SCRIPT: &str = include_str!("with_this_glibc.sh");
/// The launcher's own programs must not see the command's library path, so it travels in here.
const COMMANDS_LIBRARY_PATH: &str = "ROCMATRIX_LIBRARY_PATH";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// Exits with 0 if the machine's loader can use every library in the folder `$1`.
const LIBRARIES_FIT: &str = r#"
    cd "$1" || exit
    set -- *.so.*
    case $(LD_LIBRARY_PATH=. LD_PRELOAD=$* /lib64/ld-linux-x86-64.so.2 --list /bin/sh 2>&1) in
    *"version \`GLIBC_"*) exit 1 ;;
    esac
"#;
/// Does what the launcher does, but leaves the machine's loader in its place.
const NAMESPACES_WORK: &str = r#"
    loader=/lib64/ld-linux-x86-64.so.2
    unshare --user --map-current-user --keep-caps --mount mount --bind $loader $loader
"#;

#[derive(Debug)]
pub struct OwnGlibc {
    pub version: Version,
    /// The folder with the loader and glibc's libraries.
    pub dir: PathBuf,
    /// The folder with the release's other libraries.
    pub library_dir: PathBuf,
    /// The error is the message with which the launcher failed.
    support: OnceLock<Result<CommandSupport, String>>,
}

/// How this machine can give the release's libraries to a user's command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum CommandSupport {
    /// The machine's glibc is new enough for them.
    MachinesGlibc,
    Namespace,
}

impl OwnGlibc {
    pub fn new(version: Version, dir: PathBuf, library_dir: PathBuf) -> Self {
        Self { version, dir, library_dir, support: OnceLock::new() }
    }

    pub fn loader(&self) -> PathBuf {
        self.dir.join(LOADER)
    }

    pub(super) fn write_launcher(&self) -> Result<()> {
        let launcher = self.dir.join(LAUNCHER);
        fs::write(&launcher, LAUNCHER_SCRIPT)?;
        Ok(fs::set_permissions(launcher, Permissions::from_mode(0o755))?)
    }

    /// Makes the step start its program through this loader, which needs no privilege.
    pub fn apply_to_probe(&self, step: &mut ProcessSpec) {
        let library_path = self.take_library_path(step);
        step.argv.splice(..0, [text(&self.loader()), "--library-path".into(), library_path]);
    }

    /// Lets the command, and all that it starts, load the release's libraries. Fails if the machine
    /// allows no way to do that.
    pub fn apply_to_command(&self, step: &mut ProcessSpec) -> Result<()> {
        if self.support()? == CommandSupport::Namespace {
            let library_path = self.take_library_path(step);
            step.env.insert(COMMANDS_LIBRARY_PATH.into(), library_path);
            step.argv.insert(0, text(&self.dir.join(LAUNCHER)));
        }
        Ok(())
    }

    /// Says beforehand whether that will fail. Until the release is installed, all that is known
    /// of its libraries is the glibc that they were built for, and they may do with an older one.
    pub fn check_commands(&self) -> Result<()> {
        if self.dir.is_dir() {
            return self.support().map(drop);
        }
        let shell = Shell::new()?;
        let machines = cmd!(shell, "getconf GNU_LIBC_VERSION").quiet().read()?;
        if machines.trim_start_matches("glibc ").parse::<Version>()? >= self.version {
            return Ok(());
        }
        let trial = try_command(cmd!(shell, "/bin/sh -c {NAMESPACES_WORK}"));
        trial.map_err(|reason| self.lacks_namespace("is likely to be", &reason.to_string()))
    }

    fn support(&self) -> Result<CommandSupport> {
        let found = self.support.get_or_init(|| self.find_support().map_err(|it| it.to_string()));
        found.clone().map_err(|reason| self.lacks_namespace("is", &reason))
    }

    fn lacks_namespace(&self, is: &str, reason: &str) -> Error {
        anyhow!(
            "the release was built for glibc {}, and this machine's {is} too old for it; \
             your own commands then need a user namespace, which cannot be had here \
             ({reason}); use a container engine, or a release from conda-forge",
            self.version
        )
    }

    /// Returns the step's library path with glibc in front. The step keeps only the folders of
    /// libraries that it preloads by name, since every program that it starts looks for those.
    fn take_library_path(&self, step: &mut ProcessSpec) -> String {
        let rest = step.env.remove(LIBRARY_PATH).unwrap_or_else(|| text(&self.library_dir));
        let preloaded = step.env.get("LD_PRELOAD").map(String::as_str).unwrap_or_default();
        let names = preloaded.split(':').filter(|name| !name.contains('/')).collect_vec();
        let has_one = |dir: &&str| names.iter().any(|name| Path::new(dir).join(name).is_file());
        let kept = rest.split(':').filter(has_one).join(":");
        if !kept.is_empty() {
            step.env.insert(LIBRARY_PATH.into(), kept);
        }
        format!("{}:{rest}", self.dir.display())
    }

    fn find_support(&self) -> Result<CommandSupport> {
        let shell = Shell::new()?;
        let (library_dir, launcher) = (&self.library_dir, self.dir.join(LAUNCHER));
        if try_command(cmd!(shell, "/bin/sh -c {LIBRARIES_FIT} sh {library_dir}")).is_ok() {
            return Ok(CommandSupport::MachinesGlibc);
        }
        let trial = cmd!(shell, "{launcher} /bin/sh -c :").env(COMMANDS_LIBRARY_PATH, &self.dir);
        try_command(trial).map(|()| CommandSupport::Namespace)
    }
}

/// Runs the command in silence. If it fails, the error is the first line of its complaint.
fn try_command(command: Cmd) -> Result<()> {
    let output = command.quiet().ignore_status().output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.lines().next().unwrap_or_default());
    Ok(())
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

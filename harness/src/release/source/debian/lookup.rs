//! Asking this machine's apt which packages a release consists of today.
//!
//! apt works in a folder of its own, and installs nothing. It reads the machine's configuration, so
//! signatures and dates are checked as they are for the machine's own packages.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::DebianPart;
use super::archive::Address;
use super::pins::{GLIBC_PACKAGE, Pin, Pins};
use crate::store::Store;
use crate::util::memo::ResultMemo;
use crate::util::progress;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Its loader lacks `--argv0`, which clang's wrapper needs. So its trees get the next suite's glibc.
const SUITE_WITH_OLD_LOADER: &str = "bullseye";
const NEXT_SUITE: &str = "bookworm";

/// The machine's hooks and preferences are about its own packages, so they are left out.
const CONFIGURATION: &str = r#"
Dir::Etc::SourceList "FOLDER/sources.list";
Dir::Etc::SourceParts "FOLDER/empty";
Dir::Etc::Preferences "FOLDER/status";
Dir::Etc::PreferencesParts "FOLDER/empty";
Dir::State::Lists "FOLDER/lists";
Dir::State::status "FOLDER/status";
Dir::State::extended_states "FOLDER/extended_states";
Dir::Cache "FOLDER/cache";
Debug::NoLocking "true";
APT::Update::Error-Mode "any";
Acquire::ForceHash "SHA256";
Acquire::Languages "none";
#clear APT::Default-Release;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
"#;

/// How the names of libraries start that only Debian's gcc, binutils and interpreters use.
const UNUSED_LIBRARIES: &[&str] = &[
    "lib32",
    "libasan",
    "libbinutils",
    "libc-",
    "libc6-",
    "libctf",
    "libgprofng",
    "libhwasan",
    "libitm",
    "liblsan",
    "libobjc",
    "libperl",
    "libpython",
    "libquadmath",
    "libsframe",
    "libtsan",
    "libubsan",
];

/// Fails unless this machine can look releases up. This starts no process.
pub fn check_machine() -> Result<()> {
    ensure!(
        which::which("apt-get").is_ok() && Path::new(KEYRING).exists(),
        "looking it up needs apt-get and the package debian-archive-keyring; \
         run `rocmatrix fetch` on a machine that has them, and use its matrix.lock here"
    );
    Ok(())
}

/// The lookups of one run. The index of each suite is downloaded once.
pub struct Lookup {
    store: Store,
    folders: ResultMemo<Vec<String>, Arc<TempDir>>,
}

impl Lookup {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), folders: ResultMemo::new() }
    }

    pub fn pins(&self, part: &DebianPart, mirror: &Address) -> Result<Pins> {
        check_machine()?;
        progress::note(format_args!("Looking up {part} on {mirror}"));
        let mut pins = self.closure(&part.suites, &part.packages, mirror)?;
        if part.suites == [SUITE_WITH_OLD_LOADER] {
            let is_glibc = |pin: &Pin| pin.name == GLIBC_PACKAGE;
            let newer = self.closure(&[NEXT_SUITE.into()], &[GLIBC_PACKAGE.into()], mirror)?;
            pins.retain(|pin| !is_glibc(pin));
            pins.extend(newer.into_iter().filter(is_glibc));
        }
        Ok(pins)
    }

    /// The packages, and those of their dependencies that a tree needs.
    fn closure(&self, suites: &[String], packages: &[String], mirror: &Address) -> Result<Pins> {
        let folder = self.folders.get(suites.to_vec(), || self.index(suites, mirror))?;
        let suite = suites.last().context("the release names no suite")?;
        let mut args = vec!["install", "--print-uris", "--no-install-recommends", "-t", suite];
        args.extend(packages.iter().map(String::as_str));
        let listing = apt_get(folder.path(), &args, mirror)?;
        let files = listing.lines().filter(|line| line.starts_with('\''));
        let pins: Pins = files.map(parse_line).try_collect()?;
        Ok(pins.into_iter().filter(|pin| packages.contains(&pin.name) || is_used(pin)).collect())
    }

    fn index(&self, suites: &[String], mirror: &Address) -> Result<Arc<TempDir>> {
        let folder = self.store.scratch()?;
        // The list of sources may hold the mirror's password.
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        let shell = Shell::new()?;
        shell.change_dir(folder.path());
        for dir in ["empty", "lists/partial", "cache/archives/partial"] {
            shell.create_dir(dir)?;
        }
        let address = mirror.with_credentials();
        let source =
            |suite| format!("deb [arch=amd64 signed-by={KEYRING}] {address} {suite} main\n");
        shell.write_file("sources.list", suites.iter().map(source).join(""))?;
        shell.write_file("status", "")?;
        let path = folder.path().to_string_lossy();
        shell.write_file("apt.conf", CONFIGURATION.replace("FOLDER", &path))?;
        apt_get(folder.path(), &["update"], mirror)?;
        Ok(Arc::new(folder))
    }
}

fn apt_get(folder: &Path, args: &[&str], mirror: &Address) -> Result<String> {
    let shell = Shell::new()?;
    let configuration = folder.join("apt.conf");
    let apt_get = cmd!(shell, "apt-get -qq -c {configuration} {args...}").env("LC_ALL", "C");
    let output = apt_get.quiet().ignore_status().output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!("apt-get {} failed: {}", args[0], mirror.redact(complaint.trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Reads `'ADDRESS/SOURCE/FILE' NAME_VERSION_ARCHITECTURE.deb SIZE SHA256:DIGEST`.
fn parse_line(line: &str) -> Result<Pin> {
    let fields = || {
        let (address, file, size, digest) = line.split(' ').collect_tuple()?;
        let source = address.rsplit('/').nth(1)?.replace("%2b", "+");
        let file = file.strip_suffix(".deb")?.replace("%3a", ":");
        Some(format!("{source}/{file} {size} {}", digest.strip_prefix("SHA256:")?))
    };
    fields().context("apt-get listed a package without its SHA-256")?.try_into()
}

/// A tree holds the release and its shared libraries. C and C++ headers and the linker for host
/// code are the machine's, as they are for a conda release.
fn is_used(pin: &Pin) -> bool {
    let name = &pin.name;
    let is_library = (name.starts_with("lib") || name == "zlib1g") && !name.ends_with("-dev");
    pin.is_the_releases_own()
        || (is_library && !UNUSED_LIBRARIES.iter().any(|start| name.starts_with(start)))
}

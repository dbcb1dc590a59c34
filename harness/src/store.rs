//! The folder where releases, builds and the guests are kept between runs.
//!
//! Any number of runs may share it. An entry appears by a rename, so it is whole or absent, and
//! file locks, which die with their process, tell `cache` what is in use.

use std::env;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tempfile::TempDir;

use crate::util::{assets, digest, files, locks};

const HOME_VARIABLE: &str = "ROCMATRIX_HOME";
const LOCKS: &str = "locks";
/// Every process that has the store open shares this lock.
const OPEN_LOCK: &str = "store";
/// In place of the name of an entry, holds all entries of an area.
pub const ALL_ENTRIES: &str = "all";

/// A folder of the store. Each holds entries that can be removed one by one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Area {
    /// conda prefixes.
    Releases,
    /// Device libraries taken out of comgr or out of an image, and hipRTC's header.
    DeviceLibs,
    /// The recipe of each image that was built.
    Images,
    /// Unpacked conda packages, which the prefixes link to.
    Packages,
    /// The conda channel's index.
    Index,
    Builds,
    /// The shipped kernels and the guests.
    Unpacked,
    Scratch,
}

impl Area {
    pub const ALL: [Self; 8] = [
        Self::Releases,
        Self::DeviceLibs,
        Self::Images,
        Self::Packages,
        Self::Index,
        Self::Builds,
        Self::Unpacked,
        Self::Scratch,
    ];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Releases => "releases",
            Self::DeviceLibs => "device-libs",
            Self::Images => "images",
            Self::Packages => "packages",
            Self::Index => "index",
            Self::Builds => "builds",
            Self::Unpacked => "unpacked",
            Self::Scratch => "scratch",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Store(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    root: PathBuf,
    open: File,
    /// The locks of the entries in use.
    held: Mutex<Vec<File>>,
    assets: OnceLock<PathBuf>,
    probe: OnceLock<PathBuf>,
    vgpu: OnceLock<PathBuf>,
}

impl Store {
    /// Opens `$ROCMATRIX_HOME`, or else `rocmatrix` in the user's cache folder.
    pub fn open() -> Result<Self> {
        let root = match env::var_os(HOME_VARIABLE).filter(|home| !home.is_empty()) {
            Some(home) => PathBuf::from(home),
            None => dirs::cache_dir()
                .with_context(|| format!("this user has no cache folder; set {HOME_VARIABLE}"))?
                .join("rocmatrix"),
        };
        Self::at(&root).with_context(|| {
            format!("cannot use {} as the store; set {HOME_VARIABLE} to move it", root.display())
        })
    }

    pub fn at(root: &Path) -> Result<Self> {
        refuse_foreign_folders(root)?;
        let open = locks::open(&root.join(LOCKS).join(OPEN_LOCK))?;
        share(&open)?;
        fs::create_dir_all(root.join(Area::Scratch.folder()))?;
        Ok(Self(Arc::new(Shared {
            // Containers see the store at this path, and conda prefixes have it written into them.
            root: root.canonicalize()?,
            open,
            held: Mutex::default(),
            assets: OnceLock::new(),
            probe: OnceLock::new(),
            vgpu: OnceLock::new(),
        })))
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    pub fn area(&self, area: Area) -> PathBuf {
        self.root().join(area.folder())
    }

    /// The build cache: one folder per key, whose modification time is its last use.
    pub fn builds(&self) -> PathBuf {
        self.area(Area::Builds)
    }

    pub fn locks(&self) -> PathBuf {
        self.root().join(LOCKS)
    }

    /// A temporary folder on the store's file system, so that it can be renamed into an entry.
    pub fn scratch(&self) -> Result<TempDir> {
        let parent = self.area(Area::Scratch);
        tempfile::Builder::new()
            .prefix("")
            .rand_bytes(10)
            .permissions(Permissions::from_mode(0o777))
            .tempdir_in(&parent)
            .with_context(|| format!("cannot create a folder in {}", parent.display()))
    }

    /// The shipped kernels, one folder each.
    pub fn assets(&self) -> Result<PathBuf> {
        remember(&self.0.assets, || {
            let kernels: Vec<_> = assets::under("kernels").collect();
            let dir = self.area(Area::Unpacked).join(format!("kernels-{}", digest::key(&kernels)));
            files::create_dir_once(&dir, |draft| {
                let shell = xshell::Shell::new()?;
                kernels
                    .iter()
                    .try_for_each(|(path, text)| Ok(shell.write_file(draft.join(path), text)?))
            })?;
            Ok(dir)
        })
    }

    pub fn probe(&self) -> Result<PathBuf> {
        remember(&self.0.probe, || self.unpack_guest("probe", assets::PROBE))
    }

    pub fn vgpu(&self) -> Result<PathBuf> {
        remember(&self.0.vgpu, || self.unpack_guest("libvgpu.so", assets::VGPU))
    }

    /// Comparing is much cheaper than hashing, and passes over a damaged copy too.
    fn unpack_guest(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let mut copy = 0;
        loop {
            let dir = self.area(Area::Unpacked).join(format!("guest-{}-{copy}", content.len()));
            files::create_dir_once(&dir, |draft| {
                fs::write(draft.join(name), content)?;
                Ok(fs::set_permissions(draft.join(name), Permissions::from_mode(0o755))?)
            })?;
            if fs::read(dir.join(name)).is_ok_and(|found| found == content) {
                return Ok(dir.join(name));
            }
            copy += 1;
        }
    }

    /// The folder of an entry, which `fill` makes if no run has yet. It is given a draft that is
    /// renamed afterwards. The entry cannot be pruned until this process ends.
    pub fn entry(
        &self,
        area: Area,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let dir = self.hold(area, name)?;
        if !dir.is_dir() {
            let _lock = self.lock(name)?;
            if !dir.is_dir() {
                let draft = self.scratch()?;
                fill(draft.path())?;
                fs::create_dir_all(self.area(area))?;
                fs::rename(draft.path(), &dir)
                    .with_context(|| format!("cannot create {}", dir.display()))?;
            }
        }
        // Only pruning by age reads this, and another user's entry cannot be touched.
        let _ = File::open(&dir).and_then(|dir| dir.set_modified(SystemTime::now()));
        Ok(dir)
    }

    /// Keeps an entry, present or future, from being pruned until this process ends.
    pub fn hold(&self, area: Area, name: &str) -> Result<PathBuf> {
        let lock = locks::open(&self.use_lock(area, name))?;
        share(&lock)?;
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner).push(lock);
        Ok(self.area(area).join(name))
    }

    /// Waits until no other thread or process is making `name`. The turn ends with the file.
    pub fn lock(&self, name: &str) -> Result<File> {
        let lock = locks::open(&self.locks().join(format!("making-{name}")))?;
        locks::wait_for(|| lock.try_lock(), &format!("another job to finish making {name}"))?;
        Ok(lock)
    }

    pub fn use_lock(&self, area: Area, name: &str) -> PathBuf {
        self.locks().join(format!("using-{}-{name}", area.folder()))
    }

    /// Keeps other processes from opening the store, unless one has it open already. Then this
    /// one has given up its own share, so only pruning may ask.
    pub fn try_be_alone(&self) -> bool {
        self.0.open.try_lock().is_ok()
    }
}

fn share(lock: &File) -> Result<()> {
    locks::wait_for(|| lock.try_lock_shared(), "the store, which is being pruned")
}

/// Pruning would delete the `images` or `builds` of a user who made their own folder the store.
fn refuse_foreign_folders(root: &Path) -> Result<()> {
    let is_ours = || root.join(LOCKS).join(OPEN_LOCK).exists();
    if is_ours() {
        return Ok(());
    }
    match Area::ALL.into_iter().map(Area::folder).find(|folder| root.join(folder).exists()) {
        // A run that started at the same moment makes the lock before any folder.
        Some(folder) if !is_ours() => bail!("it has a folder `{folder}` that is not rocmatrix's"),
        _ => Ok(()),
    }
}

fn remember(cell: &OnceLock<PathBuf>, make: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    if let Some(path) = cell.get() {
        return Ok(path.clone());
    }
    let path = make()?;
    Ok(cell.get_or_init(|| path).clone())
}

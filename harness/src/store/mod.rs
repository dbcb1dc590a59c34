//! The folder where releases, builds and the guests are kept between runs.
//!
//! Any number of runs may share it. An entry appears by a rename, so it is whole or absent, and
//! file locks, which die with their process, tell `cache` what is in use.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};
use std::{env, thread};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{assets, files, interrupt, progress};

const HOME_VARIABLE: &str = "ROCMATRIX_HOME";
/// Every process that has the store open shares this lock.
const OPEN_LOCK: &str = "store";
const LOCK_RETRY: Duration = Duration::from_millis(50);

/// A folder of the store. Each holds entries that can be removed one by one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    /// conda prefixes.
    Releases,
    /// Device libraries taken out of comgr or out of an image.
    DeviceLibs,
    /// What is known of each image that was built or looked into.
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
    /// The locks that last as long as the store is open.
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
        fs::create_dir_all(root.join(Area::Scratch.folder()))?;
        let store = Self(Arc::new(Shared {
            // Containers see the store at this path, and conda prefixes have it written into them.
            root: root.canonicalize()?,
            held: Mutex::default(),
            assets: OnceLock::new(),
            probe: OnceLock::new(),
            vgpu: OnceLock::new(),
        }));
        store.share(&store.locks().join(OPEN_LOCK))?;
        Ok(store)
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
        self.root().join("locks")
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
            let dir = self.area(Area::Unpacked).join(format!("kernels-{}", files::key(&kernels)));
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
            let _turn = self.take_turn(name)?;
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
        self.share(&self.use_lock(area, name))?;
        Ok(self.area(area).join(name))
    }

    /// Waits until no other thread or process is making `name`. The turn ends with the file.
    pub fn take_turn(&self, name: &str) -> Result<File> {
        let lock = files::lock_file(&self.locks().join(format!("making-{name}")))?;
        wait_for(|| lock.try_lock(), &format!("{name}, which is being installed"))?;
        Ok(lock)
    }

    fn use_lock(&self, area: Area, name: &str) -> PathBuf {
        self.locks().join(format!("using-{}-{name}", area.folder()))
    }

    fn share(&self, path: &Path) -> Result<()> {
        let lock = files::lock_file(path)?;
        wait_for(|| lock.try_lock_shared(), "the store, which is being pruned")?;
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner).push(lock);
        Ok(())
    }
}

/// Polls, because a blocking lock would not notice Ctrl-C.
fn wait_for(try_lock: impl Fn() -> Result<(), TryLockError>, what: &str) -> Result<()> {
    const PATIENCE: u32 = 40;
    let mut attempts = 0;
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => interrupt::check()?,
            Err(TryLockError::Error(error)) => {
                return Err(error).context("the store's file system does not support locks");
            }
        }
        attempts += 1;
        if attempts == PATIENCE {
            progress::note(format_args!("Waiting for {what}"));
        }
        thread::sleep(LOCK_RETRY);
    }
}

fn remember(cell: &OnceLock<PathBuf>, make: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    if let Some(path) = cell.get() {
        return Ok(path.clone());
    }
    let path = make()?;
    Ok(cell.get_or_init(|| path).clone())
}

//! The folder where releases, builds and the guests are kept between runs.
//!
//! Any number of runs may share it. An entry appears by a rename, so it is whole or absent. A run
//! holds a file lock on each entry that it uses, so that `cache prune` leaves that entry alone.
//! Each entry has the digests of its files, so that later damage to them can be found.

mod area;
mod damage;
pub mod manifest;
mod unpack;

use std::collections::HashMap;
use std::env;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use strum::VariantArray;
use tempfile::TempDir;

pub use self::area::Area;
use self::damage::Repairs;
use self::manifest::Manifest;
use crate::util::locks;
use crate::util::memo::Memo;

const HOME_VARIABLE: &str = "ROCMATRIX_HOME";
const LOCKS: &str = "locks";
/// Every process that has the store open shares this lock.
const OPEN_LOCK: &str = "store";
/// Given to [`Store::hold`] in place of a name, this holds all entries of the area.
pub const ALL_ENTRIES: &str = "all";
/// The file in an entry of the build cache that says how its step ended.
pub const BUILD_RECORD: &str = "record.json";

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    root: PathBuf,
    open_lock: File,
    /// The locks of the entries in use.
    held: Mutex<HashMap<PathBuf, File>>,
    /// What this process has unpacked or found whole so far, by name.
    unpacked: Memo<String, PathBuf>,
    repairs: Repairs,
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
        let open_lock = locks::open(&root.join(LOCKS).join(OPEN_LOCK))?;
        lock_shared(&open_lock)?;
        fs::create_dir_all(root.join(Area::Scratch.folder()))?;
        Ok(Self(Arc::new(Shared {
            // Containers see the store at this path, and conda prefixes have it written into them.
            root: root.canonicalize()?,
            open_lock,
            held: Mutex::default(),
            unpacked: Memo::new(),
            repairs: Repairs::default(),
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

    /// Returns the folder of an entry. If there is none yet, `fill` writes it into a draft folder,
    /// which is then renamed. The entry cannot be pruned until this process ends.
    pub fn entry(
        &self,
        area: Area,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        self.entry_with_digests(area, name, |draft| fill(draft).map(|()| Manifest::default()))
    }

    /// Like [`Store::entry`], for a `fill` that knows the digests of some files that it wrote.
    pub fn entry_with_digests(
        &self,
        area: Area,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<Manifest>,
    ) -> Result<PathBuf> {
        let dir = self.hold(area, name)?;
        if !self.has(&dir) {
            let _lock = self.lock(name)?;
            if !self.has(&dir) {
                self.replace_entry(&dir, fill)?;
            }
        }
        // This fails on another user's entry, which is harmless: only pruning reads the time.
        let _ = File::open(&dir).and_then(|dir| dir.set_modified(SystemTime::now()));
        Ok(dir)
    }

    /// The entry that a path lies in, or `None` for a path outside the store.
    pub fn entry_of(&self, path: &Path) -> Option<PathBuf> {
        let mut parts = path.strip_prefix(self.root()).ok()?.iter();
        Some(self.root().join(parts.next()?).join(parts.next()?))
    }

    /// Takes an entry away in one step, so that an interruption cannot leave half of it under its
    /// name. Dropping the result deletes the files.
    pub fn move_to_trash(&self, entry: &Path) -> Result<TempDir> {
        let trash = self.scratch()?;
        fs::rename(entry, trash.path().join("entry"))?;
        Ok(trash)
    }

    /// Keeps an entry, present or future, from being pruned until this process ends.
    pub fn hold(&self, area: Area, name: &str) -> Result<PathBuf> {
        let lock = locks::open(&self.use_lock(area, name))?;
        lock_shared(&lock)?;
        let dir = self.area(area).join(name);
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner).insert(dir.clone(), lock);
        Ok(dir)
    }

    /// Waits until no other thread or process is making `name`. Dropping the file unlocks it.
    pub fn lock(&self, name: &str) -> Result<File> {
        let lock = locks::open(&self.locks().join(format!("making-{name}")))?;
        locks::wait_for(|| lock.try_lock(), &format!("another job to finish making {name}"))?;
        Ok(lock)
    }

    /// The file that [`Store::hold`] locks.
    pub fn use_lock(&self, area: Area, name: &str) -> PathBuf {
        self.locks().join(format!("using-{}-{name}", area.folder()))
    }

    /// Keeps other processes from opening the store, and fails if one has it open already. A
    /// failure also gives up the shared lock of this process, so only pruning may call this.
    pub fn try_lock_exclusively(&self) -> bool {
        self.0.open_lock.try_lock().is_ok()
    }
}

fn lock_shared(lock: &File) -> Result<()> {
    locks::wait_for(|| lock.try_lock_shared(), "the store, which is being pruned")
}

/// Pruning would delete the `images` or `builds` of a user who made their own folder the store.
fn refuse_foreign_folders(root: &Path) -> Result<()> {
    // A cleaner of old files may have taken the lock, which is never written to.
    let is_ours = || root.join(LOCKS).join(OPEN_LOCK).exists() || unpack::has_guest(root);
    if is_ours() {
        return Ok(());
    }
    match Area::VARIANTS.iter().map(|area| area.folder()).find(|folder| root.join(folder).exists())
    {
        // Ask again, since a run that started just now may have made the lock and then the folder.
        Some(folder) if !is_ours() => bail!("it has a folder `{folder}` that is not rocmatrix's"),
        _ => Ok(()),
    }
}

//! Chooses the user's files that a container must see, so that a step works there as on the host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::matrix::Kernel;
use crate::util::exit::bad_input;
use crate::util::paths::{outermost, without_dots};

/// An image would break if the host's folders were mounted over these.
const SYSTEM_FOLDERS: [&str; 12] = [
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/lib",
    "/usr/local/bin",
    "/usr/local/lib",
];

/// The kernel's repository or folder, and what lies outside that of its `inputs` and of `named`.
pub fn of_kernel(kernel: &Kernel, named: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let repository = kernel.dir.ancestors().find(|dir| dir.join(".git").exists());
    let project = repository.filter(|dir| can_be_mounted(dir)).unwrap_or(&kernel.dir);
    let mut all = BTreeSet::from([project.to_owned()]);
    for path in kernel.inputs.iter().flatten().cloned().chain(named) {
        let Ok(real) = path.canonicalize() else { continue };
        for path in [without_dots(&path), real] {
            // A script or a source may read the files beside it, so its whole folder is mounted.
            let folder = path.parent().filter(|dir| path.is_file() && can_be_mounted(dir));
            let mount = folder.unwrap_or(&path);
            if mount.is_file() || can_be_mounted(mount) {
                all.insert(mount.to_owned());
            }
        }
    }
    outermost(&all)
}

/// The files that a command names with a relative path, or with one inside the user's home.
pub fn named_by(words: &[&str], dir: &Path) -> Vec<PathBuf> {
    let home = dirs::home_dir();
    let is_users = |path: &&Path| path.is_relative() || home.iter().any(|it| path.starts_with(it));
    let paths = words.iter().map(Path::new).filter(is_users).map(|path| dir.join(path));
    paths.filter(|path| !path.canonicalize().is_ok_and(|real| is_system(&real))).collect()
}

/// Fails if a container could not have this folder as its working folder.
pub fn check_writable(dir: &Path) -> Result<()> {
    if dir.parent().is_none() || dir == Path::new("/usr") || is_system(dir) {
        return Err(bad_input(format_args!(
            "{} would hide the image's own files; change to another folder",
            dir.display()
        )));
    }
    Ok(())
}

/// A top-level folder such as `/tmp` would hide the image's own, so it is never mounted.
fn can_be_mounted(dir: &Path) -> bool {
    dir.components().count() > 2 && !is_system(dir)
}

fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

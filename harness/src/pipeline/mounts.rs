//! Which of the user's files a container must see, for a step to go as it would on the host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::matrix::Kernel;
use crate::util::paths::{outermost, without_dots};

/// An image has its own of these, and would break under ours.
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

/// The kernel's project, and what it names outside that: its `inputs`, and `named`.
pub fn of_kernel(kernel: &Kernel, named: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let repository = kernel.dir.ancestors().find(|dir| dir.join(".git").exists());
    let project = repository.filter(|dir| can_be_covered(dir)).unwrap_or(&kernel.dir);
    let mut all = BTreeSet::from([project.to_owned()]);
    for path in kernel.inputs.iter().flatten().cloned().chain(named) {
        let Ok(real) = path.canonicalize() else { continue };
        for path in [without_dots(&path), real] {
            // A script or a source reaches for the files beside it.
            let folder = path.parent().filter(|dir| path.is_file() && can_be_covered(dir));
            let mount = folder.unwrap_or(&path);
            all.extend((mount.is_file() || can_be_covered(mount)).then(|| mount.to_owned()));
        }
    }
    outermost(&all)
}

/// The files that a command names, by a path from its folder or in the user's home.
pub fn named_by(words: &[&str], dir: &Path) -> Vec<PathBuf> {
    let home = dirs::home_dir();
    let is_users = |path: &&Path| path.is_relative() || home.iter().any(|it| path.starts_with(it));
    let paths = words.iter().map(Path::new).filter(is_users).map(|path| dir.join(path));
    paths.filter(|path| !path.canonicalize().is_ok_and(|real| is_system(&real))).collect()
}

/// A folder at the top, such as `/tmp`, is not the user's to put over the image's.
fn can_be_covered(dir: &Path) -> bool {
    dir.components().count() > 2 && !is_system(dir)
}

fn is_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

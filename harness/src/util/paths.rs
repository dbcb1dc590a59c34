//! Operations on paths that do not look at the file system.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

/// Takes `.` and `..` out, following no link.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

/// The paths that lie inside none of the others.
pub fn outermost(paths: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let is_inside = |path: &PathBuf| path.ancestors().skip(1).any(|above| paths.contains(above));
    paths.iter().filter(|path| !is_inside(path)).cloned().collect()
}

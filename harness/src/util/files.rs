//! Writing files and folders so that a reader sees all of one or none of it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result};

/// Replaces the file in one step, creating its folder. A device or a pipe is simply written to.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(fs::write(path, &content)?);
        }
        let file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(make_parent(path)?)?;
        file.as_file().write_all(content.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Like [`replace`], but keeps a symbolic link and replaces its target. A user may have linked the
/// file to where it is published or shared.
pub fn replace_through_link(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    match path.canonicalize() {
        // The link's target does not exist yet, or is a pipe, so there is nothing to replace.
        Err(_) if path.is_symlink() => {
            fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
        }
        file => replace(file.as_deref().unwrap_or(path), content),
    }
}

pub fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    Ok(parent)
}

/// Whether the path, joined to a folder, names something in it. Links are not looked at.
pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

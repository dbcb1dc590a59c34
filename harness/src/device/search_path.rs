//! Finding a program as a shell would.

use std::env;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

/// Looks a bare name up on the `PATH`. An absolute path stands for itself.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|dir| dir.join(name)).find(|file| is_program(file))?;
    std::path::absolute(found).ok()
}

fn is_program(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok()
}

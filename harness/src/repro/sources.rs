//! Which of the user's files go into a reproducer: those that the kernel names, and no others.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::bytes::Regex;
use walkdir::WalkDir;

use super::trace::TracedCommand;
use crate::matrix::{Kernel, KernelSource};
use crate::util::paths::without_dots;

/// Every branch of an `#if` is followed, which at worst copies a header too many.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^\s*(?:#\s*include|\.include|\.incbin)\s*["<]([^">\n]+)"#)
        .expect("it is ours")
});

pub struct KernelSources {
    /// The deepest folder that holds them all.
    root: PathBuf,
    /// The paths of files and folders are spelled as in the commands.
    pub files: BTreeSet<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
    /// False if a command of the user's may read files that nothing names.
    pub is_complete: bool,
}

impl KernelSources {
    pub fn of(kernel: &Kernel, commands: &[TracedCommand], scratch: &Path) -> Result<Self> {
        let mut files = BTreeSet::new();
        let mut folders = BTreeSet::from([kernel.dir.clone()]);
        if let Some(source) = kernel.source() {
            let (searched, included): (Vec<_>, Vec<_>) =
                source.header_paths().cloned().partition(|path| path.is_dir());
            let compiled = kernel.files();
            folders.extend(searched);
            folders.extend(compiled.iter().filter_map(|file| file.parent().map(Into::into)));
            for file in included.into_iter().chain(compiled.into_iter().cloned()) {
                follow_includes(source, file, &mut files);
            }
        }
        for input in kernel.inputs.iter().flatten() {
            let walk = WalkDir::new(input).follow_links(true).into_iter();
            for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
                let entry = entry?;
                let list = if entry.file_type().is_dir() { &mut folders } else { &mut files };
                list.insert(entry.into_path());
            }
        }
        let users_commands =
            commands.iter().filter(|command| command.is_user_command()).collect_vec();
        let words = users_commands.iter().flat_map(|command| &command.step.argv);
        let named =
            words.filter(|word| Path::new(word).is_relative()).map(|word| kernel.dir.join(word));
        files.extend(named);
        files.retain(|file| file.is_file() && !file.starts_with(scratch));

        let all = folders.iter().chain(&files).map(|path| without_dots(path));
        let root = all.reduce(|root, path| common_ancestor(&root, &path)).unwrap_or_default();
        let is_complete = users_commands.is_empty() || kernel.inputs.is_some();
        Ok(Self { root, files, folders, is_complete })
    }

    /// Where one of the files or folders lies in the copy.
    pub fn relative(&self, path: &Path) -> PathBuf {
        without_dots(path).strip_prefix(&self.root).unwrap_or(Path::new("")).to_owned()
    }
}

fn follow_includes(source: &KernelSource, file: PathBuf, found: &mut BTreeSet<PathBuf>) {
    if found.iter().any(|other| without_dots(other) == without_dots(&file)) {
        return;
    }
    let Ok(text) = fs::read(&file) else { return };
    found.insert(file.clone());
    for include in INCLUDE.captures_iter(&text) {
        let name = String::from_utf8_lossy(&include[1]);
        let search = file.parent().into_iter().chain(source.header_paths().map(PathBuf::as_path));
        if let Some(header) = search.map(|dir| dir.join(&*name)).find(|path| path.is_file()) {
            follow_includes(source, header, found);
        }
    }
}

fn common_ancestor(first: &Path, second: &Path) -> PathBuf {
    first.ancestors().find(|dir| second.starts_with(dir)).unwrap_or(Path::new("/")).to_owned()
}

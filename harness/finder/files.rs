//! The files on disk.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::ProgressBar;
use walkdir::os::unix::MetadataExt;
use walkdir::{DirEntry, WalkDir};

use super::stream::Counted;
use super::{Finder, Found, Location};

struct ListedFile {
    path: PathBuf,
    location: Location,
    size: u64,
}

impl Finder<'_> {
    pub(super) fn read_paths(&mut self, paths: &[&Path], bar: &ProgressBar) {
        let files = self.list(paths);
        bar.set_length(files.iter().map(|file| file.size).sum());
        for ListedFile { path, location, size } in files {
            let end = bar.position() + size;
            self.read_input(location, size, |finder| finder.read_file(&path, bar));
            bar.set_position(end);
        }
    }

    /// Links are followed, since some trees consist of them. What has several names is listed once.
    fn list(&mut self, paths: &[&Path]) -> Vec<ListedFile> {
        let mut seen = HashSet::new();
        let mut is_new = |entry: &DirEntry| {
            entry.metadata().map_or(true, |it| seen.insert((it.dev(), it.ino())))
        };
        let mut files = Vec::new();
        for &root in paths {
            let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
            for entry in walk.into_iter().filter_entry(&mut is_new) {
                match entry {
                    // A pipe is read only if it was named, as it may never give anything.
                    Ok(entry) if entry.file_type().is_file() || is_named_pipe(&entry) => {
                        files.push(ListedFile {
                            location: location(root, entry.path()),
                            size: entry.metadata().map_or(0, |metadata| metadata.len()),
                            path: entry.into_path(),
                        });
                    }
                    Ok(_) => {}
                    Err(error) => self.report_unlisted(root, &error),
                }
            }
        }
        files
    }

    /// A link that leads nowhere, or round in a circle, hides no code.
    fn report_unlisted(&mut self, root: &Path, error: &walkdir::Error) {
        let Some(cause) = error.io_error() else { return };
        let leads_nowhere =
            cause.kind() == ErrorKind::NotFound || cause.raw_os_error() == Some(libc::ELOOP);
        if error.depth() == 0 || !leads_nowhere {
            self.location = location(root, error.path().unwrap_or(root));
            self.report(Found::Problem(cause.to_string()));
        }
    }

    fn read_file(&mut self, path: &Path, bar: &ProgressBar) -> Result<()> {
        let file = File::open(path)?;
        let count = |bytes| {
            bar.inc(bytes);
            Ok(())
        };
        let mut source = self.allowance.meter(Counted { reader: &file, count });
        let mut seekable = Counted { reader: &file, count };
        let can_seek = file.metadata()?.is_file();
        self.read_content(&mut source, can_seek.then_some(&mut seekable)).map(drop)
    }
}

fn is_named_pipe(entry: &DirEntry) -> bool {
    entry.depth() == 0 && !entry.path().is_dir()
}

fn location(root: &Path, file: &Path) -> Location {
    let within = file.strip_prefix(root).ok().filter(|path| !path.as_os_str().is_empty());
    // Collecting the components drops a slash at the end.
    let root: PathBuf = root.components().collect();
    let paths = [root.as_path()].into_iter().chain(within);
    Location(paths.map(|path| path.display().to_string()).collect())
}

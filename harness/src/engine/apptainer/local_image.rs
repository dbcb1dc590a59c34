//! An image that is a `.sif` file or a folder of this machine.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use crate::engine::Image;
use crate::util::digest;

/// Whether the reference is a path, and not a name in a registry.
pub fn is_local_image(reference: &str) -> bool {
    let is_path = ["/", "./", "../"].iter().any(|start| reference.starts_with(start));
    is_path || (reference.ends_with(".sif") && !reference.contains("://"))
}

/// The id is a digest of sizes and times, since hashing an image of ROCm takes a minute.
pub fn open(reference: &str, path: &Path) -> Result<Image> {
    let file =
        path.canonicalize().with_context(|| format!("there is no image {}", path.display()))?;
    let stamp = |entry: DirEntry| {
        let stat = entry.path().symlink_metadata().ok()?;
        let times = [stat.mtime(), stat.mtime_nsec(), stat.ctime(), stat.ctime_nsec()];
        Some((entry.path().to_string_lossy().into_owned(), stat.size(), times))
    };
    let entries = WalkDir::new(&file).sort_by_file_name().into_iter().flatten();
    let id = format!("apptainer:{}", digest::key(&entries.filter_map(stamp).collect_vec()));
    Ok(Image { reference: reference.to_owned(), id, file: Some(file) })
}

//! Putting the files of an unpacked conda package into a prefix.
//!
//! A release needs no scripts, menus or Python entry points. rattler's installer always brings those
//! along, which would slow the first build.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::package::{PathType, PathsEntry, PathsJson};
use serde_json::{Value, json};

use super::placeholder;
use crate::util::{digest, files, interrupt};

/// Links the package into `draft`, which is to be renamed `prefix`, and records it in `conda-meta`.
/// Of two packages that have the same file, the first keeps it.
pub fn link_package(package: &Path, draft: &Path, prefix: &Path) -> Result<()> {
    let mut linked = Vec::new();
    for entry in PathsJson::from_package_directory_with_deprecated_fallback(package)?.paths {
        interrupt::check()?;
        let name = &entry.relative_path;
        ensure!(files::stays_inside(name), "{} leads out of the prefix", name.display());
        let target = draft.join(name);
        if target.symlink_metadata().is_ok() {
            continue;
        }
        let sha256_in_prefix = link_path(&entry, &package.join(name), &target, prefix)
            .with_context(|| format!("cannot write {}", name.display()))?;
        linked.push(json!({
            "_path": name,
            "path_type": entry.path_type,
            "sha256": entry.sha256.map(hex::encode),
            "sha256_in_prefix": sha256_in_prefix,
        }));
    }
    write_record(package, draft, linked)
}

/// Returns the file's new digest, if the prefix was written into it.
fn link_path(
    entry: &PathsEntry,
    source: &Path,
    target: &Path,
    prefix: &Path,
) -> Result<Option<String>> {
    fs::create_dir_all(target.parent().context("it has no folder")?)?;
    match (entry.path_type, &entry.prefix_placeholder) {
        (PathType::Directory, _) => fs::create_dir(target)?,
        (PathType::SoftLink, _) => symlink(fs::read_link(source)?, target)?,
        (PathType::HardLink, Some(placeholder)) => {
            let content = placeholder::replace(fs::read(source)?, placeholder, prefix)?;
            fs::write(target, &content)?;
            fs::set_permissions(target, source.metadata()?.permissions())?;
            return Ok(Some(digest::sha256(content)));
        }
        (PathType::HardLink, None) => {
            // Some file systems have no hard links.
            if entry.no_link || fs::hard_link(source, target).is_err() {
                fs::copy(source, target)?;
            }
        }
    }
    Ok(None)
}

fn write_record(package: &Path, draft: &Path, paths: Vec<Value>) -> Result<()> {
    let index = fs::read(package.join("info/index.json"))?;
    let mut record: serde_json::Map<String, Value> = serde_json::from_slice(&index)?;
    record.insert("paths_data".into(), json!({ "paths_version": 1, "paths": paths }));
    let folder = draft.join("conda-meta");
    fs::create_dir_all(&folder)?;
    let file = folder.join(package.file_name().context("the package has no name")?);
    Ok(fs::write(file.with_added_extension("json"), serde_json::to_vec(&record)?)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::PathBuf;

    use super::*;
    use crate::store::manifest::Manifest;

    /// Each file holds its package's name and a placeholder.
    fn package(root: &Path, name: &str, paths: Value) -> PathBuf {
        let dir = root.join(format!("{name}-1.0-0"));
        let shell = xshell::Shell::new().unwrap();
        let content = format!("{name} /placeholder");
        let mut paths = paths.as_array().unwrap().clone();
        for entry in paths.iter_mut().filter(|entry| entry["path_type"] == "hardlink") {
            let file = dir.join(entry["_path"].as_str().unwrap());
            shell.write_file(&file, &content).unwrap();
            fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
            entry["sha256"] = digest::sha256(&content).into();
        }
        let paths = json!({ "paths_version": 1, "paths": paths });
        shell.write_file(dir.join("info/paths.json"), paths.to_string()).unwrap();
        shell.write_file(dir.join("info/index.json"), "{}").unwrap();
        dir
    }

    #[test]
    fn each_kind_of_path_is_linked_and_recorded() {
        let root = tempfile::tempdir().unwrap();
        let shared = json!({ "_path": "lib/shared", "path_type": "hardlink" });
        let paths = json!([
            shared,
            { "_path": "lib/link", "path_type": "softlink" },
            { "_path": "empty", "path_type": "directory" },
            { "_path": "copied", "path_type": "hardlink", "no_link": true },
            { "_path": "bin/script", "path_type": "hardlink",
              "file_mode": "text", "prefix_placeholder": "/placeholder" },
        ]);
        let first = package(root.path(), "first", paths);
        symlink("shared", first.join("lib/link")).unwrap();
        let second = package(root.path(), "second", json!([shared]));
        let draft = root.path().join("draft");
        for package in [first, second] {
            link_package(&package, &draft, "/final".as_ref()).unwrap();
        }

        let read = |name| fs::read_to_string(draft.join(name)).unwrap();
        let stat = |name| draft.join(name).metadata().unwrap();
        assert_eq!(read("lib/link"), "first /placeholder");
        assert_eq!(read("bin/script"), "first /final");
        assert_eq!(stat("bin/script").mode() & 0o777, 0o755);
        assert_eq!(["lib/shared", "copied", "bin/script"].map(|it| stat(it).nlink()), [2, 1, 1]);
        assert!(stat("empty").is_dir() && stat("conda-meta/second-1.0-0.json").is_file());
        let manifest = Manifest::of_conda_prefix(&draft).unwrap();
        assert_eq!(manifest.first_damage(&draft).unwrap(), None);
        fs::write(draft.join("bin/script"), "").unwrap();
        assert!(manifest.first_damage(&draft).unwrap().is_some());
    }

    #[test]
    fn a_path_cannot_lead_out_of_the_prefix() {
        let root = tempfile::tempdir().unwrap();
        let paths = json!([{ "_path": "lib/../../outside", "path_type": "directory" }]);
        let package = package(root.path(), "odd", paths);
        assert!(link_package(&package, &root.path().join("draft"), "/final".as_ref()).is_err());
        assert!(!root.path().join("outside").exists());
    }
}

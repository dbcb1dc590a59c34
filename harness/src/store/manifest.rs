//! The digests of the files in a folder, which show later whether any of them was damaged.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::util::{digest, files, interrupt};

/// The manifest lies in the folder that it describes, so that one rename publishes both.
pub const MANIFEST: &str = ".rocmatrix-digests.json";

/// What a folder should hold, by the path in it. Files that are added later do no harm.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest(BTreeMap<PathBuf, Expected>);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Expected {
    File(String),
    Program(String),
    /// conda does not record where a link leads.
    Link(Option<String>),
}

/// Why a folder cannot be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("it has no digests to check its files against")]
    NoDigests,
    #[error("{} is missing", .0.display())]
    Missing(PathBuf),
    #[error("{} is damaged", .0.display())]
    Changed(PathBuf),
}

/// Reads every file of the folder, and returns the first damage.
pub fn check(dir: &Path) -> Result<Option<Damage>> {
    match Manifest::read(dir) {
        Ok(manifest) => manifest.first_damage(dir),
        Err(error) => error.downcast().map(Some),
    }
}

impl Manifest {
    /// Describes the folder as it is. A file whose digest is in `known` is not read.
    pub fn of(dir: &Path, mut known: Self) -> Result<Self> {
        let mut manifest = Self::default();
        for found in WalkDir::new(dir) {
            interrupt::check()?;
            let found = found?;
            let (path, name) = (found.path(), found.path().strip_prefix(dir)?);
            if !is_listed(name) {
                continue;
            }
            let expected = if found.path_is_symlink() {
                Expected::Link(fs::read_link(path)?.to_str().map(Into::into))
            } else if found.file_type().is_file() {
                let sha256 = match known.0.remove(name) {
                    Some(Expected::File(sha256)) => sha256,
                    _ => digest::sha256_of_file(path)?,
                };
                if is_program(path) { Expected::Program(sha256) } else { Expected::File(sha256) }
            } else {
                continue;
            };
            manifest.0.insert(name.to_owned(), expected);
        }
        Ok(manifest)
    }

    /// What the records in `conda-meta` say. They are all that a prefix of rocmatrix 0.1.0 has.
    pub fn of_conda_prefix(prefix: &Path) -> Result<Self> {
        let mut manifest = Self::default();
        let records = fs::read_dir(prefix.join("conda-meta")).into_iter().flatten().flatten();
        for record in records.map(|record| Path::new("conda-meta").join(record.file_name())) {
            if record.extension().is_some_and(|extension| extension == "json") {
                let CondaRecord { paths_data } = read_json(prefix, &record)?;
                manifest.0.extend(paths_data.paths.into_iter().filter_map(CondaPath::expected));
            }
        }
        Ok(manifest)
    }

    /// The error is a [`Damage`], unless the machine is at fault.
    pub fn read(dir: &Path) -> Result<Self> {
        if dir.join(MANIFEST).exists() {
            return read_json(dir, MANIFEST.as_ref());
        }
        let manifest = Self::of_conda_prefix(dir)?;
        if manifest.0.is_empty() { Err(Damage::NoDigests.into()) } else { Ok(manifest) }
    }

    /// `dated` becomes its time of modification, which counts as a change to the folder.
    pub fn write(&self, dir: &Path, dated: SystemTime) -> Result<()> {
        let file = dir.join(MANIFEST);
        files::replace(&file, serde_json::to_vec(self)?)?;
        Ok(File::open(file)?.set_modified(dated)?)
    }

    pub fn first_damage(&self, dir: &Path) -> Result<Option<Damage>> {
        self.0.iter().find_map(|(name, it)| it.damage(dir, name).transpose()).transpose()
    }

    /// Stops expecting anything of the files that differ now.
    pub fn without_changed(mut self, dir: &Path) -> Self {
        self.0.retain(|name, expected| !matches!(expected.damage(dir, name), Ok(Some(_))));
        self
    }
}

impl Expected {
    fn damage(&self, dir: &Path, name: &Path) -> Result<Option<Damage>> {
        interrupt::check()?;
        let path = dir.join(name);
        let has_digest = |sha256: &str| Ok(digest::sha256_of_file(&path)? == sha256);
        let is_whole = match self {
            Self::File(sha256) => has_digest(sha256),
            Self::Program(sha256) => has_digest(sha256).map(|same| same && is_program(&path)),
            Self::Link(target) => fs::read_link(&path)
                .map(|found| target.as_ref().is_none_or(|target| found == Path::new(target))),
        };
        match is_whole {
            Ok(is_whole) => Ok((!is_whole).then(|| Damage::Changed(name.into()))),
            Err(error) => damage_behind(error, name).map(Some),
        }
    }
}

fn read_json<T: for<'de> Deserialize<'de>>(dir: &Path, name: &Path) -> Result<T> {
    match fs::read(dir.join(name)) {
        Ok(json) => Ok(serde_json::from_slice(&json).map_err(|_| Damage::Changed(name.into()))?),
        Err(error) => Err(damage_behind(error, name)?.into()),
    }
}

/// Fails if it is this process that has run short, since that says nothing about the file.
fn damage_behind(error: io::Error, name: &Path) -> Result<Damage> {
    match Errno::from_io_error(&error) {
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => {
            Err(error).with_context(|| format!("cannot check {}", name.display()))
        }
        _ if error.kind() == ErrorKind::NotFound => Ok(Damage::Missing(name.into())),
        _ => Ok(Damage::Changed(name.into())),
    }
}

/// Python rewrites its compiled files as it likes, and JSON cannot hold every name.
fn is_listed(name: &Path) -> bool {
    name.to_str().is_some_and(|name| name != MANIFEST && !name.ends_with(".pyc"))
}

pub(super) fn is_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.mode() & 0o100 != 0)
}

#[derive(Deserialize)]
struct CondaRecord {
    paths_data: CondaPaths,
}

#[derive(Deserialize)]
struct CondaPaths {
    paths: Vec<CondaPath>,
}

#[derive(Deserialize)]
struct CondaPath {
    #[serde(rename = "_path")]
    name: PathBuf,
    path_type: String,
    sha256: Option<String>,
    /// Given if the prefix's path was written into the file.
    sha256_in_prefix: Option<String>,
}

impl CondaPath {
    fn expected(self) -> Option<(PathBuf, Expected)> {
        let expected = match self.path_type.as_str() {
            "softlink" => Expected::Link(None),
            "directory" => return None,
            _ => Expected::File(self.sha256_in_prefix.or(self.sha256)?),
        };
        is_listed(&self.name).then_some((self.name, expected))
    }
}

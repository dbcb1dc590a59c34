//! `wheel = "REQUIREMENT"` and `tarball = "ADDRESS"`: a release in archives, pinned in
//! `matrix.lock` and unpacked in the store.

mod address;
mod contents;
mod download;
mod index;
mod install;
mod pins;
mod pip_config;
mod requirement;
mod tree;
mod unpack;

use std::path::{Component, PathBuf};

use anyhow::Result;
use serde::Serialize;

use self::address::Address;
pub use self::install::Archives;
pub use self::requirement::Requirement;
use super::{Provider, Source, SourceType};
use crate::axis::ReleaseKind;
use crate::release::download_plan::{Availability, Planner};
use crate::release::installer::{Installer, SourceContext};
use crate::release::part::NeededPart;
use crate::release::release_files::ReleaseFiles;
use crate::util::digest;
use crate::util::document::{Table, TomlEntry};

pub(super) const WHEEL: SourceType = SourceType {
    key: "wheel",
    extra_keys: &["index", "path"],
    read: read_wheels,
    // This serves tarballs too.
    pin: Some(refuse_unpinned),
};
pub(super) const TARBALL: SourceType =
    SourceType { key: "tarball", extra_keys: &["sha256", "path"], read: read_tarball, pin: None };

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ArchiveSource {
    format: Format,
    /// These are unpacked into one folder.
    archives: Vec<Archive>,
    /// `None` stands for the index that pip is set up to use.
    index: Option<Address>,
    sha256: Option<String>,
    /// Where the release is, if the archives hold several.
    path: Option<PathBuf>,
    /// `None` for a release that the user has defined.
    catalogue: Option<CatalogueInfo>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
enum Format {
    Wheel,
    Tarball,
}

/// One archive, as the matrix names it.
#[derive(Debug, Clone, PartialEq, Serialize)]
enum Archive {
    File(PathBuf),
    Address(Address),
    Requirement(Requirement),
}

/// What the catalogue says of a release in a wheel.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CatalogueInfo {
    pub packager: String,
    pub never_fetched: bool,
}

fn read_wheels(_: ReleaseKind, value: TomlEntry, table: &Table) -> Result<Source> {
    let archives = value.each(|node| match node.text()? {
        text if text.contains("://") || text.ends_with(".whl") => read_file_or_address(node),
        text => text.parse().map(Archive::Requirement).map_err(|reason| node.error(reason)),
    })?;
    if archives.is_empty() {
        return Err(value.error("`wheel` must name at least one wheel"));
    }
    if !archives.iter().any(|archive| matches!(archive, Archive::Requirement(_))) {
        table.refuse(&["index"], "is where a requirement is looked up, and `wheel` has none")?;
    }
    Ok(Source::Archive(Box::new(ArchiveSource {
        format: Format::Wheel,
        archives,
        index: table.read("index", read_address)?,
        sha256: None,
        path: table.read("path", read_inner_path)?,
        catalogue: None,
    })))
}

fn read_tarball(_: ReleaseKind, value: TomlEntry, table: &Table) -> Result<Source> {
    Ok(Source::Archive(Box::new(ArchiveSource {
        format: Format::Tarball,
        archives: vec![read_file_or_address(value)?],
        index: None,
        sha256: table.read("sha256", read_sha256)?,
        path: table.read("path", read_inner_path)?,
        catalogue: None,
    })))
}

fn read_file_or_address(node: TomlEntry) -> Result<Archive> {
    if !node.text()?.contains("://") {
        return node.path().map(Archive::File);
    }
    let address = read_address(node)?;
    Ok(address.local_file().map_or(Archive::Address(address), Archive::File))
}

fn read_address(node: TomlEntry) -> Result<Address> {
    Address::parse(node.text()?).map_err(|error| node.error(error))
}

fn read_sha256(node: TomlEntry) -> Result<String> {
    let digest = node.text()?.trim().to_lowercase();
    if pins::is_sha256(&digest) {
        Ok(digest)
    } else {
        Err(node.wrong_type("64 hexadecimal digits"))
    }
}

fn read_inner_path(node: TomlEntry) -> Result<PathBuf> {
    let path = PathBuf::from(node.text()?);
    if path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        Ok(path)
    } else {
        Err(node.wrong_type("a folder inside the archive"))
    }
}

/// Many servers state no digest, so an archive is pinned when it is installed. Before that, there is
/// only `--locked` to check.
fn refuse_unpinned(context: &SourceContext, releases: &[(&NeededPart, Source)]) -> Result<()> {
    for (need, source) in releases {
        if let Source::Archive(source) = source {
            context.archives.refuse_unpinned(need, source)?;
        }
    }
    Ok(())
}

impl ArchiveSource {
    pub fn from_catalogue(requirement: Requirement, index: &str, info: CatalogueInfo) -> Self {
        Self {
            format: Format::Wheel,
            archives: vec![Archive::Requirement(requirement)],
            index: Some(Address::parse(index).expect("a test reads the catalogue")),
            sha256: None,
            path: None,
            catalogue: Some(info),
        }
    }

    /// A digest of what the matrix asks for. A pin holds only while this stays the same. It leaves
    /// out passwords and the folders of files, which differ from one machine to the next.
    fn request(&self) -> String {
        let describe = |archive: &Archive| match archive {
            Archive::File(file) => pins::file_name(file),
            Archive::Address(address) => address.identity(),
            Archive::Requirement(requirement) => requirement.to_string(),
        };
        let archives: Vec<_> = self.archives.iter().map(describe).collect();
        let index = self.index.as_ref().map(Address::identity);
        digest::key(&(self.format.key(), archives, index, &self.sha256))
    }
}

impl Format {
    fn key(self) -> &'static str {
        match self {
            Self::Wheel => WHEEL.key,
            Self::Tarball => TARBALL.key,
        }
    }
}

impl Provider for ArchiveSource {
    fn packager(&self) -> &str {
        self.catalogue.as_ref().map_or(self.format.key(), |info| &info.packager)
    }

    fn availability(&self, need: &NeededPart, planner: &mut Planner) -> Availability {
        let availability = planner.context.archives.availability(need, self, planner);
        availability
            .unwrap_or_else(|error| Availability::Unavailable { reason: format!("{error:#}") })
    }

    fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles> {
        let unpacked = installer.context.archives.install(need, self)?;
        let (part, source) = (need.clone(), self.clone());
        let reinstall = move |it: &Installer| it.context.archives.unpack(&part, &source);
        installer.remember_part(need, &unpacked.dir, reinstall);
        let contents = contents::find(need, &unpacked, self.path.as_deref())?;
        let container = installer.base_container(need, self)?;
        let image_id = container.image.as_ref().map(|image| &image.id);
        let identity = digest::key(&(contents.prefix.to_string_lossy(), image_id));
        Ok(ReleaseFiles::on_host(need, contents, container, identity))
    }
}

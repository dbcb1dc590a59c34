//! Where releases come from. Each source has one file or folder here, with all that is particular
//! to it.
//!
//! To add a source, give its file a [`SourceType`] and an implementation of [`Provider`]. Then name
//! it in this file: as a module, in [`TYPES`], in [`Source`] and in [`Source::provider`]. If the
//! catalogue is to offer it too, give the catalogue's entries a key for it.

pub(super) mod apt;
pub(super) mod archive;
pub(super) mod conda;
pub(super) mod debian;
mod image;
mod path;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::config::ReleaseSettings;
use super::download_plan::{Availability, Planner};
use super::installer::{Installer, SourceContext};
use super::part::NeededPart;
use super::recipe::Recipe;
use super::release_files::ReleaseFiles;
use crate::axis::ReleaseKind;
use crate::util::document::{Table, TomlEntry};

/// Messages list the sources in this order.
const TYPES: &[SourceType] =
    &[conda::TYPE, path::TYPE, image::TYPE, apt::TYPE, archive::WHEEL, archive::TARBALL];

/// Where one release comes from, by the user's own table or by the catalogue.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Source {
    Conda(conda::CondaSource),
    Path(PathBuf),
    Image(image::ImageSource),
    Apt(Box<apt::AptSource>),
    Archive(Box<archive::ArchiveSource>),
}

impl Source {
    /// Whether it exists only as a container image.
    pub(super) fn needs_an_engine(&self) -> bool {
        matches!(self, Self::Image(_) | Self::Apt(_)) && !self.can_be_unpacked()
    }

    /// Whether it is one of Debian's own releases, which work in an image and without one.
    pub(super) fn can_be_unpacked(&self) -> bool {
        matches!(self, Self::Apt(source) if source.packager() == debian::PACKAGER)
    }

    pub(super) fn provider(&self) -> &dyn Provider {
        match self {
            Self::Conda(source) => source,
            Self::Path(source) => source,
            Self::Image(source) => source,
            Self::Apt(source) => source.as_ref(),
            Self::Archive(source) => source.as_ref(),
        }
    }
}

/// What a source does for one release.
pub(super) trait Provider {
    /// Who packaged the release. `plan` shows this name, and the results record it.
    fn packager(&self) -> &str;

    /// What `plan` says of the release. This must use no network and start no process.
    fn availability(&self, need: &NeededPart, planner: &mut Planner) -> Availability;

    /// Fails if a user's command could not load the release's libraries here. This uses no network.
    fn check_commands(&self, _need: &NeededPart, _context: &SourceContext) -> Result<()> {
        Ok(())
    }

    /// The image to build for the release under a container engine, or `None` if it runs in one
    /// that exists already. By default that is the base image with the matrix's `image_packages`.
    fn recipe(&self, _need: &NeededPart, settings: &ReleaseSettings) -> Result<Option<Recipe>> {
        Recipe::base(&[], settings)
    }

    /// Installs the release unless it is present, and finds its files.
    fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles>;
}

/// What all releases from one source have in common.
struct SourceType {
    /// The key that selects this source in a `[rocm.NAME]` or `[llvm.NAME]` table.
    key: &'static str,
    /// The other keys that such a table may then have.
    extra_keys: &'static [&'static str],
    /// Reads the value of `key`, and the extra keys from the table around it.
    read: fn(ReleaseKind, TomlEntry, &Table) -> Result<Source>,
    /// Pins this source's releases in `matrix.lock`. It is given every release of the run at once,
    /// so that it can ask its server about them in parallel.
    pin: Option<PinReleases>,
}

type PinReleases = fn(&SourceContext, &[(&NeededPart, Source)]) -> Result<()>;

/// Lets each source pin its own releases among these.
pub(super) fn pin_all(context: &SourceContext, releases: &[(&NeededPart, Source)]) -> Result<()> {
    for pin in TYPES.iter().filter_map(|source_type| source_type.pin) {
        pin(context, releases)?;
    }
    Ok(())
}

impl Source {
    /// Reads a `[rocm.NAME]` or `[llvm.NAME]` table.
    pub fn read(kind: ReleaseKind, node: TomlEntry) -> Result<Self> {
        let extra_keys = TYPES.iter().flat_map(|source_type| source_type.extra_keys).copied();
        let known_keys = keys_where(|_| true).into_iter().chain(extra_keys).unique().collect_vec();
        let table = node.table(&known_keys)?;
        let (source_type, value) = selected_type(&table)?;

        let mut foreign_keys = known_keys;
        foreign_keys.retain(|key| *key != source_type.key && !source_type.extra_keys.contains(key));
        table.refuse(&foreign_keys, &format!("does not go with `{}`", source_type.key))?;
        (source_type.read)(kind, value, &table)
    }
}

/// The one source that the table selects, and the value of its key.
fn selected_type<'a>(table: &Table<'a>) -> Result<(&'static SourceType, TomlEntry<'a>)> {
    // `path` selects a source only when it stands alone. Some sources take it as an extra key.
    let path = path::TYPE.key;
    table.one_of(&keys_where(|source_type| !source_type.extra_keys.contains(&path)))?;
    table.one_of(&keys_where(|source_type| source_type.key != path))?;

    let path_last = TYPES.iter().sorted_by_key(|source_type| source_type.key == path);
    for source_type in path_last {
        if let Some(value) = table.get(source_type.key) {
            return Ok((source_type, value));
        }
    }
    let mut names = TYPES.iter().map(|source_type| format!("`{}`", source_type.key));
    let last = names.next_back().unwrap_or_default();
    Err(table.node.error(format!("a release takes exactly one of {} and {last}", names.join(", "))))
}

fn keys_where(is_wanted: impl Fn(&&SourceType) -> bool) -> Vec<&'static str> {
    TYPES.iter().filter(is_wanted).map(|source_type| source_type.key).collect()
}

/// The `[rocm.NAME]` and `[llvm.NAME]` tables of a matrix.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Definitions {
    pub rocm: BTreeMap<String, Source>,
    pub llvm: BTreeMap<String, Source>,
}

impl Definitions {
    pub fn of(&self, kind: ReleaseKind) -> &BTreeMap<String, Source> {
        match kind {
            ReleaseKind::Rocm => &self.rocm,
            ReleaseKind::Llvm => &self.llvm,
        }
    }
}

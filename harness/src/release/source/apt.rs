//! `apt = { … }`: Debian packages, installed in a container image that we build. Where there is no
//! engine, `debian` unpacks those of the catalogue's releases that are Debian's own.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::debian::{self, DebianPart};
use super::{Provider, Source, SourceType};
use crate::axis::ReleaseKind;
use crate::axis::version::Version;
use crate::prune::images;
use crate::release::config::ReleaseSettings;
use crate::release::containerfile_value::ContainerfileValue;
use crate::release::download_plan::{Availability, Planner};
use crate::release::installer::{Installer, SourceContext};
use crate::release::part::NeededPart;
use crate::release::recipe::{AptInstall, Recipe, SigningKey};
use crate::release::release_files::ReleaseFiles;
use crate::util::document::{Table, TomlEntry};

pub(super) const TYPE: SourceType =
    SourceType { key: "apt", extra_keys: &[], read, pin: Some(debian::pin) };

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AptSource {
    pub apt: AptInstall,
    /// `None` for a release that the user has defined.
    pub catalogue: Option<CatalogueInfo>,
}

/// What the catalogue says of an apt release.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CatalogueInfo {
    /// The version that the user asked for.
    pub version: Version,
    /// What the release is usually called, such as 7.2.
    #[serde(skip)]
    pub series: String,
    pub packager: String,
    pub never_built: bool,
}

fn read(_: ReleaseKind, value: TomlEntry, _: &Table) -> Result<Source> {
    use ContainerfileValue::{Address, Image, Package, Suite};

    let table =
        value.table(&["base", "packages", "repository", "suite", "components", "key", "path"])?;
    let packages = table.require("packages", "[\"hsa-rocr\"]")?;
    let apt = AptInstall {
        base: Image.read(table.require("base", "\"debian:trixie\"")?)?,
        packages: packages.each(|node| Package.read(node))?,
        repository: table.read("repository", |node| Address.read(node))?,
        suite: table.read("suite", |node| Suite.read(node))?,
        components: table.read("components", |list| list.each(|node| Suite.read(node)))?,
        key: table.read("key", read_signing_key)?,
        path: table.read("path", TomlEntry::text)?.map(PathBuf::from),
    };
    if apt.packages.is_empty() {
        return Err(packages.error("`packages` must name at least one package"));
    }
    match table.get("repository") {
        None => table.refuse(&["key"], "belongs to a `repository`, and there is none")?,
        Some(repository) if apt.suite.is_none() || apt.key.is_none() => {
            return Err(repository
                .key_error("a `repository` needs its `suite` and the `key` it is signed with"));
        }
        Some(_) => {}
    }
    Ok(Source::Apt(Box::new(AptSource { apt, catalogue: None })))
}

fn read_signing_key(node: TomlEntry) -> Result<SigningKey> {
    Ok(match SigningKey::from(node.string()?) {
        SigningKey::Url(_) => SigningKey::Url(ContainerfileValue::Address.read(node)?),
        SigningKey::File(_) => SigningKey::File(node.path()?),
    })
}

impl Provider for AptSource {
    fn packager(&self) -> &str {
        self.catalogue.as_ref().map_or("apt", |info| &info.packager)
    }

    fn availability(&self, need: &NeededPart, planner: &mut Planner) -> Availability {
        if let Some(part) = DebianPart::to_unpack(need, self, planner.context) {
            return part.availability(planner);
        }
        match self.image_recipe(need, planner.context.settings()) {
            Ok(recipe) => Availability::Build {
                image: images::tag(&recipe.name()),
                never_built: self.never_built(),
            },
            Err(error) => Availability::Unavailable { reason: format!("{error:#}") },
        }
    }

    fn check_commands(&self, need: &NeededPart, context: &SourceContext) -> Result<()> {
        let part = DebianPart::to_unpack(need, self, context);
        part.map_or(Ok(()), |part| part.check_commands(context))
    }

    fn recipe(&self, need: &NeededPart, settings: &ReleaseSettings) -> Result<Option<Recipe>> {
        self.image_recipe(need, settings).map(Some)
    }

    fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles> {
        if let Some(part) = DebianPart::to_unpack(need, self, &installer.context) {
            return part.install(need, installer);
        }
        let alternative = self
            .catalogue
            .as_ref()
            .map(|info| format!("name it {}@conda to look for it on conda-forge", info.version));
        installer.require_engine(need, alternative.as_deref())?;
        let recipe = self.image_recipe(need, installer.context.settings())?;
        let image = installer.images.build(&recipe)?;
        let found = installer.find_in_image(need, image, self.apt.path.as_deref())?;
        if let Some(info) = &self.catalogue {
            info.check_version(need.part.kind(), &found)?;
        }
        Ok(found)
    }
}

impl AptSource {
    /// Makes a source of a catalogue entry's `apt` table. `fill_in` replaces the placeholders, such
    /// as `{version}`.
    pub fn from_catalogue(
        template: &AptInstall,
        extra_packages: &[String],
        info: CatalogueInfo,
        fill_in: impl Fn(&str) -> String,
    ) -> Self {
        let packages = template.packages.iter().chain(extra_packages);
        let path = template.path.as_deref().and_then(Path::to_str);
        let apt = AptInstall {
            suite: template.suite.as_deref().map(&fill_in),
            repository: template.repository.as_deref().map(&fill_in),
            packages: packages.map(|name| fill_in(name)).collect(),
            path: path.map(&fill_in).map(PathBuf::from),
            ..template.clone()
        };
        Self { apt, catalogue: Some(info) }
    }

    fn image_recipe(&self, need: &NeededPart, settings: &ReleaseSettings) -> Result<Recipe> {
        let name = match &self.catalogue {
            Some(info) => format!("{}-{}", info.version, info.packager),
            None => need.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"),
        };
        let title = format!("{}-{name:.60}", need.part.kind().key());
        Recipe::apt(&title, &self.apt, self.never_built(), settings)
    }

    fn never_built(&self) -> bool {
        self.catalogue.as_ref().is_some_and(|info| info.never_built)
    }
}

impl CatalogueInfo {
    /// Debian's testing and unstable suites get new releases. A name in the catalogue must then
    /// fail, or a cell would be labelled with a version that it did not run.
    fn check_version(&self, kind: ReleaseKind, release: &ReleaseFiles) -> Result<()> {
        let Self { version, packager, .. } = self;
        let found = release.contents.version.as_ref().and_then(|text| text.parse::<Version>().ok());
        match found {
            Some(found) if !version.covers(&found) && !found.covers(version) => {
                bail!("where {packager} had {kind} {version} it now has {found}")
            }
            _ => Ok(()),
        }
    }
}

//! The releases that can be named by their number, and the source that each name stands for.

use std::fmt::Display;
use std::sync::LazyLock;

use itertools::Itertools;
use jiff::civil::Date;
use serde::Deserialize;

use super::part::{NeededPart, Part};
use super::recipe::AptInstall;
use super::source::apt::{AptSource, CatalogueInfo};
use super::source::archive::{self, ArchiveSource, Requirement};
use super::source::conda::{self, CondaSource};
use super::source::{Definitions, Source, debian};
use crate::axis::version::Version;
use crate::axis::{Nightly, ReleaseKind, ReleaseName};
use crate::util::assets;

/// Debian and Ubuntu have it under this name for every LLVM.
const BUNDLER_PACKAGE: &str = "clang-tools-{major}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Catalogue {
    rocm: Vec<Entry>,
    llvm: Vec<Entry>,
    nightly: Vec<Nightlies>,
}

/// Where AMD's nightlies are, from one date until the next entry begins.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nightlies {
    since: Date,
    wheel: Wheel,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wheel {
    project: String,
    index: String,
    #[serde(default)]
    never_fetched: bool,
}

impl Wheel {
    fn of_version(&self, version: impl Display) -> Requirement {
        format!("{}=={version}", self.project).parse().expect("a test reads the catalogue")
    }

    fn source(&self, requirement: Requirement, packager: &str) -> Source {
        let info =
            archive::CatalogueInfo { packager: packager.into(), never_fetched: self.never_fetched };
        Source::Archive(Box::new(ArchiveSource::from_catalogue(requirement, &self.index, info)))
    }
}

/// Some releases of one packager. `containers/catalogue.toml` explains the keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    packager: String,
    versions: Vec<String>,
    never_built: bool,
    lacks_lld: bool,
    system_packages: Vec<String>,
    apt: Option<AptInstall>,
    wheel: Option<Wheel>,
    hip_packages: Vec<String>,
    utility_packages: Vec<String>,
    dev_packages: Vec<String>,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    toml::from_str(assets::CONTAINERS.text("catalogue.toml")).expect("a test reads the catalogue")
});

fn entries(kind: ReleaseKind) -> &'static [Entry] {
    match kind {
        ReleaseKind::Rocm => &CATALOGUE.rocm,
        ReleaseKind::Llvm => &CATALOGUE.llvm,
    }
}

impl Entry {
    fn versions(&self) -> impl Iterator<Item = Version> {
        self.versions.iter().map(|text| text.parse().expect("a test reads the catalogue"))
    }

    /// `found` is the version of this entry that the user's `asked` stands for.
    fn source(&self, asked: &Version, found: &Version, part: Part) -> Source {
        if let Some(wheel) = &self.wheel {
            return wheel.source(wheel.of_version(found), &self.packager);
        }
        let Some(template) = &self.apt else {
            let system_packages = self.system_packages.clone();
            return Source::Conda(CondaSource { version: asked.clone(), system_packages });
        };
        let extra_packages = match part {
            Part::Hip | Part::Comgr => self.hip_packages.clone(),
            Part::Utilities => [&self.hip_packages[..], &self.utility_packages].concat(),
            Part::Bundler => vec![BUNDLER_PACKAGE.to_owned()],
            Part::LlvmDev => self.dev_packages.clone(),
            Part::Runtime | Part::DeviceLibs | Part::Llvm | Part::Lld => Vec::new(),
        };
        let info = CatalogueInfo {
            version: asked.clone(),
            series: series(part.kind(), found),
            packager: self.packager.clone(),
            never_built: self.never_built,
        };
        let fill_in = |text: &str| fill_in(text, found);
        Source::Apt(Box::new(AptSource::from_catalogue(template, &extra_packages, info, fill_in)))
    }
}

fn fill_in(text: &str, version: &Version) -> String {
    let full = version.to_string();
    text.replace("{version}", &full)
        .replace("{short}", full.strip_suffix(".0").unwrap_or(&full))
        .replace("{series}", &series(ReleaseKind::Rocm, version))
        .replace("{major}", &version.major().to_string())
}

/// What a release is usually called: ROCm 6.3 and LLVM 19.
fn series(kind: ReleaseKind, version: &Version) -> String {
    let parts = match kind {
        ReleaseKind::Rocm => 2,
        ReleaseKind::Llvm => 1,
    };
    version.parts().iter().take(parts).join(".")
}

/// The usual names of the catalogue's releases, oldest first.
pub fn known(kind: ReleaseKind) -> Vec<String> {
    names(kind, entries(kind).iter())
}

/// Debian's releases, each by the shortest name that picks it.
pub fn debian_names(kind: ReleaseKind) -> Vec<String> {
    let (debian, others): (Vec<_>, Vec<_>) =
        entries(kind).iter().partition(|entry| entry.packager == debian::PACKAGER);
    let on_conda =
        names(kind, others.into_iter().filter(|entry| entry.packager == conda::PACKAGER));
    let shortest =
        |name| if on_conda.contains(&name) { format!("{name}@{}", debian::PACKAGER) } else { name };
    names(kind, debian.into_iter()).into_iter().map(shortest).collect()
}

fn names<'a>(kind: ReleaseKind, entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let versions = entries.flat_map(Entry::versions).sorted();
    versions.map(|version| series(kind, &version)).dedup().collect()
}

/// Refuses a name that stands for no source, and says what would be right.
pub fn check_name(kind: ReleaseKind, name: &str, definitions: &Definitions) -> Result<(), String> {
    let part = match kind {
        ReleaseKind::Rocm => Part::Runtime,
        ReleaseKind::Llvm => Part::Llvm,
    };
    source(&part.of(name), definitions).map(drop)
}

/// Looks the name up in the user's tables, then in the catalogue. A version that neither has is
/// looked for on conda-forge.
pub fn source(need: &NeededPart, definitions: &Definitions) -> Result<Source, String> {
    let NeededPart { part, name } = need;
    let kind = part.kind();
    if let Some(source) = definitions.of(kind).get(name) {
        return Ok(source.clone());
    }
    if let (ReleaseKind::Rocm, Some(nightly)) = (kind, Nightly::parse(name)) {
        return nightly_source(&nightly);
    }
    let Some(ReleaseName { number: asked, packager }) = ReleaseName::parse(name) else {
        let table = kind.key();
        return Err(format!(
            "`{name}` is not a version of {kind}, and there is no [{table}.{name}]"
        ));
    };
    let offered = || {
        entries(kind).iter().filter(|entry| match &packager {
            Some(packager) => entry.packager == *packager,
            None => !(*part == Part::Lld && entry.lacks_lld),
        })
    };
    if let Some((entry, found)) = best_match(offered(), &asked) {
        return Ok(entry.source(&asked, &found, *part));
    }
    match (packager.as_deref(), names(kind, offered()).as_slice()) {
        (None | Some(conda::PACKAGER), _) => {
            Ok(Source::Conda(CondaSource { version: asked, system_packages: Vec::new() }))
        }
        (Some(packager), []) => {
            let packagers = entries(kind).iter().map(|entry| &entry.packager).unique().join(", ");
            Err(format!("`{packager}` is not a packager of {kind}; there are {packagers}"))
        }
        (Some(packager), names) => {
            Err(format!("{packager} has no {kind} {asked}; it has {}", names.join(", ")))
        }
    }
}

fn nightly_source(nightly: &Nightly) -> Result<Source, String> {
    let all = &CATALOGUE.nightly;
    let Some(Nightlies { wheel, .. }) = all.iter().rfind(|entry| entry.since <= nightly.date)
    else {
        return Err(format!(
            "`{nightly}` is too early: the known nightlies begin on {}",
            all[0].since
        ));
    };
    let requirement = match nightly.release {
        Some(_) => wheel.of_version(nightly),
        None => Requirement::nightly(&wheel.project, nightly.date),
    };
    Ok(wheel.source(requirement, "amd"))
}

/// The Debian packages that this packager's release needs in its image.
pub fn system_packages(kind: ReleaseKind, version: &Version, packager: &str) -> Vec<String> {
    let offered = entries(kind).iter().filter(|entry| entry.packager == packager);
    best_match(offered, version).map(|(entry, _)| entry.system_packages.clone()).unwrap_or_default()
}

/// The newest version that `asked` covers, from the first packager that has any.
fn best_match<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    asked: &Version,
) -> Option<(&'a Entry, Version)> {
    let mut matches = Vec::new();
    for entry in entries {
        let covered = entry.versions().filter(|version| asked.covers(version));
        matches.extend(covered.map(|version| (entry, version)));
    }
    let &(first_entry, _) = matches.first()?;
    matches.retain(|(entry, _)| entry.packager == first_entry.packager);
    matches.into_iter().max_by(|(_, a), (_, b)| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::release::ContainerfileValue::{Address, Image, Package, Suite};
    use crate::release::lock_file::LockFile;

    fn lookup(part: Part, name: &str) -> Result<Source, String> {
        source(&part.of(name), &Definitions::default())
    }

    fn apt(part: Part, name: &str) -> AptInstall {
        match lookup(part, name) {
            Ok(Source::Apt(source)) => source.apt,
            other => panic!("{name} is {other:?}"),
        }
    }

    #[test]
    fn a_bare_version_prefers_conda_then_debian() {
        let cases = [
            (Part::Runtime, "6.1", "conda"),
            (Part::Runtime, "6.1.2", "debian"),
            (Part::Runtime, "6.1@amd", "amd"),
            (Part::Runtime, "5.2", "debian"),
            (Part::Runtime, "4.0", "amd"),
            (Part::Runtime, "7.2", "debian"),
            (Part::Runtime, "10.1", "amd"),
            (Part::Runtime, "10.1@wheel", "wheel"),
            (Part::Runtime, "10.2", "amd"),
            (Part::Runtime, "nightly-2026-08-22", "amd"),
            (Part::Runtime, "10.3.0a20261025", "amd"),
            (Part::Runtime, "99.1", "conda"),
            (Part::Llvm, "19.1.0", "conda"),
            (Part::Llvm, "9", "debian"),
            (Part::Llvm, "10", "conda"),
            (Part::Lld, "10", "ubuntu"),
        ];
        for (part, name, packager) in cases {
            assert_eq!(lookup(part, name).unwrap().provider().packager(), packager, "{name}");
        }
    }

    #[test]
    fn a_series_is_its_newest_patch_at_amds_own_address() {
        let newest = apt(Part::Runtime, "4.3");
        assert!(newest.repository.unwrap().ends_with("/rocm/apt/4.3.1"));
        assert_eq!(newest.path.unwrap(), Path::new("/opt/rocm-4.3.1"));
        let first = apt(Part::Hip, "3.10");
        assert!(first.repository.unwrap().ends_with("/rocm/apt/3.10"));
        assert!(first.packages.contains(&"hip-rocclr".into()));
    }

    #[test]
    fn a_name_that_leads_nowhere_says_what_would() {
        let refusal = |name| lookup(Part::Runtime, name).unwrap_err();
        assert!(refusal("trunk").contains("[rocm.trunk]"));
        assert!(refusal("6.1@fedora").ends_with("conda, debian, amd, wheel"));
        assert!(refusal("4.0@debian").ends_with("5.2, 6.1, 6.4, 7.2"));
    }

    #[test]
    fn every_major_of_llvm_is_known() {
        assert_eq!(known(ReleaseKind::Llvm), (9..=24).map(|major| major.to_string()).collect_vec());
    }

    #[test]
    fn every_release_of_debian_has_built_in_pins() {
        let pins: toml::Table = LockFile::read(None).unwrap().section("debian").unwrap();
        let parts = [
            (ReleaseKind::Rocm, "runtime"),
            (ReleaseKind::Rocm, "hip"),
            (ReleaseKind::Rocm, "utilities"),
            (ReleaseKind::Llvm, "tools"),
        ];
        for (kind, part) in parts {
            let entries = entries(kind).iter().filter(|entry| entry.packager == "debian");
            for name in names(kind, entries) {
                assert!(pins[&format!("{}-{name}", kind.key())].get(part).is_some(), "{name}");
            }
        }
    }

    #[test]
    fn every_entry_is_complete_and_well_formed() {
        for (kind, part) in [(ReleaseKind::Rocm, Part::Hip), (ReleaseKind::Llvm, Part::LlvmDev)] {
            for entry in entries(kind) {
                if entry.wheel.is_some() {
                    for version in entry.versions() {
                        let source = lookup(part, &format!("{version}@{}", entry.packager));
                        assert!(matches!(source, Ok(Source::Archive(_))), "{version}");
                    }
                    continue;
                }
                assert_eq!(entry.apt.is_none(), entry.packager == conda::PACKAGER);
                if entry.apt.is_none() {
                    continue;
                }
                for version in entry.versions() {
                    let apt = apt(part, &format!("{version}@{}", entry.packager));
                    assert!(!apt.packages.is_empty());
                    assert_eq!(apt.repository.is_some(), apt.key.is_some() && apt.suite.is_some());
                    Image.check(&apt.base).unwrap();
                    apt.repository.iter().for_each(|address| Address.check(address).unwrap());
                    apt.suite.iter().for_each(|suite| Suite.check(suite).unwrap());
                    apt.packages.iter().for_each(|package| Package.check(package).unwrap());
                    assert!(!apt.path.unwrap_or_default().to_string_lossy().contains('{'));
                }
            }
        }
    }
}

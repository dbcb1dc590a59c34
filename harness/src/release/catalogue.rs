//! The releases that can be named by their number, and where each name leads.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;

use super::part::Part;
use super::source::{Apt, Definitions, Source};
use crate::axis::version::Version;
use crate::axis::{ReleaseKind, ReleaseName};
use crate::util::assets;

pub const CONDA: &str = "conda";

/// Where a part of a release comes from.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    /// `system_packages` are Debian's names for libraries that the packages use but do not declare.
    Conda {
        version: Version,
        system_packages: Vec<String>,
    },
    Path(PathBuf),
    Image {
        reference: String,
        path: Option<PathBuf>,
    },
    Apt {
        apt: Box<Apt>,
        listing: Option<Listing>,
    },
}

/// What the catalogue promises of an apt release.
#[derive(Debug, Clone, PartialEq)]
pub struct Listing {
    /// As asked for, so that a suite which has moved on to another is noticed.
    pub version: Version,
    pub packager: String,
    pub never_built: bool,
}

impl Origin {
    pub fn packager(&self) -> &str {
        match self {
            Self::Conda { .. } => CONDA,
            Self::Path(_) => "path",
            Self::Image { .. } => "image",
            Self::Apt { listing, .. } => listing.as_ref().map_or("apt", |listed| &listed.packager),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Catalogue {
    rocm: Vec<Entry>,
    llvm: Vec<Entry>,
}

/// `containers/catalogue.toml` explains the keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    packager: String,
    versions: Vec<String>,
    never_built: bool,
    lacks_lld: bool,
    system_packages: Vec<String>,
    apt: Option<Apt>,
    hip_packages: Vec<String>,
    dev_packages: Vec<String>,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    toml::from_str(assets::text("containers/catalogue.toml")).expect("a test reads the catalogue")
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

    fn origin(&self, asked: &Version, found: &Version, part: Part) -> Origin {
        let Some(apt) = &self.apt else {
            let system_packages = self.system_packages.clone();
            return Origin::Conda { version: asked.clone(), system_packages };
        };
        let further = match part {
            Part::Hip | Part::Comgr => self.hip_packages.as_slice(),
            Part::LlvmDev => &self.dev_packages,
            Part::Runtime | Part::DeviceLibs | Part::Llvm | Part::Lld => &[],
        };
        let fill = |text: &str| fill_in(text, found);
        let apt = Apt {
            suite: apt.suite.as_deref().map(fill),
            repository: apt.repository.as_deref().map(fill),
            packages: apt.packages.iter().chain(further).map(|name| fill(name)).collect(),
            path: apt.path.as_deref().and_then(Path::to_str).map(|path| fill(path).into()),
            ..apt.clone()
        };
        let (packager, never_built) = (self.packager.clone(), self.never_built);
        let listing = Listing { version: asked.clone(), packager, never_built };
        Origin::Apt { apt: Box::new(apt), listing: Some(listing) }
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

fn names<'a>(kind: ReleaseKind, entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let versions = entries.flat_map(Entry::versions).sorted();
    versions.map(|version| series(kind, &version)).dedup().collect()
}

/// Refuses a name that can lead nowhere, and says what would be right.
pub fn check_name(kind: ReleaseKind, name: &str, definitions: &Definitions) -> Result<(), String> {
    let part = match kind {
        ReleaseKind::Rocm => Part::Runtime,
        ReleaseKind::Llvm => Part::Llvm,
    };
    origin(part, name, definitions).map(drop)
}

/// The user's definition comes first, then the catalogue in its order, and last conda-forge.
pub fn origin(part: Part, name: &str, definitions: &Definitions) -> Result<Origin, String> {
    let kind = part.kind();
    let name = match definitions.of(kind).get(name) {
        Some(Source::Conda(version)) => &format!("{version}@{CONDA}"),
        Some(Source::Path(path)) => return Ok(Origin::Path(path.clone())),
        Some(Source::Image { reference, path }) => {
            return Ok(Origin::Image { reference: reference.clone(), path: path.clone() });
        }
        Some(Source::Apt(apt)) => return Ok(Origin::Apt { apt: apt.clone(), listing: None }),
        None => name,
    };
    let Some(ReleaseName { number: asked, packager }) = ReleaseName::parse(name) else {
        let table = kind.key();
        return Err(format!(
            "`{name}` is not a version of {kind}, and there is no [{table}.{name}]"
        ));
    };
    let offered = || {
        entries(kind).iter().filter(|entry| match &packager {
            Some(packager) => entry.packager == *packager,
            None => !(part == Part::Lld && entry.lacks_lld),
        })
    };
    let matches = offered().flat_map(|entry| {
        entry.versions().filter(|found| asked.covers(found)).map(move |found| (entry, found))
    });
    let matches = matches.collect_vec();
    let of_first_packager =
        matches.iter().filter(|(entry, _)| entry.packager == matches[0].0.packager);
    if let Some((entry, found)) = of_first_packager.max_by_key(|(_, found)| found) {
        return Ok(entry.origin(&asked, found, part));
    }
    match (packager.as_deref(), names(kind, offered()).as_slice()) {
        (None | Some(CONDA), _) => {
            Ok(Origin::Conda { version: asked, system_packages: Vec::new() })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::Word;

    fn lookup(part: Part, name: &str) -> Result<Origin, String> {
        origin(part, name, &Definitions::default())
    }

    fn apt(part: Part, name: &str) -> Apt {
        match lookup(part, name) {
            Ok(Origin::Apt { apt, .. }) => *apt,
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
            (Part::Runtime, "99.1", "conda"),
            (Part::Llvm, "19.1.0", "conda"),
            (Part::Llvm, "9", "debian"),
            (Part::Llvm, "10", "conda"),
            (Part::Lld, "10", "ubuntu"),
        ];
        for (part, name, packager) in cases {
            assert_eq!(lookup(part, name).unwrap().packager(), packager, "{name}");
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
        assert!(refusal("6.1@fedora").ends_with("conda, debian, amd"));
        assert!(refusal("4.0@debian").ends_with("5.2, 6.1, 6.4, 7.2"));
    }

    #[test]
    fn every_major_of_llvm_is_known() {
        assert_eq!(known(ReleaseKind::Llvm), (9..=23).map(|major| major.to_string()).collect_vec());
    }

    #[test]
    fn every_entry_is_complete_and_well_formed() {
        for (kind, part) in [(ReleaseKind::Rocm, Part::Hip), (ReleaseKind::Llvm, Part::LlvmDev)] {
            for entry in entries(kind) {
                assert_eq!(entry.apt.is_none(), entry.packager == CONDA);
                for version in entry.versions().filter(|_| entry.apt.is_some()) {
                    let apt = apt(part, &format!("{version}@{}", entry.packager));
                    assert!(!apt.packages.is_empty());
                    assert_eq!(apt.repository.is_some(), apt.key.is_some() && apt.suite.is_some());
                    Word::Image.check(&apt.base).unwrap();
                    apt.repository.iter().for_each(|it| Word::Address.check(it).unwrap());
                    apt.suite.iter().for_each(|it| Word::Suite.check(it).unwrap());
                    apt.packages.iter().for_each(|it| Word::Package.check(it).unwrap());
                    assert!(!apt.path.unwrap_or_default().to_string_lossy().contains('{'));
                }
            }
        }
    }
}

//! Making a release present, and finding what it holds, for each kind of origin.

use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rocmatrix::probe::survey::{self, FoundReleases, PrefixContents, Tool};

use super::catalogue::{CONDA, Listing, Origin};
use super::conda::{self, Request};
use super::installed::{Installed, Llvm, Rocm};
use super::part::Part;
use super::recipe::Recipe;
use super::{Releases, local};
use crate::axis::ReleaseKind;
use crate::axis::version::Version;
use crate::engine::{self, ContainerSpec, Image};
use crate::results;
use crate::util::{digest, interrupt, progress};

const UNKNOWN_VERSION: &str = "unknown";

/// A release that is present, with whichever parts it turned out to have.
#[derive(Debug, Clone)]
pub struct Located {
    /// Such as `ROCm container (/opt/rocm-6.2.0)`.
    pub label: String,
    pub installed: Installed,
    pub survey: PrefixContents,
}

impl Releases {
    pub(super) fn locate(&self, part: Part, name: &str, origin: &Origin) -> Result<Located> {
        let kind = part.kind();
        let mut located = match origin {
            Origin::Conda { version, system_packages } => {
                let request = Request::new(part, version);
                let pins = self.conda.pins(&request)?;
                let survey = survey_host(kind, name, &self.conda.install(&request, &pins)?)?;
                let container = self.base_site(part, name, origin)?;
                let mut located =
                    Located::new(kind, name, survey, container, conda::entry_name(&request, &pins));
                located.installed.needs_its_image = !system_packages.is_empty();
                located
            }
            Origin::Path(path) => {
                self.locate_folder(kind, name, path, self.base_site(part, name, origin)?)?
            }
            Origin::Image { reference, path } => {
                self.require_engine(part, name, origin)?;
                let image = self.images.pulled(&self.config.settings.mirrored(reference))?;
                self.locate_in_image(kind, name, image, path.as_deref())?
            }
            Origin::Apt { apt, listing } => {
                self.require_engine(part, name, origin)?;
                let recipe = Recipe::of(part, name, origin, &self.config.settings)?
                    .context("apt has one")?;
                let located = self.locate_in_image(
                    kind,
                    name,
                    self.images.built(&recipe)?,
                    apt.path.as_deref(),
                )?;
                listing.iter().try_for_each(|listing| located.check_against(kind, listing))?;
                located
            }
        };
        located.installed.record.packager = origin.packager().to_owned();
        Ok(located)
    }

    fn require_engine(&self, part: Part, name: &str, origin: &Origin) -> Result<()> {
        let other_way = match origin {
            _ if part == Part::Lld => ", or take another with --lld".into(),
            Origin::Apt { listing: Some(listed), .. } => {
                format!(", or name it {}@conda to look for it on conda-forge", listed.version)
            }
            _ => String::new(),
        };
        ensure!(
            self.engine.kind() != engine::Kind::Host,
            "{} comes as a container image, and so needs a container engine: \
             use --engine podman or --engine docker{other_way}",
            part.label(name)
        );
        Ok(())
    }

    /// Where a release that is not in an image of its own runs.
    pub(super) fn base_site(
        &self,
        part: Part,
        name: &str,
        origin: &Origin,
    ) -> Result<ContainerSpec> {
        if self.engine.kind() == engine::Kind::Host {
            return Ok(ContainerSpec::default());
        }
        let base = self.config.settings.mirrored(self.config.settings.base());
        let image = self.images.pulled(&base).and_then(|base| {
            let recipe = Recipe::of(part, name, origin, &self.config.settings)?;
            recipe.map_or(Ok(base), |recipe| self.images.built(&recipe))
        });
        interrupt::check()?;
        match image {
            Ok(image) => Ok(ContainerSpec { image: Some(image), ..ContainerSpec::default() }),
            Err(error) if self.engine.is_automatic() => {
                static WARNED: Once = Once::new();
                WARNED.call_once(|| {
                    progress::warn(format_args!("using the host instead: {error:#}"))
                });
                Ok(ContainerSpec::default())
            }
            Err(error) => Err(error),
        }
    }

    fn locate_folder(
        &self,
        kind: ReleaseKind,
        name: &str,
        path: &Path,
        mut container: ContainerSpec,
    ) -> Result<Located> {
        ensure!(path.exists(), "{kind} {name}: {} does not exist", path.display());
        let mut survey = survey_host(kind, name, path)?;
        let image_id = container.image.as_ref().map(|image| &image.id);
        let identity = digest::key(&(local::identity(&survey), image_id));
        if container.image.is_some() {
            // An image without ldconfig borrows nothing, rather than everything.
            let listing = self.images.ask(&container, &[], &["ldconfig", "-p"]);
            container.mounts = local::mounts(&survey);
            let borrowed = listing
                .map(|listing| local::borrowed_libraries(&survey, &container.mounts, &listing));
            for library in borrowed.unwrap_or_default() {
                survey.library_dirs.extend(library.parent().map(Path::to_owned));
                container.mounts.insert(library);
            }
            survey.library_dirs = survey.library_dirs.into_iter().unique().collect();
        }
        Ok(Located::new(kind, name, survey, container, identity))
    }

    fn locate_in_image(
        &self,
        kind: ReleaseKind,
        name: &str,
        image: Image,
        path: Option<&Path>,
    ) -> Result<Located> {
        let findings = self.survey_image(&image, path)?;
        let survey = match kind {
            ReleaseKind::Rocm => findings.rocm,
            ReleaseKind::Llvm => findings.llvm,
        };
        let survey = survey.with_context(|| {
            let place = path.map_or("the usual places".into(), |path| path.display().to_string());
            format!("{} has no {kind} in {place}; `path` says where to look", image.reference)
        })?;
        Ok(Located::in_image(kind, name, survey, image))
    }

    pub(super) fn survey_image(&self, image: &Image, path: Option<&Path>) -> Result<FoundReleases> {
        let probe = self.store.probe()?;
        let argv = [Some(probe.as_path()), Some(Path::new("survey")), path];
        let argv = argv.into_iter().flatten().map(Path::to_string_lossy).collect_vec();
        let container = ContainerSpec { image: Some(image.clone()), ..ContainerSpec::default() };
        let answer =
            self.images.ask(&container, &[], &argv.iter().map(AsRef::as_ref).collect_vec())?;
        serde_json::from_str(&answer).with_context(|| format!("the survey said: {answer}"))
    }

    /// `candidates` are asked for the version, unless a package tells it.
    pub(super) fn as_llvm(&self, located: Located, candidates: &[Tool]) -> Result<Llvm> {
        let Located { label, mut installed, survey } = located;
        let (tool, program) = candidates
            .iter()
            .find_map(|tool| Some((*tool, survey.tools.get(tool)?)))
            .with_context(|| format!("{label} has no {}", candidates[0].name()))?;
        let conda_package = if tool == Tool::Lld { "lld" } else { "llvm-tools" };
        let packaged = survey.package(|name| name == conda_package);
        installed.record.version = match packaged.filter(|_| installed.record.packager == CONDA) {
            Some(package) => package.version.clone(),
            None => {
                let argv = [&program.to_string_lossy(), "--version"];
                let said = self.images.ask(&installed.container, &installed.library_dirs, &argv);
                let said = said.with_context(|| format!("{label} does not work"))?;
                // A wrapper script stays the same while the tool behind it changes.
                installed.identity = digest::key(&(&installed.identity, &said));
                version_in(&said)
                    .with_context(|| format!("{} tells no version", argv[0]))?
                    .to_owned()
            }
        };
        let major = installed.record.version.split('.').next().unwrap_or_default().parse()?;
        Ok(Llvm { installed, major, label, tools: survey.tools })
    }
}

impl Located {
    fn new(
        kind: ReleaseKind,
        name: &str,
        survey: PrefixContents,
        container: ContainerSpec,
        identity: String,
    ) -> Self {
        let record = results::Release {
            version: survey.version.clone().unwrap_or_else(|| UNKNOWN_VERSION.into()),
            packager: "image".into(),
            packages: survey.packages.iter().map(ToString::to_string).collect(),
            image: container.image.as_ref().map(|image| image.id.clone()),
        };
        let (prefix, library_dirs) = (survey.prefix.clone(), survey.library_dirs.clone());
        let label = format!("{kind} {name} ({})", prefix.display());
        let installed = Installed {
            record,
            identity,
            prefix,
            library_dirs,
            container,
            on_host: true,
            needs_its_image: false,
        };
        Self { label, installed, survey }
    }

    pub fn in_image(kind: ReleaseKind, name: &str, survey: PrefixContents, image: Image) -> Self {
        let identity = digest::key(&(&image.id, survey.prefix.to_string_lossy()));
        let container = ContainerSpec { image: Some(image), ..ContainerSpec::default() };
        let mut located = Self::new(kind, name, survey, container, identity);
        located.installed.needs_its_image = true;
        located.installed.on_host = false;
        located
    }

    /// Debian's testing and unstable suites move on, and the name must not then mean another ROCm.
    fn check_against(&self, kind: ReleaseKind, listing: &Listing) -> Result<()> {
        let found = self.survey.version.as_ref().and_then(|text| text.parse::<Version>().ok());
        let Listing { version, packager, .. } = listing;
        match found {
            Some(found) if !version.covers(&found) && !found.covers(version) => {
                bail!("where {packager} had {kind} {version} it now has {found}")
            }
            _ => Ok(()),
        }
    }

    pub fn into_rocm(self) -> Result<Rocm> {
        let Self { label, installed, survey } = self;
        let runtime =
            survey.runtime.with_context(|| format!("{label} has no libhsa-runtime64.so"))?;
        Ok(Rocm { installed, runtime, hip: survey.hip, comgr: survey.comgr })
    }
}

fn survey_host(kind: ReleaseKind, name: &str, path: &Path) -> Result<PrefixContents> {
    let (found, expected) = match kind {
        ReleaseKind::Rocm => {
            (survey::rocm(path), "neither libhsa-runtime64.so nor device libraries")
        }
        ReleaseKind::Llvm => (survey::llvm(path), "no bin folder with clang, llc or ld.lld"),
    };
    found.with_context(|| format!("{kind} {name}: {} holds {expected}", path.display()))
}

/// From `LLVM version 19.1.7`, `clang version 21.0.0git (…)` or `Debian LLD 14.0.6 (…)`.
fn version_in(output: &str) -> Option<&str> {
    let is_version =
        |word: &str| word.split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok());
    let mut pairs = output.split_whitespace().tuple_windows();
    let found =
        pairs.find(|&(before, word)| ["version", "LLD"].contains(&before) && is_version(word));
    found.map(|(_, version)| version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_way_of_telling_its_version_is_read() {
        let cases = [
            ("LLVM (http://llvm.org/):\n  LLVM version 9.0.1\n  Optimized build.", Some("9.0.1")),
            ("AMD clang version 18.0.0git (roc-6.2.0 24292)", Some("18.0.0git")),
            ("Debian LLD 14.0.6 (compatible with GNU linkers)", Some("14.0.6")),
            ("unknown option --version here", None),
        ];
        for (output, version) in cases {
            assert_eq!(version_in(output), version);
        }
    }
}

//! ROCm and LLVM releases: from a name on an axis to files that can be run.
//!
//! A name leads to an origin (`catalogue`), the origin to a prefix or an image (`conda`, `images`,
//! `local`), and a survey of that to the libraries and tools (`locate`). Nothing is ever taken from
//! the machine's `PATH`, or from a release other than the one named.

mod catalogue;
mod conda;
mod config;
mod device_libs;
mod forecast;
mod hip_header;
mod images;
mod installed;
mod local;
mod locate;
mod once;
mod part;
mod recipe;
mod source;
mod word;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::DecimalBytes;
use rocmatrix::probe::survey::PrefixContents;
pub use rocmatrix::probe::survey::Tool;

use self::catalogue::Origin;
pub use self::catalogue::{check_name, known};
use self::conda::{Conda, Request};
pub use self::config::{Config, LOCK_FILE_NAME, Options, Settings};
pub use self::forecast::{Forecast, forecast};
pub use self::hip_header::FILE_NAME as BUILTIN_HIP_HEADER;
use self::images::Images;
pub use self::installed::{DeviceLibs, InImage, Installed, Llvm, Rocm};
use self::locate::Located;
use self::once::TriedOnce;
pub use self::part::{Need, Part};
pub use self::recipe::recipes;
pub use self::source::{Apt, Definitions, Key, Source};
pub use self::word::Word;
use crate::axis::ReleaseKind;
use crate::engine::{ContainerSpec, Engine};
use crate::results;
use crate::store::Store;
use crate::util::exit::bad_input;
use crate::util::progress;

/// Each getter installs on first use, once per process, and remembers a failure too.
pub struct Releases {
    store: Store,
    engine: Arc<Engine>,
    config: Config,
    conda: Conda,
    images: Images,
    rocm: TriedOnce<Need, Arc<Rocm>>,
    llvm: TriedOnce<Need, Arc<Llvm>>,
    device_libs: TriedOnce<String, Arc<DeviceLibs>>,
    kernel_images: TriedOnce<String, Arc<InImage>>,
    used: Mutex<Vec<(Need, Installed)>>,
}

impl Releases {
    pub fn open(
        store: &Store,
        engine: Arc<Engine>,
        config: &Config,
        options: Options,
    ) -> Result<Self> {
        Ok(Self {
            images: Images::new(engine.clone(), store, options.offline),
            conda: Conda::open(store, config, options)?,
            store: store.clone(),
            engine,
            config: config.clone(),
            rocm: TriedOnce::new(),
            llvm: TriedOnce::new(),
            device_libs: TriedOnce::new(),
            kernel_images: TriedOnce::new(),
            used: Mutex::default(),
        })
    }

    /// Pins the releases, and says how much will be downloaded. Only bad input is an error: a
    /// release that cannot be had fails later, alone.
    pub fn resolve(&self, needs: &BTreeSet<Need>) -> Result<()> {
        let request = |need: &Need| match self.origin(need.part, &need.name) {
            Ok(Origin::Conda { version, .. }) => Some(Request::new(need.part, &version)),
            _ => None,
        };
        self.conda.resolve(&needs.iter().filter_map(request).collect())?;
        let bytes = Forecast::of(&self.conda, &self.config, needs).download_bytes;
        if bytes > 0 && !self.conda.is_offline() {
            let store = self.store.root().display();
            progress::note(format_args!("To download: {}, into {store}", DecimalBytes(bytes)));
        }
        Ok(())
    }

    pub fn install(&self, need: &Need) -> Result<()> {
        self.record(need).map(drop)
    }

    /// Installs, and tells exactly what.
    pub fn record(&self, need: &Need) -> Result<results::Release> {
        Ok(match (need.part, need.part.kind()) {
            (Part::DeviceLibs, _) => self.device_libs(&need.name)?.record.clone(),
            (_, ReleaseKind::Rocm) => self.rocm_with(need)?.installed.record.clone(),
            (_, ReleaseKind::Llvm) => self.llvm_with(need)?.installed.record.clone(),
        })
    }

    pub fn rocm(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_with(&Part::Runtime.of(name))
    }

    pub fn hip(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_with(&Part::Hip.of(name))
    }

    pub fn comgr(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_with(&Part::Comgr.of(name))
    }

    pub fn llvm(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_with(&Part::Llvm.of(name))
    }

    pub fn llvm_dev(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_with(&Part::LlvmDev.of(name))
    }

    pub fn lld(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_with(&Part::Lld.of(name))
    }

    pub fn device_libs(&self, name: &str) -> Result<Arc<DeviceLibs>> {
        self.device_libs.get(name.to_owned(), || {
            Ok(Arc::new(self.find_device_libs(self.find(Part::DeviceLibs, name)?)?))
        })
    }

    /// The runtimes and tools that have been handed out so far.
    pub fn used(&self) -> Vec<(Need, Installed)> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Where a user's command finds all of these releases.
    pub fn shared_container(&self, releases: &[&Installed]) -> Result<ContainerSpec> {
        let bound = releases.iter().filter(|release| release.needs_its_image);
        let merged = self
            .images
            .merged(bound.filter_map(|release| release.container.image.as_ref()).collect())?;
        // The rest share the base image, unless one of them had to do with the host.
        let base = || {
            releases
                .iter()
                .map(|release| release.container.image.clone())
                .collect::<Option<Vec<_>>>()?
                .pop()
        };
        let mounts = releases.iter().flat_map(|release| release.container.mounts.clone()).collect();
        Ok(ContainerSpec { image: merged.or_else(base), mounts, ..ContainerSpec::default() })
    }

    /// A kernel's own image.
    pub fn in_image(&self, reference: &str) -> Result<Arc<InImage>> {
        self.kernel_images.get(reference.to_owned(), || {
            Word::Image.check(reference).map_err(|refusal| anyhow!(refusal))?;
            let image = self.images.pulled(&self.config.settings.mirrored(reference))?;
            let found = self.survey_image(&image, None)?;
            let located = |kind: ReleaseKind, survey: &Option<PrefixContents>| {
                let survey =
                    survey.clone().with_context(|| format!("{reference} has no {kind}"))?;
                anyhow::Ok(Located::in_image(kind, reference, survey, image.clone()))
            };
            let (rocm, llvm) = (
                || located(ReleaseKind::Rocm, &found.rocm),
                located(ReleaseKind::Llvm, &found.llvm),
            );
            Ok(Arc::new(InImage {
                rocm: shareable(rocm().and_then(Located::into_rocm)),
                llvm: shareable(llvm.and_then(|llvm| self.as_llvm(llvm, &Tool::ALL))),
                device_libs: shareable(rocm().and_then(|rocm| self.find_device_libs(rocm))),
                container: ContainerSpec { image: Some(image), ..ContainerSpec::default() },
            }))
        })
    }

    fn rocm_with(&self, need: &Need) -> Result<Arc<Rocm>> {
        self.rocm.get(need.clone(), || {
            let (part, name) = (need.part, &need.name);
            let located = self.find(part, name)?;
            let Located { label, survey, .. } = &located;
            ensure!(part != Part::Hip || survey.hip.is_some(), "{label} has no libamdhip64.so");
            ensure!(
                part != Part::Comgr || survey.comgr.is_some(),
                "{label} has no libamd_comgr.so"
            );
            let rocm = located.into_rocm()?;
            self.note_used(need, &rocm.installed);
            Ok(Arc::new(rocm))
        })
    }

    fn llvm_with(&self, need: &Need) -> Result<Arc<Llvm>> {
        self.llvm.get(need.clone(), || {
            let (part, name) = (need.part, &need.name);
            let tools = if part == Part::Lld { &[Tool::Lld][..] } else { &Tool::ALL };
            let llvm = self.as_llvm(self.find(part, name)?, tools)?;
            self.note_used(need, &llvm.installed);
            Ok(Arc::new(llvm))
        })
    }

    fn note_used(&self, need: &Need, installed: &Installed) {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        used.push((need.clone(), installed.clone()));
    }

    fn find(&self, part: Part, name: &str) -> Result<Located> {
        self.locate(part, name, &self.origin(part, name)?)
    }

    fn origin(&self, part: Part, name: &str) -> Result<Origin> {
        catalogue::origin(part, name, &self.config.definitions).map_err(bad_input)
    }
}

fn shareable<T>(result: Result<T>) -> Result<Arc<T>, String> {
    result.map(Arc::new).map_err(|error| format!("{error:#}"))
}

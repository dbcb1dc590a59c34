//! ROCm and LLVM releases: from a name on an axis to files that can be run.
//!
//! A name leads to an origin (`catalogue`), the origin to a prefix or an image (`conda`, `images`,
//! `local`), and a survey of that to the libraries and tools (`locate`). Nothing is ever taken from
//! the machine's `PATH`, or from a release other than the one named.

mod catalogue;
mod conda;
mod device_libs;
mod forecast;
mod images;
mod installed;
mod local;
mod locate;
mod once;
mod recipe;
mod source;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::DecimalBytes;
use rocmatrix::probe::survey::Survey;
pub use rocmatrix::probe::survey::Tool;

use self::catalogue::Origin;
pub use self::catalogue::{check_name, known};
use self::conda::{Conda, Request};
pub use self::forecast::{Forecast, forecast};
use self::images::Images;
pub use self::installed::{DeviceLibs, InImage, Installed, Llvm, Rocm};
use self::locate::Located;
use self::once::TriedOnce;
pub use self::recipe::{base, recipes};
pub use self::source::{Definitions, Kind, Need, Options, Settings, Source};
use self::source::{Part, Word};
use crate::engine::{Engine, Site};
use crate::exit::bad_input;
use crate::store::Store;
use crate::{progress, results};

/// Each getter installs on first use, once per process, and remembers a failure too.
pub struct Releases {
    store: Store,
    engine: Arc<Engine>,
    definitions: Definitions,
    settings: Settings,
    conda: Conda,
    images: Images,
    rocm: TriedOnce<Need, Arc<Rocm>>,
    llvm: TriedOnce<Need, Arc<Llvm>>,
    device_libs: TriedOnce<String, Arc<DeviceLibs>>,
    kernel_images: TriedOnce<String, Arc<InImage>>,
    used: Mutex<Vec<(Need, Installed)>>,
}

impl Releases {
    /// Without a `lock_file`, the pins are those of the built-in matrix.
    pub fn open(
        store: &Store,
        engine: Arc<Engine>,
        definitions: Definitions,
        settings: Settings,
        lock_file: Option<PathBuf>,
        options: Options,
    ) -> Result<Self> {
        settings.check().map_err(bad_input)?;
        Ok(Self {
            images: Images::new(engine.clone(), store, options.offline),
            conda: Conda::open(store, &settings, lock_file, options)?,
            store: store.clone(),
            engine,
            definitions,
            settings,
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
        let request = |(part, name)| match self.origin(part, name) {
            Ok(Origin::Conda { version, .. }) => Some(Request::new(part, &version)),
            _ => None,
        };
        self.conda.resolve(&needs.iter().map(Need::part_and_name).filter_map(request).collect())?;
        let bytes =
            Forecast::of(&self.conda, &self.definitions, &self.settings, needs).download_bytes;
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
        let (part, name) = need.part_and_name();
        Ok(match (part, part.kind()) {
            (Part::DeviceLibs, _) => self.device_libs(name)?.record.clone(),
            (_, Kind::Rocm) => self.rocm_with(need)?.installed.record.clone(),
            (_, Kind::Llvm) => self.llvm_with(need)?.installed.record.clone(),
        })
    }

    pub fn rocm(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_with(&Need::Runtime(name.into()))
    }

    pub fn hip(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_with(&Need::Hip(name.into()))
    }

    pub fn comgr(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_with(&Need::Comgr(name.into()))
    }

    pub fn llvm(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_with(&Need::Llvm(name.into()))
    }

    pub fn llvm_dev(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_with(&Need::LlvmDev(name.into()))
    }

    pub fn lld(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_with(&Need::Lld(name.into()))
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
    pub fn shared_site(&self, releases: &[&Installed]) -> Result<Site> {
        let bound = releases.iter().filter(|release| release.needs_its_image);
        let merged = self
            .images
            .merged(bound.filter_map(|release| release.site.image.as_ref()).collect())?;
        // The rest share the base image, unless one of them had to do with the host.
        let base = || {
            releases
                .iter()
                .map(|release| release.site.image.clone())
                .collect::<Option<Vec<_>>>()?
                .pop()
        };
        let mounts = releases.iter().flat_map(|release| release.site.mounts.clone()).collect();
        Ok(Site { image: merged.or_else(base), mounts, ..Site::default() })
    }

    /// A kernel's own image.
    pub fn in_image(&self, reference: &str) -> Result<Arc<InImage>> {
        self.kernel_images.get(reference.to_owned(), || {
            Word::Image.check(reference).map_err(|refusal| anyhow!(refusal))?;
            let image = self.images.pulled(&self.settings.mirrored(reference))?;
            let found = self.survey_image(&image, None)?;
            let located = |kind: Kind, survey: &Option<Survey>| {
                let survey =
                    survey.clone().with_context(|| format!("{reference} has no {kind}"))?;
                anyhow::Ok(Located::in_image(kind, reference, survey, image.clone()))
            };
            let (rocm, llvm) =
                (|| located(Kind::Rocm, &found.rocm), located(Kind::Llvm, &found.llvm));
            Ok(Arc::new(InImage {
                rocm: shareable(rocm().and_then(Located::into_rocm)),
                llvm: shareable(llvm.and_then(|llvm| self.as_llvm(llvm, &Tool::ALL))),
                device_libs: shareable(rocm().and_then(|rocm| self.find_device_libs(rocm))),
                site: Site { image: Some(image), ..Site::default() },
            }))
        })
    }

    fn rocm_with(&self, need: &Need) -> Result<Arc<Rocm>> {
        self.rocm.get(need.clone(), || {
            let (part, name) = need.part_and_name();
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
            let (part, name) = need.part_and_name();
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
        catalogue::origin(part, name, &self.definitions).map_err(bad_input)
    }
}

fn shareable<T>(result: Result<T>) -> Result<Arc<T>, String> {
    result.map(Arc::new).map_err(|error| format!("{error:#}"))
}

//! ROCm and LLVM releases: from a name on an axis to files that can be run.
//!
//! `catalogue` turns a name into a source. The source installs the release in a folder or an image
//! (`source`), and lists the libraries and tools in it (`release_files`). Nothing is ever taken
//! from the machine's `PATH`, or from a release other than the one named.

mod apptainer_images;
mod catalogue;
mod config;
mod containerfile_value;
mod definition_file;
mod device_libs;
mod download_plan;
mod hip_header;
mod http;
mod images;
mod installed;
mod installer;
mod lock_file;
mod own_glibc;
mod part;
mod recipe;
mod release_files;
mod repair;
mod source;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::DecimalBytes;
use rocmatrix::probe::survey::PrefixContents;
pub use rocmatrix::probe::survey::Tool;

pub use self::catalogue::{check_name, known};
pub use self::config::{LOCK_FILE_NAME, ReleaseConfig, ReleaseOptions, ReleaseSettings};
pub use self::containerfile_value::ContainerfileValue;
pub use self::download_plan::DownloadPlan;
use self::download_plan::{Availability, Planner};
pub use self::hip_header::FILE_NAME as BUILTIN_HIP_HEADER;
pub use self::installed::{DeviceLibs, Installed, KernelImage, Llvm, Rocm};
use self::installer::{Installer, SourceContext};
pub use self::own_glibc::LAUNCHER as GLIBC_LAUNCHER;
pub use self::part::{NeededPart, Part};
pub use self::recipe::recipes;
use self::release_files::ReleaseFiles;
use self::source::debian::install_rocminfo;
pub use self::source::{Definitions, Source};
use crate::axis::ReleaseKind;
use crate::engine::{ContainerSpec, Engine};
use crate::results;
use crate::store::Store;
use crate::util::exit::bad_input;
use crate::util::memo::ResultMemo;
use crate::util::progress;

/// The releases of one run. Each is installed when it is first asked for. If that fails, later
/// callers get the same error.
pub struct Releases {
    installer: Installer,
    rocm: PartMemo<Rocm>,
    llvm: PartMemo<Llvm>,
    device_libs: PartMemo<DeviceLibs>,
    kernel_images: ResultMemo<String, Arc<KernelImage>>,
    used: Mutex<Vec<(NeededPart, Installed)>>,
}

/// Its key includes the number of repairs so far, since a repair can bring a missing file back.
type PartMemo<T> = ResultMemo<(NeededPart, u64), Arc<T>>;

impl Releases {
    pub fn open(
        store: &Store,
        engine: Arc<Engine>,
        config: &ReleaseConfig,
        options: ReleaseOptions,
    ) -> Result<Self> {
        let context = SourceContext::open(store, config, options, engine.kind())?;
        Ok(Self {
            installer: Installer::new(context, engine),
            rocm: ResultMemo::new(),
            llvm: ResultMemo::new(),
            device_libs: ResultMemo::new(),
            kernel_images: ResultMemo::new(),
            used: Mutex::default(),
        })
    }

    /// Pins the releases, and says how much will be downloaded. Only bad input is an error here.
    /// A release that cannot be had fails later, and only in the cells that need it.
    pub fn resolve(&self, needs: &BTreeSet<NeededPart>) -> Result<()> {
        let context = &self.installer.context;
        let sources = self.sources(needs);
        self.installer.avoid_needless_pull(&sources);
        source::pin_all(context, &sources)?;
        let bytes = DownloadPlan::new(context, needs).download_bytes;
        if bytes > 0 && !context.options.offline {
            let store = context.store.root().display();
            progress::note(format_args!("To download: {}, into {store}", DecimalBytes(bytes)));
        }
        Ok(())
    }

    /// What a run with these needs would download. This uses no network, and changes nothing.
    pub fn plan(&self, needs: &BTreeSet<NeededPart>) -> DownloadPlan {
        self.installer.avoid_needless_pull(&self.sources(needs));
        DownloadPlan::new(&self.installer.context, needs)
    }

    /// Fails if it is known beforehand that the release cannot be had on this machine.
    pub fn check_available(&self, need: &NeededPart) -> Result<()> {
        match Planner::new(&self.installer.context).plan(need).availability {
            Availability::Unavailable { reason } => bail!("{need}: {reason}"),
            _ => Ok(()),
        }
    }

    /// Fails if it is known beforehand that a user's command could not load the release here.
    pub fn check_commands(&self, need: &NeededPart) -> Result<()> {
        let checked = self.source(need)?.provider().check_commands(need, &self.installer.context);
        checked.with_context(|| need.to_string())
    }

    /// Fails if this run's engine cannot run the image that a kernel names.
    pub fn check_image(&self, reference: &str) -> Result<()> {
        let context = &self.installer.context;
        images::check_engine(&context.settings().mirrored(reference), context.engine)
    }

    /// Whether the release's index says that there is no such release, as of a night with no build.
    pub fn is_unpublished(&self, need: &NeededPart) -> bool {
        let Ok(Source::Archive(source)) = self.source(need) else { return false };
        self.installer.context.archives.is_unpublished(&source)
    }

    pub fn install(&self, need: &NeededPart) -> Result<()> {
        self.record(need).map(drop)
    }

    /// Installs the release, and returns its exact version and packages.
    pub fn record(&self, need: &NeededPart) -> Result<results::ReleaseRecord> {
        Ok(match (need.part, need.part.kind()) {
            (Part::DeviceLibs, _) => self.device_libs(&need.name)?.record.clone(),
            (_, ReleaseKind::Rocm) => self.rocm_part(need)?.installed.record.clone(),
            (_, ReleaseKind::Llvm) => self.llvm_part(need)?.installed.record.clone(),
        })
    }

    pub fn rocm(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_part(&Part::Runtime.of(name))
    }

    pub fn hip(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_part(&Part::Hip.of(name))
    }

    pub fn utilities(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_part(&Part::Utilities.of(name))
    }

    pub fn comgr(&self, name: &str) -> Result<Arc<Rocm>> {
        self.rocm_part(&Part::Comgr.of(name))
    }

    pub fn llvm(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_part(&Part::Llvm.of(name))
    }

    pub fn llvm_dev(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_part(&Part::LlvmDev.of(name))
    }

    pub fn bundler(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_part(&Part::Bundler.of(name))
    }

    pub fn lld(&self, name: &str) -> Result<Arc<Llvm>> {
        self.llvm_part(&Part::Lld.of(name))
    }

    pub fn device_libs(&self, name: &str) -> Result<Arc<DeviceLibs>> {
        let need = Part::DeviceLibs.of(name);
        self.find(&self.device_libs, &need, |found| device_libs::find(&self.installer, found))
    }

    /// Makes sure that the installed files around this path are whole, and returns since when they
    /// have been. `None` for files that rocmatrix has not installed.
    pub fn make_whole(&self, path: &Path) -> Result<Option<SystemTime>> {
        self.installer.make_whole(path)
    }

    /// The same for all that has been asked for so far.
    pub fn make_all_whole(&self) -> Result<()> {
        self.installer.make_all_whole()
    }

    /// The folder with hipRTC's header, or `None` if the release has no library that holds it.
    pub fn builtin_hip_headers(&self, rocm: &Rocm) -> Result<Option<PathBuf>> {
        hip_header::find(&self.installer, rocm)
    }

    /// The release's own `rocminfo`, or else Debian's. The release must be on the host.
    pub fn rocminfo(&self, rocm: &Rocm) -> Result<PathBuf> {
        match rocm.installed.prefix.join("bin/rocminfo") {
            own if own.exists() => Ok(own),
            _ => install_rocminfo(&self.installer.context, rocm.installed.version()),
        }
    }

    /// The runtimes and tools that have been handed out so far.
    pub fn used(&self) -> Vec<(NeededPart, Installed)> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A container in which a user's command finds all of these releases.
    pub fn shared_container(&self, releases: &[&Installed]) -> Result<ContainerSpec> {
        let required_images = releases
            .iter()
            .filter(|release| release.needs_its_image)
            .filter_map(|release| release.container.image.as_ref());
        let merged = self.installer.images.merge(required_images.collect())?;
        // The other releases all use the base image, unless one of them fell back on the host.
        let any_runs_on_host = releases.iter().any(|release| release.container.image.is_none());
        let image = match merged {
            Some(image) => Some(image),
            None if any_runs_on_host => None,
            None => releases.last().and_then(|release| release.container.image.clone()),
        };
        let mounts = releases.iter().flat_map(|release| release.container.mounts.clone()).collect();
        Ok(ContainerSpec { image, mounts, ..ContainerSpec::default() })
    }

    /// Pulls the image that a kernel names, and looks for ROCm and LLVM in it.
    pub fn in_image(&self, reference: &str) -> Result<Arc<KernelImage>> {
        self.kernel_images.get(reference.to_owned(), || {
            let installer = &self.installer;
            ContainerfileValue::Image.check(reference).map_err(|reason| anyhow!(reason))?;
            let image = installer.pull(reference)?;
            let releases = installer.survey_image(&image, None)?;
            let found = |kind: ReleaseKind, contents: Option<PrefixContents>| {
                let contents = contents.with_context(|| format!("{reference} has no {kind}"))?;
                anyhow::Ok(ReleaseFiles::in_image(kind, reference, contents, image.clone()))
            };
            let rocm =
                found(ReleaseKind::Rocm, releases.rocm.clone()).and_then(ReleaseFiles::into_rocm);
            let llvm = found(ReleaseKind::Llvm, releases.llvm)
                .and_then(|llvm| llvm.into_llvm(&installer.images, &Tool::ALL));
            let device_libs = found(ReleaseKind::Rocm, releases.rocm)
                .and_then(|rocm| device_libs::find(installer, rocm));
            Ok(Arc::new(KernelImage {
                rocm: cloneable(rocm),
                llvm: cloneable(llvm),
                device_libs: cloneable(device_libs),
                container: ContainerSpec::of_image(image),
            }))
        })
    }

    fn rocm_part(&self, need: &NeededPart) -> Result<Arc<Rocm>> {
        self.find(&self.rocm, need, |found| {
            let ReleaseFiles { label, contents, .. } = &found;
            match need.part {
                Part::Hip => ensure!(contents.hip.is_some(), "{label} has no libamdhip64.so"),
                Part::Comgr => ensure!(contents.comgr.is_some(), "{label} has no libamd_comgr.so"),
                _ => {}
            }
            let rocm = found.into_rocm()?;
            self.note_used(need, &rocm.installed);
            Ok(rocm)
        })
    }

    fn llvm_part(&self, need: &NeededPart) -> Result<Arc<Llvm>> {
        self.find(&self.llvm, need, |found| {
            let tools = if need.part == Part::Lld { &[Tool::Lld][..] } else { &Tool::ALL };
            let llvm = found.into_llvm(&self.installer.images, tools)?;
            self.note_used(need, &llvm.installed);
            Ok(llvm)
        })
    }

    /// Installs the part, and has `pick` take what is wanted from its files.
    fn find<T>(
        &self,
        memo: &PartMemo<T>,
        need: &NeededPart,
        pick: impl Fn(ReleaseFiles) -> Result<T>,
    ) -> Result<Arc<T>> {
        memo.get((need.clone(), self.installer.context.store.repairs()), || {
            self.installer.with_repair(need, || pick(self.install_from_source(need)?)).map(Arc::new)
        })
    }

    fn note_used(&self, need: &NeededPart, installed: &Installed) {
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        used.push((need.clone(), installed.clone()));
    }

    fn install_from_source(&self, need: &NeededPart) -> Result<ReleaseFiles> {
        let source = self.source(need)?;
        let mut found = source.provider().install(need, &self.installer)?;
        found.installed.record.packager = source.provider().packager().to_owned();
        Ok(found)
    }

    fn sources<'a>(&self, needs: &'a BTreeSet<NeededPart>) -> Vec<(&'a NeededPart, Source)> {
        needs.iter().filter_map(|need| Some((need, self.source(need).ok()?))).collect()
    }

    fn source(&self, need: &NeededPart) -> Result<Source> {
        catalogue::source(need, &self.installer.context.config.definitions).map_err(bad_input)
    }
}

/// Whether the release exists only as a container image.
pub fn needs_an_engine(need: &NeededPart, config: &ReleaseConfig) -> bool {
    catalogue::source(need, &config.definitions).is_ok_and(|source| source.needs_an_engine())
}

fn cloneable<T>(result: Result<T>) -> Result<Arc<T>, String> {
    result.map(Arc::new).map_err(|error| format!("{error:#}"))
}

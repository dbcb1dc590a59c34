//! What a source of releases works with, and the steps that several sources share.

use std::path::Path;
use std::sync::{Arc, Mutex, Once, OnceLock};

use anyhow::{Context, Result, bail};
use rocmatrix::probe::survey::FoundReleases;

use super::config::{ReleaseConfig, ReleaseOptions, ReleaseSettings};
use super::images::Images;
use super::part::{NeededPart, Part};
use super::release_files::ReleaseFiles;
use super::repair::KnownEntries;
use super::source::archive::Archives;
use super::source::conda::CondaPackages;
use super::source::debian::DebianPackages;
use super::source::{Provider, Source};
use crate::axis::ReleaseKind;
use crate::engine::{ContainerSpec, Engine, EngineKind, Image};
use crate::prune::images;
use crate::store::Store;
use crate::util::{interrupt, progress};

/// What a source can use without calling the engine. That is enough to plan and to pin.
pub struct SourceContext {
    pub store: Store,
    pub config: ReleaseConfig,
    pub options: ReleaseOptions,
    pub engine: EngineKind,
    /// Whether the releases of this run do without images, although there is an engine.
    stays_on_host: OnceLock<bool>,
    pub conda: CondaPackages,
    pub archives: Archives,
    pub debian: DebianPackages,
}

impl SourceContext {
    pub fn open(
        store: &Store,
        config: &ReleaseConfig,
        options: ReleaseOptions,
        engine: EngineKind,
    ) -> Result<Self> {
        let conda = CondaPackages::open(store, config, options.clone())?;
        let archives = Archives::open(store, config, options.clone())?;
        let debian = DebianPackages::open(store, config, options.clone())?;
        Ok(Self {
            store: store.clone(),
            config: config.clone(),
            options,
            engine,
            stays_on_host: OnceLock::new(),
            conda,
            archives,
            debian,
        })
    }

    pub fn settings(&self) -> &ReleaseSettings {
        &self.config.settings
    }

    pub fn uses_images(&self) -> bool {
        self.engine != EngineKind::Host && self.stays_on_host.get() != Some(&true)
    }
}

/// What a source uses to install a release.
pub struct Installer {
    pub context: SourceContext,
    pub engine: Arc<Engine>,
    pub images: Images,
    pub(super) entries: Mutex<KnownEntries>,
}

impl Installer {
    pub fn new(context: SourceContext, engine: Arc<Engine>) -> Self {
        let images = Images::new(engine.clone(), &context.store, context.options.offline);
        Self { context, engine, images, entries: Mutex::default() }
    }

    /// Under `--engine auto`, keeps the run on the host if nothing in it asks for an image and the
    /// base image would have to be pulled. `releases` are all those of the run.
    pub fn avoid_needless_pull(&self, releases: &[(&NeededPart, Source)]) {
        let Ok(client) = self.engine.client() else { return };
        let settings = self.context.settings();
        let base = settings.mirrored(settings.base());
        // A matrix file's commands may rely on Debian's image. The built-in matrix has none.
        let is_built_in = self.context.config.lock_file.is_none();
        let needs_image =
            |(need, source): &(&NeededPart, Source)| match source.provider().recipe(need, settings)
            {
                Ok(None) => source.needs_an_engine(),
                Ok(Some(recipe)) if is_built_in && source.can_be_unpacked() => {
                    client.find_image(&images::tag(&recipe.name())).is_some()
                }
                _ => true,
            };
        let is_set_up_for_images =
            settings.base_image.is_some() || base != settings.base() || client.has_run_args();
        self.context.stays_on_host.get_or_init(|| {
            let stays = self.engine.is_automatic()
                && !is_set_up_for_images
                && !releases.is_empty()
                && !releases.iter().any(needs_image)
                && client.find_image(&base).is_none();
            if stays {
                progress::note(format_args!(
                    "These releases need no image, so they run on the host; `--engine {}` would pull {base}",
                    client.kind
                ));
            }
            stays
        });
    }

    /// Fails under `--engine host`. `alternative` tells the user how to do without an engine.
    pub fn require_engine(&self, need: &NeededPart, alternative: Option<&str>) -> Result<()> {
        if self.engine.kind() != EngineKind::Host {
            return Ok(());
        }
        let alternative =
            if need.part == Part::Lld { Some("take another with --lld") } else { alternative };
        let alternative = alternative.map(|text| format!(", or {text}")).unwrap_or_default();
        bail!(
            "{need} comes as a container image, and so needs a container engine: \
             use --engine podman, docker or apptainer{alternative}"
        )
    }

    /// Gets an image, through the matrix's mirror if it has one.
    pub fn pull(&self, reference: &str) -> Result<Image> {
        self.images.pull(&self.context.settings().mirrored(reference))
    }

    /// The container for a release whose files are on the host. Under `--engine auto`, the host
    /// stands in if the image cannot be had.
    pub fn base_container(
        &self,
        need: &NeededPart,
        source: &dyn Provider,
    ) -> Result<ContainerSpec> {
        if !self.context.uses_images() {
            return Ok(ContainerSpec::default());
        }
        let image = self.base_image(need, source);
        interrupt::check()?;
        match image {
            Ok(image) => Ok(ContainerSpec::of_image(image)),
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

    fn base_image(&self, need: &NeededPart, source: &dyn Provider) -> Result<Image> {
        let settings = self.context.settings();
        let base = self.pull(settings.base())?;
        match source.recipe(need, settings)? {
            Some(recipe) => self.images.build(&recipe),
            None => Ok(base),
        }
    }

    /// Looks for the release at `path` in the image or, without a path, in the usual places.
    pub fn find_in_image(
        &self,
        need: &NeededPart,
        image: Image,
        path: Option<&Path>,
    ) -> Result<ReleaseFiles> {
        let kind = need.part.kind();
        let releases = self.survey_image(&image, path)?;
        let contents = match kind {
            ReleaseKind::Rocm => releases.rocm,
            ReleaseKind::Llvm => releases.llvm,
        };
        let contents = contents.with_context(|| {
            let place = path.map_or("the usual places".into(), |path| path.display().to_string());
            format!("{} has no {kind} in {place}; `path` says where to look", image.reference)
        })?;
        Ok(ReleaseFiles::in_image(kind, &need.name, contents, image))
    }

    /// Runs the probe in the image, to list the libraries and tools of ROCm and LLVM there.
    pub fn survey_image(&self, image: &Image, path: Option<&Path>) -> Result<FoundReleases> {
        let probe = self.context.store.probe()?;
        let probe = probe.to_string_lossy();
        let path = path.map(Path::to_string_lossy);
        let mut argv = vec![probe.as_ref(), "survey"];
        argv.extend(path.as_deref());
        let container = ContainerSpec::of_image(image.clone());
        let output = self.images.run_command(&container, &[], &argv)?;
        serde_json::from_str(&output).with_context(|| format!("the survey said: {output}"))
    }
}

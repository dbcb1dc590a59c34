//! Pulling, building and merging images, and running short commands in them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessSpec};

use super::apptainer_images::ApptainerImages;
use super::download_plan::NEEDS_ENGINE;
use super::recipe::Recipe;
use crate::axis::version::Version;
use crate::engine::{ContainerSpec, Engine, EngineKind, Image, is_local_image};
use crate::prune::images;
use crate::store::{Area, Store};
use crate::util::memo::ResultMemo;
use crate::util::progress;

/// The limit for the short commands that inspect a release.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

/// Fails unless that engine can run this kind of image.
pub fn check_engine(reference: &str, engine: EngineKind) -> Result<()> {
    ensure!(
        engine == EngineKind::Apptainer || !is_local_image(reference),
        "{reference} is a path, and only --engine apptainer runs an image from one"
    );
    ensure!(engine != EngineKind::Host, NEEDS_ENGINE);
    Ok(())
}

/// The images of one run. Each is pulled or built at most once.
pub struct Images {
    engine: Arc<Engine>,
    store: Store,
    offline: bool,
    by_reference: ResultMemo<String, Image>,
    glibc_by_id: ResultMemo<String, Version>,
}

impl Images {
    pub fn new(engine: Arc<Engine>, store: &Store, offline: bool) -> Self {
        let store = store.clone();
        Self {
            engine,
            store,
            offline,
            by_reference: ResultMemo::new(),
            glibc_by_id: ResultMemo::new(),
        }
    }

    /// An image that the engine has is not pulled again, even if its tag has moved since.
    pub fn pull(&self, reference: &str) -> Result<Image> {
        self.by_reference.get(reference.to_owned(), || {
            if let Some(apptainer) = self.apptainer() {
                return apptainer.pull(reference);
            }
            let client = self.engine.client()?;
            if let Some(image) = client.find_image(reference) {
                return Ok(image);
            }
            check_engine(reference, client.kind)?;
            ensure!(
                !self.offline,
                "there is no image {reference}, and --offline forbids pulling it"
            );
            progress::note(format_args!("Pulling {reference}"));
            client.pull(reference).with_context(|| format!("cannot get the image {reference}"))
        })
    }

    pub fn build(&self, recipe: &Recipe) -> Result<Image> {
        let name = recipe.name();
        let tag = images::tag(&name);
        self.by_reference.get(tag.clone(), || {
            if let Some(apptainer) = self.apptainer() {
                return apptainer.build(recipe, |base| self.pull(base));
            }
            let client = self.engine.client()?;
            // The build context stays in the store, because `cache` finds the image through it.
            let write = || self.store.entry(Area::Images, &name, |draft| recipe.write_to(draft));
            let context = write()?;
            images::mark_built(&context, client.kind)?;
            let _lock = self.store.lock(&format!("{name}-{}", client.kind))?;
            if let Some(image) = client.find_image(&tag) {
                return Ok(image);
            }
            ensure!(!self.offline, "there is no image {tag}, and --offline forbids building it");
            self.store.make_whole(&context, || images::mark_built(&write()?, client.kind))?;
            progress::note(format_args!("Building {tag}"));
            client.build_image(&tag, &context).with_context(|| {
                format!("cannot build the image from {}", context.join("Containerfile").display())
            })
        })
    }

    fn apptainer(&self) -> Option<ApptainerImages<'_>> {
        let apptainer = self.engine.apptainer()?;
        Some(ApptainerImages { apptainer, store: &self.store, offline: self.offline })
    }

    /// Makes one image with the files of all. Where they differ, the image with the newest glibc
    /// wins, since its libraries also serve older programs.
    pub fn merge(&self, images: Vec<&Image>) -> Result<Option<Image>> {
        let images = images.into_iter().unique_by(|image| &image.id).collect_vec();
        if images.len() < 2 {
            return Ok(images.first().copied().cloned());
        }
        let mut oldest_first = BTreeMap::new();
        for image in images {
            oldest_first.insert((self.glibc(image)?, &image.id), image);
        }
        let mut merged = None;
        for image in oldest_first.into_values().rev() {
            merged = Some(match merged {
                None => image.clone(),
                Some(newer) => self.build(&Recipe::pair(&newer, image)?)?,
            });
        }
        Ok(merged)
    }

    fn glibc(&self, image: &Image) -> Result<Version> {
        self.glibc_by_id.get(image.id.clone(), || {
            let container = ContainerSpec::of_image(image.clone());
            let answer = self.run_command(&container, &[], &["getconf", "GNU_LIBC_VERSION"])?;
            Ok(answer.trim().trim_start_matches("glibc ").parse()?)
        })
    }

    /// Runs a command of ours in a container or on the host, and returns what it printed.
    pub fn run_command(
        &self,
        container: &ContainerSpec,
        library_dirs: &[PathBuf],
        argv: &[&str],
    ) -> Result<String> {
        let library_path = library_dirs.iter().map(|dir| dir.display()).join(":");
        let env = [("PATH", SYSTEM_PATH.to_owned()), ("LD_LIBRARY_PATH", library_path)];
        let step = ProcessSpec {
            argv: argv.iter().map(ToString::to_string).collect(),
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            dir: "/".into(),
            timeout: COMMAND_TIMEOUT,
            heartbeat: None,
            watched_device: None,
        };
        let finished = self.engine.run(container, &step)?;
        let failure = match finished.end {
            ProcessEnd::Exited(0) => return Ok(finished.output),
            ProcessEnd::Exited(code) => format!("exited with {code}: {}", finished.output.trim()),
            ProcessEnd::Signalled(signal) => format!("died of signal {signal}"),
            ProcessEnd::TimedOut => "did not finish".to_owned(),
            ProcessEnd::NotStarted(reason) => format!("cannot be started: {reason}"),
        };
        bail!("{} {failure}", argv[0])
    }
}

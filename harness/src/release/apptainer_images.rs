//! Pulling and building images for Apptainer. Each is a `.sif` file in an entry of the store, so
//! that the nodes of a cluster share it and `cache` counts and prunes it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::definition_file::DefinitionFile;
use super::http;
use super::recipe::Recipe;
use crate::engine::{Apptainer, Image, is_local_image};
use crate::prune::images;
use crate::store::{Area, Store};
use crate::util::{digest, progress};

const IMAGE_FILE: &str = "image.sif";
const DEFINITION_FILE: &str = "image.def";

pub struct ApptainerImages<'a> {
    pub apptainer: &'a Apptainer,
    pub store: &'a Store,
    pub offline: bool,
}

impl ApptainerImages<'_> {
    pub fn pull(&self, reference: &str) -> Result<Image> {
        if is_local_image(reference) {
            return self.apptainer.local_image(reference);
        }
        let name = format!("pulled-{}", digest::key(&reference));
        let dir = self.store.entry(Area::Images, &name, |draft| {
            ensure!(
                !self.offline,
                "there is no image {reference}, and --offline forbids pulling it"
            );
            progress::note(format_args!("Pulling {reference}"));
            let pulled = self.apptainer.pull(reference, draft, IMAGE_FILE);
            pulled.with_context(|| format!("cannot get the image {reference}"))
        })?;
        self.apptainer.stored_image(reference, &dir.join(IMAGE_FILE))
    }

    /// `get_base` gives the image that a `FROM` line names.
    pub fn build(
        &self,
        recipe: &Recipe,
        get_base: impl Fn(&str) -> Result<Image>,
    ) -> Result<Image> {
        let tag = images::tag(&recipe.name());
        let definition = DefinitionFile::translate(&recipe.containerfile())?;
        let bases: Vec<_> =
            definition.bases.iter().map(|(_, reference)| get_base(reference)).try_collect()?;
        // The same path may name another base in another project, or after a rebuild.
        let base_ids = bases.iter().map(|base| &base.id).collect_vec();
        let name = format!("{}-on-{:.16}", recipe.name(), digest::key(&base_ids));
        let dir = self.store.entry(Area::Images, &name, |draft| {
            ensure!(!self.offline, "there is no image {tag}, and --offline forbids building it");
            progress::note(format_args!("Building {tag}"));
            let context = self.store.scratch()?;
            recipe.write_to(context.path())?;
            self.build_in(context.path(), &definition, &bases)
                .with_context(|| format!("Apptainer cannot build {tag}"))?;
            Ok(fs::rename(context.path().join(IMAGE_FILE), draft.join(IMAGE_FILE))?)
        })?;
        self.apptainer.stored_image(&tag, &dir.join(IMAGE_FILE))
    }

    fn build_in(&self, dir: &Path, definition: &DefinitionFile, bases: &[Image]) -> Result<()> {
        for ((name, _), base) in definition.bases.iter().zip(bases) {
            let file = base.file.as_ref().context("the base is not an image of Apptainer's")?;
            if is_local_image(&base.reference) {
                // A user with no range of ids cannot build on files that have several owners.
                // Their own copy of the image has only one.
                self.apptainer.build(&file.to_string_lossy(), dir, name)?;
            } else {
                symlink(file, dir.join(name))?;
            }
        }
        for (name, address) in &definition.downloads {
            fs::write(dir.join(name), download(address).context("cannot download the key")?)?;
        }
        fs::write(dir.join(DEFINITION_FILE), &definition.text)?;
        self.apptainer.build(DEFINITION_FILE, dir, IMAGE_FILE)
    }
}

fn download(address: &str) -> Result<Vec<u8>> {
    let client = http::client(false);
    http::block_on(http::with_retries(|| async {
        // The address is left out of the errors, since it may hold a password.
        let response = client.get(address).send().await.map_err(|error| error.without_url())?;
        let response = response.error_for_status().map_err(reqwest::Error::without_url)?;
        Ok(response.bytes().await.map_err(reqwest::Error::without_url)?.to_vec())
    }))
}

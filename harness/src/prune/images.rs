//! The images that were built from the store's recipes. They live in an engine, so each entry of
//! [`Area::Images`](crate::store::Area::Images) notes which engines have built it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::engine::{Client, Kind, Settings};
use crate::util::files;

const REPOSITORY: &str = "localhost/rocmatrix";

/// The tag of the image that the entry of this name builds.
pub fn tag(name: &str) -> String {
    format!("{REPOSITORY}:{name}")
}

pub fn mark_built(entry: &Path, engine: Kind) -> Result<()> {
    let note = note(entry, engine);
    if note.exists() { Ok(()) } else { files::replace(&note, "") }
}

fn note(entry: &Path, engine: Kind) -> PathBuf {
    entry.join(format!("built-by-{engine}"))
}

/// Each engine is asked for only if some entry names it.
#[derive(Default)]
pub struct Engines([OnceLock<Option<Client>>; 2]);

impl Engines {
    pub fn size(&self, entry: &Path) -> u64 {
        let size = |client: &Client| {
            let tag = tag_of(entry);
            let said = client.call(["image", "inspect", "--format={{.Size}}", "--", &tag]).ok()?;
            said.trim().parse::<u64>().ok()
        };
        self.builders(entry).filter_map(|(_, client)| size(client?)).sum()
    }

    /// Never by force, so an image stays while any container uses it.
    pub fn remove(&self, entry: &Path) -> Result<()> {
        let tag = tag_of(entry);
        for (kind, client) in self.builders(entry) {
            let client = client.with_context(|| {
                format!(
                    "{kind} built it, and does not answer. If {kind} is gone, delete this folder"
                )
            })?;
            if client.find_image(&tag).is_some() {
                client.call(["rmi", "--", &tag])?;
            }
        }
        Ok(())
    }

    fn builders(&self, entry: &Path) -> impl Iterator<Item = (Kind, Option<&Client>)> {
        let engines = [Kind::Podman, Kind::Docker].into_iter().zip(&self.0);
        engines.filter(|(kind, _)| note(entry, *kind).exists()).map(|(kind, client)| {
            (kind, client.get_or_init(|| Client::connect(kind, Settings::default()).ok()).as_ref())
        })
    }
}

fn tag_of(entry: &Path) -> String {
    tag(&entry.file_name().unwrap_or_default().to_string_lossy())
}

//! The images that were built from the store's recipes. They live in an engine, so each entry of
//! [`Area::Images`](crate::store::Area::Images) has a marker file for each engine that built it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use crate::engine::{ContainerClient, EngineKind, EngineSettings};
use crate::util::{files, progress};

const REPOSITORY: &str = "localhost/rocmatrix";

/// The tag of the image that the entry of this name builds.
pub fn tag(name: &str) -> String {
    format!("{REPOSITORY}:{name}")
}

pub fn mark_built(entry: &Path, engine: EngineKind) -> Result<()> {
    let marker = marker_file(entry, engine);
    if marker.exists() { Ok(()) } else { files::replace(&marker, "") }
}

fn marker_file(entry: &Path, engine: EngineKind) -> PathBuf {
    entry.join(format!("built-by-{engine}"))
}

/// A client for each container engine. It connects only when an image of that engine turns up.
#[derive(Default)]
pub struct ImageEngines([OnceLock<Option<ContainerClient>>; EngineKind::CONTAINER_ENGINES.len()]);

impl ImageEngines {
    pub fn size(&self, entry: &Path) -> u64 {
        let size = |client: &ContainerClient| {
            let tag = tag_of(entry);
            let output =
                client.call(["image", "inspect", "--format={{.Size}}", "--", &tag]).ok()?;
            output.trim().parse::<u64>().ok()
        };
        self.builders(entry).filter_map(|(_, client)| size(client?)).sum()
    }

    /// This does not force the removal, so an image stays while any container uses it.
    pub fn remove(&self, entry: &Path) -> Result<()> {
        let tag = tag_of(entry);
        for (kind, client) in self.builders(entry) {
            match client {
                Some(client) if client.find_image(&tag).is_some() => {
                    client.call(["rmi", "--", &tag])?;
                }
                Some(_) => {}
                None => progress::warn(format_args!(
                    "{kind} does not answer; if it comes back, `{kind} rmi {tag}` removes its image"
                )),
            }
        }
        Ok(())
    }

    /// The engines that have built the entry's image. The client is `None` if one does not answer.
    fn builders(
        &self,
        entry: &Path,
    ) -> impl Iterator<Item = (EngineKind, Option<&ContainerClient>)> {
        let engines = EngineKind::CONTAINER_ENGINES.into_iter().zip(&self.0);
        engines.filter(|(kind, _)| marker_file(entry, *kind).exists()).map(|(kind, client)| {
            (
                kind,
                client
                    .get_or_init(|| ContainerClient::connect(kind, EngineSettings::default()).ok())
                    .as_ref(),
            )
        })
    }
}

fn tag_of(entry: &Path) -> String {
    tag(&entry.file_name().unwrap_or_default().to_string_lossy())
}

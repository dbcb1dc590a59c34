//! `image = "REFERENCE"`: a release in a container image that someone else has built.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{Provider, Source, SourceType};
use crate::axis::ReleaseKind;
use crate::engine::is_local_image;
use crate::release::config::ReleaseSettings;
use crate::release::containerfile_value::ContainerfileValue;
use crate::release::download_plan::{Availability, Planner};
use crate::release::images::check_engine;
use crate::release::installer::Installer;
use crate::release::part::NeededPart;
use crate::release::recipe::Recipe;
use crate::release::release_files::ReleaseFiles;
use crate::util::document::{Table, TomlEntry};

pub(super) const TYPE: SourceType =
    SourceType { key: "image", extra_keys: &["path"], read, pin: None };

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ImageSource {
    reference: String,
    /// Where the release is, if the image holds several or has an unusual layout.
    path: Option<PathBuf>,
}

fn read(_: ReleaseKind, value: TomlEntry, table: &Table) -> Result<Source> {
    Ok(Source::Image(ImageSource {
        reference: ContainerfileValue::Image.read(value)?,
        path: table.read("path", TomlEntry::text)?.map(PathBuf::from),
    }))
}

impl Provider for ImageSource {
    fn packager(&self) -> &str {
        "image"
    }

    fn availability(&self, _: &NeededPart, planner: &mut Planner) -> Availability {
        let image = planner.context.settings().mirrored(&self.reference);
        match check_engine(&image, planner.context.engine) {
            Err(error) => Availability::Unavailable { reason: error.to_string() },
            Ok(()) if is_local_image(&image) => Availability::Local { path: image.into() },
            Ok(()) => Availability::Pull { image },
        }
    }

    fn recipe(&self, _: &NeededPart, _: &ReleaseSettings) -> Result<Option<Recipe>> {
        Ok(None)
    }

    fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles> {
        installer.require_engine(need, None)?;
        let image = installer.pull(&self.reference)?;
        installer.find_in_image(need, image, self.path.as_deref())
    }
}

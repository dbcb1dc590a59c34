//! Containerfiles, rendered from the templates in `containers/`. Nothing here needs an engine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::json;
use tera::{Kwargs, State, Tera};
use url::Url;

use super::catalogue::{self, Origin};
use super::config::{Config, Settings};
use super::part::{Need, Part};
use super::source::{Apt, Key};
use crate::engine::Image;
use crate::util::exit::bad_input;
use crate::util::text::escape;
use crate::util::{assets, digest, files};

const CONTAINERFILE: &str = "Containerfile";
const KEY_FILE: &str = "repository.key";

/// All that an image is built from.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    /// Safe in a tag and in a path, such as `rocm-6.1-debian`.
    title: String,
    files: BTreeMap<&'static str, Vec<u8>>,
}

impl Recipe {
    /// `None` if the release runs in an image that exists already.
    pub fn of(
        part: Part,
        name: &str,
        origin: &Origin,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        let on_base = |packages: &[String]| {
            if packages.is_empty() && settings.image_packages.is_empty() {
                return Ok(None);
            }
            let apt =
                Apt { base: settings.base().into(), packages: packages.into(), ..Apt::default() };
            Self::apt("base", &apt, false, settings).map(Some)
        };
        match origin {
            Origin::Conda { system_packages, .. } => on_base(system_packages),
            Origin::Path(_) => on_base(&[]),
            Origin::Image { .. } => Ok(None),
            Origin::Apt { apt, listing } => {
                let title = match listing {
                    Some(listed) => format!("{}-{}", listed.version, listed.packager),
                    None => name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"),
                };
                let never_built = listing.as_ref().is_some_and(|listed| listed.never_built);
                let title = format!("{}-{title:.60}", part.kind().key());
                Self::apt(&title, apt, never_built, settings).map(Some)
            }
        }
    }

    fn apt(title: &str, apt: &Apt, never_built: bool, settings: &Settings) -> Result<Self> {
        let mut files = BTreeMap::new();
        let mut key_url = None;
        match &apt.key {
            Some(Key::File(file)) => {
                let key =
                    fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
                files.insert(KEY_FILE, key);
            }
            Some(Key::Url(address)) => key_url = Some(settings.mirrored(address)),
            None => {}
        }
        let repository = apt.repository.as_deref().map(|address| settings.mirrored(address));
        let address = repository.as_deref().map(Url::parse).transpose()?;
        let mirrors =
            settings.mirrors.iter().rev().filter(|(original, _)| original.contains("://"));
        let edits = mirrors.map(|(from, to)| format!("s|{}|{}|;t", for_sed(from), for_sed(to)));
        // A suite that ends in a slash is a flat repository, which has no components.
        let is_flat = apt.suite.as_ref().is_some_and(|suite| suite.ends_with('/'));
        let usual = if is_flat { "" } else { "main" };
        let text = render(
            "apt.Containerfile",
            json!({
                "never_built": never_built,
                "base": settings.mirrored(&apt.base),
                "mirror_edits": edits.collect_vec(),
                "repository": repository,
                "host": address.as_ref().and_then(Url::host_str).unwrap_or_default(),
                "needs_certificates": address.as_ref().is_some_and(|url| url.scheme() == "https"),
                "key_url": key_url,
                "key_file": KEY_FILE,
                "suite": apt.suite,
                "components": apt.components.as_ref().map_or(usual.into(), |all| all.join(" ")),
                "packages": apt.packages.iter().chain(&settings.image_packages).collect_vec(),
            }),
        )?;
        files.insert(CONTAINERFILE, text.into());
        Ok(Self { title: title.to_owned(), files })
    }

    /// `newer` with whatever `older` has that it lacks.
    pub fn pair(newer: &Image, older: &Image) -> Result<Self> {
        let image = |image: &Image| json!({ "reference": image.reference, "id": image.id });
        let values = json!({ "newer": image(newer), "older": image(older) });
        let files = [(CONTAINERFILE, render("pair.Containerfile", values)?.into())].into();
        Ok(Self { title: "pair".into(), files })
    }

    /// Changes whenever the recipe does.
    pub fn name(&self) -> String {
        format!("{}-{:.16}", self.title, digest::key(&self.files))
    }

    pub fn write_to(&self, dir: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(name, content)| files::replace(&dir.join(name), content))
    }
}

/// The images that these needs would have built under a container engine.
pub fn recipes(config: &Config, needs: &BTreeSet<Need>) -> Result<Vec<Recipe>> {
    let mut recipes = Vec::new();
    for Need { part, name } in needs {
        let origin = catalogue::origin(*part, name, &config.definitions).map_err(bad_input)?;
        recipes.extend(Recipe::of(*part, name, &origin, &config.settings)?);
    }
    Ok(recipes.into_iter().unique_by(Recipe::name).collect())
}

fn render(template: &str, values: serde_json::Value) -> Result<String> {
    let mut tera = Tera::default();
    tera.register_filter("quote", |text: &str, _: Kwargs, _: &State| escape::shell(text));
    tera.add_raw_template(template, assets::text(&format!("containers/{template}")))?;
    Ok(tera.render(template, &tera::Context::from_serialize(&values)?)?)
}

/// An address as literal text, on either side of an `s` command.
fn for_sed(address: &str) -> String {
    let escape = |c: char| ".&[]".contains(c).then_some('\\').into_iter().chain([c]);
    address.chars().flat_map(escape).collect()
}

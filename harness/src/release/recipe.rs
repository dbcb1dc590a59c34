//! Containerfiles, rendered from the templates in `containers/`. Nothing here needs an engine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tera::{Kwargs, State, Tera};
use url::Url;

use super::catalogue;
use super::config::{ReleaseConfig, ReleaseSettings};
use super::part::NeededPart;
use crate::engine::Image;
use crate::util::exit::bad_input;
use crate::util::text::escape;
use crate::util::{assets, digest, files};

const CONTAINERFILE: &str = "Containerfile";
const KEY_FILE: &str = "repository.key";

/// The Containerfile and the other files that an image is built from.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    /// A name such as `rocm-6.1-debian`. It is safe in a tag and in a path.
    title: String,
    files: BTreeMap<&'static str, Vec<u8>>,
}

/// Debian packages to install on a base image. The catalogue's `apt` tables have this form.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AptInstall {
    pub base: String,
    /// The suite of `repository`. Without a repository, it is one more suite of the base's archive.
    pub suite: Option<String>,
    pub repository: Option<String>,
    pub components: Option<Vec<String>>,
    pub key: Option<SigningKey>,
    pub packages: Vec<String>,
    /// Where the packages put the release, if that is not one of the usual places.
    pub path: Option<PathBuf>,
}

/// The public key that an apt repository is signed with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String")]
pub enum SigningKey {
    Url(String),
    File(PathBuf),
}

impl From<String> for SigningKey {
    fn from(text: String) -> Self {
        if text.contains("://") { Self::Url(text) } else { Self::File(text.into()) }
    }
}

impl Recipe {
    /// The base image with these packages and the matrix's `image_packages`. Returns `None` if
    /// there are none, since the base image can then be used as it is.
    pub(super) fn base(packages: &[String], settings: &ReleaseSettings) -> Result<Option<Self>> {
        if packages.is_empty() && settings.image_packages.is_empty() {
            return Ok(None);
        }
        let apt = AptInstall {
            base: settings.base().into(),
            packages: packages.into(),
            ..AptInstall::default()
        };
        Self::apt("base", &apt, false, settings).map(Some)
    }

    /// `never_built` adds a warning to the Containerfile that nobody has tried it.
    pub(super) fn apt(
        title: &str,
        apt: &AptInstall,
        never_built: bool,
        settings: &ReleaseSettings,
    ) -> Result<Self> {
        let mut files = BTreeMap::new();
        let mut key_url = None;
        match &apt.key {
            Some(SigningKey::File(file)) => {
                let key =
                    fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
                files.insert(KEY_FILE, key);
            }
            Some(SigningKey::Url(address)) => key_url = Some(settings.mirrored(address)),
            None => {}
        }
        let repository = apt.repository.as_deref().map(|address| settings.mirrored(address));
        let address = repository.as_deref().map(Url::parse).transpose()?;
        let mirrors =
            settings.mirrors.iter().rev().filter(|(original, _)| original.contains("://"));
        let edits = mirrors
            .map(|(from, to)| format!("s|{}|{}|;t", escape_for_sed(from), escape_for_sed(to)));
        // A suite that ends in a slash is a flat repository, which has no components.
        let is_flat = apt.suite.as_ref().is_some_and(|suite| suite.ends_with('/'));
        let default_components = if is_flat { "" } else { "main" };
        let components =
            apt.components.as_ref().map_or(default_components.into(), |list| list.join(" "));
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
                "components": components,
                "packages": apt.packages.iter().chain(&settings.image_packages).collect_vec(),
            }),
        )?;
        files.insert(CONTAINERFILE, text.into());
        Ok(Self { title: title.to_owned(), files })
    }

    /// An image that has the files of `newer`, and those of `older` that `newer` lacks.
    pub fn pair(newer: &Image, older: &Image) -> Result<Self> {
        let image = |image: &Image| json!({ "reference": image.reference, "id": image.id });
        let values = json!({ "newer": image(newer), "older": image(older) });
        let files = [(CONTAINERFILE, render("pair.Containerfile", values)?.into())].into();
        Ok(Self { title: "pair".into(), files })
    }

    /// The name changes whenever the content does.
    pub fn name(&self) -> String {
        format!("{}-{:.16}", self.title, digest::key(&self.files))
    }

    pub fn containerfile(&self) -> String {
        String::from_utf8_lossy(&self.files[CONTAINERFILE]).into_owned()
    }

    pub fn write_to(&self, dir: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(name, content)| files::replace(&dir.join(name), content))
    }
}

/// The recipes of the images that these releases need under a container engine.
pub fn recipes(config: &ReleaseConfig, needs: &BTreeSet<NeededPart>) -> Result<Vec<Recipe>> {
    let mut recipes = Vec::new();
    for need in needs {
        let source = catalogue::source(need, &config.definitions).map_err(bad_input)?;
        recipes.extend(source.provider().recipe(need, &config.settings)?);
    }
    Ok(recipes.into_iter().unique_by(Recipe::name).collect())
}

fn render(template: &str, values: serde_json::Value) -> Result<String> {
    let mut tera = Tera::default();
    tera.register_filter("quote", |text: &str, _: Kwargs, _: &State| escape::shell(text));
    tera.add_raw_template(template, assets::CONTAINERS.text(template))?;
    Ok(tera.render(template, &tera::Context::from_serialize(&values)?)?)
}

/// Escapes an address, so that it is literal text on either side of sed's `s` command.
fn escape_for_sed(address: &str) -> String {
    let mut escaped = String::new();
    for character in address.chars() {
        if ".&[]".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

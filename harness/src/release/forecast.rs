//! What a run would have to fetch, told without a network or an engine.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::DecimalBytes;
use itertools::Itertools;
use serde::Serialize;

use super::catalogue::{self, Origin};
use super::conda::{Conda, Request};
use super::config::{Config, Options};
use super::part::{Need, Part};
use super::recipe::Recipe;
use crate::axis::version;
use crate::prune::images;
use crate::store::Store;

#[derive(Debug, Default, Serialize)]
pub struct Forecast {
    /// Of conda packages. The size of an image is not known until it is built.
    pub download_bytes: u64,
    pub releases: Vec<Line>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub release: String,
    pub packager: String,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum State {
    Installed,
    /// A package that several releases share counts for the first.
    Download {
        bytes: u64,
    },
    Unpinned,
    Unavailable {
        reason: String,
    },
    Local {
        path: PathBuf,
    },
    Pull {
        image: String,
    },
    Build {
        image: String,
        never_built: bool,
    },
}

pub fn forecast(store: &Store, config: &Config, needs: &BTreeSet<Need>) -> Result<Forecast> {
    Ok(Forecast::of(&Conda::open(store, config, Options::default())?, config, needs))
}

impl Forecast {
    pub(super) fn of(conda: &Conda, config: &Config, needs: &BTreeSet<Need>) -> Self {
        let Config { definitions, settings, .. } = config;
        let mut forecast = Self::default();
        let mut counted = BTreeSet::new();
        let in_order =
            |a: &&Need, b: &&Need| a.part.cmp(&b.part).then(version::compare(&a.name, &b.name));
        for &Need { part, ref name } in needs.iter().sorted_by(in_order) {
            let origin = catalogue::origin(part, name, definitions);
            let comes_with_llvm = part == Part::Lld
                && needs.contains(&Part::Llvm.of(name))
                && origin == catalogue::origin(Part::Llvm, name, definitions);
            if comes_with_llvm {
                continue;
            }
            let state = match &origin {
                Err(reason) => State::Unavailable { reason: reason.clone() },
                Ok(Origin::Conda { version, .. }) => {
                    conda_state(conda, &Request::new(part, version), &mut counted)
                }
                Ok(Origin::Path(path)) if !path.exists() => {
                    State::Unavailable { reason: format!("{} does not exist", path.display()) }
                }
                Ok(Origin::Path(path)) => State::Local { path: path.clone() },
                Ok(Origin::Image { reference, .. }) => {
                    State::Pull { image: settings.mirrored(reference) }
                }
                Ok(origin @ Origin::Apt { listing, .. }) => {
                    match Recipe::of(part, name, origin, settings) {
                        Ok(recipe) => {
                            let name = recipe.as_ref().map(Recipe::name).unwrap_or_default();
                            State::Build {
                                never_built: listing
                                    .as_ref()
                                    .is_some_and(|listed| listed.never_built),
                                image: images::tag(&name),
                            }
                        }
                        Err(error) => State::Unavailable { reason: format!("{error:#}") },
                    }
                }
            };
            if let State::Download { bytes } = state {
                forecast.download_bytes += bytes;
            }
            let packager = origin.as_ref().map(Origin::packager).unwrap_or_default().to_owned();
            forecast.releases.push(Line { release: part.label(name), packager, state });
        }
        forecast
    }
}

fn conda_state(conda: &Conda, request: &Request, counted: &mut BTreeSet<String>) -> State {
    match conda.known_pins(request) {
        None => State::Unpinned,
        Some(Err(reason)) => State::Unavailable { reason },
        Some(Ok(pins)) => match conda.missing(request, &pins).as_slice() {
            [] => State::Installed,
            missing => {
                let new = missing.iter().filter(|pin| counted.insert(pin.file.clone()));
                State::Download { bytes: new.map(|pin| pin.size).sum() }
            }
        },
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = self.releases.iter().map(|line| line.release.len()).max().unwrap_or_default();
        for Line { release, packager, state } in &self.releases {
            writeln!(formatter, "{release:width$}  {packager:6}  {state}")?;
        }
        let is_open = |line: &Line| {
            matches!(line.state, State::Unpinned | State::Pull { .. } | State::Build { .. })
        };
        let rest =
            if self.releases.iter().any(is_open) { ", besides what has no size above" } else { "" };
        writeln!(formatter, "To download: {}{rest}", DecimalBytes(self.download_bytes))
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Installed => write!(formatter, "installed"),
            Self::Download { bytes } => write!(formatter, "{} to download", DecimalBytes(*bytes)),
            Self::Unpinned => write!(formatter, "to look up, since matrix.lock does not pin it"),
            Self::Unavailable { reason } => write!(formatter, "unavailable: {reason}"),
            Self::Local { path } => write!(formatter, "in {}", path.display()),
            Self::Pull { image } => {
                write!(formatter, "in {image}, pulled unless the engine has it")
            }
            Self::Build { image, never_built } => {
                write!(formatter, "in {image}, built unless the engine has it")?;
                if *never_built { write!(formatter, " (an untried recipe)") } else { Ok(()) }
            }
        }
    }
}

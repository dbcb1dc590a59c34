//! A project's page in a Python package index, and the choice of one wheel from it.

use anyhow::{Context, Result, anyhow};
use html_escape::decode_html_entities;
use itertools::Itertools;

use super::address::Address;
use super::download::Downloader;
use super::pins;
use super::requirement::{Requirement, WheelName};
use crate::axis::version;
use crate::release::config::ReleaseSettings;

/// How many of a project's versions an error lists.
const VERSIONS_SHOWN: usize = 5;

/// A project's wheels for this machine.
pub struct Listing {
    page: Address,
    wheels: Vec<ListedWheel>,
}

pub struct ListedWheel {
    pub address: Address,
    /// Not every index states one.
    pub sha256: Option<String>,
    name: WheelName,
    is_yanked: bool,
}

impl Listing {
    /// Every index serves the HTML form of the simple API, and AMD's serve no other.
    pub fn fetch(
        page: Address,
        downloader: &Downloader,
        settings: &ReleaseSettings,
    ) -> Result<Self> {
        let (final_url, html) = downloader.page(&page)?;
        let dom = tl::parse(&html, tl::ParserOptions::default())
            .with_context(|| format!("{page} is not the page of an index"))?;
        let read_link = |tag: &tl::HTMLTag| {
            let link = tag.attributes().get("href")??.as_utf8_str();
            let address = page.follow(&final_url, &decode_html_entities(&link), settings).ok()?;
            let sha256 = address.url().fragment().and_then(|text| text.strip_prefix("sha256="));
            Some(ListedWheel {
                name: WheelName::parse(&address.file_name())?,
                sha256: sha256.map(str::to_lowercase).filter(|text| pins::is_sha256(text)),
                is_yanked: tag.attributes().contains("data-yanked"),
                address,
            })
        };
        let tags = dom.nodes().iter().filter_map(tl::Node::as_tag);
        let links = tags.filter(|tag| tag.name().as_bytes().eq_ignore_ascii_case(b"a"));
        let wheels =
            links.filter_map(read_link).filter(|it| it.name.is_for_this_machine()).collect();
        Ok(Self { page, wheels })
    }

    /// The newest wheel that meets the requirement.
    pub fn best(&self, requirement: &Requirement) -> Result<&ListedWheel> {
        let candidates = self.wheels.iter().filter(|wheel| {
            requirement.accepts(&wheel.name) && (!wheel.is_yanked || requirement.is_exact())
        });
        let rank = |wheel: &ListedWheel| {
            let version = &wheel.name.version;
            let is_preferred = !version.any_prerelease() || requirement.names_a_prerelease();
            (!wheel.is_yanked, is_preferred, version.clone(), !wheel.name.tags.ends_with("-any"))
        };
        let best = candidates.max_by(|a, b| {
            rank(a).cmp(&rank(b)).then_with(|| version::compare(&a.name.tags, &b.name.tags))
        });
        best.ok_or_else(|| {
            let versions = self.wheels.iter().map(|wheel| &wheel.name.version).sorted().dedup();
            let newest = versions.tail(VERSIONS_SHOWN).join(", ");
            let hint = if newest.is_empty() { "" } else { "; its newest are " };
            anyhow!("{} has no {requirement} for Linux on x86-64{hint}{newest}", self.page)
        })
    }

    pub fn pinned(&self, file: &str) -> Result<&ListedWheel> {
        self.wheels.iter().find(|wheel| wheel.address.file_name() == file).with_context(|| {
            format!("{} no longer has {file}; `rocmatrix fetch --update` pins another", self.page)
        })
    }
}

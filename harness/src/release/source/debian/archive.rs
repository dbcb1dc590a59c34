//! Downloading pinned packages from a Debian mirror or, once they have left it, from the snapshot
//! archive. The pinned digest decides whether a file is the right one, wherever it came from.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use reqwest::StatusCode;
use reqwest_middleware::ClientWithMiddleware;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use url::Url;

use super::pins::{Pin, Pins};
use crate::release::config::ReleaseSettings;
use crate::release::http;
use crate::util::exit::bad_input;

const MIRROR: &str = "http://deb.debian.org/debian";
const SNAPSHOT: &str = "https://snapshot.debian.org";
const PARALLEL_DOWNLOADS: usize = 4;
const MAX_LISTING_BYTES: u64 = 1_000_000;

/// The address of a server. It is displayed without its credentials.
#[derive(Clone)]
pub struct Address(Url);

impl Address {
    /// The variable wins over the matrix's `mirrors`.
    fn new(usual: &str, variable: &str, settings: &ReleaseSettings) -> Result<Self> {
        let given = env::var(variable).ok().filter(|text| !text.is_empty());
        match Url::parse(&given.unwrap_or_else(|| settings.mirrored(usual))) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Self(url)),
            _ => Err(bad_input(format_args!(
                "{variable}, or else the mirror of {usual}, must be an http or https address"
            ))),
        }
    }

    pub fn with_credentials(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    /// Takes the credentials out of another program's message.
    pub fn redact(&self, message: &str) -> String {
        message.replace(self.with_credentials(), &self.to_string())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let origin = self.0.origin().ascii_serialization();
        write!(formatter, "{origin}{}", self.0.path().trim_end_matches('/'))
    }
}

#[derive(Clone)]
pub struct Archive {
    pub mirror: Address,
    snapshot: Address,
}

/// The snapshot archive's answer about one version of a package.
#[derive(Deserialize)]
struct SnapshotListing {
    result: Vec<SnapshotFile>,
}

#[derive(Deserialize)]
struct SnapshotFile {
    architecture: String,
    /// The archive names its files by SHA-1, which Debian's indexes no longer state.
    hash: String,
}

impl Archive {
    pub fn new(settings: &ReleaseSettings) -> Result<Self> {
        Ok(Self {
            mirror: Address::new(MIRROR, "ROCMATRIX_DEBIAN_MIRROR", settings)?,
            snapshot: Address::new(SNAPSHOT, "ROCMATRIX_DEBIAN_SNAPSHOT", settings)?,
        })
    }

    /// Writes each package into `dir`, where [`file_of`] finds it.
    pub fn download(&self, pins: &Pins, dir: &Path, bar: &ProgressBar) -> Result<()> {
        let client = http::client(false);
        let slots = Arc::new(Semaphore::new(PARALLEL_DOWNLOADS));
        let job = |pin: &Pin| {
            let (archive, client, slots) = (self.clone(), client.clone(), slots.clone());
            let (pin, file, bar) = (pin.clone(), file_of(pin, dir), bar.clone());
            async move {
                let _slot = slots.acquire().await?;
                let content = archive.package(&client, &pin).await;
                fs::write(file, content.with_context(|| format!("cannot download {pin}"))?)?;
                bar.inc(pin.size);
                Ok(())
            }
        };
        http::run_in_parallel(pins.iter().map(job).collect()).map(drop)
    }

    async fn package(&self, client: &ClientWithMiddleware, pin: &Pin) -> Result<Vec<u8>> {
        let Self { mirror, snapshot } = self;
        if let Some(content) = get_pinned(client, mirror, &pin.pool_path(), pin).await? {
            return Ok(content);
        }
        self.old_package(client, pin).await.with_context(|| {
            format!("{mirror} no longer has it, and it cannot be had from {snapshot}")
        })
    }

    async fn old_package(&self, client: &ClientWithMiddleware, pin: &Pin) -> Result<Vec<u8>> {
        let path = format!("mr/binary/{}/{}/binfiles", pin.name, pin.version);
        let listing = http::with_retries(|| get(client, &self.snapshot, &path, MAX_LISTING_BYTES));
        let listing = listing.await?.context("it does not know this version")?;
        let listing: SnapshotListing = serde_json::from_slice(&listing)?;
        // Debian's archives may each have a build of their own under one version.
        let mut failure = None;
        for file in listing.result.iter().filter(|file| file.architecture == pin.architecture) {
            ensure!(hex::decode(&file.hash).is_ok(), "its listing is garbled");
            match get_pinned(client, &self.snapshot, &format!("file/{}", file.hash), pin).await {
                Ok(Some(content)) => return Ok(content),
                other => failure = other.err().or(failure),
            }
        }
        failure.map_or_else(|| bail!("it has no file for {}", pin.architecture), Err)
    }
}

pub fn file_of(pin: &Pin, dir: &Path) -> PathBuf {
    dir.join(&pin.sha256)
}

async fn get_pinned(
    client: &ClientWithMiddleware,
    server: &Address,
    path: &str,
    pin: &Pin,
) -> Result<Option<Vec<u8>>> {
    http::with_retries(|| async {
        let content = get(client, server, path, pin.size).await?;
        let is_pinned = |content: &Vec<u8>| hex::encode(Sha256::digest(content)) == pin.sha256;
        ensure!(content.iter().all(is_pinned), "{server}/{path} does not have the pinned digest");
        Ok(content)
    })
    .await
}

/// `None` if the server says that it has no such file.
async fn get(
    client: &ClientWithMiddleware,
    server: &Address,
    path: &str,
    max_bytes: u64,
) -> Result<Option<Vec<u8>>> {
    let request = client.get(format!("{}/{path}", server.with_credentials()));
    let mut response = request.send().await?;
    match response.status() {
        StatusCode::NOT_FOUND | StatusCode::GONE => return Ok(None),
        status => ensure!(status.is_success(), "{server} answered {status}"),
    }
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        content.extend_from_slice(&chunk);
        ensure!(content.len() as u64 <= max_bytes, "{server}/{path} exceeds {max_bytes} bytes");
    }
    Ok(Some(content))
}

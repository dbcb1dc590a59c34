//! Fetching a page or an archive, with retries and a limit on its size.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{DecimalBytes, ProgressBar};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING};
use reqwest_middleware::ClientWithMiddleware;
use url::Url;

use super::address::Address;
use crate::release::http;
use crate::util::progress;

const MAX_PAGE_BYTES: u64 = 100_000_000;
const MAX_ARCHIVE_BYTES: u64 = 50_000_000_000;

pub struct Downloader {
    offline: bool,
    /// Making a client reads the trust store, which most runs do not need.
    client: OnceLock<ClientWithMiddleware>,
}

/// One download, which may take several attempts.
struct Transfer<'a> {
    address: &'a Address,
    accept: &'static str,
    max_bytes: u64,
    bar: ProgressBar,
    /// What to call the download where no bar can be drawn. A page is fetched in silence.
    label: Option<&'a str>,
}

impl Downloader {
    pub fn new(offline: bool) -> Self {
        Self { offline, client: OnceLock::new() }
    }

    /// The page's address after any redirection, and its text.
    pub fn page(&self, address: &Address) -> Result<(Url, String)> {
        if let Some(folder) = address.local_file() {
            let file = folder.join("index.html");
            let text = fs::read_to_string(&file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            return Ok((address.url().clone(), text));
        }
        let bar = ProgressBar::hidden();
        let transfer =
            Transfer { address, accept: "text/html", max_bytes: MAX_PAGE_BYTES, bar, label: None };
        let mut file = tempfile::tempfile()?;
        let url = self.fetch(&transfer, &file)?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok((url, String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// `size` is the pinned size, past which the download is given up.
    pub fn archive(
        &self,
        address: &Address,
        size: Option<u64>,
        label: &str,
        to: &Path,
    ) -> Result<()> {
        if let Some(file) = address.local_file() {
            return fs::copy(file, to).map(drop).with_context(|| format!("cannot read {address}"));
        }
        let bar =
            progress::bytes_bar("Downloading", size.unwrap_or(0)).with_message(label.to_owned());
        let max_bytes = size.unwrap_or(MAX_ARCHIVE_BYTES);
        let transfer = Transfer { address, accept: "*/*", max_bytes, bar, label: Some(label) };
        self.fetch(&transfer, &File::create(to)?).map(drop)
    }

    fn fetch(&self, transfer: &Transfer, file: &File) -> Result<Url> {
        ensure!(!self.offline, "--offline forbids downloading it; run `rocmatrix fetch` first");
        let client = self.client.get_or_init(|| http::client(false));
        let outcome = http::block_on(http::with_retries(|| transfer.attempt(client, file)));
        outcome.flatten().with_context(|| format!("cannot download {}", transfer.address))
    }
}

impl Transfer<'_> {
    /// The outer error is worth another attempt, and the inner one is final.
    async fn attempt(&self, client: &ClientWithMiddleware, file: &File) -> Result<Result<Url>> {
        let request = client.get(self.address.url().clone()).header(ACCEPT, self.accept);
        let request = request.header(ACCEPT_ENCODING, "identity");
        // reqwest's errors would repeat the address, with any token in its query.
        let mut response = request.send().await.map_err(|error| error.without_url())?;
        let status = response.status();
        if !status.is_success() {
            let refusal = anyhow!("the server answered {status}");
            return if is_temporary(status) { Err(refusal) } else { Ok(Err(refusal)) };
        }
        let stated_bytes = response.content_length();
        if let Err(error) = self.begin(file, stated_bytes) {
            return Ok(Err(error));
        }
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            if let Err(error) = self.append(file, &chunk) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(response.url().clone()))
    }

    fn begin(&self, mut file: &File, stated_bytes: Option<u64>) -> Result<()> {
        self.check_size(stated_bytes.unwrap_or(0))?;
        self.bar.set_position(0);
        self.bar.set_length(stated_bytes.unwrap_or(0));
        if let Some(label) = self.label {
            let size = stated_bytes.map(|bytes| format!(" ({})", DecimalBytes(bytes)));
            progress::note_without_bars(format_args!(
                "Downloading {label}{}",
                size.unwrap_or_default()
            ));
        }
        file.set_len(0)?;
        Ok(file.rewind()?)
    }

    fn append(&self, mut file: &File, chunk: &[u8]) -> Result<()> {
        self.bar.inc(chunk.len() as u64);
        self.check_size(self.bar.position())?;
        file.write_all(chunk).context("cannot save it")
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        match self.max_bytes {
            max if bytes <= max => Ok(()),
            max @ (MAX_PAGE_BYTES | MAX_ARCHIVE_BYTES) => {
                bail!("it is larger than the limit of {}", DecimalBytes(max))
            }
            pinned => bail!(
                "it is larger than the {pinned} bytes that are pinned; if it was meant to change, \
                 run `rocmatrix fetch --update`"
            ),
        }
    }
}

/// Whether the server may answer otherwise in a moment.
fn is_temporary(status: StatusCode) -> bool {
    status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status)
}

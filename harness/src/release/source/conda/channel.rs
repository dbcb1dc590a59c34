//! Getting the packages of conda-forge or its mirror, through rattler's package cache.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use rattler_cache::package_cache::{CacheReporter, PackageCache};
use rattler_conda_types::{ChannelConfig, PackageRecord, RepoDataRecord};
use rattler_networking::LazyClient;
use rattler_networking::retry_policies::DoNotRetryPolicy;
use reqwest::StatusCode;
use tokio::sync::Semaphore;
use url::Url;

use super::link::link_package;
use super::pins::{Pin, Pins};
use crate::prune::verify;
use crate::release::config::ReleaseSettings;
use crate::release::http::{self, block_on, run_in_parallel, with_retries};
use crate::store::{Area, Store};
use crate::util::digest;
use crate::util::exit::bad_input;
use crate::util::text::without_credentials;

const DEFAULT_CHANNEL: &str = "conda-forge";
const CHANNEL_VARIABLE: &str = "ROCMATRIX_CONDA_CHANNEL";

const PARALLEL_REQUESTS: usize = 8;

#[derive(Clone)]
pub struct Channel {
    pub inner: rattler_conda_types::Channel,
    pub client: LazyClient,
    packages: PackageCache,
    packages_dir: PathBuf,
    requests: Arc<Semaphore>,
}

impl Channel {
    pub fn new(
        store: &Store,
        settings: &ReleaseSettings,
        matrix_dir: Option<&Path>,
        offline: bool,
    ) -> Result<Self> {
        let from_variable = env::var(CHANNEL_VARIABLE).ok().filter(|name| !name.is_empty());
        let (name, relative_to) = match (&from_variable, &settings.conda_channel) {
            (Some(name), _) => (name.as_str(), None),
            (None, Some(name)) => (name.as_str(), matrix_dir),
            (None, None) => (DEFAULT_CHANNEL, None),
        };
        let root = env::current_dir()?.join(relative_to.unwrap_or(Path::new("")));
        let config = ChannelConfig::default_with_root_dir(root);
        let inner = rattler_conda_types::Channel::from_str(name, &config)
            .map_err(|error| bad_input(format_args!("`{name}` is not a conda channel: {error}")))?;
        let packages_dir = store.area(Area::Packages);
        Ok(Self {
            inner,
            client: LazyClient::new(move || http::client(offline)),
            packages: PackageCache::new(&packages_dir),
            packages_dir,
            requests: Arc::new(Semaphore::new(PARALLEL_REQUESTS)),
        })
    }

    /// The name for messages. It leaves out any password or token.
    pub fn name(&self) -> String {
        let name = self.inner.name();
        // A token can be told only in the whole address, of which the name is the path.
        let has_token = name.split('/').any(|folder| folder == "t");
        if has_token {
            without_credentials(self.inner.base_url.as_str()).into()
        } else {
            name.into()
        }
    }

    /// The pins that are not in the package cache.
    pub fn missing<'a>(&self, pins: &'a Pins) -> impl Iterator<Item = &'a Pin> {
        pins.iter().filter(|pin| self.cached_folder(pin).is_none())
    }

    /// The folders in the package cache whose files differ from what their package says.
    pub fn damaged_packages(&self, pins: &Pins) -> Vec<PathBuf> {
        let cached = pins.iter().filter_map(|pin| self.cached_folder(pin));
        let is_damaged = |dir: &PathBuf| verify::package_damage(dir).is_some();
        outside_the_cells_pool(|| cached.filter(is_damaged).collect())
    }

    /// The package cache names its folders as conda does.
    fn cached_folder(&self, pin: &Pin) -> Option<PathBuf> {
        let (_, archive) = pin.identify().ok()?;
        Some(self.packages_dir.join(archive.identifier.to_string())).filter(|dir| dir.is_dir())
    }

    /// The files that the channel says it does not have. A request that fails does not count.
    pub fn removed_files<'a>(&self, pins: impl Iterator<Item = &'a Pin>) -> Result<Vec<String>> {
        let mut answers = Vec::new();
        for pin in pins {
            let channel = self.clone();
            let file = pin.file.clone();
            let url = self.url(pin)?;
            answers.push(async move { Ok(channel.lacks(url).await.then_some(file)) });
        }
        Ok(run_in_parallel(answers)?.into_iter().flatten().collect())
    }

    async fn lacks(&self, url: Url) -> bool {
        if let Some(file) = local_file(&url) {
            return !file.exists();
        }
        let _permit = self.requests.acquire().await;
        // This asks for one byte, because the signed redirects of some mirrors refuse HEAD.
        let answer = self.client.client().get(url).header("Range", "bytes=0-0").send().await;
        // Object stores and proxies say 403 for what they do not have.
        let absent = [StatusCode::NOT_FOUND, StatusCode::GONE, StatusCode::FORBIDDEN];
        answer.is_ok_and(|answer| absent.contains(&answer.status()))
    }

    /// Unpacks the packages into the package cache, checking each against its digest.
    pub fn download<'a>(
        &self,
        pins: impl Iterator<Item = &'a Pin>,
        bar: &ProgressBar,
    ) -> Result<()> {
        let mut downloads = Vec::new();
        for pin in pins {
            let channel = self.clone();
            let record = self.record(pin)?;
            let pin = pin.clone();
            let progress =
                Arc::new(DownloadProgress { bar: bar.clone(), bytes: AtomicU64::new(0) });
            downloads.push(async move {
                let download = with_retries(|| channel.unpack(&record, &pin, progress.clone()));
                download.await.with_context(|| format!("cannot download {}", pin.file))
            });
        }
        run_in_parallel(downloads).map(drop)
    }

    async fn unpack(
        &self,
        record: &RepoDataRecord,
        pin: &Pin,
        progress: Arc<DownloadProgress>,
    ) -> Result<()> {
        let _permit = self.requests.acquire().await;
        if let Some(file) = local_file(&record.url) {
            ensure!(
                digest::sha256(fs::read(&file)?) == pin.sha256,
                "its sha256 is not the pinned one"
            );
            self.packages.get_or_fetch_from_path(&file, Some(&record.package_record), None).await?;
        } else {
            self.cached_or_downloaded(record, Some(progress)).await?;
        }
        Ok(())
    }

    /// A cached package is taken only if it was unpacked from a file with the record's digest.
    async fn cached_or_downloaded(
        &self,
        record: &RepoDataRecord,
        progress: Option<Arc<dyn CacheReporter>>,
    ) -> Result<PathBuf> {
        // The caller retries instead of rattler, which would give up after a wrong digest. A flaky
        // proxy can cause one.
        let cached = self.packages.get_or_fetch_from_url_with_retry(
            &record.package_record,
            record.url.clone(),
            self.client.clone(),
            DoNotRetryPolicy,
            progress,
            None,
        );
        Ok(cached.await?.path().to_owned())
    }

    /// Links the packages into `draft`, which is to be renamed `prefix`. Their scripts are not run.
    pub fn link(&self, pins: &Pins, draft: &Path, prefix: &Path) -> Result<()> {
        for pin in pins {
            let record = self.record(pin)?;
            let find = || block_on(with_retries(|| self.cached_or_downloaded(&record, None)));
            outside_the_cells_pool(find)
                .and_then(|package| link_package(&package, draft, prefix))
                .with_context(|| format!("cannot link {}", pin.file))?;
        }
        Ok(())
    }

    fn url(&self, pin: &Pin) -> Result<Url> {
        Ok(self.inner.base_url.url().join(&pin.file)?)
    }

    fn record(&self, pin: &Pin) -> Result<RepoDataRecord> {
        let (subdir, archive) = pin.identify()?;
        let named = &archive.identifier;
        let version: rattler_conda_types::Version = named.version.parse()?;
        let package_record = PackageRecord {
            subdir: subdir.to_owned(),
            sha256: Some(pin.digest()?.into()),
            size: Some(pin.size),
            ..PackageRecord::new(
                named.name.parse()?,
                version,
                named.build_string.to_string().parse()?,
            )
        };
        let url = self.url(pin)?;
        Ok(RepoDataRecord { package_record, identifier: archive.into(), url, channel: None })
    }
}

/// rattler queues its work on the calling thread's rayon pool, and every thread of the cells' pool
/// may be waiting for this very release.
fn outside_the_cells_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let ended = std::thread::scope(|scope| scope.spawn(work).join());
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn local_file(url: &Url) -> Option<PathBuf> {
    url.to_file_path().ok().filter(|_| url.scheme() == "file")
}

/// One package's share of the progress bar. A second attempt does not count its bytes twice.
struct DownloadProgress {
    bar: ProgressBar,
    bytes: AtomicU64,
}

impl CacheReporter for DownloadProgress {
    fn on_download_progress(&self, _: usize, bytes: u64, _: Option<u64>) {
        self.bar.inc(bytes.saturating_sub(self.bytes.fetch_max(bytes, Ordering::Relaxed)));
    }

    fn on_download_start(&self) -> usize {
        0
    }

    fn on_download_completed(&self, _: usize) {}

    fn on_validate_start(&self) -> usize {
        0
    }

    fn on_validate_complete(&self, _: usize) {}
}

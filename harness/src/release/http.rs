//! The HTTP client of the sources that download, with retries and a way to wait for async work.

use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rattler_networking::OfflineMiddleware;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::util::interrupt;

const ATTEMPTS: u32 = 4;
/// The pause doubles after each attempt.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
const INTERRUPT_POLL: Duration = Duration::from_millis(100);

/// reqwest checks certificates against the system's trust store, and heeds the proxy variables.
pub fn client(offline: bool) -> reqwest_middleware::ClientWithMiddleware {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let provider = rustls::crypto::ring::default_provider();
    // Only the first call installs it.
    provider.install_default().ok();
    let builder = || {
        reqwest::Client::builder()
            .user_agent(concat!("rocmatrix/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(STALL_TIMEOUT)
    };
    // A machine with no trust store can still use an HTTP mirror. Its HTTPS requests will fail.
    let client = builder().build().or_else(|_| builder().tls_certs_only([]).build());
    let client = reqwest_middleware::ClientBuilder::new(client.expect("nothing else can fail"));
    if offline { client.with(OfflineMiddleware).build() } else { client.build() }
}

pub async fn with_retries<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for retry in 0..ATTEMPTS - 1 {
        if let Ok(value) = attempt().await {
            return Ok(value);
        }
        tokio::time::sleep(FIRST_PAUSE * 2_u32.pow(retry)).await;
    }
    attempt().await
}

/// Runs the jobs at the same time, and cancels the rest when one fails.
pub fn run_in_parallel<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    block_on(async {
        let mut running: JoinSet<_> = jobs.into_iter().collect();
        let mut values = Vec::new();
        while let Some(finished) = running.join_next().await {
            values.push(finished??);
        }
        Ok(values)
    })
}

/// Waits for the work, or for Ctrl-C.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // The runtime is never dropped, since dropping it would wait for cancelled work.
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(Runtime::new).as_ref().map_err(|error| anyhow!("{error}"))?;
    runtime.block_on(async {
        let mut work = pin!(work);
        loop {
            interrupt::check()?;
            if let Ok(result) = tokio::time::timeout(INTERRUPT_POLL, &mut work).await {
                return result;
            }
        }
    })
}

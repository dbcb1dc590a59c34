//! One call of an engine's command-line client. Ctrl-C ends it promptly, even if the daemon hangs or
//! a download would take an hour.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::engine::EngineKind;
use crate::util::cleanup::CleanupOnExit;
use crate::util::interrupt;

/// These depend on the network, so they have no timeout.
const SLOW_VERBS: [&str; 2] = ["pull", "build"];
const CALL_TIMEOUT: Duration = Duration::from_secs(180);
/// How long the client gets to stop a build's container before it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Stops the client whose process group is `$1`. Podman exits on a signal and leaves a build's
/// container running, but cleans up if the helper that runs the container is signalled instead.
const STOP_SCRIPT: &str = r#"
    if pkill -g "$1" -f '^buildah-oci-runtime'; then
        for second in 1 2 3 4 5 6 7 8 9 10; do kill -0 "$1" || exit; sleep 1; done
    fi
    kill -s TERM -- "-$1"
"#;

/// How much of a failed build's output goes into its error.
const ERROR_LINES: usize = 6;

/// Returns the client's stdout.
pub fn call<'a>(kind: EngineKind, args: impl IntoIterator<Item = &'a str>) -> Result<String> {
    run_client(kind, Command::new(kind.to_string()), args)
}

/// Like [`call`], for a client that needs a folder or variables of its own.
pub fn run_client<'a>(
    kind: EngineKind,
    mut command: Command,
    args: impl IntoIterator<Item = &'a str>,
) -> Result<String> {
    let args = args.into_iter().collect_vec();
    let verb = args.first().copied().unwrap_or_default();
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    let mut client = command
        .args(&args)
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        // Ctrl-C must not reach it; see `STOP_SCRIPT`.
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start `{kind}`"))?;
    let is_slow = SLOW_VERBS.contains(&verb);
    let pid = client.id().to_string();
    let stop = ["/bin/sh", "-c", STOP_SCRIPT, "sh", &pid];
    let _cleanup = if is_slow { Some(CleanupOnExit::register(stop)?) } else { None };
    let is_overdue = |waited| waited > CALL_TIMEOUT && !is_slow;
    let status = wait(&mut client, |waited| interrupt::requested() || is_overdue(waited))?;
    if status.is_none() {
        let mut stopper = Command::new(stop[0]).args(&stop[1..]).stderr(Stdio::null()).spawn()?;
        if wait(&mut client, |waited| waited > STOP_TIMEOUT)?.is_none() {
            client.kill()?;
            client.wait()?;
        }
        stopper.wait()?;
    }
    interrupt::check()?;
    let Some(status) = status else {
        bail!("`{kind} {verb}` did not answer within {} s", CALL_TIMEOUT.as_secs());
    };
    let stdout = read(stdout)?;
    let stderr = read(stderr)?;
    ensure!(status.success(), "`{kind} {verb}` failed: {}", reason(&format!("{stdout}\n{stderr}")));
    Ok(stdout)
}

/// Shortens a failed command's output to a few lines for a cell's message. It takes the error lines
/// of apt and of the engine or, if there are none, the last lines.
fn reason(output: &str) -> String {
    let lines =
        output.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('{'));
    let names_error = |line: &&str| {
        ["E: ", "Error", "FATAL:"].iter().any(|start| line.starts_with(start))
            || line.contains("Depends: ")
    };
    let errors = lines.clone().filter(names_error).take(ERROR_LINES).join("; ");
    if errors.is_empty() { lines.tail(ERROR_LINES).join("; ") } else { errors }
}

/// Returns `None` if the client is still running when `should_stop` says so.
fn wait(client: &mut Child, should_stop: impl Fn(Duration) -> bool) -> Result<Option<ExitStatus>> {
    let started = Instant::now();
    loop {
        let status = client.try_wait()?;
        if status.is_some() || should_stop(started.elapsed()) {
            return Ok(status);
        }
        thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(1), MAX_POLL_INTERVAL));
    }
}

fn read(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_of_a_failed_build_leaves_out_its_steps() {
        let build =
            "STEP 1/5: FROM debian\nGet:1 main\nE: Unable to locate package x\nError: exit 100";
        assert_eq!(reason(build), "E: Unable to locate package x; Error: exit 100");
        assert_eq!(reason("no such host\n\n"), "no such host");
    }
}

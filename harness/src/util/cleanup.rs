//! A command that cleans up if this process dies, even of SIGKILL.
//!
//! A shell waits on a pipe from this process. The pipe closes when the process dies, and the shell
//! then runs the command.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// A line on the pipe cancels the command.
const WAIT_THEN_RUN: &str = r#"read -r cancelled || "$@""#;

/// Dropping this cancels the command.
pub struct CleanupOnExit(Child);

impl CleanupOnExit {
    pub fn register<'a>(command: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", WAIT_THEN_RUN, "sh"])
            .args(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // The shell must survive a signal to our whole process group.
            .process_group(0)
            .spawn();
        shell.map(Self).context("cannot start /bin/sh")
    }
}

impl Drop for CleanupOnExit {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = writeln!(pipe);
        }
        let _ = self.0.wait();
    }
}

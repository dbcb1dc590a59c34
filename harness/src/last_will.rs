//! A command that is run if this process dies, even of SIGKILL.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// A line revokes the will. The end of the pipe, with no line, means that its writer has died.
const EXECUTOR: &str = r#"read -r revoked || "$@""#;

/// Dropping it revokes it.
pub struct LastWill(Child);

impl LastWill {
    pub fn leave<'a>(command: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let executor = Command::new("/bin/sh")
            .args(["-c", EXECUTOR, "sh"])
            .args(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // What kills our whole group must not reach it.
            .process_group(0)
            .spawn();
        executor.map(Self).context("cannot start /bin/sh")
    }
}

impl Drop for LastWill {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = writeln!(pipe);
        }
        let _ = self.0.wait();
    }
}

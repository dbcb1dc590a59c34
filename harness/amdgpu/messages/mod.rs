//! What the harness and its guests say to each other, as one JSON value per line.
//!
//! Both ends always come from the same binary, so these types are free to change.

pub mod agent;
pub mod checks;
pub mod probe;
pub mod vgpu;

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Writes the message in one call, so that a crash cannot leave half of it.
pub fn send(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)?;
    channel.flush()
}

/// Reads the messages that arrived whole.
pub fn received<T: DeserializeOwned>(lines: &str) -> impl Iterator<Item = T> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok())
}

//! Writing a command's answer to stdout, for people or for programs.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Unlike `print!`, this does not panic when the pipe is closed.
pub fn print(text: impl Display) -> Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    write!(stdout, "{text}")?;
    Ok(stdout.flush()?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

//! `rocmatrix completions` and `rocmatrix man`, both made from the command line's own definition.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

use super::output;
use crate::util::exit::Exit;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  rocmatrix completions bash > ~/.local/share/bash-completion/completions/rocmatrix")]
pub struct CompletionsArgs {
    shell: Shell,
}

/// Print the manual page, or write a page for each command
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix man | man -l -
  rocmatrix man --out ~/.local/share/man/man1")]
pub struct ManArgs {
    /// The folder to write all the pages to
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(args: CompletionsArgs, mut definition: clap::Command) -> Result<Exit> {
    let name = definition.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, name, &mut script);
    output::print(String::from_utf8(script)?)?;
    Ok(Exit::Done)
}

pub fn man(args: ManArgs, definition: clap::Command) -> Result<Exit> {
    if let Some(dir) = args.out {
        let written =
            fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(definition, &dir));
        written.with_context(|| format!("cannot write to {}", dir.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(definition).render(&mut page)?;
        output::print(String::from_utf8(page)?)?;
    }
    Ok(Exit::Done)
}

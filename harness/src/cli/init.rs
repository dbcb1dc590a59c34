//! `rocmatrix init`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::output;
use crate::matrix;
use crate::util::exit::{Exit, bad_input};

const STARTER_FILES: [(&str, &str); 2] = [
    ("twice.cl", include_str!("../matrix/starter/twice.cl")),
    (matrix::FILE_NAME, include_str!("../matrix/starter/matrix.toml")),
];

/// Write a commented matrix.toml and one kernel to start from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rocmatrix init && rocmatrix run")]
pub struct Args {
    /// The folder to write them to
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn main(args: Args) -> Result<Exit> {
    let files = STARTER_FILES.map(|(name, text)| (args.dir.join(name), text));
    if let Some((path, _)) = files.iter().rfind(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(bad_input(format!(
            "{} is already there, so nothing was written; name another folder, as in \
             `rocmatrix init demo`",
            path.display()
        )));
    }
    fs::create_dir_all(&args.dir)
        .map_err(|error| bad_input(format!("cannot create {}: {error}", args.dir.display())))?;
    for (path, text) in &files {
        create(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        output::print(format_args!("Wrote {}\n", path.display()))?;
    }
    output::print(
        "In that folder, `rocmatrix plan` lists the cells and `rocmatrix run` runs them.\n",
    )?;
    Ok(Exit::Done)
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes())
}

//! `rocmatrix doctor`.

use anyhow::{Result, bail};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> Result<Exit> {
    bail!("`doctor` is not built yet")
}

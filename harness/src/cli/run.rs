//! `rocmatrix run`.

use anyhow::{Result, bail};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> Result<Exit> {
    bail!("`run` is not built yet")
}

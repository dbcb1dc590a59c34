//! `rocmatrix report`.

use anyhow::{Result, bail};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> Result<Exit> {
    bail!("`report` is not built yet")
}

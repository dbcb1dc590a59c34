//! Debian's build of `rocminfo`, for a release that has none. It is a plain client of the runtime,
//! so it shows whichever runtime it is started with.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::pins::{DebianPins, Pins, SECTION};
use super::tree;
use crate::axis::version::Version;
use crate::release::installer::SourceContext;
use crate::release::lock_file::LockFile;
use crate::release::part::Part;
use crate::store::Area;
use crate::util::digest;

const PACKAGE: &str = "rocminfo";

/// Installs the one package, and returns the path of the program.
pub fn install_rocminfo(context: &SourceContext, runtime: Option<Version>) -> Result<PathBuf> {
    // The newer one fails on a runtime that cannot answer all of its questions.
    let is_old = runtime.is_some_and(|version| version < Version::from([6, 1]));
    let release = if is_old { "rocm-5.2" } else { "rocm-6.4" };
    let built_in: DebianPins = LockFile::read(None)?.section(SECTION)?;
    let mut utilities = built_in[release][&Part::Utilities].iter();
    let pin = utilities.find(|pin| pin.name == PACKAGE).context("it has no pin")?;
    let name = format!("{PACKAGE}-debian-{}", digest::key(pin));
    let root = context.store.entry(Area::Releases, &name, |draft| {
        let downloads = context.debian.download(PACKAGE, &Pins::from([pin.clone()]))?;
        tree::unpack_package(pin, downloads.path(), draft)
    })?;
    Ok(root.join("usr/bin").join(PACKAGE))
}

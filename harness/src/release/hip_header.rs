//! The header that hipRTC compiles with.
//!
//! It is the device half of HIP's headers in one file, embedded in a library of the release.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol};
use xshell::Shell;

use super::installed::{Installed, Rocm};
use super::installer::Installer;
use crate::store::Area;

/// HIP's build gives it this name, which some releases keep in their line markers.
pub const FILE_NAME: &str = "hipRTC_header.h";
const LIBRARY: &str = "libhiprtc-builtins.so";
const COPY_FIRST_MATCH: &str =
    r#"for it in "$1"*; do [ ! -e "$it" ] || exec cp -L "$it" "$2"; done"#;
/// The header has the content of these. Each becomes an empty file, so that `#include` finds it.
const REPLACED_HEADERS: [&str; 8] = [
    "hip_runtime.h",
    "hip_fp16.h",
    "hip_bf16.h",
    "hip_bfloat16.h",
    "hip_cooperative_groups.h",
    "hip_vector_types.h",
    "device_functions.h",
    "math_functions.h",
];

/// Returns a folder of the store with the header, or `None` if the release has no such library.
pub fn find(installer: &Installer, rocm: &Rocm) -> Result<Option<PathBuf>> {
    let Some(library) = rocm.hip.as_ref().map(|hip| hip.with_file_name(LIBRARY)) else {
        return Ok(None);
    };
    let release = rocm.installed.clone();
    let install = move |installer: &Installer| install(installer, &release, &library);
    let dir = install(installer)?;
    installer.remember(&dir, install);
    // A header that was lost would look like a release that has none.
    installer.make_whole(&dir)?;
    Ok(dir.join(FILE_NAME).exists().then_some(dir))
}

fn install(installer: &Installer, release: &Installed, library: &Path) -> Result<PathBuf> {
    let name = format!("hip-headers-{}", release.identity);
    let dir = installer.context.store.entry(Area::DeviceLibs, &name, |draft| {
        installer.make_whole(&release.prefix)?;
        match read_library(installer, release, library, draft)? {
            Some(bytes) => write_headers(&bytes, draft),
            None => Ok(()),
        }
    });
    dir.with_context(|| format!("cannot take a header out of {}", library.display()))
}

/// A shell copies the library out, because it may be in an image, and its name may end in a version.
fn read_library(
    installer: &Installer,
    release: &Installed,
    library: &Path,
    draft: &Path,
) -> Result<Option<Vec<u8>>> {
    let copy = draft.join(LIBRARY);
    let argv =
        ["sh", "-c", COPY_FIRST_MATCH, "sh", &library.to_string_lossy(), &copy.to_string_lossy()];
    installer.images.run_command(&release.container_for_copying_to(draft), &[], &argv)?;
    if !copy.exists() {
        return Ok(None);
    }
    let bytes = fs::read(&copy)?;
    fs::remove_file(copy)?;
    Ok(Some(bytes))
}

fn write_headers(library: &[u8], dir: &Path) -> Result<()> {
    let shell = Shell::new()?;
    let header = embedded_header(&object::File::parse(library)?).context("it holds none")?;
    shell.write_file(dir.join(FILE_NAME), header)?;
    REPLACED_HEADERS
        .iter()
        .try_for_each(|name| Ok(shell.write_file(dir.join("hip").join(name), "")?))
}

fn embedded_header<'a>(library: &object::File<'a>) -> Option<&'a [u8]> {
    let bytes_from = |name: &str| {
        let symbol = library.dynamic_symbols().find(|symbol| symbol.name() == Ok(name))?;
        let section = library.section_by_index(symbol.section_index()?).ok()?;
        let offset = symbol.address().checked_sub(section.address())?;
        section.data().ok()?.get(offset as usize..)
    };
    let text = bytes_from("__hipRTC_header")?;
    let size = match u32::from_le_bytes(*bytes_from("__hipRTC_header_size")?.first_chunk()?) {
        // conda shortens the paths in the text and pads it with zeros, which overwrite the size.
        0 => text.iter().rposition(|&byte| byte == b'\n')? + 1,
        size => size as usize,
    };
    text.get(..size)
}

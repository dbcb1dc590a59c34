//! Reading a whole input, up to a stated limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use crate::exit::bad_input;

pub fn read_file(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let name = path.display().to_string();
    let file =
        File::open(path).map_err(|error| bad_input(format!("cannot read {name}: {error}")))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > max_mib << 20) {
        return Err(too_large(&name, max_mib));
    }
    read(file, &name, max_mib)
}

/// A pipe or a device has no size to check beforehand.
pub fn read(source: impl Read, name: &str, max_mib: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = source.take((max_mib << 20) + 1).read_to_end(&mut bytes);
    let size = size.map_err(|error| bad_input(format!("cannot read {name}: {error}")))?;
    if size as u64 > max_mib << 20 { Err(too_large(name, max_mib)) } else { Ok(bytes) }
}

fn too_large(name: &str, max_mib: u64) -> anyhow::Error {
    bad_input(format!("{name} is larger than the limit of {max_mib} MiB"))
}

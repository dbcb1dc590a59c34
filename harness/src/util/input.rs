//! Reading a whole input, up to a stated limit.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// An input past the limit is an error of the kind `FileTooLarge`.
pub fn read_file(path: &Path, max_mib: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size, max_mib)?;
    read_into(Vec::with_capacity(size as usize), file, max_mib)
}

pub fn read_stdin(max_mib: u64) -> io::Result<Vec<u8>> {
    read_into(Vec::new(), io::stdin(), max_mib)
}

/// A pipe or a device has no size to check beforehand, and may never end.
fn read_into(mut bytes: Vec<u8>, source: impl Read, max_mib: u64) -> io::Result<Vec<u8>> {
    source.take((max_mib << 20) + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, max_mib)?;
    Ok(bytes)
}

fn check_size(bytes: u64, max_mib: u64) -> io::Result<()> {
    if bytes <= max_mib << 20 {
        return Ok(());
    }
    let message = format!("it is larger than the limit of {max_mib} MiB");
    Err(io::Error::new(ErrorKind::FileTooLarge, message))
}

//! LLVM's offload binaries, which OpenMP and `--offload-new-driver` put in `.llvm.offloading`.

use std::ffi::CStr;

use anyhow::{Context, Result, ensure};

use super::stream::{CUT_SHORT, Stream};
use super::{Finder, Holder};
use crate::amdgpu::code_object::{field, range};

pub const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const HEADER_BYTES: usize = 32;
const ENTRY_BYTES: usize = 40;
/// An entry has two or three strings, and none of them is long.
const MAX_STRINGS: u64 = 64;
const MAX_STRING_BYTES: usize = 256;

struct Image<'a> {
    triple: &'a str,
    arch: &'a str,
    bytes: &'a [u8],
}

impl Finder<'_> {
    pub(super) fn read_offload_binary(&mut self, stream: &mut Stream) -> Result<()> {
        let header = stream.peek(HEADER_BYTES);
        let version = u32::from_le_bytes(field(header, MAGIC.len()).context(CUT_SHORT)?);
        ensure!(version <= 2, "it holds an offload binary of the unknown version {version}");
        let size = number(header, 8).context(CUT_SHORT)?;
        let images = images(stream.take_object(size)?, version);
        for Image { triple, arch, bytes } in images.context("an offload binary is corrupt")? {
            if triple.contains("-amd-amdhsa") && !bytes.is_empty() {
                let label = if triple.starts_with("spirv") { triple } else { arch };
                self.report_code(bytes, Some(label), Holder::Embedded);
            }
        }
        Ok(())
    }
}

fn images(binary: &[u8], version: u32) -> Option<Vec<Image<'_>>> {
    // Version 1 has one entry, and its strings have no size beside them.
    let (count, string_entry_bytes) =
        if version == 1 { (1, 16) } else { (number(binary, 24)?, 24) };
    let entries = range(binary, number(binary, 16)?, count.checked_mul(ENTRY_BYTES as u64)?)?;
    let mut unread = binary.len();
    let image = |entry: &[u8; ENTRY_BYTES]| {
        let strings_size = number(entry, 16)?.min(MAX_STRINGS) * string_entry_bytes;
        let strings = range(binary, number(entry, 8)?, strings_size)?;
        let value_of = |key: &str| {
            let mut pairs = strings.chunks(string_entry_bytes as usize);
            let pair = pairs.find(|pair| string(binary, pair, 0) == Some(key));
            pair.and_then(|pair| string(binary, pair, 8)).unwrap_or_default()
        };
        let bytes = range(binary, number(entry, 24)?, number(entry, 32)?)?;
        // Images that overlap could make us read the same bytes many times.
        unread = unread.checked_sub(bytes.len())?;
        Some(Image { triple: value_of("triple"), arch: value_of("arch"), bytes })
    };
    entries.as_chunks().0.iter().map(image).collect()
}

/// The string to which the number at this offset of `pair` points.
fn string<'a>(binary: &'a [u8], pair: &[u8], offset: usize) -> Option<&'a str> {
    let rest = binary.get(usize::try_from(number(pair, offset)?).ok()?..)?;
    CStr::from_bytes_until_nul(&rest[..rest.len().min(MAX_STRING_BYTES)]).ok()?.to_str().ok()
}

fn number(bytes: &[u8], offset: usize) -> Option<u64> {
    field(bytes, offset).map(u64::from_le_bytes)
}

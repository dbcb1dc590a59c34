//! kpack files, into which AMD's builds move the kernels of their libraries.
//!
//! Such a file has a header, the code objects, and at its end an index in MessagePack. The library
//! keeps a reference, which gives the name under which the index lists its code.

use std::io::{BufReader, Read, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use rmpv::Value;

use super::limits::check_object_size;
use super::stream::{CUT_SHORT, ReadAndSeek, Stream};
use super::{Finder, Holder};

pub const MAGIC: &[u8] = b"KPAK";
const VERSION: u32 = 1;
/// An index takes about 100 bytes for each object, and 40 times its size in memory at worst.
const MAX_INDEX_BYTES: u64 = 16 << 20;
const MAX_REFERENCE_BYTES: usize = 4096;
const MAX_INDEX_DEPTH: usize = 32;
const DAMAGED_INDEX: &str = "the index of this kpack file is missing or damaged";

/// Where the bytes of one object lie.
#[derive(Clone, Copy)]
struct Blob {
    offset: u64,
    size: u64,
    is_compressed: bool,
}

/// `None` if what comes next in the stream is no reference after all.
pub fn referring_library(stream: &mut Stream) -> Option<String> {
    let bytes = stream.peek(MAX_REFERENCE_BYTES).take(MAX_REFERENCE_BYTES as u64);
    let reference = read_value(bytes)?;
    reference["kpack_search_paths"].as_array()?;
    reference["kernel_name"].as_str().map(String::from)
}

impl Finder<'_> {
    pub(super) fn read_kpack(&mut self, file: &mut dyn ReadAndSeek) -> Result<()> {
        file.seek(SeekFrom::Start(MAGIC.len() as u64))?;
        let version = u32::from_le_bytes(read_bytes(file)?);
        ensure!(version == VERSION, "it is a kpack file of the unknown version {version}");
        let index_offset = u64::from_le_bytes(read_bytes(file)?);
        file.seek(SeekFrom::Start(index_offset)).context(DAMAGED_INDEX)?;
        let index =
            read_value(BufReader::new(file.take(MAX_INDEX_BYTES))).context(DAMAGED_INDEX)?;
        let blobs = match index["compression_scheme"].as_str() {
            Some("none") => plain_blobs(&index),
            Some("zstd-per-kernel") => compressed_blobs(&index, file),
            _ => bail!("it is a kpack file with an unknown compression"),
        };
        let blobs = blobs.context(DAMAGED_INDEX)?;

        for (key, by_target) in index["toc"].as_map().context(DAMAGED_INDEX)? {
            let key = key.as_str().context(DAMAGED_INDEX)?;
            let (library, bundle) = key.rsplit_once('#').unwrap_or((key, ""));
            let holder = Holder::Kpack { library, bundle: bundle.parse().unwrap_or(0) };
            for (target, entry) in by_target.as_map().context(DAMAGED_INDEX)? {
                self.allowance.check(0)?;
                let blob = entry["ordinal"].as_u64().and_then(|place| blobs.get(place as usize));
                let result = self
                    .read_blob(file, *blob.context(DAMAGED_INDEX)?)
                    .map(|bytes| self.report_code(&bytes, target.as_str(), holder));
                self.report_failure(result.with_context(|| format!("the code of {key}")));
            }
        }
        Ok(())
    }

    fn read_blob(&self, file: &mut dyn ReadAndSeek, blob: Blob) -> Result<Vec<u8>> {
        file.seek(SeekFrom::Start(blob.offset))?;
        let stored = file.take(blob.size);
        let content: Box<dyn Read> = if blob.is_compressed {
            Box::new(zstd::Decoder::new(stored)?)
        } else {
            Box::new(stored)
        };
        let mut content = self.allowance.meter(content);
        let mut bytes = Vec::new();
        while content.by_ref().take(1 << 20).read_to_end(&mut bytes)? > 0 {
            check_object_size(bytes.len() as u64)?;
        }
        Ok(bytes)
    }
}

fn plain_blobs(index: &Value) -> Option<Vec<Blob>> {
    let blob = |entry: &Value| {
        let (offset, size) = (entry["offset"].as_u64()?, entry["size"].as_u64()?);
        Some(Blob { offset, size, is_compressed: false })
    };
    index["blobs"].as_array()?.iter().map(blob).collect()
}

/// Their number comes first, and each has its size before it.
fn compressed_blobs(index: &Value, file: &mut dyn ReadAndSeek) -> Option<Vec<Blob>> {
    let mut number_at = |offset| {
        file.seek(SeekFrom::Start(offset)).ok()?;
        Some(u64::from(u32::from_le_bytes(read_bytes(file).ok()?)))
    };
    let start = index["zstd_offset"].as_u64()?;
    // Each has an entry in the index, so there cannot be more than would fit there.
    let count = number_at(start).filter(|count| *count <= MAX_INDEX_BYTES / 8)?;
    let mut end = start + 4;
    let next_blob = |_| {
        let blob = Blob { size: number_at(end)?, offset: end + 4, is_compressed: true };
        end = blob.offset + blob.size;
        Some(blob)
    };
    (0..count).map(next_blob).collect()
}

fn read_value(mut bytes: impl Read) -> Option<Value> {
    rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_INDEX_DEPTH).ok()
}

fn read_bytes<const N: usize>(file: &mut dyn ReadAndSeek) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).context(CUT_SHORT)?;
    Ok(bytes)
}

//! Clang's offload bundles, which hold a code object for each of several targets. A bundle is a
//! file of its own, or lies in the `.hip_fatbin` section of a HIP program or library. In an object
//! file that was compiled with `-fgpu-rdc`, each entry is a section.

use object::LittleEndian as LE;
use object::read::elf::SectionHeader;

use super::elf::named_sections;
use super::{field, range, text};
use crate::amdgpu::target::TargetId;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const SECTION: &[u8] = b".hip_fatbin";

#[derive(Debug, Clone, PartialEq)]
pub struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: String,
    pub target: Option<TargetId>,
    pub bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    fn new(id: &[u8], bytes: &'a [u8]) -> Self {
        let id = text(id);
        Self { target: id.parse().ok(), id, bytes }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it holds no offload bundle")]
    NoBundle,
    #[error("its offload bundle is truncated or corrupt")]
    Corrupt,
    #[error("its offload bundle is compressed twice")]
    Compressed,
}

pub enum Bundle<'a> {
    /// Its entries, without the host's empty one.
    Plain(Vec<Entry<'a>>),
    /// It unpacks to a plain bundle of `size` bytes.
    Compressed { method: Method, size: u64, bytes: &'a [u8] },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Zlib,
    Zstd,
}

/// The entries of all the bundles in a file, none of which may be compressed.
pub fn entries(file: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut all = Vec::new();
    for bundle in bundles(file)? {
        let Bundle::Plain(entries) = bundle else { return Err(Error::Compressed) };
        all.extend(entries);
    }
    Ok(all)
}

/// The entry that this GPU can run. One for the chip itself is preferred to a generic one.
pub fn entry_for<'a, 'b>(entries: &'a [Entry<'b>], gpu: &TargetId) -> Option<&'a Entry<'b>> {
    let fits =
        |target: &TargetId| target.covers(&gpu.processor) && target.conflicts_with(gpu).is_empty();
    let matching = entries.iter().filter(|entry| entry.target.as_ref().is_some_and(fits));
    matching.min_by_key(|entry| entry.target.as_ref().is_some_and(TargetId::is_generic))
}

/// A program has one bundle for each source file, with padding between them.
pub fn bundles(file: &[u8]) -> Result<Vec<Bundle<'_>>, Error> {
    let mut bundles = Vec::from_iter(bundle_of_sections(file)?);
    let fat_binary = named_sections(file).find(|(name, _)| *name == SECTION);
    let mut rest = fat_binary.and_then(|(_, section)| section.data(LE, file).ok()).unwrap_or(file);
    while rest.starts_with(MAGIC) || rest.starts_with(COMPRESSED_MAGIC) {
        let read = if rest.starts_with(MAGIC) { read_plain } else { read_compressed };
        let (bundle, size) = read(rest).ok_or(Error::Corrupt)?;
        bundles.push(bundle);
        let padding = rest[size..].iter().take_while(|byte| **byte == 0).count();
        rest = &rest[size + padding..];
    }
    if bundles.is_empty() { Err(Error::NoBundle) } else { Ok(bundles) }
}

fn bundle_of_sections(file: &[u8]) -> Result<Option<Bundle<'_>>, Error> {
    let mut entries = Vec::new();
    let mut unread = file.len();
    for (name, section) in named_sections(file) {
        if let Some(id) = name.strip_prefix(MAGIC).filter(|id| !id.starts_with(b"host-")) {
            let bytes = section.data(LE, file).map_err(|_| Error::Corrupt)?;
            unread = unread.checked_sub(id.len() + bytes.len()).ok_or(Error::Corrupt)?;
            entries.push(Entry::new(id, bytes));
        }
    }
    Ok((!entries.is_empty()).then_some(Bundle::Plain(entries)))
}

/// Returns the bundle and how many bytes it takes.
fn read_compressed(bundle: &[u8]) -> Option<(Bundle<'_>, usize)> {
    let u16_at = |offset| field(bundle, offset).map(u16::from_le_bytes);
    let u32_at = |offset| field(bundle, offset).map(u32::from_le_bytes).map(u64::from);
    let u64_at = |offset| field(bundle, offset).map(u64::from_le_bytes);
    // The header ends in a hash of 8 bytes. Its first version does not say where the bundle ends.
    let (header, end, size) = match u16_at(4)? {
        1 => (20, bundle.len() as u64, u32_at(8)?),
        2 => (24, u32_at(8)?, u32_at(12)?),
        3 => (32, u64_at(8)?, u64_at(16)?),
        _ => return None,
    };
    let method = match u16_at(6)? {
        0 => Method::Zlib,
        1 => Method::Zstd,
        _ => return None,
    };
    let whole = range(bundle, 0, end)?;
    Some((Bundle::Compressed { method, size, bytes: whole.get(header..)? }, whole.len()))
}

/// Returns the bundle and how many bytes it takes.
fn read_plain(bundle: &[u8]) -> Option<(Bundle<'_>, usize)> {
    let mut entries = Vec::new();
    let number = |offset| field(bundle, offset).map(u64::from_le_bytes);
    let mut cursor = MAGIC.len() + 8;
    let mut end = 0;
    let mut content_size = 0;
    for _ in 0..number(MAGIC.len())? {
        let offset = number(cursor)?;
        let size = number(cursor + 8)?;
        let id_size = number(cursor + 16)?;
        cursor += 24;
        let id = range(bundle, cursor as u64, id_size)?;
        cursor += id.len();
        let bytes = range(bundle, offset, size)?;
        if !bytes.is_empty() {
            end = end.max(offset as usize + bytes.len());
            content_size += bytes.len();
            entries.push(Entry::new(id, bytes));
        }
    }
    // Overlapping entries are refused, or a small file could make us read its bytes many times.
    (content_size <= end).then_some((Bundle::Plain(entries), end.max(cursor)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(parts: &[(&str, &[u8])]) -> Vec<u8> {
        let mut header = [MAGIC, &(parts.len() as u64).to_le_bytes()].concat();
        let mut content = Vec::new();
        for (id, bytes) in parts {
            for number in [256 + content.len(), bytes.len(), id.len()] {
                header.extend((number as u64).to_le_bytes());
            }
            header.extend(id.bytes());
            content.extend(*bytes);
        }
        header.resize(256, 0);
        [header, content].concat()
    }

    #[test]
    fn padded_bundles_give_all_their_device_entries() {
        let first = bundle(&[("host-x86_64", b""), ("hipv4-amdgcn-amd-amdhsa--gfx900", b"one")]);
        let second = bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+", b"two")]);
        let file = [first, vec![0; 99], second].concat();
        let found = entries(&file).unwrap();
        assert_eq!(found.iter().map(|entry| entry.bytes).collect::<Vec<_>>(), [b"one", b"two"]);
        assert_eq!(found[1].target, "gfx90a:xnack+".parse().ok());
    }

    #[test]
    fn what_cannot_be_read_says_why() {
        assert_eq!(entries(&bundle(&[("hip", b"code")])[..258]), Err(Error::Corrupt));
        assert_eq!(entries(&[MAGIC, &[0xff; 8]].concat()), Err(Error::Corrupt));
        assert_eq!(entries(&[&b"CCOB\x01\0"[..], &[0; 20]].concat()), Err(Error::Compressed));
        assert_eq!(entries(b"text"), Err(Error::NoBundle));
    }
}

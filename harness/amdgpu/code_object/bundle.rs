//! Clang's offload bundles, which hold a code object for each of several targets. A bundle is a
//! file of its own, or lies in the `.hip_fatbin` section of a HIP program or library.

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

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

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it holds no offload bundle")]
    NoBundle,
    #[error("its offload bundle is truncated or corrupt")]
    Corrupt,
    #[error("its offload bundle is compressed; unpack it with `clang-offload-bundler --unbundle`")]
    Compressed,
}

/// The entries of every bundle in the file, without the host's empty ones.
pub fn entries(file: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut rest = fat_binary_section(file).unwrap_or(file);
    let mut entries = Vec::new();
    if !rest.starts_with(MAGIC) && !rest.starts_with(COMPRESSED_MAGIC) {
        return Err(Error::NoBundle);
    }
    // A program has one bundle for each source file, with padding between them.
    while rest.starts_with(MAGIC) {
        let size = read_bundle(rest, &mut entries).ok_or(Error::Corrupt)?;
        let padding = rest[size..].iter().take_while(|byte| **byte == 0).count();
        rest = &rest[size + padding..];
    }
    if rest.starts_with(COMPRESSED_MAGIC) { Err(Error::Compressed) } else { Ok(entries) }
}

fn fat_binary_section(file: &[u8]) -> Option<&[u8]> {
    let sections = FileHeader64::<LE>::parse(file).ok()?.sections(LE, file).ok()?;
    sections.section_by_name(LE, SECTION)?.1.data(LE, file).ok()
}

/// Returns the size of the bundle.
fn read_bundle<'a>(bundle: &'a [u8], entries: &mut Vec<Entry<'a>>) -> Option<usize> {
    let number = |offset| field(bundle, offset).map(u64::from_le_bytes);
    let mut cursor = MAGIC.len() + 8;
    let (mut end, mut content) = (0, 0);
    for _ in 0..number(MAGIC.len())? {
        let (offset, size, id_size) = (number(cursor)?, number(cursor + 8)?, number(cursor + 16)?);
        cursor += 24;
        let id = range(bundle, cursor as u64, id_size)?;
        cursor += id.len();
        let bytes = range(bundle, offset, size)?;
        if !bytes.is_empty() {
            end = end.max(offset as usize + bytes.len());
            content += bytes.len();
            let id = text(id);
            entries.push(Entry { target: id.parse().ok(), id, bytes });
        }
    }
    // Entries that overlap would have the same bytes described over and over.
    (content <= end).then_some(end.max(cursor))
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
        assert_eq!(entries(b"CCOB\x02\0"), Err(Error::Compressed));
        assert_eq!(entries(b"text"), Err(Error::NoBundle));
    }
}

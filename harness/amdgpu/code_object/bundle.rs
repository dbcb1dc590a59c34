//! Clang's offload bundles, which hold a code object for each of several targets. A bundle is a
//! file of its own, or lies in the `.hip_fatbin` section of a HIP program or library. In an object
//! file that was compiled with `-fgpu-rdc`, each entry is a section.

use object::LittleEndian as LE;
use object::read::elf::SectionHeader;

use super::elf::named_sections;
use super::{field, range, text};
use crate::amdgpu::target::TargetId;

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const SECTION: &[u8] = b".hip_fatbin";

#[derive(Debug, Clone, PartialEq)]
pub struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: String,
    pub target: Option<TargetId>,
    pub bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    fn new(id: String, bytes: &'a [u8]) -> Self {
        Self { target: id.parse().ok(), id, bytes }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it holds no offload bundle")]
    NoBundle,
    #[error("its offload bundle is truncated or corrupt")]
    Corrupt,
    #[error("its offload bundle is compressed")]
    Compressed,
}

/// The table at the start of a bundle that is not compressed.
pub struct Index {
    /// The entries that are not empty, as the host's is, in the order in which they lie.
    pub slots: Vec<Slot>,
    /// Where the bundle ends.
    pub end: u64,
}

pub struct Slot {
    pub id: String,
    pub offset: u64,
    pub size: u64,
}

impl Index {
    /// `bundle` need not reach past the table. `None` if that is cut short or corrupt.
    pub fn read(bundle: &[u8]) -> Option<Self> {
        let number = |offset| field(bundle, offset).map(u64::from_le_bytes);
        let mut slots = Vec::new();
        let mut cursor = MAGIC.len() + 8;
        for _ in 0..number(MAGIC.len())? {
            let (offset, size) = (number(cursor)?, number(cursor + 8)?);
            let id = range(bundle, cursor as u64 + 24, number(cursor + 16)?)?;
            cursor += 24 + id.len();
            if size > 0 {
                slots.push(Slot { id: text(id), offset, size });
            }
        }
        slots.sort_by_key(|slot| slot.offset);
        // Overlapping entries are refused, or a small file could make us read its bytes many times.
        let end = slots.iter().try_fold(cursor as u64, |end, slot| {
            slot.offset.checked_add(slot.size).filter(|_| slot.offset >= end)
        })?;
        Some(Self { slots, end })
    }
}

/// The entries of all the bundles in a file that is to be loaded. A program has one bundle for each
/// source file, with padding between them.
pub fn entries(file: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut entries = entries_in_sections(file)?;
    let fat_binary = named_sections(file).find(|(name, _)| *name == SECTION);
    let mut rest = fat_binary.and_then(|(_, section)| section.data(LE, file).ok()).unwrap_or(file);
    let has_bundle = !entries.is_empty() || rest.starts_with(MAGIC);
    while rest.starts_with(MAGIC) {
        let Index { slots, end } = Index::read(rest).ok_or(Error::Corrupt)?;
        for Slot { id, offset, size } in slots {
            entries.push(Entry::new(id, range(rest, offset, size).ok_or(Error::Corrupt)?));
        }
        rest = &rest[end as usize..];
        rest = &rest[rest.iter().take_while(|byte| **byte == 0).count()..];
    }
    if rest.starts_with(COMPRESSED_MAGIC) {
        return Err(Error::Compressed);
    }
    if has_bundle { Ok(entries) } else { Err(Error::NoBundle) }
}

/// The entry that this GPU can run. One for the chip itself is preferred to a generic one.
pub fn entry_for<'a, 'b>(entries: &'a [Entry<'b>], gpu: &TargetId) -> Option<&'a Entry<'b>> {
    gpu.choose(entries, |entry| entry.target.as_ref()).first().copied()
}

/// The entries of an object file that was compiled with `-fgpu-rdc`.
pub fn entries_in_sections(file: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let mut entries = Vec::new();
    let mut unread = file.len();
    for (name, section) in named_sections(file) {
        if let Some(id) = name.strip_prefix(MAGIC).filter(|id| !id.starts_with(b"host-")) {
            let bytes = section.data(LE, file).map_err(|_| Error::Corrupt)?;
            unread = unread.checked_sub(id.len() + bytes.len()).ok_or(Error::Corrupt)?;
            entries.push(Entry::new(text(id), bytes));
        }
    }
    Ok(entries)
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

//! What can be told of a code object without reading its metadata, which takes far longer.

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use super::elf::Elf;
use super::{ObjectDefect, ParseError, header};
use crate::amdgpu::target::TargetId;

/// What a code object is for, as its headers say. The fields are those of a `CodeObject`.
pub struct Outline {
    pub target: Option<TargetId>,
    pub version: Option<u8>,
    pub problems: Vec<ObjectDefect>,
}

impl Outline {
    pub fn read(bytes: &[u8]) -> Result<Self, ParseError> {
        let mut problems = Vec::new();
        let elf = Elf::read_without_symbols(bytes, &mut problems)?;
        let version = header::version(&elf, &mut problems);
        let target = header::target(&elf, &mut problems);
        header::check_loadable(&elf, &mut problems);
        Ok(Self { target, version, problems })
    }
}

/// How far a 64-bit ELF file for any machine reaches, as far as its start shows: the header places
/// the two tables, and those place all the rest. `None` if it has no such header.
pub fn stated_size(start: &[u8]) -> Option<u64> {
    let header = FileHeader64::<LE>::parse(start).ok().filter(|it| it.is_little_endian())?;
    let table = |offset, count: u16, size: u16| (offset, u64::from(count) * u64::from(size));
    let headers = [
        (0, size_of_val(header) as u64),
        table(header.e_phoff(LE), header.e_phnum(LE), header.e_phentsize(LE)),
        table(header.e_shoff(LE), header.e_shnum(LE), header.e_shentsize(LE)),
    ];
    let segments = header.program_headers(LE, start).unwrap_or_default().iter();
    let sections = header.section_headers(LE, start).unwrap_or_default().iter();
    let extents = (segments.map(|segment| segment.file_range(LE)))
        .chain(sections.filter_map(|section| section.file_range(LE)))
        .chain(headers);
    extents.filter(|(_, size)| *size > 0).map(|(offset, size)| offset.saturating_add(size)).max()
}

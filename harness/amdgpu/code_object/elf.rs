//! The ELF container of a code object: its header, segments, symbols and notes.

use std::collections::BTreeSet;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, SectionType};
use object::read::elf::{
    FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable, Sym,
};

use super::{ObjectDefect, ParseError, field, range, text};

type Header = FileHeader64<LE>;
type Section = SectionHeader64<LE>;

/// The symbol type of a kernel in code object v2.
pub const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);
/// Names can overlap in a string table. If their lengths add up to more than this many times the
/// file's size, the file is corrupt.
const MAX_NAME_OVERLAP: usize = 16;
/// Linkers write only a few segments. Every kernel is compared with every segment, so without a
/// limit a corrupt file could take very long.
const MAX_LOADED_RANGES: usize = 64;
const RELOCATION_SIZES: [(SectionType, usize); 2] = [(elf::SHT_REL, 16), (elf::SHT_RELA, 24)];
/// Where both kinds of relocation hold the index of their symbol.
const RELOCATION_SYMBOL: usize = 12;

pub struct Elf<'a> {
    bytes: &'a [u8],
    pub os_abi: u8,
    pub abi_version: u8,
    pub flags: u32,
    pub is_relocatable: bool,
    segments: &'a [ProgramHeader64<LE>],
    sections: SectionTable<'a, Header>,
    /// Those of `.symtab` or, in a stripped object, of `.dynsym`.
    pub symbols: Vec<Symbol<'a>>,
    undefined: BTreeSet<&'a [u8]>,
    pub is_stripped: bool,
    notes: Vec<Note<'a>>,
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub is_v2_kernel: bool,
    pub is_local: bool,
    is_undefined: bool,
    /// The rest of its section, from where it starts. `None` if it lies in none.
    pub bytes: Option<&'a [u8]>,
}

struct Note<'a> {
    kind: (&'a [u8], u32),
    content: &'a [u8],
}

/// A note's owner and type.
pub type NoteKind = (&'static [u8], u32);

impl<'a> Elf<'a> {
    pub fn read(bytes: &'a [u8], problems: &mut Vec<ObjectDefect>) -> Result<Self, ParseError> {
        let mut elf = Self::read_without_symbols(bytes, problems)?;
        elf.read_symbols(problems);
        Ok(elf)
    }

    pub fn read_without_symbols(
        bytes: &'a [u8],
        problems: &mut Vec<ObjectDefect>,
    ) -> Result<Self, ParseError> {
        let header = read_header(bytes)?;
        let mut elf = Self {
            bytes,
            os_abi: header.e_ident.os_abi.0,
            abi_version: header.e_ident.abi_version,
            flags: header.e_flags(LE).0,
            is_relocatable: header.e_type(LE) == elf::ET_REL,
            segments: default_on_error(
                "program headers",
                header.program_headers(LE, bytes),
                problems,
            ),
            sections: default_on_error("section headers", header.sections(LE, bytes), problems),
            symbols: Vec::new(),
            undefined: BTreeSet::new(),
            is_stripped: false,
            notes: Vec::new(),
        };
        if header.e_shoff(LE) == 0 {
            problems.push(ObjectDefect::NoSections);
        }
        elf.check_extents(problems);
        elf.read_notes(problems);
        Ok(elf)
    }

    pub fn notes(&self, kind: NoteKind) -> impl Iterator<Item = &'a [u8]> {
        self.notes.iter().filter(move |note| note.kind == kind).map(|note| note.content)
    }

    pub fn has_sections(&self) -> bool {
        !self.sections.is_empty()
    }

    pub fn has_program_headers(&self) -> bool {
        !self.segments.is_empty()
    }

    pub fn loadable_segments(&self) -> impl Iterator<Item = &ProgramHeader64<LE>> {
        self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
    }

    /// The address ranges that are loaded.
    pub fn loaded_ranges(&self) -> Vec<std::ops::Range<u64>> {
        let range = |segment: &ProgramHeader64<LE>| {
            segment.p_vaddr(LE)..segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE))
        };
        self.loadable_segments().take(MAX_LOADED_RANGES).map(range).collect()
    }

    pub fn undefined_symbols(&self) -> Vec<String> {
        self.undefined.iter().copied().map(text).collect()
    }

    /// The tools named in `.comment`.
    pub fn producer(&self) -> Option<String> {
        let (_, section) = named_sections(self.bytes).find(|(name, _)| *name == b".comment")?;
        let names = section.data(LE, self.bytes).ok()?.split(|byte| *byte == 0);
        let mut seen = BTreeSet::new();
        let names: Vec<_> =
            names.filter(|name| !name.is_empty() && seen.insert(*name)).map(text).collect();
        (!names.is_empty()).then(|| names.join("; "))
    }

    fn check_extents(&self, problems: &mut Vec<ObjectDefect>) {
        let segments = self.loadable_segments().map(|segment| segment.file_range(LE));
        let sections = self.sections.iter().filter_map(|section| section.file_range(LE));
        let mut extents = segments.chain(sections).filter(|(_, size)| *size > 0);
        if extents.any(|(offset, size)| range(self.bytes, offset, size).is_none()) {
            problems.push(ObjectDefect::Truncated { size: self.bytes.len() });
        }
    }

    fn read_symbols(&mut self, problems: &mut Vec<ObjectDefect>) {
        let has_symtab = self.sections_of(elf::SHT_SYMTAB).next().is_some();
        self.is_stripped = !has_symtab && self.has_sections();
        let kind = if has_symtab { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
        self.symbols = self.symbol_table(kind, problems);
        // Once an object is linked, its relocations refer to the dynamic symbols.
        self.undefined = if has_symtab && !self.is_relocatable {
            self.unresolved(&self.symbol_table(elf::SHT_DYNSYM, problems))
        } else {
            self.unresolved(&self.symbols)
        };
    }

    fn symbol_table(&self, kind: SectionType, problems: &mut Vec<ObjectDefect>) -> Vec<Symbol<'a>> {
        let part = if kind == elf::SHT_SYMTAB { "symbol table" } else { "dynamic symbol table" };
        let table = default_on_error(part, self.sections.symbols(LE, self.bytes, kind), problems);
        let mut symbols = Vec::new();
        let mut name_bytes = 0;
        for symbol in table.iter() {
            let name = table.symbol_name(LE, symbol).ok();
            name_bytes += name.map_or(0, <[u8]>::len);
            let is_within_limit = name_bytes / MAX_NAME_OVERLAP <= self.bytes.len();
            let (Some(name), true) = (name, is_within_limit) else {
                let reason = "a name lies outside the string table, or overruns it".into();
                problems.push(ObjectDefect::Unreadable { part, reason });
                break;
            };
            symbols.push(Symbol {
                name,
                address: symbol.st_value(LE),
                is_v2_kernel: symbol.st_type() == STT_AMDGPU_HSA_KERNEL,
                is_local: symbol.is_local(),
                is_undefined: symbol.is_undefined(LE) && !symbol.is_weak() && !name.is_empty(),
                bytes: self.bytes_at(symbol),
            });
        }
        symbols
    }

    /// The undefined symbols that a relocation needs, since the loader ignores the others. Valid
    /// objects have others: LLVM 15 leaves one for each variable that it moved into a kernel's LDS.
    fn unresolved(&self, table: &[Symbol<'a>]) -> BTreeSet<&'a [u8]> {
        let relocations = RELOCATION_SIZES.into_iter().flat_map(|(kind, size)| {
            self.contents_of(kind).into_iter().flat_map(move |section| section.chunks_exact(size))
        });
        let indices = relocations.filter_map(|relocation| field(relocation, RELOCATION_SYMBOL));
        let needed = indices.filter_map(|index| table.get(u32::from_le_bytes(index) as usize));
        needed.filter(|symbol| symbol.is_undefined).map(|symbol| symbol.name).collect()
    }

    fn bytes_at(&self, symbol: &elf::Sym64<LE>) -> Option<&'a [u8]> {
        let index = object::SectionIndex(symbol.st_shndx(LE).0.into());
        let section = self.sections.section(index).ok()?;
        let offset = symbol.st_value(LE).checked_sub(section.sh_addr(LE))?;
        section.data(LE, self.bytes).ok()?.get(usize::try_from(offset).ok()?..)
    }

    /// Reads the note sections or, where none survive, the note segments.
    fn read_notes(&mut self, problems: &mut Vec<ObjectDefect>) {
        let mut areas = self.contents_of(elf::SHT_NOTE);
        if areas.is_empty() {
            let segments =
                self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_NOTE);
            areas = self.contents(segments.map(|segment| segment.file_range(LE)));
        }
        for area in areas {
            default_on_error("notes", self.read_note_area(area), problems);
        }
    }

    fn read_note_area(&mut self, area: &'a [u8]) -> object::Result<()> {
        // AMDGPU notes are padded to 4 bytes, whatever their section's alignment.
        for note in NoteIterator::<Header>::new(LE, 4, area)? {
            let note = note?;
            self.notes.push(Note { kind: (note.name(), note.n_type(LE).0), content: note.desc() });
        }
        Ok(())
    }

    fn sections_of(&self, kind: SectionType) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.sh_type(LE) == kind)
    }

    fn contents_of(&self, kind: SectionType) -> Vec<&'a [u8]> {
        self.contents(self.sections_of(kind).filter_map(|section| section.file_range(LE)))
    }

    /// The bytes of each extent, up to a total of the file's size. Without that limit, overlapping
    /// extents could make us read the same bytes many times.
    fn contents(&self, extents: impl Iterator<Item = (u64, u64)>) -> Vec<&'a [u8]> {
        let mut unread = self.bytes.len();
        let parts = extents.filter_map(|(offset, size)| range(self.bytes, offset, size));
        let within_size = |part: &'a [u8]| {
            unread = unread.checked_sub(part.len())?;
            Some(part)
        };
        parts.map_while(within_size).collect()
    }
}

/// The sections of an ELF file for any machine, up to the first whose name cannot be read.
pub fn named_sections(file: &[u8]) -> impl Iterator<Item = (&[u8], &Section)> {
    let table =
        Header::parse(file).and_then(|header| header.sections(LE, file)).unwrap_or_default();
    let mut name_bytes = 0;
    table.iter().map_while(move |section| {
        let name = table.section_name(LE, section).ok()?;
        name_bytes += name.len();
        (name_bytes / MAX_NAME_OVERLAP <= file.len()).then_some((name, section))
    })
}

fn read_header(bytes: &[u8]) -> Result<&Header, ParseError> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(ParseError::NotElf);
    }
    let (header, _) =
        object::from_bytes::<Header>(bytes).map_err(|()| ParseError::Truncated(bytes.len()))?;
    if !header.is_class_64() || !header.is_little_endian() {
        return Err(ParseError::WrongClass);
    }
    match header.e_machine(LE) {
        elf::EM_AMDGPU => Ok(header),
        other => Err(ParseError::WrongMachine(other.0)),
    }
}

/// If the part cannot be read, this records the problem and returns an empty part.
fn default_on_error<T: Default>(
    part: &'static str,
    result: object::Result<T>,
    problems: &mut Vec<ObjectDefect>,
) -> T {
    result.unwrap_or_else(|error| {
        problems.push(ObjectDefect::Unreadable { part, reason: error.to_string() });
        T::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER_SIZE: usize = 64;

    /// A record of `size` bytes, with 16-bit numbers at these offsets.
    fn record(size: usize, fields: &[(usize, usize)]) -> Vec<u8> {
        let mut bytes = vec![0; size];
        for (offset, value) in fields {
            bytes[*offset..][..2].copy_from_slice(&u16::try_from(*value).unwrap().to_le_bytes());
        }
        bytes
    }

    fn file(header_fields: &[(usize, usize)], content: &[u8]) -> Vec<u8> {
        let mut header = record(HEADER_SIZE, header_fields);
        header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        header[18..20].copy_from_slice(&elf::EM_AMDGPU.0.to_le_bytes());
        [&header, content].concat()
    }

    #[test]
    fn one_long_name_is_not_read_for_each_of_many_sections() {
        let (count, size) = (100, 40_000);
        let (sh_type, sh_offset, sh_size) = (4, 24, 32);
        let names = [vec![b'a'; size - 1], vec![0]].concat();
        let section = record(64, &[(sh_type, 3), (sh_offset, HEADER_SIZE), (sh_size, size)]);
        let (e_shoff, e_shentsize, e_shnum, e_shstrndx) = (40, 58, 60, 62);
        let header =
            [(e_shoff, HEADER_SIZE + size), (e_shentsize, 64), (e_shnum, count), (e_shstrndx, 1)];
        let file = file(&header, &[names, section.repeat(count)].concat());
        assert_eq!(named_sections(&file).count(), MAX_NAME_OVERLAP * file.len() / size);
    }

    #[test]
    fn kernels_are_not_compared_with_each_of_many_segments() {
        let (p_type, e_phoff, e_phentsize, e_phnum) = (0, 32, 54, 56);
        let segments = record(56, &[(p_type, 1)]).repeat(1000);
        let file = file(&[(e_phoff, HEADER_SIZE), (e_phentsize, 56), (e_phnum, 1000)], &segments);
        let elf = Elf::read(&file, &mut Vec::new()).unwrap();
        assert_eq!(elf.loaded_ranges().len(), MAX_LOADED_RANGES);
    }
}

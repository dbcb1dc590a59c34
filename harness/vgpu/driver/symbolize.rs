//! From an address in a code object to its function and its line of source.

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::elf::{STT_FUNC, STT_OBJECT};
use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::amdgpu::code_object::STT_AMDGPU_HSA_KERNEL;

pub struct Symbolizer<'a> {
    file: ElfFile64<'a, Endianness>,
}

impl<'a> Symbolizer<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        ElfFile64::parse(bytes).ok().map(|file| Self { file })
    }

    /// The name of the kernel whose descriptor has this address.
    pub fn kernel(&self, descriptor: u64) -> Option<String> {
        let is_descriptor = |symbol: &ElfSymbol64<_>| {
            [STT_OBJECT, STT_AMDGPU_HSA_KERNEL].contains(&symbol.elf_symbol().st_type())
        };
        let symbol = self.symbols().filter(is_descriptor).find(|it| it.address() == descriptor)?;
        let name = symbol.name().ok()?;
        Some(name.strip_suffix(".kd").unwrap_or(name).into())
    }

    /// The name of the function that holds this address, and how far into it the address is.
    pub fn function(&self, address: u64) -> Option<(String, u64)> {
        let may_hold = |symbol: &ElfSymbol64<_>| {
            let offset = address.checked_sub(symbol.address());
            // Assembly that was written by hand often gives no size.
            [STT_FUNC, STT_AMDGPU_HSA_KERNEL].contains(&symbol.elf_symbol().st_type())
                && offset.is_some_and(|offset| offset < symbol.size() || symbol.size() == 0)
        };
        let symbol = self.symbols().filter(may_hold).max_by_key(|symbol| symbol.address())?;
        Some((symbol.name().ok()?.into(), address - symbol.address()))
    }

    /// As `file:line`.
    pub fn source_line(&self, address: u64) -> Option<String> {
        let section = |id: SectionId| {
            let data = self.file.section_by_name(id.name()).map(|section| section.data());
            data.unwrap_or(Ok(&[])).map(|data| EndianSlice::new(data, LittleEndian))
        };
        let context = Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
        let location = context.find_location(address).ok()??;
        Some(format!("{}:{}", location.file?, location.line?))
    }

    fn symbols(&self) -> impl Iterator<Item = ElfSymbol64<'a, '_, Endianness>> {
        self.file.symbols().chain(self.file.dynamic_symbols())
    }
}

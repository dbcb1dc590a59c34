//! What the interpreter lacks for each kernel of one code object.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::vgpu::isa::Halt;
use rocmatrix::vgpu::isa::listing::Disassembler;

const LONGEST_INSTRUCTION: usize = 4;
/// These fill the space between functions, and are meant to be illegal.
const PADDING: [&str; 2] = ["s_code_end", "v_illegal"];

type Gaps = BTreeSet<String>;

#[derive(Default)]
pub struct Decoders(HashMap<&'static str, Option<Decoder>>);

struct Decoder {
    disassembler: Disassembler,
    /// The gap of each instruction so far. Most come again, and to decode one takes far longer.
    known: HashMap<Box<[u32]>, Option<String>>,
}

struct Function<'a> {
    is_kernel: bool,
    code: &'a [u8],
}

/// `None` if the file is no code object.
pub fn chip_of(file: &[u8]) -> Option<&'static str> {
    let header = FileHeader64::<LE>::parse(file).ok()?;
    let chip = Processor::by_mach(header.e_flags(LE).0 as u8).map_or("unknown", |chip| chip.name);
    (header.e_machine(LE) == elf::EM_AMDGPU).then_some(chip)
}

impl Decoders {
    /// Calls are not followed, so a gap in any other function counts for every kernel.
    pub fn gaps_of_kernels(&mut self, chip: &'static str, object: &[u8]) -> Result<Vec<Gaps>> {
        let decoder = self.0.entry(chip).or_insert_with(|| {
            Some(Decoder { disassembler: Disassembler::new(chip)?, known: HashMap::new() })
        });
        let mut gaps_of = |function: &Function| match decoder {
            Some(decoder) => decoder.gaps(function.code),
            None => Gaps::from(["the whole chip".into()]),
        };
        let (kernels, others): (Vec<_>, Vec<_>) =
            functions(object)?.into_iter().partition(|function| function.is_kernel);
        let shared: Gaps = others.iter().flat_map(&mut gaps_of).collect();
        Ok(kernels.iter().map(|kernel| &gaps_of(kernel) | &shared).collect())
    }
}

impl Decoder {
    fn gaps(&mut self, code: &[u8]) -> Gaps {
        let words: Vec<u32> =
            code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let mut gaps = Gaps::new();
        // Zeros fill the space after a function that states no size.
        let padding = words.iter().rev().take_while(|&&word| word == 0).count();
        let mut rest = &words[..];
        while rest.len() > padding {
            let mut lengths = 1..=rest.len().min(LONGEST_INSTRUCTION);
            let known = lengths.find_map(|len| Some((len, self.known.get(&rest[..len])?.clone())));
            let (len, gap) = known.unwrap_or_else(|| self.decode(rest));
            gaps.extend(gap);
            rest = &rest[len..];
        }
        gaps
    }

    /// The length in words of the first instruction, and its gap.
    fn decode(&mut self, words: &[u32]) -> (usize, Option<String>) {
        let line = match self.disassembler.line(words) {
            Ok(line) => line,
            Err(Halt::Unsupported(gap)) => return (1, Some(gap)),
            Err(_) => return (1, Some("words that are no instruction".into())),
        };
        let gap = match line.halt {
            None | Some(Halt::Trap { .. }) => None,
            Some(_) if PADDING.contains(&line.name.as_str()) => None,
            Some(Halt::Unsupported(gap)) => Some(gap),
            Some(_) => Some(format!("{} with illegal operands", line.name)),
        };
        self.known.insert(words[..line.len / 4].into(), gap.clone());
        (line.len / 4, gap)
    }
}

/// Assembly often states no size. Such a function runs up to the next one.
fn functions(object: &[u8]) -> Result<Vec<Function<'_>>> {
    let sections = FileHeader64::<LE>::parse(object)?.sections(LE, object)?;
    let mut symbols = sections.symbols(LE, object, elf::SHT_SYMTAB)?;
    if symbols.is_empty() {
        symbols = sections.symbols(LE, object, elf::SHT_DYNSYM)?;
    }
    let mut descriptors = BTreeSet::new();
    let mut starts = BTreeMap::new();
    for (index, symbol) in symbols.enumerate() {
        let name = symbols.symbol_name(LE, symbol)?;
        descriptors.extend(name.strip_suffix(b".kd"));
        if let Some(section) = symbols.symbol_section(LE, symbol, index)?
            && symbol.st_type() == elf::STT_FUNC
        {
            starts.insert(symbol.st_value(LE), (name, symbol.st_size(LE), section));
        }
    }
    let mut functions = Vec::new();
    for (&start, &(name, size, section)) in &starts {
        let section = sections.section(section)?;
        let offset = start.wrapping_sub(section.sh_addr(LE)) as usize;
        let rest =
            section.data(LE, object)?.get(offset..).context("a function is in no section")?;
        let next = starts.range(start + 1..).next().map_or(u64::MAX, |(&next, _)| next);
        let size = if size == 0 { next - start } else { size };
        let code = &rest[..rest.len().min(size as usize)];
        functions.push(Function { is_kernel: descriptors.contains(name), code });
    }
    Ok(functions)
}

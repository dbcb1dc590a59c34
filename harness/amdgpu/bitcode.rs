//! Who wrote an LLVM bitcode file, and for what.
//!
//! These facts come first in the file, in records that every LLVM writes alike, so they can be read
//! from bitcode that the LLVM at hand rejects.

pub const MAGIC: &[u8] = b"BC\xc0\xde";
/// Some tools put a 20-byte header before the bitcode.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;
const TOP_LEVEL_WIDTH: u64 = 2;

const MODULE_BLOCK: u64 = 8;
const IDENTIFICATION_BLOCK: u64 = 13;
const PRODUCER_RECORD: u64 = 1;
const TRIPLE_RECORD: u64 = 2;
const DATA_LAYOUT_RECORD: u64 = 3;

const SIX_BIT_LETTERS: &[u8; 64] =
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
/// These limits are far above what the first records need. They keep a corrupt file from costing
/// time or memory.
const MAX_OPERANDS: u64 = 64;
const MAX_RECORD_LENGTH: u64 = 1 << 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bitcode {
    /// Such as `LLVM17.0.0git`.
    pub producer: Option<String>,
    pub triple: Option<String>,
    pub data_layout: Option<String>,
    /// Whether the file holds a module, and all of it.
    pub is_whole: bool,
}

impl Bitcode {
    /// `None` if the file is not bitcode.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let mut bits =
            BitReader { bytes: without_wrapper(file)?.strip_prefix(MAGIC)?, position: 0 };
        let mut bitcode = Self::default();
        while bits.fixed(TOP_LEVEL_WIDTH) == Some(ENTER_BLOCK) {
            let Some(block) = bits.block() else { break };
            let text = |code| block.text_of_record(code);
            match block.id {
                IDENTIFICATION_BLOCK => bitcode.producer = text(PRODUCER_RECORD),
                MODULE_BLOCK => {
                    bitcode.triple = text(TRIPLE_RECORD);
                    bitcode.data_layout = text(DATA_LAYOUT_RECORD);
                    bitcode.is_whole = true;
                }
                _ => {}
            }
            bitcode.is_whole &= block.is_whole;
        }
        Some(bitcode)
    }
}

fn without_wrapper(file: &[u8]) -> Option<&[u8]> {
    if !file.starts_with(WRAPPER_MAGIC) {
        return Some(file);
    }
    let offset = u32::from_le_bytes(*file.get(8..)?.first_chunk()?);
    file.get(usize::try_from(offset).ok()?..)
}

struct Block<'a> {
    id: u64,
    /// The width of the number that starts each entry.
    width: u64,
    bytes: &'a [u8],
    is_whole: bool,
}

/// One step of an abbreviation, which is a block's own encoding of a kind of record.
#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    SixBitLetter,
    /// A length, and that many of the next operand.
    Array,
}

impl Block<'_> {
    /// The first record with this code, outside the blocks nested in this one.
    fn text_of_record(&self, code: u64) -> Option<String> {
        let mut bits = BitReader { bytes: self.bytes, position: 0 };
        let mut abbreviations = Vec::new();
        loop {
            let record = match bits.fixed(self.width)? {
                END_BLOCK => return None,
                ENTER_BLOCK => {
                    bits.block()?;
                    continue;
                }
                DEFINE_ABBREVIATION => {
                    abbreviations.push(bits.abbreviation()?);
                    continue;
                }
                PLAIN_RECORD => bits.plain_record()?,
                id => bits.record(abbreviations.get((id - FIRST_ABBREVIATION) as usize)?)?,
            };
            if let Some(letters) = record.strip_prefix(&[code]) {
                let to_char = |letter: &u64| u8::try_from(*letter).ok().map(char::from);
                return letters.iter().map(to_char).collect();
            }
        }
    }
}

struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        if !(1..=64).contains(&width) {
            return None;
        }
        (0..width).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.position / 8)? >> (self.position % 8) & 1;
            self.position += 1;
            Some(value | u64::from(bit) << place)
        })
    }

    /// A number in chunks, whose top bit says that another follows.
    fn variable(&mut self, width: u64) -> Option<u64> {
        let payload = width.checked_sub(1).filter(|payload| (1..32).contains(payload))?;
        let mut value = 0;
        for place in (0..64).step_by(payload as usize) {
            let chunk = self.fixed(width)?;
            value |= (chunk & ((1 << payload) - 1)) << place;
            if chunk >> payload == 0 {
                return Some(value);
            }
        }
        None
    }

    /// Reads a block's header, and moves past its content.
    fn block(&mut self) -> Option<Block<'a>> {
        let id = self.variable(8)?;
        let width = self.variable(4)?;
        self.position = self.position.next_multiple_of(32);
        let size = self.fixed(32)? as usize * 4;
        let rest = &self.bytes[self.position / 8..];
        self.position += size * 8;
        Some(Block {
            id,
            width,
            bytes: rest.get(..size).unwrap_or(rest),
            is_whole: size <= rest.len(),
        })
    }

    fn abbreviation(&mut self) -> Option<Vec<Operand>> {
        let count = self.variable(5).filter(|count| *count <= MAX_OPERANDS)?;
        (0..count).map(|_| self.operand()).collect()
    }

    fn operand(&mut self) -> Option<Operand> {
        if self.fixed(1)? == 1 {
            return Some(Operand::Literal(self.variable(8)?));
        }
        match self.fixed(3)? {
            1 => Some(Operand::Fixed(self.variable(5)?)),
            2 => Some(Operand::Variable(self.variable(5)?)),
            3 => Some(Operand::Array),
            4 => Some(Operand::SixBitLetter),
            // A blob is not supported, since blobs come only after the records that are read here.
            _ => None,
        }
    }

    /// A record's code, followed by its values.
    fn plain_record(&mut self) -> Option<Vec<u64>> {
        let code = self.variable(6)?;
        Some([vec![code], self.array(Operand::Variable(6))?].concat())
    }

    fn record(&mut self, abbreviation: &[Operand]) -> Option<Vec<u64>> {
        let (scalars, element) = match abbreviation {
            [.., Operand::Array, Operand::Literal(_)] => return None,
            [scalars @ .., Operand::Array, element] => (scalars, Some(*element)),
            scalars => (scalars, None),
        };
        let mut values = Vec::new();
        for &operand in scalars {
            values.push(self.value(operand)?);
        }
        if let Some(element) = element {
            values.extend(self.array(element)?);
        }
        Some(values)
    }

    fn array(&mut self, element: Operand) -> Option<Vec<u64>> {
        let length = self.variable(6).filter(|length| *length <= MAX_RECORD_LENGTH)?;
        (0..length).map(|_| self.value(element)).collect()
    }

    fn value(&mut self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::SixBitLetter => Some(SIX_BIT_LETTERS[self.fixed(6)? as usize].into()),
            Operand::Array => None,
        }
    }
}

//! From words of machine code to an instruction's encoding, name and length.

mod opcodes;

use std::sync::Arc;

use opcodes::Opcodes;

use super::Halt;
use super::bits::Bits;
use super::chip::Chip;
use super::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use super::machine::wave::Mode;

/// The source operand that stands for a constant in the word after the instruction.
pub const LITERAL: u32 = 255;
/// On gfx1250, the one that stands for a constant in the two words after it.
pub const WIDE_LITERAL: u32 = 254;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
    /// gfx1250's longer form of dual issue, with three sources for each half.
    Vopd3,
    Ds,
    Buffer,
    Flat(Segment),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Segment {
    Generic,
    Scratch,
    Global,
}

/// A further word of a vector instruction, announced by a special value of its first source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    Sdwa,
    Dpp16,
    Dpp8 { fetches_inactive: bool },
}

/// Two words before a matrix instruction, which name the scales of A and B. They are laid out as VOP3P.
#[derive(Debug, Clone, Copy)]
pub struct ScalePrefix {
    pub code: u64,
    /// Whether there is a scale for every 16 elements, and not for every 32.
    pub is_fine: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Instruction {
    pub chip: Chip,
    pub pc: u64,
    /// The mode of the wave that runs it, which can change what its fields mean.
    pub mode: Mode,
    pub encoding: Encoding,
    pub mnemonic: &'static str,
    /// The second half of a dual-issue instruction.
    pub partner: Option<&'static str>,
    /// Whether a VOP3 instruction also has a 32-bit encoding.
    pub is_promoted: bool,
    pub extension: Option<Extension>,
    /// The words of the encoding proper.
    pub code: u128,
    /// The literal or the extension, where there is one.
    pub trailer: u32,
    /// The upper word of a literal of 64 bits.
    pub upper_literal: Option<u32>,
    pub scales: Option<ScalePrefix>,
    /// In bytes.
    pub len: u64,
}

pub struct Parser {
    chip: Chip,
    opcodes: Arc<Opcodes>,
}

impl Parser {
    pub fn new(chip: Chip) -> Self {
        Self { chip, opcodes: Opcodes::of(chip) }
    }

    /// Fetches only the words that belong to the instruction: the next may not be mapped.
    pub fn parse(
        &self,
        pc: u64,
        mut fetch: impl FnMut(u64) -> Result<u32, Halt>,
    ) -> Result<Instruction, Halt> {
        let first = self.parse_part(pc, &mut fetch)?;
        if !first.mnemonic.contains("_ld_scale") {
            return Ok(first);
        }
        let product = self.parse_part(first.end(), &mut fetch)?;
        if !product.mnemonic.ends_with("f4") || product.encoding != Encoding::Vop3p {
            return Ok(first);
        }
        let is_fine = first.mnemonic.contains("scale16");
        let scales = Some(ScalePrefix { code: first.code as u64, is_fine });
        Ok(Instruction { pc, scales, len: first.len + product.len, ..product })
    }

    fn parse_part(
        &self,
        pc: u64,
        fetch: &mut dyn FnMut(u64) -> Result<u32, Halt>,
    ) -> Result<Instruction, Halt> {
        let mut word_at = |index: u64| fetch(pc.wrapping_add(4 * index));
        let word = word_at(0)?;
        let illegal = || Halt::IllegalInstruction { pc, word };
        let Some(encoding) = self.classify(word) else {
            let (table, opcode) = self.graphics_opcode(word).ok_or_else(illegal)?;
            let name = self.opcodes.name(table, opcode).ok_or_else(illegal)?;
            return Err(Halt::Unsupported(name.into()));
        };
        let (table, opcode) = self.opcode(encoding, word);
        let name = |table, opcode| self.opcodes.name(table, opcode).ok_or_else(illegal);
        let mut instruction = Instruction {
            chip: self.chip,
            pc,
            mode: Mode(0),
            encoding,
            mnemonic: name(table, opcode)?,
            partner: match encoding {
                Encoding::Vopd => Some(name(table, word.bits(21, 17))?),
                Encoding::Vopd3 => Some(name("vopd3", word.bits(17, 12))?),
                _ => None,
            },
            is_promoted: encoding == Encoding::Vop3 && table != "vop3",
            extension: None,
            code: word.into(),
            trailer: 0,
            upper_literal: None,
            scales: None,
            len: 4 * self.words(encoding),
        };
        for index in 1..self.words(encoding) {
            instruction.code |= u128::from(word_at(index)?) << (32 * index);
        }
        instruction.extension = instruction.announced_extension();
        let is_wide = instruction.has_wide_literal();
        if instruction.extension.is_some() || instruction.has_literal() || is_wide {
            instruction.trailer = word_at(self.words(encoding))?;
            instruction.len += 4;
        }
        if is_wide {
            instruction.upper_literal = Some(word_at(self.words(encoding) + 1)?);
            instruction.len += 4;
        }
        Ok(instruction)
    }

    fn classify(&self, word: u32) -> Option<Encoding> {
        use Encoding::*;
        let segment = |high, low| {
            let segments = [Segment::Generic, Segment::Scratch, Segment::Global];
            segments.get(word.bits(high, low) as usize).copied().map(Flat)
        };
        Some(match (word.bits(31, 23), word.bits(31, 26), self.chip.generation) {
            (0x0fc..=0x0ff, ..) => Vop1,
            (0x0f8..=0x0fb, ..) => Vopc,
            (..0x0f8, ..) => Vop2,
            (0x17d, ..) => Sop1,
            (0x17e, ..) => Sopc,
            (0x17f, ..) => Sopp,
            (0x160..0x17d, ..) => Sopk,
            (0x100..0x160, ..) => Sop2,
            (0x1a7, _, Gfx9) | (0x198, _, Gfx10 | Gfx11 | Gfx12) => Vop3p,
            (0x199, ..) if self.chip.is_gfx1250() => Vop3p,
            (0x19e | 0x19f, ..) if self.chip.is_gfx1250() => Vopd3,
            (_, 0b110100, Gfx8 | Gfx9) | (_, 0b110101, Gfx10 | Gfx11 | Gfx12) => Vop3,
            (_, 0b110000, Gfx8 | Gfx9) | (_, 0b111101, Gfx10 | Gfx11 | Gfx12) => Smem,
            (_, 0b110010, Gfx11 | Gfx12) => Vopd,
            (_, 0b110110, _) => Ds,
            (_, 0b110111, Gfx8) => Flat(Segment::Generic),
            (_, 0b110111, Gfx9 | Gfx10) => segment(15, 14)?,
            (_, 0b110111, Gfx11) => segment(17, 16)?,
            (_, 0b111011, Gfx12) => segment(25, 24)?,
            (_, 0b111000, Gfx8 | Gfx9 | Gfx10 | Gfx11) | (_, 0b110001, Gfx12) => Buffer,
            _ => return None,
        })
    }

    /// A compute kernel may use these encodings, but the interpreter knows only their names.
    fn graphics_opcode(&self, word: u32) -> Option<(&'static str, u32)> {
        Some(match (word.bits(31, 26), self.chip.generation) {
            (0b110100 | 0b111001, Gfx12) => ("image", word.bits(21, 14)),
            (0b111100, Gfx11) => ("image", word.bits(25, 18)),
            (0b111100, Gfx8 | Gfx9 | Gfx10) => ("image", word.bits(0, 0) << 7 | word.bits(24, 18)),
            (0b111010, Gfx10) => ("tbuffer", word.bits(18, 16)),
            (0b111010, Gfx8 | Gfx9 | Gfx11) => ("tbuffer", word.bits(18, 15)),
            _ => return None,
        })
    }

    /// The section of the tables to look in, and the opcode to look for.
    fn opcode(&self, encoding: Encoding, word: u32) -> (&'static str, u32) {
        let (rdna, gfx12) = (self.chip.is_rdna(), self.chip.generation == Gfx12);
        let memory_opcode = |high| if gfx12 { word.bits(21, 14) } else { word.bits(high, 18) };
        match encoding {
            Encoding::Sop1 => ("sop1", word.bits(15, 8)),
            Encoding::Sop2 => ("sop2", word.bits(29, 23)),
            Encoding::Sopc => ("sopc", word.bits(22, 16)),
            Encoding::Sopk => ("sopk", word.bits(27, 23)),
            Encoding::Sopp => ("sopp", word.bits(22, 16)),
            Encoding::Smem if gfx12 => ("smem", word.bits(18, 13)),
            Encoding::Smem => ("smem", word.bits(25, 18)),
            Encoding::Vop1 => ("vop1", word.bits(16, 9)),
            Encoding::Vop2 => ("vop2", word.bits(30, 25)),
            Encoding::Vopc => ("vopc", word.bits(24, 17)),
            Encoding::Vop3 => match word.bits(25, 16) {
                opcode @ ..0x100 => ("vopc", opcode),
                opcode @ 0x100..0x140 => ("vop2", opcode - 0x100),
                opcode @ 0x140..0x1c0 if !rdna => ("vop1", opcode - 0x140),
                opcode @ 0x180..0x200 if rdna => ("vop1", opcode - 0x180),
                opcode => ("vop3", opcode),
            },
            Encoding::Vop3p if gfx12 => ("vop3p", word.bits(23, 16)),
            Encoding::Vop3p => ("vop3p", word.bits(22, 16)),
            Encoding::Vopd => ("vopd", word.bits(25, 22)),
            Encoding::Vopd3 => ("vopd3x", word.bits(23, 18)),
            Encoding::Ds if rdna => ("ds", word.bits(25, 18)),
            Encoding::Ds => ("ds", word.bits(24, 17)),
            Encoding::Buffer => ("buffer", memory_opcode(if rdna { 25 } else { 24 })),
            Encoding::Flat(Segment::Generic) => ("flat", memory_opcode(24)),
            Encoding::Flat(Segment::Scratch) => ("scratch", memory_opcode(24)),
            Encoding::Flat(Segment::Global) => ("global", memory_opcode(24)),
        }
    }

    fn words(&self, encoding: Encoding) -> u64 {
        use Encoding::*;
        match encoding {
            Sop1 | Sop2 | Sopc | Sopk | Sopp | Vop1 | Vop2 | Vopc => 1,
            Buffer | Flat(_) if self.chip.generation == Gfx12 => 3,
            Vopd3 => 3,
            Smem | Vop3 | Vop3p | Vopd | Ds | Buffer | Flat(_) => 2,
        }
    }
}

impl Instruction {
    pub fn bits(&self, high: u32, low: u32) -> u32 {
        self.code.bits(high, low)
    }

    pub fn bit(&self, index: u32) -> bool {
        self.code.bit(index)
    }

    pub fn end(&self) -> u64 {
        self.pc.wrapping_add(self.len)
    }

    /// Whether `s_setvskip` has turned it off.
    pub fn is_skipped(&self) -> bool {
        use Encoding::*;
        let is_scalar = matches!(self.encoding, Sop1 | Sop2 | Sopc | Sopk | Sopp | Smem);
        self.mode.0 & Mode::SKIPS_VECTORS != 0 && !self.chip.is_rdna() && !is_scalar
    }

    pub fn illegal(&self) -> Halt {
        Halt::IllegalInstruction { pc: self.pc, word: self.code as u32 }
    }

    pub fn unsupported(&self) -> Halt {
        Halt::Unsupported(self.name())
    }

    /// For an instruction that is implemented, but not in this form.
    pub fn unsupported_with(&self, feature: &str) -> Halt {
        Halt::Unsupported(format!("{} with {feature}", self.name()))
    }

    /// As LLVM prints it, without the suffix that names the encoding.
    pub fn name(&self) -> String {
        match (self.partner, self.scales) {
            (Some(partner), _) => format!("{} :: {partner}", self.mnemonic),
            (_, Some(ScalePrefix { is_fine, .. })) => self.mnemonic.replacen(
                "_f32",
                if is_fine { "_scale16_f32" } else { "_scale_f32" },
                1,
            ),
            _ => self.mnemonic.into(),
        }
    }

    /// The three source fields of VOP3 and VOP3P.
    pub fn long_sources(&self) -> [u32; 3] {
        [self.bits(40, 32), self.bits(49, 41), self.bits(58, 50)]
    }

    fn announced_extension(&self) -> Option<Extension> {
        let generation = self.chip.generation;
        let first_source = match self.encoding {
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => self.bits(8, 0),
            Encoding::Vop3 | Encoding::Vop3p if generation >= Gfx11 => self.bits(40, 32),
            _ => return None,
        };
        match first_source {
            233 | 234 if generation >= Gfx10 => {
                Some(Extension::Dpp8 { fetches_inactive: first_source == 234 })
            }
            249 if generation <= Gfx10 => Some(Extension::Sdwa),
            250 => Some(Extension::Dpp16),
            _ => None,
        }
    }

    fn has_wide_literal(&self) -> bool {
        let is_wide = |high, low| self.bits(high, low) == WIDE_LITERAL;
        match self.encoding {
            _ if !self.chip.is_gfx1250() => false,
            Encoding::Sop1 => is_wide(7, 0) && !self.mnemonic.starts_with("s_sendmsg"),
            Encoding::Sop2 | Encoding::Sopc => is_wide(7, 0) || is_wide(15, 8),
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => {
                is_wide(8, 0) || matches!(self.mnemonic, "v_fmaak_f64" | "v_fmamk_f64")
            }
            _ => false,
        }
    }

    fn has_literal(&self) -> bool {
        let is_literal = |high, low| self.bits(high, low) == LITERAL;
        let always = ["madak", "madmk", "fmaak", "fmamk", "imm32"]
            .iter()
            .any(|stem| self.mnemonic.contains(stem) || self.partner.unwrap_or("").contains(stem));
        match self.encoding {
            Encoding::Sop1 => is_literal(7, 0) && !self.mnemonic.starts_with("s_sendmsg"),
            Encoding::Sop2 | Encoding::Sopc => always || is_literal(7, 0) || is_literal(15, 8),
            Encoding::Sopk => always,
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => always || is_literal(8, 0),
            Encoding::Vopd => always || is_literal(8, 0) || is_literal(40, 32),
            Encoding::Vop3 | Encoding::Vop3p => {
                self.chip.is_rdna() && self.long_sources().contains(&LITERAL)
            }
            _ => false,
        }
    }
}

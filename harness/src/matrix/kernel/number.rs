//! A number from a list or a formula, and its bytes as an element of a buffer.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use half::f16;
use rocmatrix::amdgpu::launch::Element;
use toml::de::DeValue;

use crate::util::document::TomlEntry;

/// Whole numbers are kept exact, since a double cannot hold every `u64`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
    /// What `a if c` gives when `c` is false, for `else` to replace.
    #[default]
    Missing,
    /// After a division by zero or an overflow, or bit operations on a fraction.
    Undefined,
}

impl Number {
    pub fn read(node: TomlEntry) -> Result<Self> {
        let number = match node.value() {
            DeValue::Integer(integer) => {
                i128::from_str_radix(integer.as_str(), integer.radix()).ok().map(Self::Whole)
            }
            DeValue::Float(number) => number.as_str().parse().ok().map(Self::Real),
            DeValue::String(text) => text.trim().parse().ok(),
            _ => None,
        };
        number.ok_or_else(|| node.wrong_type("a number"))
    }

    pub fn real(self) -> Option<f64> {
        match self {
            Self::Whole(number) => Some(number as f64),
            Self::Real(number) => Some(number),
            Self::Missing | Self::Undefined => None,
        }
    }

    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(number) => Some(number),
            Self::Real(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => {
                Some(number as i128)
            }
            _ => None,
        }
    }

    /// Appends the little-endian bytes. A float is rounded, but nothing is cut off or wrapped.
    pub fn encode(self, element: Element, bytes: &mut Vec<u8>) -> Result<(), String> {
        let bits =
            if is_float(element) { self.float_bits(element) } else { self.integer_bits(element) };
        let bits =
            bits.ok_or_else(|| format!("{self} does not fit the type {}", name_of(element)))?;
        bytes.extend(&bits.to_le_bytes()[..element.size()]);
        Ok(())
    }

    /// `None` if a finite number would round to infinity.
    fn float_bits(self, element: Element) -> Option<u64> {
        let number = self.real()?;
        let (bits, is_finite) = match element {
            Element::F16 => {
                let rounded = f16::from_f64(number);
                (rounded.to_bits().into(), rounded.is_finite())
            }
            Element::F32 => {
                let rounded = number as f32;
                (rounded.to_bits().into(), rounded.is_finite())
            }
            _ => (number.to_bits(), number.is_finite()),
        };
        (is_finite == number.is_finite()).then_some(bits)
    }

    /// The number in two's complement, or `None` if it is outside the element's range.
    fn integer_bits(self, element: Element) -> Option<u64> {
        let number = self.whole()?;
        let count = 1_i128 << (8 * element.size());
        let is_signed = matches!(element, Element::I8 | Element::I16 | Element::I32 | Element::I64);
        let lowest = if is_signed { -count / 2 } else { 0 };
        (lowest..lowest + count).contains(&number).then_some(number as u64)
    }
}

impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole = match text.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16),
            None => text.parse(),
        };
        whole.map(Self::Whole).or_else(|_| text.parse().map(Self::Real))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(number) => write!(formatter, "{number}"),
            Self::Real(number) => write!(formatter, "{number:?}"),
            Self::Missing => formatter.write_str("an `if` with no `else`"),
            Self::Undefined => formatter.write_str("an undefined result, such as that of 1 // 0,"),
        }
    }
}

const ELEMENTS: [(&str, Element); 11] = [
    ("u8", Element::U8),
    ("u16", Element::U16),
    ("u32", Element::U32),
    ("u64", Element::U64),
    ("i8", Element::I8),
    ("i16", Element::I16),
    ("i32", Element::I32),
    ("i64", Element::I64),
    ("f16", Element::F16),
    ("f32", Element::F32),
    ("f64", Element::F64),
];

pub fn read_element(node: TomlEntry) -> Result<Element> {
    let name = node.text()?.trim();
    match ELEMENTS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some((_, element)) => Ok(element),
        None => {
            let names = ELEMENTS.map(|(name, _)| name).join(", ");
            Err(node.wrong_type(&format!("one of {names}")))
        }
    }
}

pub fn name_of(element: Element) -> &'static str {
    let entry = ELEMENTS.into_iter().find(|&(_, listed)| listed == element);
    let (name, _) = entry.expect("every element is listed");
    name
}

pub fn is_float(element: Element) -> bool {
    matches!(element, Element::F16 | Element::F32 | Element::F64)
}

//! Dot products of the small values packed in two words, added to a third source.

use super::convert::pack;
use super::integer::parts;
use super::types::{Kind, Type};
use super::{Layout, Name, Operation};

/// How the instruction wants one of the two words to be read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PackedModifiers {
    /// Where there are two values: for each, whether it comes from the upper half.
    pub from_high: [bool; 2],
    /// Which of two floats are negated. For `iu8` and `iu4`, the first says that all are signed.
    pub negated: [bool; 2],
}

/// The values in one of the two words.
#[derive(Debug, Clone, Copy)]
pub struct Elements {
    pub ty: Type,
    modifiers: PackedModifiers,
}

impl Elements {
    pub fn are_unmodified(&self) -> bool {
        self.modifiers == UNMODIFIED
    }
}

const UNMODIFIED: PackedModifiers =
    PackedModifiers { from_high: [false, true], negated: [false; 2] };

pub(super) fn find(name: &Name) -> Operation {
    let operation = product(name, [UNMODIFIED; 2]);
    if name.stem.ends_with('c') { operation.layout(Layout::Accumulates) } else { operation }
}

pub fn with_modifiers(name: &str, modifiers: [PackedModifiers; 2]) -> Option<Operation> {
    let Some((stem, bits)) = name.split_once("_iu") else {
        return Some(product(&Name::parse(name)?, modifiers));
    };
    let name = format!("{stem}_u{bits}");
    let name = Name::parse(&name)?;
    let kinds = modifiers.map(|it| if it.negated[0] { Kind::Signed } else { Kind::Unsigned });
    Some(integers(&name, kinds.map(|kind| name.source.as_kind(kind)), modifiers))
}

fn product(name: &Name, modifiers: [PackedModifiers; 2]) -> Operation {
    if name.source.is_float() {
        let elements = Some(modifiers.map(|modifiers| Elements { ty: name.source, modifiers }));
        Operation { elements, ..floats(name, modifiers) }
    } else {
        integers(name, [name.source; 2], modifiers)
    }
}

fn floats(name: &Name, [left, right]: [PackedModifiers; 2]) -> Operation {
    let ty = name.source;
    let values = move |word, reading: PackedModifiers| {
        let halves = parts(reading.select(word), 16).zip(reading.negated);
        halves.map(move |(half, negated)| ty.value_of(half) * if negated { -1.0 } else { 1.0 })
    };
    let dot = move |a, b, c| {
        values(a, left).zip(values(b, right)).fold(c, |sum: f64, (a, b)| sum + a * b)
    };
    let pair = if ty == Type::BF16 { Kind::BrainPair } else { Kind::HalfPair };
    name.ternary(dot).sources(Type::new(pair, 32)).source(2, name.result).exact()
}

fn integers(name: &Name, types: [Type; 2], modifiers: [PackedModifiers; 2]) -> Operation {
    let values = move |word, side: usize| {
        let ty = types[side];
        let word = if ty.bits == 16 { modifiers[side].select(word) } else { word };
        parts(word, ty.bits).map(move |part| ty.widened(part) as i64)
    };
    let dot =
        move |a, b, c: i64| c + values(a, 0).zip(values(b, 1)).map(|(a, b)| a * b).sum::<i64>();
    let elements =
        Some([0, 1].map(|side| Elements { ty: types[side], modifiers: modifiers[side] }));
    Operation { elements, ..name.ternary(dot).sources(Type::U32).source(2, name.result) }
}

impl PackedModifiers {
    fn select(self, word: u64) -> u64 {
        let [low, high] = self.from_high.map(|high| if high { word >> 16 } else { word });
        pack(low, high)
    }
}

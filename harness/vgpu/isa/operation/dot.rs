//! Dot products of the small values packed in two words, added to a third source.

use super::integer::parts;
use super::types::{Kind, Type};
use super::{Layout, Name, Operation};

pub(super) fn find(name: &Name) -> Option<Operation> {
    let operation = if name.source.is_float() {
        let halves = |word| parts(word, 16).map(|half| Type::F16.value_of(half));
        let dot = move |a, b, c| halves(a).zip(halves(b)).fold(c, |sum: f64, (a, b)| sum + a * b);
        name.ternary(dot).sources(Type::HALF_PAIR).source(2, name.result)
    } else {
        integers(name, [name.source; 2])
    };
    Some(if name.stem.ends_with('c') { operation.layout(Layout::Accumulates) } else { operation })
}

/// `dot4_i32_iu8` and `dot8_i32_iu4`, where the instruction says which sources are signed.
pub fn with_signs(name: &str, signed: [bool; 2]) -> Option<Operation> {
    let name = name.replace("_iu", "_u");
    let name = Name::parse(&name)?;
    let kinds = signed.map(|signed| if signed { Kind::Signed } else { Kind::Unsigned });
    Some(integers(&name, kinds.map(|kind| name.source.as_kind(kind))))
}

fn integers(name: &Name, [left, right]: [Type; 2]) -> Operation {
    let values = |word, ty: Type| parts(word, ty.bits).map(move |part| ty.widened(part) as i64);
    let dot = move |a, b, c: i64| {
        c + values(a, left).zip(values(b, right)).map(|(a, b)| a * b).sum::<i64>()
    };
    name.ternary(dot).sources(Type::U32).source(2, name.result)
}

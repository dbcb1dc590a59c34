//! Compares a buffer with its expected values.

use half::f16;

use super::launch::{Buffer, Difference, Element, Mismatch};

/// How many of the differing elements are shown.
const MAX_SHOWN: usize = 8;

/// Both slices hold little-endian elements. An element that either slice lacks counts as a
/// difference.
pub fn mismatch(
    argument: usize,
    buffer: &Buffer,
    expected: &[u8],
    actual: &[u8],
) -> Option<Mismatch> {
    let value_at = |bytes: &[u8], index: usize| {
        let size = buffer.element.size();
        bytes.get(index * size..(index + 1) * size).map(|bytes| Value::read(buffer.element, bytes))
    };
    let show =
        |value: Option<Value>| value.map_or("nothing".into(), |value| value.show(buffer.element));
    let mut differing = 0;
    let mut first = Vec::new();
    for index in 0..buffer.len {
        let expected = value_at(expected, index);
        let actual = value_at(actual, index);
        if let (Some(expected), Some(actual)) = (expected, actual)
            && expected.is_matched_by(actual, buffer.tolerance)
        {
            continue;
        }
        differing += 1;
        if first.len() < MAX_SHOWN {
            first.push(Difference { index, expected: show(expected), actual: show(actual) });
        }
    }
    (differing > 0).then_some(Mismatch { argument, differing, len: buffer.len, first })
}

/// Wide enough to hold any element exactly.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Integer(i128),
    Float(f64),
}

impl Value {
    fn read(element: Element, bytes: &[u8]) -> Self {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(word);
        match element {
            Element::U8 | Element::U16 | Element::U32 | Element::U64 => Self::Integer(bits.into()),
            Element::I8 => Self::Integer((bits as i8).into()),
            Element::I16 => Self::Integer((bits as i16).into()),
            Element::I32 => Self::Integer((bits as i32).into()),
            Element::I64 => Self::Integer((bits as i64).into()),
            Element::F16 => Self::Float(f16::from_bits(bits as u16).into()),
            Element::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Element::F64 => Self::Float(f64::from_bits(bits)),
        }
    }

    /// A NaN matches only a NaN. An infinity matches only itself, whatever the tolerance.
    fn is_matched_by(self, actual: Self, tolerance: f64) -> bool {
        match (self, actual) {
            (Self::Float(expected), Self::Float(actual)) if expected.is_nan() => actual.is_nan(),
            (Self::Float(expected), Self::Float(actual))
                if expected.is_finite() && actual.is_finite() =>
            {
                (actual - expected).abs() <= tolerance * expected.abs().max(1.0)
            }
            _ => self == actual,
        }
    }

    /// A float gets the fewest digits that tell it from its neighbours.
    fn show(self, element: Element) -> String {
        match self {
            Self::Integer(value) => value.to_string(),
            Self::Float(value) if element == Element::F64 => format!("{value:?}"),
            Self::Float(value) => format!("{:?}", value as f32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(
        element: Element,
        tolerance: f64,
        expected: &[u8],
        actual: &[u8],
    ) -> Option<Mismatch> {
        let len = expected.len() / element.size();
        mismatch(0, &Buffer { element, len, data: None, expect: None, tolerance }, expected, actual)
    }

    #[test]
    fn floats_are_judged_by_tolerance_and_kind() {
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        for (expected, actual, tolerance, right) in [
            (1.0, 1.0, 0.0, true),
            (1.0, 1.0 + f32::EPSILON, 0.0, false),
            (0.0, -0.0, 0.0, true),
            (0.0, 0.009, 0.01, true),
            (0.0, 0.011, 0.01, false),
            (-1000.0, -1009.0, 0.01, true),
            (-1000.0, -1011.0, 0.01, false),
            (1.0, nan, 1e30, false),
            (nan, 1.0, 1e30, false),
            (nan, -nan, 0.0, true),
            (infinity, infinity, 0.0, true),
            (infinity, -infinity, 1.0, false),
            (infinity, f32::MAX, 1.0, false),
            (1.0, infinity, f64::INFINITY, false),
        ] {
            let found =
                compare(Element::F32, tolerance, &expected.to_le_bytes(), &actual.to_le_bytes());
            assert_eq!(found.is_none(), right, "{expected} against {actual}");
        }
    }

    #[test]
    fn integers_are_exact_whatever_the_tolerance() {
        let found =
            compare(Element::U64, 1.0, &u64::MAX.to_le_bytes(), &(u64::MAX - 1).to_le_bytes());
        assert_eq!(found.unwrap().first[0].actual, "18446744073709551614");
    }

    #[test]
    fn values_are_shown_in_their_own_type() {
        let shown = |element, bytes: &[u8]| {
            compare(element, 0.0, &vec![0; bytes.len()], bytes).unwrap().first.remove(0).actual
        };
        assert_eq!(shown(Element::I16, &(-2i16).to_le_bytes()), "-2");
        assert_eq!(shown(Element::F16, &f16::from_f32(1.5).to_le_bytes()), "1.5");
        assert_eq!(shown(Element::F32, &0.1f32.to_le_bytes()), "0.1");
        assert_eq!(shown(Element::F64, &1e-300f64.to_le_bytes()), "1e-300");
    }

    #[test]
    fn all_differences_are_counted_and_the_first_few_shown() {
        let actual: Vec<u8> = (0..100).map(|index| index % 2).collect();
        let found = compare(Element::U8, 0.0, &[0; 100], &actual).unwrap();
        assert_eq!((found.differing, found.len), (50, 100));
        let indices: Vec<usize> = found.first.iter().map(|difference| difference.index).collect();
        assert_eq!(indices, [1, 3, 5, 7, 9, 11, 13, 15]);
    }

    #[test]
    fn a_short_buffer_is_wrong() {
        assert_eq!(compare(Element::U8, 0.0, &[1, 2], &[1]).unwrap().first[0].actual, "nothing");
    }
}

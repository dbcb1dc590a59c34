//! What the name of a matrix instruction says: the sizes and the types.

use super::element::Element;
use crate::vgpu::isa::operation::float8::Dialect;

/// D = A × B + C, where A has `m` rows and `k` columns, and B has `n` columns.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// How many such products the instruction computes side by side.
    pub blocks: usize,
    /// Whether A holds only two of every four columns, and an index says which.
    pub is_sparse: bool,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
}

impl Shape {
    /// From a name such as `mfma_f32_32x32x4bf16_1k`, `mfma_f64_4x4x4_4b_f64` or
    /// `swmmac_f32_16x16x32_fp8_bf8`.
    pub fn parse(name: &str, dialect: Dialect) -> Option<Self> {
        let mut words = name.splitn(3, '_');
        let (stem, result, rest) = (words.next()?, words.next()?, words.next()?);
        let mut sizes = rest.splitn(3, 'x');
        let (m, n, rest) =
            (sizes.next()?.parse().ok()?, sizes.next()?.parse().ok()?, sizes.next()?);
        let (k, types) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let has_two_bf16 = types == "bf16";
        let mut types = types.split('_').filter_map(|word| Element::parse(word, dialect));
        let a = types.next()?;
        let (c, d) = match result {
            "bf16f32" if stem == "wmma" => ("f32", "bf16"),
            _ => (result, result),
        };
        let k = k.parse().ok()?;
        Some(Self {
            m,
            n,
            k,
            blocks: if stem == "mfma" { blocks(m, k, a, has_two_bf16) } else { 1 },
            is_sparse: matches!(stem, "smfmac" | "swmmac"),
            a,
            b: types.next().unwrap_or(a),
            c: Element::parse(c, dialect)?,
            d: Element::parse(d, dialect)?,
        })
    }

    /// The columns that A's registers hold.
    pub fn stored_k(&self) -> usize {
        if self.is_sparse { self.k / 2 } else { self.k }
    }
}

/// An instruction whose A would leave lanes empty has as many blocks as fill them.
fn blocks(m: usize, k: usize, a: Element, has_two_bf16: bool) -> usize {
    let least_in_a_lane = match a {
        Element::F64 | Element::F32 => 1,
        Element::Xf32 => 2,
        Element::Bf16 if has_two_bf16 => 2,
        _ => 4,
    };
    (64 * least_in_a_lane / (m * k)).max(1)
}

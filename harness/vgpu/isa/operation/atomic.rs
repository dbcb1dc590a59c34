//! What each atomic operation leaves in memory, be that global memory or LDS.

use super::convert::pack;
use super::float;
use super::types::{Kind, Type};

/// Takes the old value and the two data operands, all widened.
type Update = fn(u64, u64, u64) -> u64;

#[derive(Debug, Clone, Copy)]
pub struct Atomic {
    ty: Type,
    operands: usize,
    compares: bool,
    update: Update,
}

impl Atomic {
    /// `name` is what follows `atomic_` or `ds_`, such as `smax_x2` or `add_f32`.
    pub fn find(name: &str) -> Option<Self> {
        let (stem, ty) = stem_and_type(name);
        let update = match (stem, ty.kind) {
            ("pk_add", Kind::Float) => |old, data, _| add_pairs(Type::F16, old, data),
            ("pk_add", _) => |old, data, _| add_pairs(Type::BF16, old, data),
            (_, Kind::Float) => float_update(stem)?,
            ("min", Kind::Signed) => |old, data, _| (old as i64).min(data as i64) as u64,
            ("max", Kind::Signed) => |old, data, _| (old as i64).max(data as i64) as u64,
            _ => integer_update(stem)?,
        };
        let compares = stem.starts_with("cmp");
        let operands = if compares || stem == "mskor" { 2 } else { 1 };
        Some(Self { ty: if stem == "pk_add" { Type::U32 } else { ty }, operands, compares, update })
    }

    /// How many of the two data operands it uses.
    pub fn operands(self) -> usize {
        self.operands
    }

    /// Whether it is a compare-and-swap.
    pub fn compares(self) -> bool {
        self.compares
    }

    pub fn bytes(self) -> usize {
        self.ty.bits as usize / 8
    }

    pub fn apply(self, old: u64, [first, second]: [u64; 2]) -> u64 {
        let [old, first, second] = [old, first, second].map(|bits| self.ty.widened(bits));
        self.ty.narrowed((self.update)(old, first, second))
    }
}

/// Before gfx11, a name gave its type by a letter in front and `_x2` behind.
fn stem_and_type(name: &str) -> (&str, Type) {
    let typed = name.rsplit_once('_').and_then(|(stem, word)| Some((stem, Type::parse(word)?)));
    typed.unwrap_or_else(|| {
        let (stem, bits) = name.strip_suffix("_x2").map_or((name, 32), |stem| (stem, 64));
        let (stem, kind) = match stem {
            "smin" | "smax" => (&stem[1..], Kind::Signed),
            "umin" | "umax" => (&stem[1..], Kind::Unsigned),
            "fmin" | "fmax" | "fcmpswap" => (&stem[1..], Kind::Float),
            _ => (stem, Kind::Unsigned),
        };
        (stem, Type::new(kind, bits))
    })
}

fn integer_update(stem: &str) -> Option<Update> {
    Some(match stem {
        "swap" | "wrxchg" | "storexchg" => |_, data, _| data,
        "cmpswap" | "cmpstore" => |old, new, expected| if old == expected { new } else { old },
        "cmpst" => |old, expected, new| if old == expected { new } else { old },
        "add" => |old, data, _| old.wrapping_add(data),
        "sub" => |old, data, _| old.wrapping_sub(data),
        "rsub" => |old, data, _| data.wrapping_sub(old),
        "csub" | "sub_clamp" => |old, data, _| old.saturating_sub(data),
        "cond_sub" => |old, data, _| old.checked_sub(data).unwrap_or(old),
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        "min" => |old, data, _| old.min(data),
        "max" => |old, data, _| old.max(data),
        "and" => |old, data, _| old & data,
        "or" => |old, data, _| old | data,
        "xor" => |old, data, _| old ^ data,
        "mskor" => |old, mask, data| old & !mask | data,
        _ => return None,
    })
}

fn float_update(stem: &str) -> Option<Update> {
    const VALUE: fn(u64) -> f64 = f64::from_bits;
    Some(match stem {
        "add" => |old, data, _| (VALUE(old) + VALUE(data)).to_bits(),
        "min" => |old, data, _| float::min(VALUE(old), VALUE(data)).to_bits(),
        "max" => |old, data, _| float::max(VALUE(old), VALUE(data)).to_bits(),
        "cmpswap" | "cmpstore" => {
            |old, new, seen| if VALUE(old) == VALUE(seen) { new } else { old }
        }
        "cmpst" => |old, seen, new| if VALUE(old) == VALUE(seen) { new } else { old },
        _ => return None,
    })
}

fn add_pairs(ty: Type, old: u64, data: u64) -> u64 {
    let sum = |at| ty.bits_of(ty.value_of(old >> at) + ty.value_of(data >> at));
    pack(sum(0), sum(16))
}

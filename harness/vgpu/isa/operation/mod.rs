//! What each arithmetic operation means, for one lane.
//!
//! Nothing here knows of generations, encodings or registers. An operation is found by its name
//! without the `v_` or `s_`, and takes the types of its operands from the end of that name.

pub mod atomic;
pub mod compare;
mod convert;
mod directed;
pub mod division;
pub mod dot;
mod float;
pub mod float16;
pub mod float8;
mod integer;
mod scalar;
pub mod small_float;
pub mod types;

use std::fmt;
use std::rc::Rc;

pub use integer::next_random;
use types::{Rounding, Type};

pub const MAX_LANES: usize = 64;
pub const MAX_SOURCES: usize = 4;

/// A widened value for each lane.
pub type Lanes = [u64; MAX_LANES];

pub struct Output {
    pub values: Lanes,
    /// A bit for each lane: its carry, or the answer of its comparison.
    pub flags: u64,
}

/// From one lane's widened sources to its result and its flag.
pub trait LaneFunction {
    fn apply(&self, a: u64, b: u64, c: u64, d: u64) -> (u64, bool);

    fn apply_to_lanes(
        &self,
        [a, b, c, d]: &[Lanes; MAX_SOURCES],
        count: usize,
        output: &mut Output,
    ) {
        let mut flags = 0;
        for lane in 0..count.min(MAX_LANES) {
            let (value, flag) = self.apply(a[lane], b[lane], c[lane], d[lane]);
            output.values[lane] = value;
            flags |= u64::from(flag) << lane;
        }
        output.flags = flags;
    }
}

impl<F: Fn(u64, u64, u64, u64) -> (u64, bool)> LaneFunction for F {
    #[inline]
    fn apply(&self, a: u64, b: u64, c: u64, d: u64) -> (u64, bool) {
        self(a, b, c, d)
    }
}

impl fmt::Debug for dyn LaneFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("..")
    }
}

/// Computes one lane from its sources, with a result of this type that is rounded in this way.
pub type Directed = fn(Type, Rounding, [f64; MAX_SOURCES]) -> f64;

#[derive(Debug, Clone)]
pub struct Operation {
    /// The name without its types, such as `mul_hi`.
    pub stem: String,
    /// The last type in the name.
    pub named_type: Type,
    pub sources: Vec<Type>,
    pub result: Option<Type>,
    /// For a dot product, what its first two sources hold.
    pub elements: Option<[dot::Elements; 2]>,
    pub gives_flag: bool,
    pub layout: Layout,
    /// Whether the result is limited to its type's range even without the `clamp` modifier.
    pub saturates: bool,
    /// Whether nothing is rounded before the result is narrowed, so that any rounding mode works.
    pub is_exact: bool,
    /// What an operation that is not exact does where the mode is not to round to nearest.
    pub directed: Option<Directed>,
    /// A type whose denormals count as zero whatever the wave's mode says.
    pub flushes: Option<Type>,
    pub function: Rc<dyn LaneFunction>,
}

/// Where the sources come from that the instruction has no field for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Plain,
    /// The last source is the destination's old value.
    Accumulates,
    /// The source at this position is the literal.
    LiteralAt(usize),
}

pub fn vector(name: &str) -> Option<Operation> {
    shared(&Name::parse(name)?)
}

pub fn scalar(name: &str) -> Option<Operation> {
    scalar::find(&Name::parse(name)?)
}

/// `bitop3`, whose meaning is part of the instruction.
pub fn with_truth_table(name: &str, table: u32) -> Option<Operation> {
    Some(integer::truth_table(&Name::parse(name)?, table))
}

fn shared(name: &Name) -> Option<Operation> {
    if let Some(condition) = name.stem.strip_prefix("cmp_") {
        compare::find(name, condition)
    } else if name.stem.starts_with("cvt") || name.stem.contains("pack") {
        convert::find(name)
    } else if name.stem.starts_with("dot") {
        Some(dot::find(name))
    } else if name.source.is_float() {
        float::find(name).or_else(|| division::find(name))
    } else {
        integer::find(name)
    }
}

/// `mad_u32_u24` has the stem `mad`, a `u32` result and `u24` sources. With one type, both have it.
#[derive(Clone, Copy)]
struct Name<'a> {
    stem: &'a str,
    result: Type,
    source: Type,
}

impl<'a> Name<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let split = |name: &'a str| {
            let (rest, word) = name.rsplit_once('_')?;
            Some((rest, Type::parse(word)?))
        };
        let (rest, source) = split(name)?;
        let (stem, result) = split(rest).unwrap_or((rest, source));
        Some(Self { stem, result, source })
    }

    fn with_stem(&self, stem: &'a str) -> Self {
        Self { stem, ..*self }
    }

    fn unary<A: Input, R: LaneResult>(&self, f: impl Fn(A) -> R + 'static) -> Operation {
        self.quaternary(move |a, (), (), ()| f(a))
    }

    fn binary<A: Input, B: Input, R: LaneResult>(
        &self,
        f: impl Fn(A, B) -> R + 'static,
    ) -> Operation {
        self.quaternary(move |a, b, (), ()| f(a, b))
    }

    fn ternary<A: Input, B: Input, C: Input, R: LaneResult>(
        &self,
        f: impl Fn(A, B, C) -> R + 'static,
    ) -> Operation {
        self.quaternary(move |a, b, c, ()| f(a, b, c))
    }

    fn quaternary<A: Input, B: Input, C: Input, D: Input, R: LaneResult>(
        &self,
        f: impl Fn(A, B, C, D) -> R + 'static,
    ) -> Operation {
        let function = Rc::new(move |a, b, c, d| f(A::of(a), B::of(b), C::of(c), D::of(d)).split());
        self.operation([A::ROLE, B::ROLE, C::ROLE, D::ROLE], R::OUTPUT_KIND, function)
    }

    fn operation(
        &self,
        roles: [Role; MAX_SOURCES],
        output_kind: OutputKind,
        function: Rc<dyn LaneFunction>,
    ) -> Operation {
        let type_of = |role| match role {
            Role::Value => Some(self.source),
            Role::Flag => Some(Type::FLAG),
            Role::Absent => None,
        };
        Operation {
            stem: self.stem.into(),
            named_type: self.source,
            sources: roles.into_iter().filter_map(type_of).collect(),
            result: (output_kind != OutputKind::Flag).then_some(self.result),
            elements: None,
            gives_flag: output_kind != OutputKind::Value,
            layout: Layout::Plain,
            saturates: false,
            is_exact: false,
            directed: None,
            flushes: None,
            function,
        }
    }
}

impl Operation {
    /// Whether the hardware gives it to the unit for approximations, which has hazards of its own.
    pub fn is_transcendental(&self) -> bool {
        let stem = self.stem.split('_').next();
        matches!(stem, Some("rcp" | "rsq" | "sqrt" | "exp" | "log" | "sin" | "cos"))
    }

    /// For a source whose type is not the one in the name.
    fn source(mut self, index: usize, ty: Type) -> Self {
        self.sources[index] = ty;
        self
    }

    fn sources(mut self, ty: Type) -> Self {
        self.sources.fill(ty);
        self
    }

    fn result(self, ty: Type) -> Self {
        Self { result: Some(ty), ..self }
    }

    fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    fn saturating(self) -> Self {
        Self { saturates: true, ..self }
    }

    fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    fn directed(self, directed: Directed) -> Self {
        Self { directed: Some(directed), ..self }
    }

    fn flushing(self, ty: Type) -> Self {
        Self { flushes: Some(ty), ..self }
    }
}

#[derive(Clone, Copy)]
enum Role {
    Value,
    Flag,
    Absent,
}

#[derive(Clone, Copy, PartialEq)]
enum OutputKind {
    Value,
    Flag,
    Both,
}

/// A Rust type as which an operation reads a widened source.
trait Input {
    const ROLE: Role = Role::Value;
    fn of(lane: u64) -> Self;
}

/// What one lane computes.
trait LaneResult {
    const OUTPUT_KIND: OutputKind = OutputKind::Value;
    fn split(self) -> (u64, bool);
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl Input for $integer {
            fn of(lane: u64) -> Self {
                lane as Self
            }
        }

        impl LaneResult for $integer {
            fn split(self) -> (u64, bool) {
                (self as u64, false)
            }
        }
    )*};
}
integer_operands!(u32, u64, i64);

impl Input for f64 {
    fn of(lane: u64) -> Self {
        Self::from_bits(lane)
    }
}

impl Input for bool {
    const ROLE: Role = Role::Flag;
    fn of(lane: u64) -> Self {
        lane != 0
    }
}

impl Input for () {
    const ROLE: Role = Role::Absent;
    fn of(_: u64) {}
}

impl LaneResult for f64 {
    fn split(self) -> (u64, bool) {
        (self.to_bits(), false)
    }
}

impl LaneResult for bool {
    const OUTPUT_KIND: OutputKind = OutputKind::Flag;
    fn split(self) -> (u64, bool) {
        (0, self)
    }
}

impl<T: LaneResult> LaneResult for (T, bool) {
    const OUTPUT_KIND: OutputKind = OutputKind::Both;
    fn split(self) -> (u64, bool) {
        (self.0.split().0, self.1)
    }
}

//! Runs single matrix instructions on random matrices, which are put into registers by formulas.

use std::fmt::Write;

use itertools::{Itertools, iproduct};
use regex::Regex;

use crate::isa::objdump::assert_decoder_agrees;
use crate::isa::random::rng::Rng;
use crate::isa::{assert_all_pass, newest_axes, project};

/// How an element is stored. Every kind holds the whole numbers from -3 to 3 exactly.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Its bits, those of its fraction, and its bias.
    Float(usize, usize, u64),
    Signed(usize),
    Unsigned(usize),
}

pub const F64: Kind = Kind::Float(64, 52, 1023);
pub const F32: Kind = Kind::Float(32, 23, 127);
pub const F16: Kind = Kind::Float(16, 10, 15);
pub const BF16: Kind = Kind::Float(16, 7, 127);

/// From a block, a row of A or column of B, and a position along K, to a lane and the number of an
/// element in it. For the result, the last two arguments are its row and its column.
pub type Place = fn(&Case, usize, usize, usize) -> (usize, usize);

#[derive(Clone, Copy)]
pub struct Design {
    pub target: &'static str,
    pub lanes: usize,
    pub a: Place,
    pub b: Place,
    pub d: Place,
    /// The lanes after which A and B are repeated.
    pub period: usize,
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub modifiers: &'static str,
    pub m: usize,
    pub k: usize,
    pub blocks: usize,
    pub a: Kind,
    pub b: Kind,
    pub d: Kind,
    /// The bit at which a sparse instruction's index starts.
    pub index_at: Option<usize>,
    /// Where a block of the result finds its A and its B.
    pub sources: fn(usize) -> [usize; 2],
    /// The sign of the product at each position along K.
    pub sign: fn(usize) -> i64,
    pub addend: fn(i64) -> i64,
}

impl Case {
    pub fn new(name: &str, blocks: usize, a: Kind, b: Kind) -> Self {
        let parts = Regex::new(r"^v_\w+?_(\w+?)_(\d+)x\d+x(\d+)").unwrap();
        let (_, [result, m, k]) = parts.captures(name).unwrap().extract();
        let kinds = [("f64", F64), ("f32", F32), ("f16", F16), ("bf16", BF16)];
        let d = kinds.iter().find(|(word, _)| *word == result).map_or(Kind::Signed(32), |it| it.1);
        Self {
            name: name.into(),
            modifiers: "",
            m: m.parse().unwrap(),
            k: k.parse().unwrap(),
            blocks,
            a,
            b,
            d,
            index_at: (name.contains("smfmac") || name.contains("swmmac")).then_some(0),
            sources: |block| [block; 2],
            sign: |_| 1,
            addend: |c| c,
        }
    }

    pub fn with(&self, modifiers: &'static str) -> Self {
        Self { modifiers, ..self.clone() }
    }

    /// The columns that A's registers hold.
    pub fn stored_k(&self) -> usize {
        if self.index_at.is_some() { self.k / 2 } else { self.k }
    }

    /// The registers of A, B, the index and C, and those that the result must have.
    fn registers(&self, design: Design, rng: &mut Rng) -> [Registers; 5] {
        let [mut a, mut b, mut index, mut c, mut d] =
            [(); 5].map(|()| Registers::new(design.lanes));
        let mut random =
            |kind| rng.below(7) as i64 - if let Kind::Unsigned(_) = kind { -9 } else { 3 };
        let Self { m, k, blocks, .. } = *self;
        let mut a_values = vec![vec![vec![0; k]; m]; blocks];
        let mut b_values = a_values.clone();
        for (block, i) in iproduct!(0..blocks, 0..m) {
            let mut pair = [0; 2];
            for stored in 0..self.stored_k() {
                let (lane, slot) = (design.a)(self, block, i, stored);
                let mut column = stored;
                if let Some(at) = self.index_at {
                    if stored % 2 == 0 {
                        pair = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
                            [random(F32).rem_euclid(6) as usize];
                    }
                    index.put(lane, at / 2 + slot, Kind::Unsigned(2), pair[stored % 2]);
                    column = stored / 2 * 4 + pair[stored % 2] as usize;
                }
                a_values[block][i][column] = random(self.a);
                for lane in (lane..design.lanes).step_by(design.period) {
                    a.put(lane, slot, self.a, a_values[block][i][column]);
                }
            }
            for (row, value) in b_values[block][i].iter_mut().enumerate() {
                *value = random(self.b);
                let (lane, slot) = (design.b)(self, block, i, row);
                for lane in (lane..design.lanes).step_by(design.period) {
                    b.put(lane, slot, self.b, *value);
                }
            }
        }
        for (block, i, j) in iproduct!(0..blocks, 0..m, 0..m) {
            let [of_a, of_b] = (self.sources)(block);
            let product = |at| (self.sign)(at) * a_values[of_a][i][at] * b_values[of_b][j][at];
            let (addend, (lane, slot)) = (random(F32), (design.d)(self, block, i, j));
            c.put(lane, slot, self.d, addend);
            d.put(lane, slot, self.d, (0..k).map(product).sum::<i64>() + (self.addend)(addend));
        }
        [a, b, index, c, d]
    }
}

impl Kind {
    pub fn bits(self) -> usize {
        let (Self::Float(bits, ..) | Self::Signed(bits) | Self::Unsigned(bits)) = self;
        bits
    }

    fn encode(self, value: i64) -> u64 {
        match self {
            Self::Float(bits, fraction_bits, bias) if value != 0 => {
                let exponent = value.unsigned_abs().ilog2();
                let fraction =
                    (value.unsigned_abs() - (1 << exponent)) << fraction_bits >> exponent;
                u64::from(value < 0) << (bits - 1)
                    | (u64::from(exponent) + bias) << fraction_bits
                    | fraction
            }
            _ => value as u64,
        }
    }
}

/// The words of each lane.
struct Registers(Vec<Vec<u32>>);

impl Registers {
    fn new(lanes: usize) -> Self {
        Self(vec![vec![0]; lanes])
    }

    fn put(&mut self, lane: usize, slot: usize, kind: Kind, value: i64) {
        let count = self.count().max(((slot + 1) * kind.bits()).div_ceil(32));
        if count > self.count() {
            self.0.iter_mut().for_each(|words| words.resize(count, 0));
        }
        for bit in 0..kind.bits() {
            let at = slot * kind.bits() + bit;
            self.0[lane][at / 32] |=
                (kind.encode(value) >> bit & 1).unbounded_shl(at as u32 % 32) as u32;
        }
    }

    fn count(&self) -> usize {
        self.0[0].len()
    }
}

/// Each case has two arguments, so `args[2 * n]` in a message is the result of case `n`.
pub fn assert_they_compute(design: Design, cases: &[Case]) {
    let mut rng = Rng(1);
    let (mut args, mut parameters, mut body) = (Vec::new(), Vec::new(), String::new());
    for (number, case) in cases.iter().enumerate() {
        let [a, b, index, c, d] = case.registers(design, &mut rng);
        let inputs =
            (0..design.lanes).flat_map(|lane| [&a, &b, &index].map(|it| it.0[lane].clone()));
        let (data, expect) = (c.0.concat(), d.0.concat());
        args.push(format!("{{ buffer = 'u32', data = {data:?}, expect = {expect:?} }}"));
        args.push(format!("{{ buffer = 'u32', data = {:?} }}", inputs.concat()));
        parameters
            .push(format!("__global unsigned *sums{number}, __global unsigned *inputs{number}"));
        // gfx908 can keep its sums only in accumulation registers.
        let file = if design.target.starts_with("gfx9")
            && (design.target == "gfx908" || number % 2 == 0)
        {
            "+a"
        } else {
            "+v"
        };
        let third = if case.index_at.is_some() { "%3" } else { "%0" };
        let text = format!("{} %0, %1, %2, {third} {}", case.name, case.modifiers);
        let counts = [a, b, c].map(|registers| registers.count()).iter().join(", ");
        writeln!(body, "RUN({number}, {text:?}, {file:?}, {counts})").unwrap();
    }
    let project = project(&format!(
        "source = 'test.cl'\nentry = 'test'\ngrid = [{0}]\nworkgroup = [{0}]\nargs = [{1}]",
        design.lanes,
        args.join(",\n"),
    ));
    let kernel = format!("__kernel void test({}) {{\n{body}}}", parameters.join(", "));
    project.write("test.cl", [include_str!("run.h"), &kernel].concat());
    let cells = project.run(&newest_axes(design.target));
    assert_all_pass(&cells);
    assert_decoder_agrees(&project, &cells);
}

//! The arithmetic of a matrix instruction.
//!
//! Products of `f32` and of `f64` are added one by one, each with a fused multiply-add. Products of
//! narrower types are summed in an `f64` and rounded once. A GPU keeps fewer digits of that sum, so
//! its last bits may differ.

use super::element::Element;
use super::layout::{Layout, Layouts};
use super::shape::Shape;
use super::{Denormals, Product, Scale};
use crate::vgpu::isa::machine::spaces::Apertures;
use crate::vgpu::isa::machine::wave::Wave;
use crate::vgpu::isa::operation::types::Type;
use crate::vgpu::isa::simd;

/// What every instruction reuses. Each matrix has slot after slot, with a value for every lane.
#[derive(Default)]
pub struct Buffers {
    a: Vec<f64>,
    b: Vec<f64>,
    sums: Vec<f64>,
    /// The index, or a scale.
    extra: Vec<f64>,
    /// Where each column starts in `a`.
    columns_of_a: Vec<usize>,
    /// Where each row starts in `b`.
    rows_of_b: Vec<usize>,
}

/// Where a row of D starts, and how far into the lines of A and B its factors are.
#[derive(Clone, Copy)]
struct Row {
    a: usize,
    b: usize,
    d: usize,
}

impl Product {
    pub fn run(&self, wave: &mut Wave, apertures: Apertures, buffers: &mut Buffers) {
        let layouts = Layouts::of(self.family, &self.shape, wave.lanes);
        let [a_slots, b_slots, d_slots] = self.slots(&layouts);
        let Buffers { a, b, sums, extra, columns_of_a, rows_of_b } = buffers;
        find_lines(layouts.a, self.shape.stored_k(), wave.lanes, columns_of_a);
        find_lines(layouts.b, self.shape.k, wave.lanes, rows_of_b);
        self.a.read(wave, apertures, a_slots, a);
        self.b.read(wave, apertures, b_slots, b);
        self.c.read(wave, apertures, d_slots, sums);
        self.flush_inputs(wave, [a, b, sums]);

        if let Some([of_a, of_b]) = &self.scales {
            let Shape { m, n, k, .. } = self.shape;
            let half_of_a = a.len() * n / m;
            of_a.operand.read(wave, apertures, of_a.slots(k), extra);
            for (half, values) in a.chunks_exact_mut(half_of_a).enumerate() {
                of_a.apply(&extra[half * n..], wave.lanes, n, columns_of_a, values);
            }
            of_b.operand.read(wave, apertures, of_b.slots(k), extra);
            of_b.apply(extra, wave.lanes, n, rows_of_b, b);
        }
        if let Some(index) = self.index {
            index.operand(a_slots).read(wave, apertures, a_slots, extra);
        }

        let lanes = wave.lanes;
        simd::widest(
            #[inline(always)]
            || match self.shape.n {
                4 => self.accumulate::<4>(&layouts, lanes, buffers),
                _ => self.accumulate::<16>(&layouts, lanes, buffers),
            },
        );
        self.finish(&mut buffers.sums);
        simd::widest(
            #[inline(always)]
            || self.d.write(wave, &buffers.sums),
        );
    }

    fn flush_inputs(&self, wave: &Wave, [a, b, c]: [&mut [f64]; 3]) {
        let is_by_mode = self.denormals == Denormals::ByMode && wave.mode.flushes_inputs(Type::F32);
        if is_by_mode || self.denormals == Denormals::Flushed {
            flush(self.a.element, a);
            flush(self.b.element, b);
        }
        if self.denormals == Denormals::Flushed {
            flush(self.c.element, c);
        }
    }

    fn finish(&self, sums: &mut [f64]) {
        if self.denormals == Denormals::Flushed {
            flush(self.d.element, sums);
        }
        if self.clamp {
            sums.iter_mut().for_each(|sum| *sum = sum.clamp(i32::MIN.into(), i32::MAX.into()));
        }
    }

    /// Adds the product to the sums, `WIDTH` columns of a row at a time.
    #[inline(always)]
    fn accumulate<const WIDTH: usize>(
        &self,
        layouts: &Layouts,
        lanes: usize,
        buffers: &mut Buffers,
    ) {
        let Shape { m, n, blocks, .. } = self.shape;
        let rounds_each_sum = matches!(self.a.element, Element::F32);
        let Buffers { a, b, sums, extra: index, columns_of_a, rows_of_b } = buffers;
        let half_of_a = a.len() * n / m;
        for block in 0..blocks {
            for number in 0..m {
                let row = self.row(layouts, lanes, half_of_a, block, number);
                for first in (0..n).step_by(WIDTH) {
                    let stored = &mut sums[row.d + first..][..WIDTH];
                    let mut sums = [0.0; WIDTH];
                    sums.copy_from_slice(stored);
                    for (column, &start) in columns_of_a.iter().enumerate() {
                        let k = match self.index {
                            Some(_) => column / 2 * 4 + index[start + row.a] as usize,
                            None => column,
                        };
                        let factor = a[start + row.a];
                        let factors = &b[rows_of_b[k] + row.b + first..][..WIDTH];
                        for at in 0..WIDTH {
                            sums[at] = factor.mul_add(factors[at], sums[at]);
                        }
                        if rounds_each_sum {
                            sums.iter_mut().for_each(|sum| *sum = f64::from(*sum as f32));
                        }
                    }
                    stored.copy_from_slice(&sums);
                }
            }
        }
    }

    #[inline(always)]
    fn row(
        &self,
        layouts: &Layouts,
        lanes: usize,
        half_of_a: usize,
        block: usize,
        number: usize,
    ) -> Row {
        let Shape { m, n, .. } = self.shape;
        let (line, lane_in_line) =
            if layouts.blocks_share_lines { (number, block * n) } else { (block * m + number, 0) };
        let (slot, first_lane) = layouts.d.place(line);
        let copy = if layouts.reads_own_lanes { first_lane } else { 0 };
        let block_of_a = block & !(self.broadcast.blocks - 1) | self.broadcast.from;
        let in_a = if number < n { number } else { half_of_a + number - n };
        Row {
            a: copy + block_of_a * m + in_a,
            b: copy + block * n,
            d: slot * lanes + first_lane + lane_in_line,
        }
    }
}

impl Scale {
    /// Multiplies the lines of `width` lanes that begin at `starts` in `values`.
    fn apply(
        &self,
        factors: &[f64],
        lanes: usize,
        width: usize,
        starts: &[usize],
        values: &mut [f64],
    ) {
        for (number, starts) in starts.chunks(self.span).enumerate() {
            let (slot, first_lane) = self.layout.place(number);
            let factors = &factors[slot * lanes + first_lane..];
            for &start in starts {
                let line = values[start..][..width].iter_mut();
                line.zip(factors).for_each(|(value, factor)| *value *= factor);
            }
        }
    }
}

fn find_lines(layout: Layout, lines: usize, lanes: usize, starts: &mut Vec<usize>) {
    starts.clear();
    starts
        .extend((0..lines).map(|line| layout.place(line)).map(|(slot, lane)| slot * lanes + lane));
}

fn flush(element: Element, values: &mut [f64]) {
    let least = element.as_type().min_normal();
    for value in values {
        *value = if value.abs() < least { 0_f64.copysign(*value) } else { *value };
    }
}

//! The matrix cores: MFMA, WMMA and their sparse and scaled forms.
//!
//! `shape` reads an instruction's name, and `layout` says where its matrices lie. Each `operand` is
//! widened as it lies in the registers, and `product` multiplies there, a row at a time.
//! `transpose` has the loads that bring a matrix into such a layout, and `conversion` the
//! instructions that make and read its small floats.

pub mod conversion;
pub mod element;
pub mod layout;
pub mod operand;
mod product;
pub mod shape;
pub mod transpose;

use element::Element;
use layout::{Family, Layout, Layouts};
use operand::{Operand, Place};
pub use product::Buffers;
use shape::Shape;

use super::effects::{Effects, Registers, Role};

/// One decoded instruction of the matrix cores.
#[derive(Debug, Clone)]
pub struct Product {
    pub family: Family,
    pub shape: Shape,
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    pub d: Operand,
    pub index: Option<Index>,
    /// Those of A and of B.
    pub scales: Option<[Scale; 2]>,
    pub broadcast: Broadcast,
    pub denormals: Denormals,
    /// Whether an integer that overflows is limited, and not wrapped.
    pub clamp: bool,
}

/// For each element of a sparse A, two bits that say which of four columns it belongs to.
#[derive(Debug, Clone, Copy)]
pub struct Index {
    pub place: Place,
    /// Which set to use, where the register has room for several.
    pub set: usize,
}

/// A matrix of factors, with a line for every `span` lines of A or B.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub operand: Operand,
    pub layout: Layout,
    pub span: usize,
}

/// Among each `blocks` neighbouring blocks, all use the A of the one numbered `from`.
#[derive(Debug, Clone, Copy)]
pub struct Broadcast {
    pub blocks: usize,
    pub from: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denormals {
    Kept,
    /// Those of A and B count as zero if the wave's mode says so.
    ByMode,
    /// Those of every matrix count as zero.
    Flushed,
}

impl Product {
    pub fn describe(&self, effects: &mut Effects) {
        let [a, b, d] = self.slots(&Layouts::of(self.family, &self.shape, effects.lanes));
        let index = self.index.map(|index| (index.operand(a), a));
        let scales = self.scales.iter().flatten();
        let scales = scales.map(|scale| (scale.operand, scale.slots(self.shape.k)));
        let sources =
            [(self.a, a), (self.b, b), (self.c, d)].into_iter().chain(index).chain(scales);
        for (number, (operand, slots)) in sources.enumerate() {
            operand.describe_read(effects, Role::Source(number), slots);
        }
        if self.denormals == Denormals::ByMode {
            effects.read(Role::Implicit, Registers::Mode);
        }
        self.d.describe_write(effects, d);
    }

    /// The slots of A, B and D.
    fn slots(&self, layouts: &Layouts) -> [usize; 3] {
        let Shape { m, n, k, blocks, .. } = self.shape;
        let rows = if layouts.blocks_share_lines { m } else { m * blocks };
        // The rows of an A that is taller than D is wide go on in further slots.
        [layouts.a.slots(self.shape.stored_k()) * m / n, layouts.b.slots(k), layouts.d.slots(rows)]
    }
}

impl Index {
    fn operand(self, slots: usize) -> Operand {
        let operand = Operand::new(self.place, Element::Integer { bits: 2, is_signed: false });
        Operand { first_bit: self.set * slots * operand.stride % 32, ..operand }
    }
}

impl Scale {
    fn slots(&self, k: usize) -> usize {
        self.layout.slots(k / self.span)
    }
}

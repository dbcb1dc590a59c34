//! Which lane and which part of a register holds each element of a matrix.
//!
//! A lane's registers are one string of elements, and a *slot* is a position in that string. Every
//! chip keeps a *line* in one slot of neighbouring lanes: a column of A, or a row of B, C or D. So
//! a layout only has to say where each line starts.

use super::element::Element;
use super::shape::Shape;

/// The first lanes of the groups that hold a line each, in the order in which they are filled.
type Groups = &'static [usize];

const WHOLE: Groups = &[0];
const TWO_OF_16: Groups = &[0, 16];
const TWO_OF_32: Groups = &[0, 32];
const FOUR_OF_16: Groups = &[0, 16, 32, 48];
/// A wave64 of gfx12 moves the second half of each lane of a wave32 up by 32 lanes.
const FOUR_OF_16_CROSSED: Groups = &[0, 32, 16, 48];

/// Lines are dealt to the groups in turn, `run` at a time. Both counts are powers of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub groups: Groups,
    pub run: usize,
}

/// The designs of matrix core.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Cdna,
    Gfx11,
    Gfx12,
    Gfx1250,
}

#[derive(Debug, Clone, Copy)]
pub struct Layouts {
    /// A sparse instruction's index has this layout too.
    pub a: Layout,
    pub b: Layout,
    /// C has this layout too.
    pub d: Layout,
    /// Whether the blocks of D lie in neighbouring lanes, as those of A and B always do. Otherwise
    /// each block's rows follow those of the last.
    pub blocks_share_lines: bool,
    /// Whether each group of D reads A and B from its own lanes. The kernel must put a copy there.
    pub reads_own_lanes: bool,
}

impl Layouts {
    pub fn of(family: Family, shape: &Shape, lanes: usize) -> Self {
        let blocks_share_lines = shape.m == 4;
        let input = |lines: usize, element: Element| {
            let fills_every_lane = lanes == 64 && lines * element.bits() >= 4 * 32;
            let groups = match family {
                Family::Cdna => groups_of(shape.m * shape.blocks),
                Family::Gfx11 => WHOLE,
                Family::Gfx12 if fills_every_lane => FOUR_OF_16_CROSSED,
                Family::Gfx12 | Family::Gfx1250 => TWO_OF_16,
            };
            let longest_run = match family {
                Family::Gfx11 | Family::Gfx12 => lines,
                // A run fills at most four registers, or six with elements of six bits.
                Family::Cdna | Family::Gfx1250 => (128 / element.bits()).next_power_of_two(),
            };
            Layout { groups, run: longest_run.min(lines / groups.len()) }
        };
        let line = if blocks_share_lines { shape.n * shape.blocks } else { shape.n };
        let (groups, run) = match (family, lanes) {
            (Family::Cdna, _) if shape.d == Element::F64 => (groups_of(line), 1),
            (Family::Cdna, _) => (groups_of(line), 4),
            (Family::Gfx11, 32) => (TWO_OF_16, 1),
            (Family::Gfx11, _) => (FOUR_OF_16, 1),
            (Family::Gfx12, 64) => (FOUR_OF_16_CROSSED, 4),
            (Family::Gfx12 | Family::Gfx1250, _) => (TWO_OF_16, 8),
        };
        Self {
            a: input(shape.stored_k(), shape.a),
            b: input(shape.k, shape.b),
            d: Layout { groups, run },
            blocks_share_lines,
            reads_own_lanes: family == Family::Gfx11,
        }
    }
}

/// The groups of a wave64, for lines of this many lanes.
fn groups_of(line: usize) -> Groups {
    match line {
        16 => FOUR_OF_16,
        32 => TWO_OF_32,
        _ => WHOLE,
    }
}

impl Layout {
    /// Lines of this many lanes, across a wave64.
    pub fn side_by_side(line: usize) -> Self {
        Self { groups: groups_of(line), run: 1 }
    }

    /// Every line in the same 16 lanes of a wave32.
    pub fn in_one_half(is_upper: bool) -> Self {
        Self { groups: if is_upper { &[16] } else { WHOLE }, run: 1 }
    }

    /// The slot of a line, and its first lane.
    #[inline(always)]
    pub fn place(self, line: usize) -> (usize, usize) {
        let turn = line >> self.run.trailing_zeros();
        let round = turn >> self.groups.len().trailing_zeros();
        (round * self.run + (line & (self.run - 1)), self.groups[turn & (self.groups.len() - 1)])
    }

    /// The slots that so many lines take.
    pub fn slots(self, lines: usize) -> usize {
        lines / self.groups.len()
    }
}

//! The state that instructions act on, and the code that reads and writes it for them.

pub mod operand;
pub mod spaces;
pub mod wave;

use super::action::alu::AluBuffers;
use super::check::Reporter;
use super::matrix;
use crate::amdgpu::messages::checks::Check;
use spaces::AddressSpaces;

/// What a register, LDS and scratch hold until they are written. It is not zero, so that reading
/// a register which the descriptor did not ask for goes wrong here as it would on a GPU.
pub const UNINITIALIZED: u32 = 0x0bad_f00d;

/// What the waves on one thread share.
pub struct ComputeUnit<'a> {
    pub spaces: AddressSpaces<'a>,
    pub alu_buffers: Box<AluBuffers>,
    pub matrix_buffers: Box<matrix::Buffers>,
    /// Counts instructions. It stands in for every clock that a kernel can read.
    pub clock: u64,
    pub interrupt: &'a dyn Fn(u8),
    pub reporter: Reporter<'a>,
}

impl<'a> ComputeUnit<'a> {
    pub fn new(
        mut spaces: AddressSpaces<'a>,
        interrupt: &'a dyn Fn(u8),
        reporter: Reporter<'a>,
    ) -> Self {
        spaces.checks_bounds = reporter.checks.has(Check::OutOfBounds);
        Self {
            spaces,
            alu_buffers: Box::default(),
            matrix_buffers: Box::default(),
            clock: 0,
            interrupt,
            reporter,
        }
    }
}

//! The state that instructions act on, and the code that reads and writes it for them.

pub mod alu;
pub mod dpp;
pub mod operand;
pub mod spaces;
pub mod transfer;
pub mod wave;

use super::Halt;
use alu::AluBuffers;
use spaces::AddressSpaces;
use wave::Wave;

/// What a register, LDS and scratch hold until they are written. It is not zero, so that reading
/// a register which the descriptor did not ask for goes wrong here as it would on a GPU.
pub const UNINITIALIZED: u32 = 0x0bad_f00d;

/// What the waves of a dispatch share.
pub struct ComputeUnit<'a> {
    pub spaces: AddressSpaces<'a>,
    pub alu_buffers: Box<AluBuffers>,
    /// Counts instructions. It stands in for every clock that a kernel can read.
    pub clock: u64,
    pub interrupt: &'a dyn Fn(u8),
}

/// One decoded instruction. The wave's `pc` is already past it when it runs.
pub type Step = Box<dyn Fn(&mut Wave, &mut ComputeUnit) -> Result<(), Halt>>;

/// A step that touches nothing but the wave's registers, and cannot fail.
pub fn on_wave(action: impl Fn(&mut Wave) + 'static) -> Step {
    Box::new(move |wave, _| {
        action(wave);
        Ok(())
    })
}

pub fn no_effect() -> Step {
    on_wave(|_| ())
}

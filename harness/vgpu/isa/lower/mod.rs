//! Prepares a decoded instruction to be run many times.
//!
//! Any action can run as it is. For common arithmetic, this settles the types, modifiers, registers
//! and mode once, and leaves a loop over 32-bit lanes with the host's vector instructions.

mod lanes;
mod loops;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;
mod vectors;

use std::sync::atomic::{Ordering, fence};

use super::action::Action;
use super::action::control::Control;
use super::action::wait::{Counter, Wait};
use super::chip::Chip;
use super::machine::operand::Scalar;
use super::machine::wave::Wave;
use super::simd::Simd;

/// A step that touches nothing but the wave's registers, and cannot fail.
pub type Direct = Box<dyn Fn(&mut Wave)>;

/// The steps that do what the action does, or `None` if it must run as it is. They serve every
/// wave that has the same mode and the same number of registers as this one.
pub fn lower(action: &Action, chip: Chip, wave: &Wave, simd: Option<Simd>) -> Option<Vec<Direct>> {
    match action {
        // A kernel that waits for its stores relies on other threads seeing them before it loads.
        Action::Wait(Wait::Counters(limits)) if limits.contains(&(Counter::of_stores(chip), 0)) => {
            Some(vec![Box::new(|_| fence(Ordering::SeqCst))])
        }
        Action::Nothing | Action::Wait(_) => Some(Vec::new()),
        Action::Alu(alu) if alu.is_scalar => Some(vec![scalar::single(alu)?]),
        Action::Alu(alu) => vector::single(simd?, wave, alu),
        Action::Pair(pair) if pair[0].is_scalar => Some(vec![scalar::pair(pair)?]),
        Action::Pair(pair) => vector::pair(simd?, wave, pair),
        &Action::Control(Control::Branch { condition: Scalar::Scc, taken_if, target }) => {
            Some(vec![Box::new(move |wave| {
                if wave.scc == taken_if {
                    wave.pc = target
                }
            })])
        }
        _ => None,
    }
}

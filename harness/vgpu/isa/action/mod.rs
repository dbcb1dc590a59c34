//! What a decoded instruction does, as plain data.
//!
//! Each family of instructions has a type with two methods. `run` acts on a wave, and `describe`
//! lists the registers that doing so reads and writes.

pub mod access;
pub mod address;
pub mod alu;
pub mod control;
pub mod cross_lane;
pub mod crossbar;
pub mod dpp;
pub mod gfx1250_address;
pub mod hardware_register;
pub mod lds;
pub mod relative_move;
pub mod resource;
pub mod scalar_access;
mod together;
pub mod transfer;
pub mod wait;
pub mod window;

use std::sync::atomic::{Ordering, fence};

use access::Access;
use alu::Alu;
use control::Control;
use cross_lane::CrossLane;
use crossbar::Crossbar;
use hardware_register::RegisterAccess;
use lds::{AsyncCopy, Tally};
use relative_move::RelativeMove;
use scalar_access::ScalarAccess;
use wait::Wait;

use super::Halt;
use super::check::race;
use super::effects::Effects;
use super::machine::ComputeUnit;
use super::machine::wave::Wave;
use super::matrix::Product;
use super::matrix::conversion::Conversion;
use super::matrix::transpose::TransposingLoad;

#[derive(Debug, Clone)]
pub enum Action {
    /// A hint.
    Nothing,
    /// Every instruction here completes at once, so a wait never holds a wave.
    Wait(Wait),
    /// A flush or an invalidation of a cache, with which a kernel orders its accesses.
    Fence,
    Alu(Alu),
    /// Both operations read their sources before either writes.
    Pair(Box<[Alu; 2]>),
    RelativeMove(RelativeMove),
    CrossLane(CrossLane),
    Crossbar(Crossbar),
    Control(Control),
    Register(RegisterAccess),
    Access(Access),
    /// Two accesses to LDS, one after the other.
    TwoAccesses(Box<[Access; 2]>),
    ScalarAccess(ScalarAccess),
    Tally(Tally),
    AsyncCopy(Box<AsyncCopy>),
    Product(Box<Product>),
    Conversion(Box<Conversion>),
    TransposingLoad(Box<TransposingLoad>),
}

impl Action {
    /// The wave's `pc` is already past an instruction that ends a block.
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        race::watch(self, wave, &mut unit.spaces)?;
        match self {
            Self::Nothing | Self::Wait(_) => {}
            Self::Fence => {
                fence(Ordering::SeqCst);
                unit.spaces.forget_stale_regions();
            }
            Self::Alu(alu) => return alu.run(wave, unit),
            Self::Pair(pair) => return Alu::run_pair(pair, wave, unit),
            Self::RelativeMove(relative_move) => relative_move.run(wave, unit),
            Self::CrossLane(cross_lane) => cross_lane.run(wave, unit),
            Self::Crossbar(crossbar) => crossbar.run(wave),
            Self::Control(control) => control.run(wave, unit),
            Self::Register(access) => access.run(wave, unit),
            Self::Access(access) => return access.run(wave, unit),
            Self::TwoAccesses(both) => return both.iter().try_for_each(|it| it.run(wave, unit)),
            Self::ScalarAccess(access) => return access.run(wave, unit),
            Self::Tally(tally) => return tally.run(wave, unit),
            Self::AsyncCopy(copy) => return copy.run(wave, unit),
            Self::Product(product) => {
                product.run(wave, unit.spaces.apertures, &mut unit.matrix_buffers);
            }
            Self::Conversion(conversion) => conversion.run(wave, unit.spaces.apertures),
            Self::TransposingLoad(load) => return load.run(wave, unit),
        }
        Ok(())
    }

    pub fn describe(&self, effects: &mut Effects) {
        match self {
            Self::Nothing | Self::Wait(_) | Self::Fence => {}
            Self::Alu(alu) => alu.describe(effects),
            Self::Pair(pair) => pair.iter().for_each(|alu| alu.describe(effects)),
            Self::RelativeMove(relative_move) => relative_move.describe(effects),
            Self::CrossLane(cross_lane) => cross_lane.describe(effects),
            Self::Crossbar(crossbar) => crossbar.describe(effects),
            Self::Control(control) => control.describe(effects),
            Self::Register(access) => access.describe(effects),
            Self::Access(access) => access.describe(effects),
            Self::TwoAccesses(both) => both.iter().for_each(|access| access.describe(effects)),
            Self::ScalarAccess(access) => access.describe(effects),
            Self::Tally(tally) => tally.describe(effects),
            Self::AsyncCopy(copy) => copy.describe(effects),
            Self::Product(product) => product.describe(effects),
            Self::Conversion(conversion) => conversion.describe(effects),
            Self::TransposingLoad(load) => load.describe(effects),
        }
    }

    /// Whether it may change the wave's `pc`, status or mode, or reads a clock.
    pub fn ends_block(&self) -> bool {
        matches!(self, Self::Control(_) | Self::Register(_))
    }
}

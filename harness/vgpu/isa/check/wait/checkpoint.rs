//! Cuts a block into runs of instructions that the check can look at in one go.

use super::lds::{LdsOperand, Starts};
use super::queue::Queue;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::action::address::Address;
use crate::vgpu::isa::action::control::Control;
use crate::vgpu::isa::action::transfer::Transfer;
use crate::vgpu::isa::action::wait::{Counter, Wait};
use crate::vgpu::isa::check::direction::Direction;
use crate::vgpu::isa::check::registers::{RegisterSet, Span};
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::effects::{Class, Effects, Use};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::spaces::{Apertures, Location};
use crate::vgpu::isa::machine::wave::{EXEC, Wave};

/// Instructions that all run under one `exec`, and of which only the last is an [`Event`].
#[derive(Default)]
pub struct Checkpoint {
    /// In the order in which they are used. A load's result is in its [`Request`] instead.
    pub(super) operands: Vec<Operand>,
    /// Those of all the operands.
    pub(super) registers: RegisterSet,
    pub(super) event: Option<Event>,
}

#[derive(Debug, Clone, Copy)]
pub struct Operand {
    pub pc: u64,
    pub span: Span,
    /// Those of each register.
    pub bits: u32,
    pub is_written: bool,
    /// Whether only the active lanes use it.
    pub follows_exec: bool,
}

pub enum Event {
    Issue(Request),
    Wait(Vec<(Queue, u32)>),
    Barrier { pc: u64 },
    End,
}

/// An instruction that raises a counter.
pub struct Request {
    pub pc: u64,
    route: Route,
    pub result: Option<Operand>,
    pub lds: Vec<LdsOperand>,
}

enum Route {
    Fixed(Queue),
    /// Each lane's address decides between LDS and memory. From gfx10, no queue holds a store to memory.
    Flat {
        address: Address,
        memory: Option<Queue>,
    },
}

/// Is given a block's instructions in turn.
#[derive(Default)]
pub struct Planner(Checkpoint);

impl Planner {
    /// The checkpoint to pass before this instruction runs, if one ends with it.
    pub fn add(
        &mut self,
        instruction: &Instruction,
        action: &Action,
        effects: &Effects,
        is_last: bool,
    ) -> Option<Checkpoint> {
        let reads_exec = effects.reads.iter().any(|it| it.registers == effects.mask(EXEC));
        let follows_exec = reads_exec && !matches!(effects.class, Class::Scalar | Class::Control);
        let operand = |used: &Use, is_written: bool| {
            let span = Span::of(used, effects)?;
            let follows_exec = follows_exec && !(is_written && span.is_scalar());
            Some(Operand { pc: instruction.pc, span, bits: used.bits, is_written, follows_exec })
        };
        let reads = effects.reads.iter().filter_map(|used| operand(used, false));
        let writes = effects.writes.iter().filter_map(|used| operand(used, true));

        let mut event = event(instruction, action, effects);
        let changes_exec = writes.clone().any(|operand| operand.span.overlaps(Span::EXEC));
        reads.for_each(|operand| self.push(operand));
        match &mut event {
            Some(Event::Issue(request)) => request.result = writes.reduce(side_by_side),
            _ => writes.for_each(|operand| self.push(operand)),
        }
        let is_cut = event.is_some() || changes_exec || is_last;
        is_cut.then(|| Checkpoint { event, ..std::mem::take(&mut self.0) })
    }

    fn push(&mut self, operand: Operand) {
        self.0.registers.insert(operand.span);
        self.0.operands.push(operand);
    }
}

/// A load from two addresses lists each half of its result by itself.
fn side_by_side(first: Operand, second: Operand) -> Operand {
    Operand { span: first.span.joined_with(second.span), ..first }
}

fn event(instruction: &Instruction, action: &Action, effects: &Effects) -> Option<Event> {
    let &Instruction { chip, pc, .. } = instruction;
    Some(match action {
        Action::Wait(Wait::Counters(limits)) => {
            let limit = |queue: Queue| {
                let limit = limits.iter().find(|(counter, _)| *counter == queue.counter(chip));
                limit.map(|&(_, limit)| (queue, limit))
            };
            Event::Wait(Queue::ALL.into_iter().filter_map(limit).collect())
        }
        Action::Control(Control::Barrier { arrives: true, .. }) => Event::Barrier { pc },
        Action::Control(Control::End) => Event::End,
        _ => {
            let route = route(action, effects)?;
            Event::Issue(Request { pc, route, result: None, lds: lds_operands(action, effects) })
        }
    })
}

/// `None` if no queue holds the instruction.
fn route(action: &Action, effects: &Effects) -> Option<Route> {
    let memory = effects.counters.contains(&Counter::Vm).then_some(Queue::Vector);
    Some(match (effects.class, action) {
        _ if effects.counters.is_empty() => return None,
        (_, Action::AsyncCopy(_)) => Route::Fixed(Queue::Async),
        (Class::Flat, &Action::Access(Access { address, .. })) => Route::Flat { address, memory },
        (Class::Flat | Class::VectorMemory, _) => Route::Fixed(memory?),
        (Class::Lds, _) => Route::Fixed(Queue::Lds),
        _ => Route::Fixed(Queue::Scalar),
    })
}

fn lds_operands(action: &Action, effects: &Effects) -> Vec<LdsOperand> {
    let of_access = |&Access { address, transfer }: &Access| {
        let at_address = Starts::Address(address);
        let (starts, bytes, direction) = match transfer {
            Transfer::LoadIntoLds { width, offset } => {
                (Starts::SideBySide { width, offset }, width.bytes.max(4), Direction::Write)
            }
            _ if effects.class == Class::VectorMemory => return None,
            Transfer::Load { width, .. } => (at_address, width.bytes, Direction::Read),
            Transfer::Store { width, .. } => (at_address, width.bytes, Direction::Write),
            Transfer::Atomic { atomic, .. } => (at_address, atomic.bytes(), Direction::Atomic),
        };
        Some(LdsOperand { starts, bytes, direction })
    };
    match action {
        Action::Access(access) => Vec::from_iter(of_access(access)),
        Action::TwoAccesses(both) => both.iter().filter_map(of_access).collect(),
        Action::TransposingLoad(load) => Vec::from_iter(of_access(&load.access)),
        Action::AsyncCopy(copy) => {
            let (address, direction) = match copy.to {
                Address::Lds { .. } => (copy.to, Direction::Write),
                _ => (copy.from, Direction::Read),
            };
            vec![LdsOperand { starts: Starts::Address(address), bytes: copy.bytes, direction }]
        }
        _ => Vec::new(),
    }
}

impl Request {
    pub fn is_flat(&self) -> bool {
        matches!(self.route, Route::Flat { .. })
    }

    /// The queues in which it takes a place, each with the lanes that are served there.
    #[inline]
    pub fn lanes_by_queue(
        &self,
        chip: Chip,
        wave: &Wave,
        apertures: Apertures,
    ) -> impl Iterator<Item = (Queue, u64)> + use<> {
        let exec = wave.exec();
        let places = match self.route {
            Route::Fixed(Queue::Scalar) => [Some((Queue::Scalar, u64::MAX)), None],
            Route::Fixed(queue) => [Some((queue, exec)), None],
            Route::Flat { address, memory } => {
                let in_lds = lanes_in_lds(address, wave, apertures);
                // Before gfx10, the half that has nothing to do may be done ahead of its turn.
                let keeps_order =
                    |&(_, lanes): &(_, u64)| lanes != 0 || exec == 0 || chip.is_rdna();
                [Some((Queue::Lds, in_lds)), memory.map(|queue| (queue, exec & !in_lds))]
                    .map(|place| place.filter(keeps_order))
            }
        };
        places.into_iter().flatten()
    }
}

fn lanes_in_lds(address: Address, wave: &Wave, apertures: Apertures) -> u64 {
    // Few flat accesses reach LDS, and one look at the upper words shows that.
    if let Address::Generic { vector, .. } = address
        && !wave.vgpr(vector + 1).contains(&((apertures.lds >> 32) as u32))
    {
        return 0;
    }
    let is_in_lds =
        |&lane: &_| matches!(address.locate(wave, apertures, lane, 1), Location::Lds(_));
    wave.active_lanes().filter(is_in_lds).fold(0, |lanes, lane| lanes | 1 << lane)
}

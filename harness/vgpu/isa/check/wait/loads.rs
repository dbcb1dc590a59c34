//! The registers that one wave's outstanding loads have yet to write.

use super::checkpoint::Operand;
use super::queue::{Counts, Queue, Ticket};
use super::{Alarm, Conflict};
use crate::vgpu::isa::check::Severity;
use crate::vgpu::isa::check::registers::{RegisterSet, Span};
use crate::vgpu::isa::chip::Generation::Gfx12;

#[derive(Default)]
pub struct Loads {
    loads: Vec<Load>,
    overwritten: Vec<Overwritten>,
    /// The registers of both lists.
    watched: RegisterSet,
    /// Whether a register may be listed twice, so that it cannot just be taken out of `watched`.
    has_overlaps: bool,
}

#[derive(Debug, Clone, Copy)]
struct Load {
    pc: u64,
    ticket: Ticket,
    target: Cells,
}

/// A register that was written while a load into it was outstanding. It holds either value, which
/// matters only if it is read.
#[derive(Debug, Clone, Copy)]
struct Overwritten {
    pc: u64,
    load: Load,
    cells: Cells,
}

/// Some bits of some lanes of some registers.
#[derive(Debug, Clone, Copy)]
struct Cells {
    span: Span,
    bits: u32,
    lanes: u64,
}

impl Loads {
    pub fn clear(&mut self) {
        self.loads.clear();
        self.overwritten.clear();
        self.watch_anew();
    }

    #[inline]
    pub fn may_concern(&self, registers: &RegisterSet) -> bool {
        self.watched.overlaps(registers)
    }

    #[inline]
    pub fn add(&mut self, result: &Operand, ticket: Ticket, lanes: u64, alarm: &mut Alarm) {
        let target = Cells { span: result.span, bits: result.bits, lanes };
        if self.watched.has_any_of(target.span) {
            self.write(result.pc, target, Some(ticket.queue), alarm);
            self.has_overlaps = true;
        }
        self.watched.insert(target.span);
        self.loads.push(Load { pc: result.pc, ticket, target });
    }

    /// Forgets the loads that are done.
    #[inline]
    pub fn retire(&mut self, counts: &Counts) {
        self.loads.retain(|load| {
            let is_done = counts.is_done(load.ticket);
            if is_done {
                self.watched.remove(load.target.span);
            }
            !is_done
        });
        if self.has_overlaps {
            self.watch_anew();
        }
    }

    /// For an operand that is not the result of a load.
    pub fn check(&mut self, operand: &Operand, exec: u64, alarm: &mut Alarm) {
        let &Operand { pc, span, bits, is_written, follows_exec } = operand;
        let cells = Cells { span, bits, lanes: if follows_exec { exec } else { u64::MAX } };
        match is_written {
            _ if !self.watched.has_any_of(span) => {}
            true => self.write(pc, cells, None, alarm),
            false => self.read(pc, cells, alarm),
        }
    }

    pub fn end(&mut self, alarm: &mut Alarm) {
        self.overwritten.drain(..).for_each(|it| it.report(Severity::Warning, alarm));
    }

    fn read(&mut self, pc: u64, cells: Cells, alarm: &mut Alarm) {
        let overwritten = self.overwritten.iter().find(|it| it.cells.shared_with(cells).is_some());
        let load = if let Some(overwritten) = overwritten {
            overwritten.report(Severity::Error, alarm);
            overwritten.load
        } else if let Some((load, shared)) = self.last_load_into(cells, |_| true) {
            let message = load.describe("read", shared, alarm);
            alarm.raise(Severity::Error, load.conflict(pc, shared), message);
            load
        } else {
            return;
        };
        // One wait here would mend every later use too, so those are not reported.
        self.loads.retain(|other| !other.ticket.is_done_with(load.ticket));
        self.overwritten.retain(|other| other.load.pc != load.pc);
        self.watch_anew();
    }

    /// `queue` is that of the writer, if it is a load too.
    fn write(&mut self, pc: u64, cells: Cells, queue: Option<Queue>, alarm: &mut Alarm) {
        // gfx12 counts its loads from memory in order, but they may write their registers in another.
        if queue == Some(Queue::Vector)
            && alarm.chip.generation >= Gfx12
            && let Some((load, cells)) = self.last_load_into(cells, |it| it == Queue::Vector)
        {
            let message = load.describe("loaded again", cells, alarm);
            alarm.raise(Severity::Warning, load.conflict(pc, cells), message);
        }
        let may_come_later = |earlier: Queue| Some(earlier) != queue || earlier == Queue::Scalar;
        for span in cells.span.each() {
            let cells = Cells { span, ..cells };
            let known = self.overwritten.iter().position(|it| it.cells.span == span);
            match (self.last_load_into(cells, may_come_later), known) {
                (Some((load, cells)), None) => {
                    self.overwritten.push(Overwritten { pc, load, cells });
                    self.has_overlaps = true;
                }
                (None, Some(index)) => self.write_again(index, cells, alarm),
                _ => {}
            }
        }
    }

    /// The lanes that are written once the load is done have a sure value again.
    fn write_again(&mut self, index: usize, cells: Cells, alarm: &mut Alarm) {
        let overwritten = &mut self.overwritten[index];
        match overwritten.cells.shared_with(cells) {
            Some(shared) if shared.lanes == overwritten.cells.lanes => {
                self.overwritten.remove(index).report(Severity::Warning, alarm);
                self.watch_anew();
            }
            Some(shared) => overwritten.cells.lanes &= !shared.lanes,
            None => {}
        }
    }

    fn last_load_into(&self, cells: Cells, is_in: impl Fn(Queue) -> bool) -> Option<(Load, Cells)> {
        let mut loads = self.loads.iter().rev().filter(|load| is_in(load.ticket.queue));
        loads.find_map(|load| Some((*load, load.target.shared_with(cells)?)))
    }

    fn watch_anew(&mut self) {
        (self.watched, self.has_overlaps) = (RegisterSet::default(), false);
        let targets = self.loads.iter().map(|load| load.target.span);
        for span in targets.chain(self.overwritten.iter().map(|it| it.cells.span)) {
            self.has_overlaps |= self.watched.has_any_of(span);
            self.watched.insert(span);
        }
    }
}

impl Load {
    fn conflict(&self, pc: u64, cells: Cells) -> Conflict {
        let lane = (!cells.span.is_scalar()).then(|| cells.lanes.trailing_zeros());
        Conflict { pc, access_pc: self.pc, lane }
    }

    fn describe(&self, verb: &str, cells: Cells, alarm: &Alarm) -> String {
        let (name, counter) =
            (cells.span.name(alarm.chip), self.ticket.queue.counter_name(alarm.chip));
        format!("{name} is {verb} while a load into it is outstanding in {counter}")
    }
}

impl Overwritten {
    fn report(&self, severity: Severity, alarm: &mut Alarm) {
        let sequel = match severity {
            Severity::Error => "and is read later",
            Severity::Warning => "but is not read",
        };
        let message = format!("{}, {sequel}", self.load.describe("written", self.cells, alarm));
        alarm.raise(severity, self.load.conflict(self.pc, self.cells), message);
    }
}

impl Cells {
    fn shared_with(self, other: Self) -> Option<Self> {
        let (bits, lanes) = (self.bits & other.bits, self.lanes & other.lanes);
        let is_shared = bits != 0 && lanes != 0 && self.span.overlaps(other.span);
        is_shared.then(|| Self { span: self.span.shared_with(other.span), bits, lanes })
    }
}

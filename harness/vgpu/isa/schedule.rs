//! Spreads workgroups over threads, runs waves in time slices, and holds them at barriers.
//!
//! A workgroup stays on one thread, and a thread normally runs its workgroups one after another.
//! One that takes long may be waiting for a later one, as it may on a GPU, so it stays resident
//! while more are started.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{mem, thread};

use super::Halt;
use super::check::fault;
use super::check::race::LdsWatch;
use super::check::replay::Original;
use super::check::suspects::Suspects;
use super::chip::Chip;
use super::float_mode::IeeeMode;
use super::launch::{Launch, Workgroup};
use super::machine::ComputeUnit;
use super::machine::wave::Status;
use super::program::Program;
use super::threads::Threads;
use crate::amdgpu::messages::checks::Check;

/// Instructions that a wave runs before the next one's turn.
const WAVE_TIME_SLICE: u64 = 4096;
/// Instructions that a workgroup runs before the next one's turn.
const WORKGROUP_TIME_SLICE: u64 = 1 << 17;
/// On each thread.
pub const MAX_RESIDENT: usize = 64;
/// No further workgroup is started beside ones that hold this much LDS and scratch.
pub const MAX_RESIDENT_BYTES: usize = 64 << 20;

type WorkgroupId = [u32; 3];

/// Each thread calls `new_unit` once.
pub fn run<'a>(
    launch: &Launch,
    chip: Chip,
    new_unit: &(dyn Fn() -> ComputeUnit<'a> + Sync),
    cancel: &AtomicBool,
) -> Result<(), Halt> {
    let threads = Threads::from_environment()?;
    let ids = Mutex::new(launch.workgroup_ids());
    let next_id = || ids.lock().unwrap_or_else(PoisonError::into_inner).next();
    let grid = &Grid { launch, chip, next_id: &next_id, cancel, halt: OnceLock::new() };
    thread::scope(|scope| {
        let mut count = 1;
        // A thread is given its first workgroup, so that none is started in vain.
        let mut recruit = |instructions: u64, ids: &mut Ids| {
            while let Some(permit) = threads.permit(count, instructions)
                && let Some(&id) = ids.peek()
            {
                let help = move || {
                    grid.work(new_unit(), Some(id), &mut |_, _| ());
                    drop(permit);
                };
                // If the system has no thread to spare, those that run do all the work.
                let Ok(_) = thread::Builder::new().spawn_scoped(scope, help) else { break };
                ids.next();
                count += 1;
            }
        };
        grid.work(new_unit(), None, &mut recruit);
    });
    grid.halt.get().cloned().map_or(Ok(()), Err)
}

/// The workgroups that one thread takes from the grid.
type Ids<'a> = Peekable<&'a mut dyn Iterator<Item = WorkgroupId>>;

/// What the threads of a dispatch share.
struct Grid<'a> {
    launch: &'a Launch,
    chip: Chip,
    next_id: &'a (dyn Fn() -> Option<WorkgroupId> + Sync),
    cancel: &'a AtomicBool,
    /// The first reason to stop, which stops every thread.
    halt: OnceLock<Halt>,
}

impl Grid<'_> {
    /// Runs workgroups until none is left. `recruit` may hand some to new threads.
    fn work(
        &self,
        mut unit: ComputeUnit,
        first: Option<WorkgroupId>,
        recruit: &mut dyn FnMut(u64, &mut Ids),
    ) {
        let _mode = IeeeMode::enter();
        let mut program = Program::new(self.chip, self.launch, unit.reporter.checks);
        let mut ids = first.into_iter().chain(std::iter::from_fn(self.next_id));
        let mut ids: Ids = (&mut ids as &mut dyn Iterator<Item = _>).peekable();
        let mut resident: VecDeque<Workgroup> = VecDeque::new();
        let (mut reusable, mut suspects) = (None, Suspects::default());
        loop {
            let bytes: usize = resident.iter().map(|workgroup| workgroup.local.bytes()).sum();
            let has_room = resident.len() < MAX_RESIDENT && bytes < MAX_RESIDENT_BYTES;
            if has_room && let Some(id) = ids.next() {
                let mut workgroup = reusable.take().unwrap_or_else(|| self.allocate(&unit));
                self.launch.start(&mut workgroup, id);
                resident.push_back(workgroup);
            }
            recruit(unit.clock, &mut ids);
            let Some(mut workgroup) = resident.pop_front() else { break };
            let started = unit.clock;
            mem::swap(&mut workgroup.local, &mut unit.spaces.local);
            let has_ended = self.run_time_slice(&mut workgroup, &mut program, &mut unit);
            mem::swap(&mut workgroup.local, &mut unit.spaces.local);
            workgroup.instructions += unit.clock - started;
            Suspects::report_writes(&mut workgroup.local, &mut unit);
            if !matches!(has_ended, Ok(false) | Err(Halt::Cancelled)) {
                suspects.judge(self.original(&workgroup, &unit), &mut workgroup.local, &mut unit);
            }
            match has_ended {
                Ok(true) => reusable = Some(workgroup),
                Ok(false) => resident.push_back(workgroup),
                Err(halt) => {
                    let violation = fault::violation(&halt, &unit.spaces);
                    if let (Ok(()), Some(violation)) = (self.halt.set(halt), violation) {
                        unit.reporter.report(violation);
                    }
                    break;
                }
            }
        }
        suspects.report_warnings(&mut unit.reporter);
    }

    fn allocate(&self, unit: &ComputeUnit) -> Workgroup {
        let mut workgroup = self.launch.allocate();
        if unit.reporter.checks.has(Check::DataRace) {
            let Workgroup { waves, local, .. } = &mut workgroup;
            local.watch = LdsWatch::recording(local.lds.byte_len(), waves.len());
        }
        workgroup
    }

    fn original<'a>(&'a self, workgroup: &Workgroup, unit: &ComputeUnit<'a>) -> Original<'a> {
        Original {
            launch: self.launch,
            chip: self.chip,
            memory: unit.spaces.memory,
            apertures: unit.spaces.apertures,
            id: workgroup.waves[0].id.workgroup,
            instructions: workgroup.instructions,
        }
    }

    /// Returns whether every wave has ended.
    fn run_time_slice(
        &self,
        workgroup: &mut Workgroup,
        program: &mut Program,
        unit: &mut ComputeUnit,
    ) -> Result<bool, Halt> {
        let end_of_slice = unit.clock + WORKGROUP_TIME_SLICE;
        while unit.clock < end_of_slice {
            if self.cancel.load(Ordering::Relaxed) || self.halt.get().is_some() {
                return Err(Halt::Cancelled);
            }
            unit.spaces.forget_stale_regions();
            if take_turns(workgroup, program, unit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Gives each wave of a workgroup that can run one turn. Returns whether all had ended before.
pub fn take_turns(
    Workgroup { waves, outstanding, .. }: &mut Workgroup,
    program: &mut Program,
    unit: &mut ComputeUnit,
) -> Result<bool, Halt> {
    // A barrier does not wait for waves that have ended.
    let live = waves.iter().filter(|wave| wave.status != Status::Ended);
    let Some(completed) = live.map(|wave| wave.arrivals).min() else { return Ok(true) };
    for wave in waves {
        if wave.status == Status::AtBarrier && wave.arrivals <= completed {
            wave.status = Status::Running;
        }
        if wave.status == Status::Running {
            unit.spaces.accessor.wave = wave.id;
            program.advance(wave, outstanding, unit, WAVE_TIME_SLICE)?;
        }
    }
    Ok(false)
}

//! Runs waves in time slices, and holds them at barriers.
//!
//! Workgroups normally run one after another. One that takes long may be waiting for a later one,
//! as it may on a GPU, so it stays resident while more are started.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Halt;
use super::launch::{Launch, Workgroup};
use super::machine::ComputeUnit;
use super::machine::wave::{Status, Wave};
use super::program::Program;

/// Instructions that a wave runs before the next one's turn.
const WAVE_TIME_SLICE: u64 = 4096;
/// Instructions that a workgroup runs before the next one's turn.
const WORKGROUP_TIME_SLICE: u64 = 1 << 17;
pub const MAX_RESIDENT: usize = 64;
/// No further workgroup is started beside ones that hold this much LDS and scratch.
const MAX_RESIDENT_BYTES: usize = 64 << 20;

pub fn run(
    launch: &Launch,
    program: &mut Program,
    unit: &mut ComputeUnit,
    cancel: &AtomicBool,
) -> Result<(), Halt> {
    let mut ids = launch.workgroup_ids();
    let mut resident: VecDeque<Workgroup> = VecDeque::new();
    let mut reusable = None;
    loop {
        let bytes: usize = resident.iter().map(|workgroup| workgroup.local.bytes()).sum();
        let has_room = resident.len() < MAX_RESIDENT && bytes < MAX_RESIDENT_BYTES;
        if has_room && let Some(id) = ids.next() {
            let mut workgroup = reusable.take().unwrap_or_else(|| launch.allocate());
            launch.start(&mut workgroup, id);
            resident.push_back(workgroup);
        }
        let Some(mut workgroup) = resident.pop_front() else { return Ok(()) };
        mem::swap(&mut workgroup.local, &mut unit.spaces.local);
        let has_ended = run_time_slice(&mut workgroup.waves, program, unit, cancel)?;
        mem::swap(&mut workgroup.local, &mut unit.spaces.local);
        if has_ended { reusable = Some(workgroup) } else { resident.push_back(workgroup) }
    }
}

/// Returns whether every wave has ended.
fn run_time_slice(
    waves: &mut [Wave],
    program: &mut Program,
    unit: &mut ComputeUnit,
    cancel: &AtomicBool,
) -> Result<bool, Halt> {
    let end_of_slice = unit.clock + WORKGROUP_TIME_SLICE;
    while unit.clock < end_of_slice {
        if cancel.load(Ordering::Relaxed) {
            return Err(Halt::Cancelled);
        }
        // A barrier does not wait for waves that have ended.
        let live = waves.iter().filter(|wave| wave.status != Status::Ended);
        let Some(completed) = live.map(|wave| wave.arrivals).min() else { return Ok(true) };
        for wave in &mut *waves {
            if wave.status == Status::AtBarrier && wave.arrivals <= completed {
                wave.status = Status::Running;
            }
            if wave.status == Status::Running {
                program.advance(wave, unit, WAVE_TIME_SLICE)?;
            }
        }
    }
    Ok(false)
}

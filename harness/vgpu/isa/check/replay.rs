//! Runs a workgroup again on a copy of memory, to see what a change does to its result.
//!
//! The copy is of memory as it is after the workgroup. So a kernel that overwrites its input is
//! replayed on another input, and may not do again what it did.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::Reporter;
use crate::amdgpu::messages::checks::Checks;
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::launch::{Launch, Workgroup};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::spaces::{AddressSpaces, Apertures, WorkgroupMemory};
use crate::vgpu::isa::machine::wave::Status;
use crate::vgpu::isa::program::Program;
use crate::vgpu::isa::schedule::take_turns;
use crate::vgpu::isa::{Halt, Memory, Region};

/// Memory is copied in pieces of this size, when a replay first reaches them.
const CHUNK_BYTES: u64 = 16 << 10;
const MOST_CHUNKS: usize = 4096;
/// A replay counts as endless at this many times the workgroup's own instructions.
const LONGEST_RUN: u64 = 8;
/// Added to the workgroup's own instructions, so that a short one may take another path.
const SPARE_INSTRUCTIONS: u64 = 1 << 14;

/// Bytes by the address of their chunk.
type Chunks = BTreeMap<u64, Vec<u8>>;

pub struct Replay<'a> {
    original: Original<'a>,
    /// Other threads go on writing, so all runs take each chunk from the first that reached it.
    snapshot: Mutex<Chunks>,
    /// The instructions of all runs so far.
    pub cost: u64,
}

/// A workgroup that has run.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub launch: &'a Launch,
    pub chip: Chip,
    pub memory: &'a dyn Memory,
    pub apertures: Apertures,
    pub id: [u32; 3],
    pub instructions: u64,
}

#[derive(PartialEq)]
pub enum Outcome {
    /// With the chunks that it changed.
    Ended(Chunks),
    /// It faulted, or did not end.
    Failed,
    /// It needed more than a replay has.
    Unknown,
}

impl Outcome {
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended(_))
    }

    /// `None` where the two show nothing, as when both wait for the host.
    pub fn differs_from(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) | (Self::Failed, Self::Failed) => None,
            _ => Some(self != other),
        }
    }
}

impl<'a> Replay<'a> {
    pub fn new(original: Original<'a>) -> Self {
        Self { original, snapshot: Mutex::default(), cost: 0 }
    }

    /// Runs the workgroup from its start, with the change that `prepare` makes.
    pub fn run(
        &mut self,
        checks: Checks,
        prepare: impl FnOnce(&mut AddressSpaces),
    ) -> (Outcome, WorkgroupMemory) {
        let Original { launch, memory, apertures, id, .. } = self.original;
        let copy = MemoryCopy {
            memory,
            snapshot: &self.snapshot,
            chunks: Mutex::default(),
            is_full: false.into(),
        };
        let spaces = AddressSpaces::new(&copy, apertures);
        let mut unit = ComputeUnit::new(spaces, &|_| (), Reporter::new(checks, &|_| ()));
        let mut workgroup = launch.allocate();
        launch.start(&mut workgroup, id);
        mem::swap(&mut workgroup.local, &mut unit.spaces.local);
        prepare(&mut unit.spaces);
        let outcome = match self.run_waves(&mut workgroup, &mut unit) {
            _ if copy.is_full.load(Relaxed) => Outcome::Unknown,
            Ok(true) => Outcome::Ended(copy.changes()),
            Err(Halt::Unsupported(_)) => Outcome::Unknown,
            Ok(false) | Err(_) => Outcome::Failed,
        };
        self.cost += unit.clock;
        (outcome, unit.spaces.local)
    }

    /// Returns whether they ended. A held wave goes on once the others are stuck, or seem to spin.
    fn run_waves(&self, workgroup: &mut Workgroup, unit: &mut ComputeUnit) -> Result<bool, Halt> {
        let mut program = Program::new(self.original.chip, self.original.launch, Checks::NONE);
        let patience = self.original.instructions + SPARE_INSTRUCTIONS;
        let mut release_at = u64::MAX;
        while unit.clock < LONGEST_RUN * patience {
            let before = unit.clock;
            match take_turns(workgroup, &mut program, unit) {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(Halt::Cancelled) => release_at = unit.clock + patience,
                Err(halt) => return Err(halt),
            }
            if unit.clock == before || unit.clock >= release_at {
                let held = workgroup.waves.iter_mut().find(|wave| wave.status == Status::Held);
                let Some(wave) = held else { break };
                (wave.status, release_at) = (Status::Running, u64::MAX);
            }
        }
        Ok(false)
    }
}

/// The memory of one run.
struct MemoryCopy<'a> {
    memory: &'a dyn Memory,
    snapshot: &'a Mutex<Chunks>,
    chunks: Mutex<BTreeMap<u64, Region>>,
    is_full: AtomicBool,
}

impl MemoryCopy<'_> {
    fn changes(&self) -> Chunks {
        let snapshot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        let chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        let contents = chunks.iter().map(|(&start, chunk)| (start, chunk.to_bytes()));
        contents.filter(|(start, bytes)| snapshot[start] != *bytes).collect()
    }
}

impl Memory for MemoryCopy<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        let first = address - address % CHUNK_BYTES;
        let real =
            self.memory.region(address)?.clipped(first..first.saturating_add(CHUNK_BYTES))?;
        let start = real.addresses().start;
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        if chunks.len() >= MOST_CHUNKS {
            self.is_full.store(true, Relaxed);
            return None;
        }
        if let Entry::Vacant(entry) = chunks.entry(start) {
            let mut snapshot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
            let bytes = snapshot.entry(start).or_insert_with(|| real.to_bytes());
            entry.insert(Region::from_bytes(start, bytes));
        }
        chunks[&start].within(&real)
    }

    fn buffer_at(&self, address: u64) -> Option<Range<u64>> {
        self.memory.buffer_at(address)
    }
}

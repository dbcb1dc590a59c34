//! The DMA engine, through which the runtime's asynchronous copies go.

use std::convert::Infallible;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::events;
use super::fault::QueueStop;
use super::gpu::{self, MemoryView, PAGE};
use super::queue::Queue;

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC: u8 = 10;
const TIMESTAMP: u8 = 13;
const CACHE_CONTROL: u8 = 17;

const LINEAR: u8 = 0;
const RECTANGLE: u8 = 4;
const ATOMIC_ADD_64: u32 = 47;
const POLL_EQUAL: u32 = 3;
const POLL_MEMORY: u32 = 1 << 31;

const WORD: u64 = 4;
const LONGEST_COMMAND: usize = 13;

/// The words from the start of a command on.
struct Command([u32; LONGEST_COMMAND]);

impl Command {
    fn u64(&self, word: usize) -> u64 {
        u64::from(self.0[word]) | u64::from(self.0[word + 1]) << 32
    }

    /// `count` bits of a word, from bit `first` up.
    fn bits(&self, word: usize, first: u32, count: u32) -> u32 {
        self.0[word] >> first & ((1 << count) - 1)
    }
}

/// The main function of the queue's thread.
pub fn serve(queue: &Queue) {
    let Err(stop) = Engine { queue }.run();
    queue.report(stop);
}

struct Engine<'a> {
    queue: &'a Queue,
}

impl Engine<'_> {
    fn run(&self) -> Result<Infallible, QueueStop> {
        let Queue { gpu, layout, .. } = self.queue;
        let ring_bytes = u64::from(layout.ring_size).max(WORD);
        let ring = gpu.view(layout.ring, ring_bytes as usize)?;
        let write_pointer = gpu.view(layout.write_pointer, size_of::<u64>())?;
        let read_pointer = gpu.view(layout.read_pointer, size_of::<u64>())?;
        // Both count bytes. On gfx8 they have 32 bits, and wrap around with the ring.
        let mut read = 0;
        loop {
            self.queue.wait_for_doorbell()?;
            let written = u64::from(write_pointer.u32(0)?.load(Acquire));
            let end = read + written.wrapping_sub(read) % ring_bytes;
            while read < end {
                let words = self.execute(&fetch(&ring, ring_bytes, read)?)?;
                // ROCr 6.0 pads with a NOP that claims more than was submitted.
                read = end.min(read + words * WORD);
                if gpu.is_gfx8() {
                    read_pointer.u32(0)?.store((read % ring_bytes) as u32, Release);
                } else {
                    read_pointer.u64(0)?.store(read, Release);
                }
            }
            self.queue.shared.wake_queues();
        }
    }

    /// Returns the command's length in words.
    fn execute(&self, command: &Command) -> Result<u64, QueueStop> {
        let Queue { gpu, shared, .. } = self.queue;
        let target = |len| gpu.view(command.u64(1), len);
        let [opcode, variant, ..] = command.0[0].to_le_bytes();
        Ok(match opcode {
            NOP => 1 + u64::from(command.bits(0, 16, 14)),
            COPY if variant == LINEAR => {
                let len = command.bits(1, 0, 30) + u32::from(!gpu.is_gfx8());
                self.copy(command.u64(3), command.u64(5), len.into())?;
                7
            }
            COPY if variant == RECTANGLE => {
                self.copy_rectangle(command)?;
                13
            }
            FENCE => {
                let value = command.0[3];
                target(size_of::<u32>())?.u32(0)?.store(value, Release);
                // The interrupt is raised here, and not by the trap that follows. Old runtimes name
                // no event in the trap. ROCm 6.0 overwrites the trap on gfx900, and only a real GPU
                // is quick enough to read it first.
                if events::is_mailbox(command.u64(1), value) {
                    shared.events.interrupt(value);
                }
                4
            }
            TRAP => 2,
            // Polling a register is how the runtime flushes caches that we do not have.
            POLL if command.0[0] & POLL_MEMORY == 0 => 6,
            POLL if command.bits(0, 28, 3) == POLL_EQUAL => {
                let word = target(size_of::<u32>())?;
                let wanted = command.0[3];
                let mask = command.0[4];
                self.queue.wait_until(|| Ok(word.u32(0)?.load(Acquire) & mask == wanted))?;
                6
            }
            ATOMIC if command.bits(0, 25, 7) == ATOMIC_ADD_64 => {
                target(size_of::<u64>())?.u64(0)?.fetch_add(command.u64(3), AcqRel);
                8
            }
            TIMESTAMP => {
                target(size_of::<u64>())?.u64(0)?.store(gpu::clock(), Release);
                3
            }
            CACHE_CONTROL => 5,
            _ => return Err(QueueStop::Unsupported(format!("SDMA command {:#x}", command.0[0]))),
        })
    }

    /// Each side is an address, a corner and two pitches. Pitches and sizes are stored minus one.
    fn copy_rectangle(&self, command: &Command) -> Result<(), QueueStop> {
        let field = |word, first, count| u64::from(command.bits(word, first, count));
        let (depth_bits, pitch_shift) =
            if self.queue.gpu.chip.generation() >= 12 { (14, 16) } else { (11, 13) };
        let triple =
            |word| [field(word, 0, 16), field(word, 16, 16), field(word + 1, 0, depth_bits)];
        let element_bytes = 1 << field(0, 29, 3);
        let row_start = |side: usize, row: u64, slice: u64| {
            let [x, y, z] = triple(side + 2);
            let row_pitch = u64::from(command.0[side + 3] >> pitch_shift) + 1;
            let slice_pitch = u64::from(command.0[side + 4]) + 1;
            let elements = x + (y + row) * row_pitch + (z + slice) * slice_pitch;
            command.u64(side).wrapping_add(elements * element_bytes)
        };
        let [width, height, depth] = triple(11).map(|size| size + 1);
        for slice in 0..depth {
            for row in 0..height {
                let source = row_start(1, row, slice);
                let target = row_start(6, row, slice);
                self.copy(source, target, width * element_bytes)?;
            }
        }
        Ok(())
    }

    /// Copies page by page, since a range may span allocations that lie side by side.
    fn copy(&self, source: u64, target: u64, len: u64) -> Result<(), QueueStop> {
        let mut buffer = [0; PAGE as usize];
        let (mut last_source, mut last_target) = (None, None);
        let mut done = 0;
        while done < len {
            let (from, to) = (source.wrapping_add(done), target.wrapping_add(done));
            let step = (len - done).min(PAGE - from % PAGE).min(PAGE - to % PAGE);
            let bytes = &mut buffer[..step as usize];
            self.view(&mut last_source, from, bytes.len())?.read(0, bytes)?;
            self.view(&mut last_target, to, bytes.len())?.write(0, bytes)?;
            done += step;
        }
        Ok(())
    }

    /// Looking up the program's own memory is slow, so the last allocation is tried first.
    fn view<'v>(
        &self,
        last: &'v mut Option<MemoryView>,
        address: u64,
        len: usize,
    ) -> Result<&'v MemoryView, QueueStop> {
        let moved = last.take().and_then(|view| view.moved_to(address, len));
        Ok(last.insert(moved.map_or_else(|| self.queue.gpu.view(address, len), Ok)?))
    }
}

fn fetch(ring: &MemoryView, ring_bytes: u64, position: u64) -> Result<Command, QueueStop> {
    let mut words = [0; LONGEST_COMMAND];
    for (word, index) in words.iter_mut().zip(0..) {
        *word = ring.u32((position + index * WORD) % ring_bytes)?.load(Acquire);
    }
    Ok(Command(words))
}

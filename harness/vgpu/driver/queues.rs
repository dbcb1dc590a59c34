//! Creating and destroying the queues of a process.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::abi::{self, CreateQueue, UpdateQueue};
use super::buffers::PointerQuery;
use super::call_stack;
use super::gpu::{Gpu, MemoryView, PAGE, lock};
use super::loaded_objects::ObjectList;
use super::memory_file::DOORBELLS_STRIDE;
use super::queue::{Controls, Doorbell, Queue, SharedState};
use super::sys::{self, errno};
use super::{aql, notices, sdma};
use crate::vgpu::isa::Region;

const QUEUE_LIMIT: u32 = 512;
const DOORBELL_PAGE_BYTES: u64 = 2 * PAGE;

pub struct Queues {
    pub shared: SharedState,
    /// A page for each GPU, by its id, and where that is in the file.
    doorbells: BTreeMap<u32, (u64, Region)>,
    running: Mutex<BTreeMap<u32, RunningQueue>>,
}

struct RunningQueue {
    controls: Arc<Controls>,
    thread: JoinHandle<()>,
}

impl Queues {
    pub fn new(file: &File, gpus: &[Gpu]) -> io::Result<Self> {
        let mut doorbells = BTreeMap::new();
        for (gpu, offset) in gpus.iter().zip((0..).map(|page| page * DOORBELLS_STRIDE)) {
            let page = sys::map_file(file, offset, DOORBELL_PAGE_BYTES, 0, true, ())?;
            doorbells.insert(gpu.id(), (offset, page));
        }
        Ok(Self { shared: SharedState::default(), doorbells, running: Mutex::default() })
    }

    pub fn create(&'static self, gpu: &'static Gpu, args: &mut CreateQueue) -> io::Result<()> {
        let serve = match args.kind {
            abi::QUEUE_AQL => aql::serve,
            abi::QUEUE_SDMA => sdma::serve,
            other => return Err(notices::unsupported(format!("KFD queue type {other}"))),
        };
        let stack = call_stack::frames();
        let runtime_code = gpu.language_runtimes.code_of_caller(&stack);
        let loaded_objects = ObjectList::of(&stack);
        let pointer_query = PointerQuery::of(&stack);
        let mut running = lock(&self.running);
        let id = (0..QUEUE_LIMIT).find(|id| !running.contains_key(id));
        let id = id.ok_or(errno(libc::ENOMEM))?;
        let (page_offset, page) = &self.doorbells[&gpu.id()];
        let offset_in_page = u64::from(id) * if gpu.is_gfx8() { 4 } else { 8 };
        args.queue_id = id;
        // For gfx8 the runtime works the offset out by itself.
        args.doorbell_offset = page_offset + if gpu.is_gfx8() { 0 } else { offset_in_page };

        let doorbell = Doorbell::new(MemoryView::new(page.clone(), offset_in_page));
        let controls = Arc::<Controls>::default();
        let queue = Queue {
            gpu,
            shared: &self.shared,
            layout: *args,
            controls: controls.clone(),
            doorbell: doorbell.ok_or(errno(libc::EFAULT))?,
            runtime_code,
            loaded_objects,
            pointer_query,
        };
        let thread = sys::spawn_with_signals_blocked("vgpu-queue", move || serve(&queue))?;
        running.insert(id, RunningQueue { controls, thread });
        Ok(())
    }

    pub fn update(&self, args: &UpdateQueue) -> io::Result<()> {
        let running = lock(&self.running);
        let queue = running.get(&args.queue_id).ok_or(errno(libc::EINVAL))?;
        // The higher bytes of the percentage choose a die.
        queue.controls.suspended.store(args.percentage as u8 == 0 || args.ring == 0, Release);
        Ok(())
    }

    pub fn make_cooperative(&self, id: u32) -> io::Result<()> {
        let running = lock(&self.running);
        running.get(&id).ok_or(errno(libc::EINVAL))?.controls.cooperative.store(true, Release);
        Ok(())
    }

    /// Returns once the queue has let go of its memory, even in the middle of an endless kernel.
    pub fn destroy(&self, id: u32) -> io::Result<()> {
        // The lock is held throughout, so that the doorbell is not given out while it is in use.
        let mut running = lock(&self.running);
        let queue = running.remove(&id).ok_or(errno(libc::EINVAL))?;
        queue.controls.cancelled.store(true, Release);
        self.shared.wake_queues();
        queue.thread.join().map_err(|_| errno(libc::EIO))
    }
}

//! The driver's state for one process, and its answer to each request.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;
use std::{fs, io};

use super::abi::{self, EventData};
use super::gpu::{self, Gpu};
use super::memory::Allocations;
use super::queues::Queues;
use super::sys::{self, IoctlRequest, PerProcess, errno};
use super::{notices, queue_check};
use crate::amdgpu::messages::vgpu::VgpuNotice;
use crate::vgpu::chip::VirtualChip;
use crate::vgpu::linux::{self, Linux};
use crate::vgpu::machine::NO_RETRY;
use crate::vgpu::topology::{self, GpuNode};

/// Without event ages, one of the runtime's threads can consume the event that another is about to
/// wait for. A busy CPU makes that likely, and it would look like a hang of the release under test.
/// So such waits end early, after which the runtime looks at its signal again.
const LONGEST_WAIT_WITHOUT_AGES: Duration = Duration::from_millis(100);

static KFD: PerProcess<Kfd> = PerProcess::new();

pub struct Kfd {
    pub gpus: Vec<Gpu>,
    pub allocations: Allocations,
    queues: Queues,
    /// The Linux to play, if the machine names one.
    linux: Option<Linux>,
    /// The device and inode of the one file that backs all the device files.
    identity: Option<(u64, u64)>,
    xnack_at_start: bool,
    xnack: AtomicBool,
    /// The render node behind each descriptor that was handed out, since all are the same file.
    render_nodes: Mutex<BTreeMap<RawFd, u32>>,
}

impl Kfd {
    pub fn current() -> Option<&'static Self> {
        KFD.get()
    }

    pub fn current_or_start(root: &Path) -> io::Result<&'static Self> {
        // A program that has closed all its descriptors, as a daemon does, starts afresh.
        KFD.get_or_make(|kfd| kfd.owns(kfd.allocations.file.as_raw_fd()), || Self::start(root))
    }

    fn start(root: &Path) -> io::Result<Self> {
        notices::report_panics();
        notices::send(VgpuNotice::Opened);
        let gpus: Vec<_> = topology::gpus(root)?.into_iter().map(emulated_gpu).collect();
        let allocations = Allocations::new()?;
        let xnack = fs::read_to_string(root.join(NO_RETRY)).is_ok_and(|value| value.trim() == "0");
        let release = fs::read_to_string(root.join(linux::RELEASE_FILE)).unwrap_or_default();
        Ok(Self {
            linux: Linux::of_release(&release),
            queues: Queues::new(&allocations.file, &gpus)?,
            identity: sys::file_identity(allocations.file.as_raw_fd()),
            gpus,
            allocations,
            xnack_at_start: xnack,
            xnack: xnack.into(),
            render_nodes: Default::default(),
        })
    }

    pub fn owns(&self, fd: RawFd) -> bool {
        sys::file_identity(fd) == self.identity
    }

    pub fn open(&self, device: &Path) -> io::Result<OwnedFd> {
        let opened = self.allocations.file.try_clone()?;
        if let Some(gpu) = self.gpus.iter().find(|gpu| gpu.node.render_device() == device) {
            gpu::lock(&self.render_nodes).insert(opened.as_raw_fd(), gpu.id());
        }
        Ok(opened.into())
    }

    /// The id of the GPU whose render node was opened as this descriptor.
    pub fn gpu_id_of(&self, fd: RawFd) -> Option<u32> {
        if !self.owns(fd) {
            return None;
        }
        gpu::lock(&self.render_nodes).get(&fd).copied()
    }

    pub fn gpu(&self, id: u32) -> io::Result<&Gpu> {
        self.gpus.iter().find(|gpu| gpu.id() == id).ok_or(errno(libc::EINVAL))
    }

    pub fn handle(&'static self, request: &IoctlRequest) -> io::Result<()> {
        let Self { allocations, queues, .. } = self;
        let events = &queues.shared.events;
        if request.driver() != abi::DRIVER_LETTER {
            return Err(errno(libc::ENOTTY));
        }
        match request.number() {
            abi::GET_VERSION => request.with_args(|args| assign(args, abi::VERSION)),
            abi::GET_CLOCK_COUNTERS => request.with_args(|args| assign(args, clock_counters())),
            abi::GET_PROCESS_APERTURES => request.with_args(|args| self.apertures(request, args)),
            abi::GET_TILE_CONFIG => request.with_args(|args| self.tile_config(request, args)),
            abi::SET_XNACK_MODE => request.with_args(|mode| self.xnack_mode(mode)),
            abi::RUNTIME_ENABLE => request.with_args(|args| self.enable_runtime(args)),

            abi::ALLOC_MEMORY => request.with_args(|args| allocations.allocate(args)),
            abi::FREE_MEMORY => request.with_args(|handle| allocations.free(*handle, &self.gpus)),
            abi::MAP_MEMORY => self.change_mapping(request, Allocations::map),
            abi::UNMAP_MEMORY => self.change_mapping(request, Allocations::unmap),
            abi::AVAILABLE_MEMORY => request.with_args(|args: &mut abi::AvailableMemory| {
                assign(&mut args.bytes, allocations.free_vram(args.gpu_id))
            }),

            abi::CREATE_QUEUE => request.with_args(|args| self.create_queue(args)),
            abi::UPDATE_QUEUE => request.with_args(|args| queues.update(args)),
            abi::DESTROY_QUEUE => request.with_args(|id| queues.destroy(*id)),

            abi::CREATE_EVENT => request.with_args(|args| events.create(args)),
            abi::DESTROY_EVENT => request.with_args(|id| events.destroy(*id)),
            abi::RESET_EVENT => request.with_args(|id| events.reset(*id)),
            abi::SET_EVENT => {
                queues.shared.wake_queues();
                request.with_args(|id| events.set(*id))
            }
            abi::WAIT_EVENTS => request.with_args(|args| self.wait(request, args)),

            // These set up caches, trap handlers and compute units, which the interpreter lacks.
            abi::ACQUIRE_VM
            | abi::SET_MEMORY_POLICY
            | abi::SET_SCRATCH_BACKING_VA
            | abi::SET_TRAP_HANDLER
            | abi::SET_CU_MASK => Ok(()),
            // The topology offers none of these, but the runtime tries them and does without.
            abi::SHARED_VIRTUAL_MEMORY
            | abi::DEBUG_TRAP
            | abi::OUT_OF_TREE_DEBUG_TRAP
            | abi::OUT_OF_TREE_PC_SAMPLE => Err(errno(libc::EINVAL)),
            number => {
                notices::send(VgpuNotice::Unsupported(format!("KFD request {number:#x}")));
                Err(errno(libc::EINVAL))
            }
        }
    }

    fn create_queue(&'static self, args: &mut abi::CreateQueue) -> io::Result<()> {
        let gpu = self.gpu(args.gpu_id)?;
        if let Some(linux) = self.linux
            && let Some(rules) = linux.queue_rules()
            && let Err(why) = queue_check::check(rules, gpu, args)
        {
            let refusal = format!("Linux {linux} refuses the queue: {why}");
            notices::send(VgpuNotice::RefusedQueue(refusal));
            return Err(errno(libc::EINVAL));
        }
        self.queues.create(gpu, args)
    }

    fn apertures(&self, request: &IoctlRequest, args: &mut abi::GetApertures) -> io::Result<()> {
        let mut all: Vec<_> = self.gpus.iter().map(Gpu::apertures).collect();
        // A count of zero asks how many there are.
        if args.count > 0 {
            all.truncate(args.count as usize);
            request.write_array(args.apertures, &all);
        }
        assign(&mut args.count, all.len() as u32)
    }

    /// HIP's image code asks for this as it starts. On gfx8, it fails without the linear layout.
    fn tile_config(&self, request: &IoctlRequest, args: &mut abi::TileConfig) -> io::Result<()> {
        const LINEAR_ENTRY: usize = 8;
        const LINEAR_ALIGNED: u32 = 1 << 2;
        let mut tiles = [0; 32];
        let macro_tiles = [0_u32; 16];
        tiles[LINEAR_ENTRY] = LINEAR_ALIGNED;
        let is_tiled = self.gpu(args.gpu_id)?.is_gfx8();
        let fill = |address, room: &mut u32, words: &[u32]| {
            *room = if is_tiled { (words.len() as u32).min(*room) } else { 0 };
            request.write_array(address, &words[..*room as usize]);
        };
        fill(args.tiles, &mut args.tile_count, &tiles);
        fill(args.macro_tiles, &mut args.macro_tile_count, &macro_tiles);
        Ok(())
    }

    /// A negative mode asks for the current one.
    fn xnack_mode(&self, mode: &mut u32) -> io::Result<()> {
        let can_be_on =
            self.xnack_at_start || self.gpus.iter().all(|gpu| gpu.chip.switches_xnack());
        match mode.cast_signed() {
            ..=-1 => *mode = self.xnack.load(Relaxed).into(),
            1.. if !can_be_on => return Err(errno(libc::EPERM)),
            wanted => self.xnack.store(wanted > 0, Relaxed),
        }
        Ok(())
    }

    fn enable_runtime(&self, args: &mut abi::RuntimeEnable) -> io::Result<()> {
        let is_enabled = args.mode & abi::RUNTIME_MODE_ENABLE != 0;
        self.queues.shared.exceptions_enabled.store(is_enabled, Release);
        // Otherwise the runtime answers each fault by trying to dump a GPU that is not there.
        assign(&mut args.capabilities, abi::RUNTIME_DRIVER_DUMPS_CORE)
    }

    fn change_mapping(
        &self,
        request: &IoctlRequest,
        change: fn(&Allocations, u64, &Gpu) -> io::Result<()>,
    ) -> io::Result<()> {
        request.with_args(|args: &mut abi::MapMemory| {
            for id in request.read_array(args.gpu_ids, args.gpu_count) {
                change(&self.allocations, args.handle, self.gpu(id)?)?;
            }
            assign(&mut args.done_count, args.gpu_count)
        })
    }

    fn wait(&self, request: &IoctlRequest, args: &mut abi::WaitEvents) -> io::Result<()> {
        // Whoever waits has probably just rung a doorbell.
        self.queues.shared.wake_queues();
        let mut events: Vec<EventData> = request.read_array(args.events, args.count);
        let needed = if args.wait_for_all == 0 { 1 } else { events.len() };
        let tracks_ages = events.iter().any(|event| event.age_or_failure != 0);
        let requested = Duration::from_millis(args.timeout_ms.into());
        let timeout = if !tracks_ages {
            requested.min(LONGEST_WAIT_WITHOUT_AGES)
        } else if args.timeout_ms == abi::WAIT_FOR_EVER {
            Duration::MAX
        } else {
            requested
        };
        let is_complete = self.queues.shared.events.wait(&mut events, needed, timeout)?;
        request.write_array(args.events, &events);
        assign(&mut args.result, if is_complete { abi::WAIT_COMPLETE } else { abi::WAIT_TIMEOUT })
    }
}

fn emulated_gpu(node: GpuNode) -> Gpu {
    let processor = node.processor().unwrap_or_else(|| node.asic_name.clone());
    match VirtualChip::named(&processor) {
        Some(chip) => Gpu::new(node, chip),
        None => notices::exit_unsupported(format!("the chip {processor}")),
    }
}

fn clock_counters() -> abi::ClockCounters {
    let now = sys::nanoseconds();
    abi::ClockCounters { gpu: gpu::clock(), cpu: now, system: now, system_frequency: 1_000_000_000 }
}

/// Answers a request that cannot fail.
fn assign<T>(field: &mut T, value: T) -> io::Result<()> {
    *field = value;
    Ok(())
}

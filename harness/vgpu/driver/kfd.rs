//! The driver's state for one process, and its answer to each request.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use super::abi::{self, EventData};
use super::buffer_objects::{self, BufferObjects, FOREIGN_MEMORY};
use super::gpu::{self, Gpu};
use super::memory::Allocations;
use super::queues::Queues;
use super::svm::SharedMemory;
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
    pub buffer_objects: BufferObjects,
    shared_memory: Arc<SharedMemory>,
    queues: Queues,
    /// The Linux to play, if the machine names one.
    linux: Option<Linux>,
    /// The device and inode of the one file that backs all the device files.
    identity: Option<(u64, u64)>,
    xnack_at_start: bool,
    /// The render node behind each descriptor that was handed out, since all are the same file.
    render_nodes: Mutex<BTreeMap<RawFd, RenderNode>>,
}

struct RenderNode {
    gpu_id: u32,
    is_libdrms: bool,
}

impl Kfd {
    pub fn current() -> Option<&'static Self> {
        KFD.get()
    }

    pub fn current_or_start(root: &Path) -> io::Result<&'static Self> {
        // A program that has closed all its descriptors, as a daemon does, starts afresh.
        KFD.get_or_make(|kfd| kfd.owns(kfd.allocations.file().as_raw_fd()), || Self::start(root))
    }

    fn start(root: &Path) -> io::Result<Self> {
        notices::report_panics();
        notices::send(VgpuNotice::Opened);
        let shared_memory = Arc::<SharedMemory>::default();
        let nodes = topology::gpus(root)?.into_iter();
        let gpus: Vec<_> = nodes.map(|node| emulated_gpu(node, shared_memory.clone())).collect();
        let allocations = Allocations::new(gpus.len())?;
        let xnack = fs::read_to_string(root.join(NO_RETRY)).is_ok_and(|value| value.trim() == "0");
        shared_memory.xnack.store(xnack, Relaxed);
        let release = fs::read_to_string(root.join(linux::RELEASE_FILE)).unwrap_or_default();
        Ok(Self {
            linux: Linux::of_release(&release),
            queues: Queues::new(allocations.file(), &gpus)?,
            identity: sys::file_identity(allocations.file().as_raw_fd()),
            gpus,
            allocations,
            xnack_at_start: xnack,
            buffer_objects: BufferObjects::default(),
            shared_memory,
            render_nodes: Default::default(),
        })
    }

    pub fn owns(&self, fd: RawFd) -> bool {
        sys::file_identity(fd) == self.identity
    }

    pub fn open(&self, device: &Path) -> io::Result<OwnedFd> {
        let opened = self.allocations.file().try_clone()?;
        gpu::lock(&self.render_nodes).remove(&opened.as_raw_fd());
        if let Some(gpu) = self.gpus.iter().find(|gpu| gpu.node.render_device() == device) {
            let node = RenderNode { gpu_id: gpu.id(), is_libdrms: false };
            gpu::lock(&self.render_nodes).insert(opened.as_raw_fd(), node);
        }
        Ok(opened.into())
    }

    /// libdrm's own descriptor for a GPU. It is opened again if the runtime has closed it.
    pub fn libdrm_descriptor(&self, gpu_id: u32) -> io::Result<RawFd> {
        let mut nodes = gpu::lock(&self.render_nodes);
        let is_libdrms = |node: &RenderNode| node.is_libdrms && node.gpu_id == gpu_id;
        if let Some((&fd, _)) = nodes.iter().find(|(fd, node)| is_libdrms(node) && self.owns(**fd))
        {
            return Ok(fd);
        }
        let fd = self.allocations.file().try_clone()?.into_raw_fd();
        nodes.insert(fd, RenderNode { gpu_id, is_libdrms: true });
        Ok(fd)
    }

    /// The id of the GPU whose render node was opened as this descriptor.
    pub fn gpu_id_of(&self, fd: RawFd) -> Option<u32> {
        if !self.owns(fd) {
            return None;
        }
        gpu::lock(&self.render_nodes).get(&fd).map(|node| node.gpu_id)
    }

    pub fn gpu(&self, id: u32) -> io::Result<&Gpu> {
        self.gpus.iter().find(|gpu| gpu.id() == id).ok_or(errno(libc::EINVAL))
    }

    pub fn handle(&'static self, request: &IoctlRequest) -> io::Result<()> {
        match (request.driver(), request.number()) {
            (abi::DRIVER_LETTER, _) => self.handle_own(request),
            (abi::DRM_LETTER, abi::DRM_MAP_OFFSET) => request.with_args(|word: &mut u64| {
                assign(word, self.buffer_objects.get(*word as u32)?.allocation)
            }),
            _ => Err(errno(libc::ENOTTY)),
        }
    }

    fn handle_own(&'static self, request: &IoctlRequest) -> io::Result<()> {
        let Self { allocations, queues, .. } = self;
        let events = &queues.shared.events;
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
            abi::SHARED_VIRTUAL_MEMORY => request.with_args(|args| self.share(request, args)),
            abi::EXPORT_DMA_BUF => request.with_args(|args: &mut abi::ExportDmaBuf| {
                let dma_buf = buffer_objects::export(allocations, args.handle)?;
                assign(&mut args.descriptor, dma_buf.cast_unsigned())
            }),

            abi::CREATE_QUEUE => request.with_args(|args| self.create_queue(args)),
            abi::UPDATE_QUEUE => request.with_args(|args| queues.update(args)),
            abi::MAKE_QUEUE_COOPERATIVE => request.with_args(|id| queues.make_cooperative(*id)),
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
            abi::DEBUG_TRAP | abi::OUT_OF_TREE_DEBUG_TRAP | abi::OUT_OF_TREE_PC_SAMPLE => {
                Err(errno(libc::EINVAL))
            }
            abi::GET_DMA_BUF_INFO
            | abi::IMPORT_DMA_BUF
            | abi::OUT_OF_TREE_IPC_IMPORT
            | abi::OUT_OF_TREE_IPC_EXPORT => Err(notices::unsupported(FOREIGN_MEMORY)),
            number => Err(notices::unsupported(format!("KFD request {number:#x}"))),
        }
    }

    fn share(&self, request: &IoctlRequest, args: &mut abi::Svm) -> io::Result<()> {
        let pages = args.address..args.address.saturating_add(args.size);
        let address = request.after_args::<abi::Svm>();
        let mut attributes = request.read_array(address, args.attribute_count);
        match args.operation {
            abi::SVM_SET => self.shared_memory.set(pages, &attributes)?,
            abi::SVM_GET => self.shared_memory.get(pages, &mut attributes)?,
            _ => return Err(errno(libc::EINVAL)),
        }
        request.write_array(address, &attributes);
        Ok(())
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
            ..=-1 => *mode = self.shared_memory.xnack.load(Relaxed).into(),
            1.. if !can_be_on => return Err(errno(libc::EPERM)),
            wanted => self.shared_memory.xnack.store(wanted > 0, Relaxed),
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

fn emulated_gpu(node: GpuNode, shared_memory: Arc<SharedMemory>) -> Gpu {
    let processor = node.processor().unwrap_or_else(|| node.asic_name.clone());
    match VirtualChip::named(&processor) {
        Some(chip) => Gpu::new(node, chip, shared_memory),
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

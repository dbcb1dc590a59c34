//! The part of KFD's interface, `linux/kfd_ioctl.h`, that the runtime needs.
//!
//! A structure stops after the last field that matters here.

use super::sys::plain_structs;

pub const DRIVER_LETTER: u8 = b'K';
/// The first version with the virtual-memory API. Nothing that later ones added is offered.
pub const VERSION: Version = Version { major: 1, minor: 15 };

pub const GET_VERSION: u8 = 0x01;
pub const CREATE_QUEUE: u8 = 0x02;
pub const DESTROY_QUEUE: u8 = 0x03;
pub const SET_MEMORY_POLICY: u8 = 0x04;
pub const GET_CLOCK_COUNTERS: u8 = 0x05;
pub const UPDATE_QUEUE: u8 = 0x07;
pub const CREATE_EVENT: u8 = 0x08;
pub const DESTROY_EVENT: u8 = 0x09;
pub const SET_EVENT: u8 = 0x0a;
pub const RESET_EVENT: u8 = 0x0b;
pub const WAIT_EVENTS: u8 = 0x0c;
pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
pub const GET_TILE_CONFIG: u8 = 0x12;
pub const SET_TRAP_HANDLER: u8 = 0x13;
pub const GET_PROCESS_APERTURES: u8 = 0x14;
pub const ACQUIRE_VM: u8 = 0x15;
pub const ALLOC_MEMORY: u8 = 0x16;
pub const FREE_MEMORY: u8 = 0x17;
pub const MAP_MEMORY: u8 = 0x18;
pub const UNMAP_MEMORY: u8 = 0x19;
pub const SET_CU_MASK: u8 = 0x1a;
pub const GET_DMA_BUF_INFO: u8 = 0x1c;
pub const IMPORT_DMA_BUF: u8 = 0x1d;
pub const MAKE_QUEUE_COOPERATIVE: u8 = 0x1e;
pub const SHARED_VIRTUAL_MEMORY: u8 = 0x20;
pub const SET_XNACK_MODE: u8 = 0x21;
pub const AVAILABLE_MEMORY: u8 = 0x23;
pub const EXPORT_DMA_BUF: u8 = 0x24;
pub const RUNTIME_ENABLE: u8 = 0x25;
pub const DEBUG_TRAP: u8 = 0x26;
/// Only AMD's own build of the driver has this and the next three.
pub const OUT_OF_TREE_IPC_IMPORT: u8 = 0x80;
pub const OUT_OF_TREE_IPC_EXPORT: u8 = 0x81;
pub const OUT_OF_TREE_DEBUG_TRAP: u8 = 0x82;
pub const OUT_OF_TREE_PC_SAMPLE: u8 = 0x85;

/// The graphics driver's letter, and its request for the offset at which the CPU maps a buffer.
pub const DRM_LETTER: u8 = b'd';
pub const DRM_MAP_OFFSET: u8 = 0x41;

pub const QUEUE_SDMA: u32 = 1;
pub const QUEUE_AQL: u32 = 2;

pub const EVENT_SIGNAL: u32 = 0;
pub const EVENT_MEMORY: u32 = 8;
pub const WAIT_COMPLETE: u32 = 0;
pub const WAIT_TIMEOUT: u32 = 1;
pub const WAIT_FOR_EVER: u32 = u32::MAX;

pub const MEMORY_VRAM: u32 = 1 << 0;
pub const MEMORY_USER_POINTER: u32 = 1 << 2;
/// The runtime asks for twice the size of the ring, which gfx8 sees twice in a row.
pub const MEMORY_DOUBLE_MAPPED: u32 = 1 << 27;
pub const MEMORY_WRITABLE: u32 = 1 << 31;

pub const SVM_SET: u32 = 0;
pub const SVM_GET: u32 = 1;

// The kinds of attribute.
pub const SVM_PREFERRED_LOCATION: u32 = 0;
pub const SVM_PREFETCH_LOCATION: u32 = 1;
pub const SVM_ACCESS: u32 = 2;
pub const SVM_ACCESS_IN_PLACE: u32 = 3;
pub const SVM_NO_ACCESS: u32 = 4;
pub const SVM_SET_FLAGS: u32 = 5;
pub const SVM_CLEAR_FLAGS: u32 = 6;
pub const SVM_GRANULARITY: u32 = 7;

pub const SVM_NOWHERE: u32 = u32::MAX;
pub const SVM_HOST_ACCESS: u32 = 1 << 0;
pub const SVM_COHERENT: u32 = 1 << 1;
pub const SVM_READ_ONLY: u32 = 1 << 3;
pub const SVM_ALWAYS_MAPPED: u32 = 1 << 6;
pub const SVM_FLAG_COUNT: u32 = 8;

pub const RUNTIME_MODE_ENABLE: u32 = 1;
pub const RUNTIME_DRIVER_DUMPS_CORE: u32 = 1 << 31;

plain_structs! {
    Version { major: u32, minor: u32 }

    ClockCounters { gpu: u64, cpu: u64, system: u64, system_frequency: u64 }

    GetApertures { apertures: u64, count: u32 }
    Apertures {
        lds_base: u64,
        lds_limit: u64,
        scratch_base: u64,
        scratch_limit: u64,
        gpuvm_base: u64,
        gpuvm_limit: u64,
        gpu_id: u32,
        padding: u32,
    }

    TileConfig { tiles: u64, macro_tiles: u64, tile_count: u32, macro_tile_count: u32, gpu_id: u32 }

    RuntimeEnable { debug_state: u64, mode: u32, capabilities: u32 }

    AllocMemory {
        address: u64,
        size: u64,
        handle: u64,
        mmap_offset: u64,
        gpu_id: u32,
        flags: u32,
    }
    MapMemory { handle: u64, gpu_ids: u64, gpu_count: u32, done_count: u32 }
    ExportDmaBuf { handle: u64, flags: u32, descriptor: u32 }
    /// The attributes follow it.
    Svm { address: u64, size: u64, operation: u32, attribute_count: u32 }
    SvmAttribute { kind: u32, value: u32 }
    AvailableMemory { bytes: u64, gpu_id: u32 }

    CreateQueue {
        ring: u64,
        write_pointer: u64,
        read_pointer: u64,
        doorbell_offset: u64,
        ring_size: u32,
        gpu_id: u32,
        kind: u32,
        percentage: u32,
        priority: u32,
        queue_id: u32,
        end_of_pipe_buffer: u64,
        end_of_pipe_size: u64,
        context_save_area: u64,
        context_save_size: u32,
        control_stack_size: u32,
    }
    UpdateQueue { ring: u64, queue_id: u32, ring_size: u32, percentage: u32 }

    CreateEvent {
        page_offset: u64,
        trigger_data: u32,
        kind: u32,
        auto_reset: u32,
        node: u32,
        event_id: u32,
        slot: u32,
    }
    WaitEvents { events: u64, count: u32, wait_for_all: u32, timeout_ms: u32, result: u32 }
    /// The first five fields are a union. A signal event has its age in the first.
    EventData {
        age_or_failure: u64,
        more_failure: u64,
        fault_address: u64,
        gpu_id: u32,
        error_type: u32,
        extension: u64,
        event_id: u32,
        padding: u32,
    }
}

pub const FAILURE_NOT_PRESENT: u64 = 1;
pub const FAILURE_READ_ONLY: u64 = 1 << 32;

//! The declarations of `hsa.h` and `hsa_ext_amd.h` that the probe uses. All are in ROCm 2.0.

use std::ffi::{c_char, c_void};
use std::marker::PhantomData;

use crate::amdgpu::messages::probe::StopReason;
use crate::probe::event_log::{self, Result, Stopped};
use crate::probe::library::{Api, Library, c_functions, text_in};

pub struct Functions(pub Library);

impl Api for Functions {
    type Error = Stopped;

    fn library(&self) -> &Library {
        &self.0
    }

    fn announce(&self, call: &'static str) {
        event_log::calling(call);
    }

    fn failure(&self, call: &str, status: u32) -> Stopped {
        event_log::stop(StopReason::Hsa { call: call.into(), status })
    }
}

macro_rules! handles {
    ($($name:ident),*) => {$(
        /// Made only by the runtime, which checks it when it comes back.
        #[derive(Clone, Copy, Default, PartialEq)]
        #[repr(transparent)]
        pub struct $name(u64);
    )*};
}
handles!(Agent, Isa, Pool, Signal, Reader, CodeObject, Executable, Symbol);

pub const SUCCESS: u32 = 0;
pub const DEVICE_CPU: u32 = 0;
pub const DEVICE_GPU: u32 = 1;
pub const PROFILE_FULL: u32 = 1;
pub const ROUNDING_DEFAULT: u32 = 0;
pub const SEGMENT_GLOBAL: u32 = 0;
pub const POOL_FOR_KERNARGS: u32 = 1;
pub const POOL_COARSE_GRAINED: u32 = 4;
pub const AGENT_POOL_ACCESS: u32 = 0;
pub const ACCESS_NEVER_ALLOWED: u32 = 0;
pub const SYMBOL_KERNEL: u32 = 1;
pub const QUEUE_MULTI_PRODUCER: u32 = 0;
pub const CONDITION_LESS: u32 = 2;
pub const WAIT_BLOCKED: u32 = 0;

/// `amd_queue_t`, as far as the apertures. Its first 40 bytes are `hsa_queue_t`.
#[repr(C)]
pub struct Queue {
    kind: u32,
    features: u32,
    pub packets: *mut DispatchPacket,
    pub doorbell: Signal,
    pub size: u32,
    reserved: u32,
    id: u64,
    capabilities: [u32; 4],
    write_index: u64,
    pub group_aperture_high: u32,
    pub private_aperture_high: u32,
}

/// `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
pub struct DispatchPacket {
    /// The 16-bit header, and above it the number of dimensions.
    pub header_and_setup: u32,
    pub workgroup: [u16; 3],
    pub reserved: u16,
    pub grid: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    pub reserved_too: u64,
    pub completion: Signal,
}
const _: () = assert!(size_of::<DispatchPacket>() == 64);

pub type QueueErrorHandler = extern "C" fn(status: u32, queue: *mut Queue, data: *mut c_void);
type Visitor<T> = extern "C" fn(T, &mut Vec<T>) -> u32;

c_functions! {
    impl Functions {
        safe fn hsa_init() -> u32;
        unsafe fn hsa_shut_down();
        unsafe fn hsa_system_get_info(attribute: u32, value: *mut c_void);
        safe fn hsa_iterate_agents(visit: Visitor<Agent>, list: &mut Vec<Agent>);
        unsafe fn hsa_agent_get_info(agent: Agent, attribute: u32, value: *mut c_void);
        safe fn hsa_agent_iterate_isas(agent: Agent, visit: Visitor<Isa>, list: &mut Vec<Isa>);
        unsafe fn hsa_isa_get_info_alt(isa: Isa, attribute: u32, value: *mut c_void);

        safe fn hsa_amd_agent_iterate_memory_pools(
            agent: Agent, visit: Visitor<Pool>, list: &mut Vec<Pool>,
        );
        unsafe fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, value: *mut c_void);
        unsafe fn hsa_amd_agent_memory_pool_get_info(
            agent: Agent, pool: Pool, attribute: u32, value: &mut u32,
        );
        safe fn hsa_amd_memory_pool_allocate(
            pool: Pool, size: usize, flags: u32, start: &mut *mut u8,
        );
        unsafe fn hsa_amd_memory_pool_free(start: *mut u8);
        unsafe fn hsa_amd_agents_allow_access(
            count: u32, agents: &Agent, flags: *const u32, start: *mut u8,
        );
        unsafe fn hsa_memory_copy(to: *mut u8, from: *const u8, size: usize);
        unsafe fn hsa_amd_memory_async_copy(
            to: *mut u8, to_agent: Agent, from: *const u8, from_agent: Agent, size: usize,
            awaited_count: u32, awaited: Option<&Signal>, completion: Signal,
        );

        unsafe fn hsa_code_object_reader_create_from_memory(
            bytes: *const u8, size: usize, reader: &mut Reader,
        );
        unsafe fn hsa_code_object_reader_destroy(reader: Reader);
        unsafe fn hsa_code_object_deserialize(
            bytes: *const u8, size: usize, options: Option<&c_char>, object: &mut CodeObject,
        );
        unsafe fn hsa_code_object_destroy(object: CodeObject);
        unsafe fn hsa_executable_create_alt(
            profile: u32, rounding: u32, options: Option<&c_char>, executable: &mut Executable,
        );
        unsafe fn hsa_executable_destroy(executable: Executable);
        unsafe fn hsa_executable_load_agent_code_object(
            executable: Executable, agent: Agent, reader: Reader, options: Option<&c_char>,
            loaded: Option<&mut u64>,
        );
        unsafe fn hsa_executable_load_code_object(
            executable: Executable, agent: Agent, object: CodeObject, options: Option<&c_char>,
        );
        unsafe fn hsa_executable_freeze(executable: Executable, options: Option<&c_char>);
        unsafe fn hsa_executable_get_symbol_by_name(
            executable: Executable, name: *const c_char, agent: &Agent, symbol: &mut Symbol,
        ) -> u32;
        safe fn hsa_executable_iterate_symbols(
            executable: Executable, visit: SymbolVisitor, list: &mut Vec<Symbol>,
        );
        unsafe fn hsa_executable_symbol_get_info(
            symbol: Symbol, attribute: u32, value: *mut c_void,
        );

        unsafe fn hsa_signal_create(
            value: i64, consumers: u32, agents: Option<&Agent>, signal: &mut Signal,
        );
        unsafe fn hsa_signal_destroy(signal: Signal);
        safe fn hsa_signal_store_screlease(signal: Signal, value: i64) -> ();
        safe fn hsa_signal_wait_scacquire(
            signal: Signal, condition: u32, value: i64, ticks: u64, state: u32,
        ) -> i64;
        unsafe fn hsa_queue_create(
            agent: Agent, size: u32, kind: u32, on_error: QueueErrorHandler, data: *mut c_void,
            private_segment_size: u32, group_segment_size: u32, queue: &mut *mut Queue,
        );
        unsafe fn hsa_queue_destroy(queue: *mut Queue);
        unsafe fn hsa_queue_add_write_index_relaxed(queue: *mut Queue, count: u64) -> u64;
    }
}

type SymbolVisitor = extern "C" fn(Executable, Symbol, &mut Vec<Symbol>) -> u32;

/// Gathers what one of the `iterate` functions visits.
pub fn collect<T>(iterate: impl FnOnce(Visitor<T>, &mut Vec<T>) -> Result<()>) -> Result<Vec<T>> {
    extern "C" fn push<T>(item: T, list: &mut Vec<T>) -> u32 {
        list.push(item);
        SUCCESS
    }
    let mut list = Vec::new();
    iterate(push, &mut list)?;
    Ok(list)
}

/// A property of an `Owner`, whose value is a `T`. Only this file pairs numbers with types.
pub struct Attribute<Owner, T> {
    query: unsafe fn(&Functions, Owner, u32, *mut c_void) -> Result<()>,
    number: u32,
    value: PhantomData<T>,
}

/// A name, and the attribute that gives its length.
pub struct Name<Owner> {
    length: Attribute<Owner, u32>,
    number: u32,
}

impl Functions {
    pub fn get<Owner, T: Default>(
        &self,
        owner: Owner,
        attribute: Attribute<Owner, T>,
    ) -> Result<T> {
        let mut value = T::default();
        // SAFETY: `T` is the type that the header gives for this attribute.
        unsafe { (attribute.query)(self, owner, attribute.number, (&raw mut value).cast()) }?;
        Ok(value)
    }

    pub fn name<Owner: Copy>(&self, owner: Owner, name: Name<Owner>) -> Result<String> {
        let query = name.length.query;
        // Releases differ on whether the length counts a NUL, and on whether one is written.
        let mut text = vec![0; self.get(owner, name.length)? as usize + 1];
        // SAFETY: the buffer is longer than the name.
        unsafe { query(self, owner, name.number, text.as_mut_ptr().cast()) }?;
        Ok(text_in(&text))
    }
}

macro_rules! attributes {
    ($owner:ty, $query:expr; $($name:ident: $kind:ty = $number:literal),* $(,)?) => {$(
        pub const $name: Attribute<$owner, $kind> =
            Attribute { query: $query, number: $number, value: PhantomData };
    )*};
}

unsafe fn system_info(hsa: &Functions, _: (), attribute: u32, value: *mut c_void) -> Result<()> {
    // SAFETY: the caller's contract is this function's.
    unsafe { hsa.hsa_system_get_info(attribute, value) }
}

attributes!((), system_info; TICKS_PER_SECOND: u64 = 3);
attributes!(Agent, Functions::hsa_agent_get_info;
    AGENT_NAME: [[u8; 32]; 2] = 0,
    AGENT_PROFILE: u32 = 4,
    AGENT_QUEUE_MIN_SIZE: u32 = 13,
    AGENT_NODE: u32 = 16,
    AGENT_DEVICE: u32 = 17,
);
attributes!(Isa, Functions::hsa_isa_get_info_alt; ISA_NAME_LENGTH: u32 = 0);
attributes!(Pool, Functions::hsa_amd_memory_pool_get_info;
    POOL_SEGMENT: u32 = 0,
    POOL_FLAGS: u32 = 1,
    POOL_SIZE: usize = 2,
    POOL_ALLOWS_ALLOCATION: u8 = 5,
);
attributes!(Symbol, Functions::hsa_executable_symbol_get_info;
    SYMBOL_KIND: u32 = 0,
    SYMBOL_NAME_LENGTH: u32 = 1,
    KERNEL_GROUP_SEGMENT_SIZE: u32 = 13,
    KERNEL_PRIVATE_SEGMENT_SIZE: u32 = 14,
    KERNEL_HAS_DYNAMIC_STACK: u8 = 15,
    KERNEL_OBJECT: u64 = 22,
);
pub const ISA_NAME: Name<Isa> = Name { length: ISA_NAME_LENGTH, number: 1 };
pub const SYMBOL_NAME: Name<Symbol> = Name { length: SYMBOL_NAME_LENGTH, number: 2 };

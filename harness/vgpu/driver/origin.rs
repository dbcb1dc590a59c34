//! Tells the program's kernels from the runtime's own, which copy and fill memory.
//!
//! Only the count of dispatches depends on this. It goes by how code came to be on the GPU:
//!
//! - ROCr writes its kernels into system memory, while its loader puts all others in video memory.
//! - HIP and OpenCL build theirs and load them right after they create their first queue on a GPU.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, OnceLock};

use super::call_stack::{self, Frame};
use super::gpu::lock;

const ROCR: &str = "libhsa-runtime64";
/// The libraries that are built on ROCclr.
const LANGUAGE_RUNTIMES: [&str; 2] = ["libamdhip64", "libamdocl"];

// Fields of `r_debug` and of `link_map`.
const FIRST_ENTRY: u64 = 8;
const LOAD_ADDRESS: u64 = 0;
const URI: u64 = 8;
const NEXT_ENTRY: u64 = 24;
/// Another thread may be changing the list, so a walk is cut off at this length.
const MOST_OBJECTS: usize = 1 << 20;

// Fields of the ELF header and of a program header.
const PROGRAM_HEADERS: u64 = 32;
const PROGRAM_HEADER_COUNT: u64 = 56;
const PROGRAM_HEADER_BYTES: u64 = 56;
const SEGMENT_ADDRESS: u64 = 16;
const SEGMENT_SIZE: u64 = 40;

/// The language runtimes that have created queues on one GPU.
///
/// They are kept by the place from which they called ROCr. That keeps their queues apart from those
/// that ROCr creates for itself in the middle of other calls.
#[derive(Default)]
pub struct LanguageRuntimes(Mutex<BTreeMap<usize, Arc<RuntimeCode>>>);

impl LanguageRuntimes {
    /// Call this on the thread that is creating a queue. `None` unless HIP or OpenCL asked for it.
    pub fn code_of_caller(&self) -> Option<Arc<RuntimeCode>> {
        let stack = call_stack::frames();
        let is_rocr = |frame: &&Frame| frame.is_in(ROCR);
        let mut from_rocr = stack.iter().skip_while(|frame| !is_rocr(frame));
        let rocr = from_rocr.next()?;
        let caller = from_rocr.find(|frame| !is_rocr(frame))?;
        if !LANGUAGE_RUNTIMES.iter().any(|library| caller.is_in(library)) {
            return None;
        }
        let list = ObjectList(rocr.symbol(c"_amdgpu_r_debug")?);
        let mut runtimes = lock(&self.0);
        let code = runtimes.entry(caller.address).or_insert_with(|| RuntimeCode::next_in(list));
        Some(code.clone())
    }
}

/// The code object with a language runtime's own kernels.
pub struct RuntimeCode {
    list: ObjectList,
    loaded_earlier: Vec<LoadedObject>,
    /// Found at the first dispatch, by which time the object is loaded. It is never unloaded.
    addresses: OnceLock<Option<Range<u64>>>,
}

impl RuntimeCode {
    fn next_in(list: ObjectList) -> Arc<Self> {
        let loaded_earlier = OwnMemory::open().map(|it| list.read(&it)).unwrap_or_default();
        Arc::new(Self { list, loaded_earlier, addresses: OnceLock::new() })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.addresses.get_or_init(|| self.find()).as_ref().is_some_and(|it| it.contains(&address))
    }

    fn find(&self) -> Option<Range<u64>> {
        let memory = OwnMemory::open()?;
        let mut later = self.list.read(&memory);
        later.retain(|object| !self.loaded_earlier.contains(object));
        // An object from a file was not built here, so another thread of the program loaded it.
        later.iter().find(|object| !object.is_from_file)?.addresses(&memory)
    }
}

/// The address of the list of loaded code objects that ROCr keeps for debuggers, oldest first.
#[derive(Clone, Copy)]
struct ObjectList(u64);

impl ObjectList {
    fn read(self, memory: &OwnMemory) -> Vec<LoadedObject> {
        let follow = |pointer: u64| memory.u64(pointer).filter(|&entry| entry != 0);
        let first = follow(self.0 + FIRST_ENTRY);
        let entries = std::iter::successors(first, |entry| follow(entry.checked_add(NEXT_ENTRY)?));
        let object = |entry: u64| {
            let address = memory.u64(entry + LOAD_ADDRESS)?;
            let scheme = memory.bytes(memory.u64(entry + URI)?)?;
            Some(LoadedObject { address, is_from_file: scheme == *b"file:" })
        };
        entries.take(MOST_OBJECTS).map_while(object).collect()
    }
}

#[derive(PartialEq)]
struct LoadedObject {
    address: u64,
    is_from_file: bool,
}

impl LoadedObject {
    /// A loaded object begins with its ELF header, which says how far it reaches.
    fn addresses(&self, memory: &OwnMemory) -> Option<Range<u64>> {
        if memory.bytes(self.address)? != *b"\x7fELF" {
            return None;
        }
        let headers = self.address + memory.u64(self.address + PROGRAM_HEADERS)?;
        let count = u16::from_le_bytes(memory.bytes(self.address + PROGRAM_HEADER_COUNT)?);
        let ends = (0..u64::from(count)).filter_map(|index| {
            let header = headers + index * PROGRAM_HEADER_BYTES;
            Some(memory.u64(header + SEGMENT_ADDRESS)? + memory.u64(header + SEGMENT_SIZE)?)
        });
        Some(self.address..self.address + ends.max()?)
    }
}

/// This process's memory as a file, in which a stale pointer gives an error and no crash.
struct OwnMemory(File);

impl OwnMemory {
    fn open() -> Option<Self> {
        File::open("/proc/self/mem").ok().map(Self)
    }

    fn bytes<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    fn u64(&self, address: u64) -> Option<u64> {
        self.bytes(address).map(u64::from_le_bytes)
    }
}

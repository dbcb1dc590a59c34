//! The list of loaded code objects that ROCr keeps for debuggers.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use percent_encoding::percent_decode_str;

use super::call_stack::Frame;

pub const ROCR: &str = "libhsa-runtime64";
/// This process's memory as a file, in which a stale pointer gives an error and no crash.
const OWN_MEMORY: &str = "/proc/self/mem";

// Fields of `r_debug` and of `link_map`.
const FIRST_ENTRY: u64 = 8;
const LOAD_ADDRESS: u64 = 0;
const URI: u64 = 8;
const NEXT_ENTRY: u64 = 24;
/// Another thread may be changing the list, so a walk is cut off at this length.
const MOST_OBJECTS: usize = 1 << 20;
const LONGEST_URI: usize = 4096;

// Fields of the ELF header and of a program header.
const HEADER_BYTES: usize = 64;
const PROGRAM_HEADERS: u64 = 32;
const PROGRAM_HEADER_COUNT: u64 = 56;
const PROGRAM_HEADER_BYTES: u64 = 56;
const SEGMENT_ADDRESS: u64 = 16;
const SEGMENT_SIZE: u64 = 40;

/// The address of the list.
#[derive(Clone, Copy)]
pub struct ObjectList(u64);

impl ObjectList {
    /// That of the ROCr which has a call on this stack.
    pub fn of(stack: &[Frame]) -> Option<Self> {
        stack.iter().find(|frame| frame.is_in(ROCR))?.symbol(c"_amdgpu_r_debug").map(Self)
    }

    /// The oldest comes first.
    pub fn read(self) -> Vec<LoadedObject> {
        let Some(memory) = OwnMemory::open() else { return Vec::new() };
        let follow = |pointer: u64| memory.u64(pointer).filter(|&entry| entry != 0);
        let first = follow(self.0 + FIRST_ENTRY);
        let entries = std::iter::successors(first, |entry| follow(entry.checked_add(NEXT_ENTRY)?));
        let object = |entry: u64| {
            let address = memory.u64(entry + LOAD_ADDRESS)?;
            Some(LoadedObject { address, uri: memory.text(memory.u64(entry + URI)?)? })
        };
        entries.take(MOST_OBJECTS).map_while(object).collect()
    }

    pub fn object_at(self, address: u64) -> Option<LoadedObject> {
        let below = self.read().into_iter().filter(|object| object.address <= address);
        below.max_by_key(|object| object.address)
    }
}

#[derive(PartialEq)]
pub struct LoadedObject {
    /// What the loader added to the addresses in the file.
    pub address: u64,
    /// Where the file came from, as in `file:///lib/a.so#offset=4096&size=9000`.
    uri: String,
}

impl LoadedObject {
    pub fn is_from_file(&self) -> bool {
        self.uri.starts_with("file:")
    }

    /// A loaded object begins with its ELF header, which says how far it reaches.
    pub fn addresses(&self) -> Option<Range<u64>> {
        let memory = OwnMemory::open()?;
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

    /// The whole file, of which the symbol table and the debug information were not loaded.
    /// `None` if the program has since freed it, or put another in its place.
    pub fn original_file(&self) -> Option<Vec<u8>> {
        let (location, range) = self.uri.split_once('#').unwrap_or((&self.uri, ""));
        let file = match location.strip_prefix("file://") {
            Some(path) => File::open(OsStr::from_bytes(&Vec::from_iter(percent_decode_str(path)))),
            None => File::open(OWN_MEMORY),
        };
        let file = file.ok()?;
        let size = number_in(range, "size=").or_else(|| Some(file.metadata().ok()?.len()))?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).ok()?;
        bytes.resize(size as usize, 0);
        file.read_exact_at(&mut bytes, number_in(range, "offset=").unwrap_or(0)).ok()?;
        let loaded_header: [u8; HEADER_BYTES] = OwnMemory::open()?.bytes(self.address)?;
        // Code object v2 may be loaded without its header.
        let has_header = loaded_header.starts_with(b"\x7fELF");
        (!has_header || bytes.starts_with(&loaded_header)).then_some(bytes)
    }
}

/// The number after `key` in a text such as `offset=0x1000&size=9000`.
fn number_in(fields: &str, key: &str) -> Option<u64> {
    let number = fields.split('&').find_map(|field| field.strip_prefix(key))?;
    match number.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => number.parse().ok(),
    }
}

struct OwnMemory(File);

impl OwnMemory {
    fn open() -> Option<Self> {
        File::open(OWN_MEMORY).ok().map(Self)
    }

    fn bytes<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    fn u64(&self, address: u64) -> Option<u64> {
        self.bytes(address).map(u64::from_le_bytes)
    }

    fn text(&self, address: u64) -> Option<String> {
        // A read that reaches an unmapped page stops there, and the rest stays zero.
        let mut bytes = [0; LONGEST_URI + 1];
        self.0.read_at(&mut bytes[..LONGEST_URI], address).ok()?;
        Some(CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into())
    }
}

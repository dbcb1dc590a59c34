//! The graphics driver's view of an allocation, on which the virtual-memory API is built.
//!
//! The runtime allocates memory with no address, exports it as a dma-buf, and imports that into
//! libdrm as a buffer object. It can then map any part of it at any address.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{IntoRawFd, RawFd};
use std::process;
use std::sync::Mutex;

use super::gpu::{Gpu, Mapping, lock};
use super::memory::Allocations;
use super::notices;
use super::sys::{self, errno};

pub const FOREIGN_MEMORY: &str = "memory that is shared with another process or device";

/// The buffer objects of one process, by their number.
#[derive(Default)]
pub struct BufferObjects(Mutex<BTreeMap<u32, BufferObject>>);

#[derive(Clone)]
pub struct BufferObject {
    pub gpu: &'static Gpu,
    /// The allocation's handle, which is also the offset at which the CPU maps it.
    pub allocation: u64,
    pub memory: Mapping,
}

/// A dma-buf is a small file that names the process and its allocation.
pub fn export(allocations: &Allocations, allocation: u64) -> io::Result<RawFd> {
    allocations.memory(allocation)?;
    let mut file: File = sys::memory_file()?;
    write!(file, "{} {allocation}", process::id())?;
    Ok(file.into_raw_fd())
}

/// `None` unless this process exported the descriptor.
fn exported_allocation(dma_buf: RawFd) -> Option<u64> {
    let path = format!("/proc/self/fd/{dma_buf}");
    let is_small_file = |file: fs::Metadata| file.is_file() && file.len() < 64;
    let text = fs::metadata(&path).is_ok_and(is_small_file).then(|| fs::read_to_string(path))?;
    text.ok()?.strip_prefix(&format!("{} ", process::id()))?.parse().ok()
}

impl BufferObjects {
    /// Returns the new object's number, which is never zero.
    pub fn import(
        &self,
        allocations: &Allocations,
        gpu: &'static Gpu,
        dma_buf: RawFd,
    ) -> io::Result<u32> {
        let allocation =
            exported_allocation(dma_buf).ok_or_else(|| notices::unsupported(FOREIGN_MEMORY))?;
        let object = BufferObject { gpu, allocation, memory: allocations.memory(allocation)? };
        let mut objects = lock(&self.0);
        let number = objects.last_key_value().map_or(1, |(last, _)| last + 1);
        objects.insert(number, object);
        Ok(number)
    }

    pub fn get(&self, number: u32) -> io::Result<BufferObject> {
        lock(&self.0).get(&number).cloned().ok_or(errno(libc::ENOENT))
    }

    pub fn free(&self, number: u32) -> io::Result<()> {
        lock(&self.0).remove(&number).map(drop).ok_or(errno(libc::ENOENT))
    }
}

impl BufferObject {
    /// libdrm makes every such mapping writable, whatever the runtime asks for.
    pub fn map(&self, offset: u64, len: u64, address: u64) -> io::Result<()> {
        let region = self.memory.region.part_at(offset, len, address);
        let region = region.ok_or(errno(libc::EINVAL))?;
        self.gpu.map(address, Mapping { region, ..self.memory });
        Ok(())
    }
}

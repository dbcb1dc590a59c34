//! The virtual KFD: what the amdgpu kernel driver and a GPU's firmware do for the runtime.
//!
//! This file holds the entry points for the interposed symbols. Those are called for every file of
//! any program, from any thread and after a fork, so nothing here takes a lock.

mod abi;
mod aql;
mod buffer_objects;
mod buffers;
mod call_stack;
pub mod drm;
mod events;
mod fault;
mod findings;
mod gpu;
mod kfd;
mod loaded_objects;
mod memory;
mod memory_file;
mod notices;
mod origin;
mod queue;
mod queue_check;
mod queues;
mod sdma;
pub mod shortage;
mod signal;
mod svm;
mod symbolize;
mod sys;
pub mod unmapped;

use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use self::kfd::Kfd;
pub use self::sys::IoctlRequest;
use super::machine::MACHINE_VARIABLE;
use super::topology::{KFD_DEVICE, MODULE, RENDER_DEVICE_PREFIX, TOPOLOGY};

const TOPOLOGY_ALIAS: &str = "sys/class/kfd/kfd/topology";

/// The virtual machine's own file for a path, if the path is one of the driver's.
pub fn redirect(path: &CStr) -> Option<CString> {
    let path = below_root(path)?;
    let is_ours = |prefix: &&str| path.starts_with(prefix);
    let path = match path.strip_prefix(TOPOLOGY_ALIAS) {
        Some(rest) => format!("{TOPOLOGY}{rest}"),
        None if is_device(path) || [TOPOLOGY, MODULE, "proc/modules"].iter().any(is_ours) => {
            path.to_owned()
        }
        None => return None,
    };
    CString::new(machine_root()?.join(path).into_os_string().into_vec()).ok()
}

/// `None` if the path is not one of the driver's devices.
pub fn open(path: &CStr) -> Option<io::Result<OwnedFd>> {
    let device = below_root(path).filter(|path| is_device(path))?;
    Some(open_device(&machine_root()?, Path::new(device)))
}

/// `None` if the descriptor is not one of the driver's.
pub fn ioctl(fd: RawFd, request: &IoctlRequest) -> Option<io::Result<()>> {
    let kfd = Kfd::current().filter(|kfd| kfd.owns(fd))?;
    Some(kfd.handle(request))
}

fn open_device(root: &Path, device: &Path) -> io::Result<OwnedFd> {
    // The virtual machine's file decides whether the device exists, and who may open it.
    File::open(root.join(device))?;
    Kfd::current_or_start(root)?.open(device)
}

fn below_root(path: &CStr) -> Option<&str> {
    path.to_str().ok()?.strip_prefix('/')
}

fn is_device(path: &str) -> bool {
    path == KFD_DEVICE || path.starts_with(RENDER_DEVICE_PREFIX)
}

fn machine_root() -> Option<PathBuf> {
    // With `/` as the root, opening a redirected path would come straight back here.
    env::var_os(MACHINE_VARIABLE).map(PathBuf::from).filter(|root| root.parent().is_some())
}

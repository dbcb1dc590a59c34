//! Whether the user may open a GPU only through a group, which a rootless container can lose.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rocmatrix::vgpu::topology::KFD_DEVICE;
use rustix::process::{getegid, geteuid};

use super::inventory::{Gpu, GpuInventory};

/// The permission bits that let every user read and write.
const ANYONE_MAY_USE: u32 = 0o006;
/// How an entry of an access list starts if it lets one user read and write: its tag, then its
/// permissions. The user's id follows.
const USER_MAY_USE: [u8; 4] = [2, 0, 6, 0];
const ACCESS_LIST_HEADER_BYTES: usize = 4;
const ACCESS_LIST_ENTRY_BYTES: usize = 8;

/// Whether some device node of these GPUs is open to the user only through a supplementary group.
pub fn needs_a_group(inventory: &GpuInventory, gpus: &[&Gpu]) -> bool {
    let devices = gpus.iter().flat_map(|gpu| [gpu.node.render_device(), KFD_DEVICE.into()]);
    devices.map(|device| inventory.root.join(device)).any(|device| {
        fs::metadata(&device).is_ok_and(|stat| {
            stat.uid() != geteuid().as_raw()
                && stat.gid() != getegid().as_raw()
                && stat.mode() & ANYONE_MAY_USE != ANYONE_MAY_USE
                && !access_list_names_user(&device)
        })
    })
}

/// A desktop gives its GPU to whoever is logged in at the screen in this way.
fn access_list_names_user(device: &Path) -> bool {
    let mut list = [0; 1024];
    let len = rustix::fs::getxattr(device, "system.posix_acl_access", &mut list[..]).unwrap_or(0);
    let wanted = [USER_MAY_USE, geteuid().as_raw().to_le_bytes()].concat();
    let entries = list.get(ACCESS_LIST_HEADER_BYTES..len).unwrap_or_default();
    entries.chunks(ACCESS_LIST_ENTRY_BYTES).any(|entry| entry == wanted)
}

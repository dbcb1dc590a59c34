//! Decides whether a failure to start is the runtime's verdict on the GPU, or the machine's fault.
//!
//! The runtime reports both in the same way: as `HSA_STATUS_ERROR_OUT_OF_RESOURCES`, or by showing
//! no GPU.

use std::fs::{self, File};
use std::io;

use super::event_log::{self, Stopped};
use crate::amdgpu::messages::probe::StopReason;

const KFD: &str = "/dev/kfd";
const TOPOLOGY_NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// Records the runtime's verdict. If the cause may be something other than the cell's GPU, this
/// records [`Stop::Unable`] instead.
///
/// `hsa_init_fails` is called only on a machine with different models of GPU.
pub fn record(verdict: StopReason, hsa_init_fails: impl FnOnce() -> bool) -> Stopped {
    let gpus = gpus();
    let nodes: Vec<_> = gpus.iter().map(|gpu| gpu.render_node.clone()).collect();
    let has_started = matches!(verdict, StopReason::NoGpu(_));
    if let Some(reason) = device_to_blame(&nodes, has_started, open) {
        return event_log::unable(reason);
    }
    // ROCm 2.7 refuses to start beside a GPU that is too new for it, and ROCm 7 beside one that is
    // too old, even if `ROCR_VISIBLE_DEVICES` leaves that one out.
    let has_different_models = gpus.windows(2).any(|pair| pair[0].model != pair[1].model);
    if has_different_models && hsa_init_fails() {
        return event_log::unable(format!(
            "{verdict}, which any of this machine's different GPUs may have caused; \
             a container of Docker, or of Podman as root, would hide the others"
        ));
    }
    event_log::stop(verdict)
}

struct Gpu {
    render_node: String,
    /// Its PCI id.
    model: u32,
}

/// Describes a device file that cannot be opened, if that may explain the failure.
fn device_to_blame<T>(
    nodes: &[String],
    has_started: bool,
    open: impl Fn(&str) -> io::Result<T>,
) -> Option<String> {
    let describe = |path: &str, error: &io::Error| format!("cannot open {path}: {error}");
    if let Err(error) = open(KFD) {
        return Some(describe(KFD, &error));
    }
    let failures: Vec<_> =
        nodes.iter().filter_map(|node| Some((node, open(node).err()?))).collect();
    // A device cgroup hides a GPU with EPERM, and the runtime skips that GPU. Any other error may
    // keep the runtime from starting.
    let unexpected = failures.iter().find(|(_, error)| error.raw_os_error() != Some(libc::EPERM));
    if !has_started && let Some((node, error)) = unexpected {
        return Some(describe(node, error));
    }
    let none_can_be_opened = failures.len() == nodes.len();
    let (node, error) = failures.first()?;
    none_can_be_opened.then(|| describe(node, error))
}

fn open(device: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(device)
}

/// The topology has no readable entry for a GPU that a device cgroup hides.
fn gpus() -> Vec<Gpu> {
    let Ok(nodes) = fs::read_dir(TOPOLOGY_NODES) else { return Vec::new() };
    nodes.flatten().filter_map(read_gpu).collect()
}

fn read_gpu(node: fs::DirEntry) -> Option<Gpu> {
    let properties = fs::read_to_string(node.path().join("properties")).ok()?;
    let get = |key: &str| {
        properties.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u32>().ok())
    };
    let minor = get("drm_render_minor").filter(|&minor| minor > 0)?;
    Some(Gpu { render_node: format!("/dev/dri/renderD{minor}"), model: get("device_id")? })
}

#[cfg(test)]
mod tests {
    use libc::{EACCES, EINVAL, ENOENT, EPERM};

    use super::*;

    /// `errors` are those of opening /dev/kfd and the render nodes `first` and `second`.
    fn blamed(errors: [i32; 3], has_started: bool) -> Option<String> {
        let devices = [KFD, "first", "second"].map(String::from);
        let open =
            |path: &str| match errors[devices.iter().position(|device| device == path).unwrap()] {
                0 => Ok(()),
                code => Err(io::Error::from_raw_os_error(code)),
            };
        let found = device_to_blame(&devices[1..], has_started, open)?;
        devices.into_iter().find(|device| found.contains(device))
    }

    #[test]
    fn a_refusal_to_start_is_no_verdict_while_any_device_may_have_caused_it() {
        for (errors, expected) in [
            ([0, 0, 0], None),
            ([ENOENT, 0, 0], Some(KFD)),
            ([0, EPERM, 0], None),
            ([0, EPERM, EPERM], Some("first")),
            ([0, 0, EACCES], Some("second")),
            // A GPU that did not come back from a reset.
            ([0, 0, EINVAL], Some("second")),
            // A rootless container that was given only some of the GPUs.
            ([0, ENOENT, 0], Some("first")),
        ] {
            assert_eq!(blamed(errors, false).as_deref(), expected, "{errors:?}");
        }
    }

    #[test]
    fn showing_no_gpu_is_a_verdict_unless_there_was_none_to_open() {
        assert_eq!(blamed([0, ENOENT, 0], true), None);
        assert_eq!(blamed([0, ENOENT, EPERM], true).as_deref(), Some("first"));
    }
}

//! Tells a runtime that refuses the GPU from one that the machine kept from starting.
//!
//! It reports both alike: as `HSA_STATUS_ERROR_OUT_OF_RESOURCES`, or by showing no GPU.

use std::fs::{self, File};
use std::io;

use super::journal::{self, Stopped};
use crate::amdgpu::messages::probe::Stop;

const KFD: &str = "/dev/kfd";
const TOPOLOGY_NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// Records the runtime's verdict, unless something other than the cell's GPU may be behind it.
/// `hsa_refuses` says whether `hsa_init` fails, and is asked only where that matters.
pub fn stop_at_start(verdict: Stop, hsa_refuses: impl FnOnce() -> bool) -> Stopped {
    let gpus = gpus();
    let nodes: Vec<_> = gpus.iter().map(|gpu| gpu.render_node.clone()).collect();
    let has_started = matches!(verdict, Stop::NoGpu(_));
    let doubt = obstacle(&nodes, has_started, open)
        .or_else(|| other_models(&gpus, &verdict).filter(|_| hsa_refuses()));
    journal::stop(doubt.map_or(verdict, Stop::Unable))
}

struct Gpu {
    render_node: String,
    /// Its PCI id.
    model: u32,
}

/// ROCm 2.7 refuses to start beside a GPU that is too new for it, and ROCm 7 beside one that is
/// too old, even if `ROCR_VISIBLE_DEVICES` leaves that one out.
fn other_models(gpus: &[Gpu], verdict: &Stop) -> Option<String> {
    let is_mixed = gpus.windows(2).any(|pair| pair[0].model != pair[1].model);
    is_mixed.then(|| {
        format!(
            "{verdict}, which any of this machine's different GPUs may have caused; \
             a container of Docker, or of Podman as root, would hide the others"
        )
    })
}

fn obstacle<T>(
    nodes: &[String],
    has_started: bool,
    open: impl Fn(&str) -> io::Result<T>,
) -> Option<String> {
    let describe = |path: &str, error: &io::Error| format!("cannot open {path}: {error}");
    if let Err(error) = open(KFD) {
        return Some(describe(KFD, &error));
    }
    let refusals: Vec<_> =
        nodes.iter().filter_map(|node| Some((node, open(node).err()?))).collect();
    // Only a GPU that a device cgroup hides is sure not to keep the runtime from starting.
    let unhidden = refusals.iter().find(|(_, error)| error.raw_os_error() != Some(libc::EPERM));
    let none_left = refusals.first().filter(|_| refusals.len() == nodes.len());
    unhidden.filter(|_| !has_started).or(none_left).map(|(node, error)| describe(node, error))
}

fn open(device: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(device)
}

/// The topology has no readable entry for a GPU that a device cgroup hides.
fn gpus() -> Vec<Gpu> {
    let gpu = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let get = |key: &str| {
            properties.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u32>().ok())
        };
        let minor = get("drm_render_minor").filter(|&minor| minor > 0)?;
        Some(Gpu { render_node: format!("/dev/dri/renderD{minor}"), model: get("device_id")? })
    };
    fs::read_dir(TOPOLOGY_NODES).into_iter().flatten().flatten().filter_map(gpu).collect()
}

#[cfg(test)]
mod tests {
    use libc::{EACCES, EINVAL, ENOENT, EPERM};

    use super::*;

    /// `errors` are those of opening /dev/kfd and the render nodes `first` and `second`.
    fn blamed(errors: [i32; 3], has_started: bool) -> Option<String> {
        let devices = [KFD, "first", "second"].map(String::from);
        let open = |path: &str| match errors[devices.iter().position(|it| it == path).unwrap()] {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        };
        let found = obstacle(&devices[1..], has_started, open)?;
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

//! Tells a device that cannot be opened from a runtime that refuses it.
//!
//! The runtime reports both alike: as `HSA_STATUS_ERROR_OUT_OF_RESOURCES`, or by showing no GPU.

use std::fs::{self, File};
use std::io;

use super::journal::{self, Stopped};
use crate::amdgpu::messages::probe::Stop;

const KFD: &str = "/dev/kfd";
const TOPOLOGY_NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// Records the runtime's verdict, unless the runtime never had the chance to reach a GPU.
pub fn stop_at_start(verdict: Stop) -> Stopped {
    journal::stop(obstacle(&render_nodes(), open).map_or(verdict, Stop::Unable))
}

fn obstacle<T>(nodes: &[String], open: impl Fn(&str) -> io::Result<T>) -> Option<String> {
    let describe = |path: &str, error: &io::Error| format!("cannot open {path}: {error}");
    if let Err(error) = open(KFD) {
        return Some(describe(KFD, &error));
    }
    let refusals: Vec<_> =
        nodes.iter().filter_map(|node| Some((node, open(node).err()?))).collect();
    // The runtime passes over a GPU that a container hides, but not over one that it may not use.
    let forbidden = refusals.iter().find(|(_, error)| error.raw_os_error() == Some(libc::EACCES));
    let all_hidden = refusals.first().filter(|_| refusals.len() == nodes.len());
    forbidden.or(all_hidden).map(|(node, error)| describe(node, error))
}

fn open(device: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(device)
}

fn render_nodes() -> Vec<String> {
    let render_node = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let minor = properties.lines().find_map(|line| line.strip_prefix("drm_render_minor "))?;
        let minor = minor.trim().parse::<u32>().ok().filter(|&minor| minor > 0)?;
        Some(format!("/dev/dri/renderD{minor}"))
    };
    fs::read_dir(TOPOLOGY_NODES).into_iter().flatten().flatten().filter_map(render_node).collect()
}

#[cfg(test)]
mod tests {
    use libc::{EACCES, ENOENT, EPERM};

    use super::*;

    #[test]
    fn a_device_is_blamed_only_if_it_kept_the_runtime_from_every_gpu() {
        let devices = [KFD, "first", "second"].map(String::from);
        for (errors, blamed) in [
            ([0, 0, 0], None),
            ([ENOENT, 0, 0], Some(KFD)),
            ([0, EPERM, 0], None),
            ([0, 0, EACCES], Some("second")),
            ([0, ENOENT, EPERM], Some("first")),
        ] {
            let open = |path: &str| match errors[devices.iter().position(|it| it == path).unwrap()]
            {
                0 => Ok(()),
                code => Err(io::Error::from_raw_os_error(code)),
            };
            let found = obstacle(&devices[1..], open);
            let named = found
                .as_ref()
                .and_then(|text| text.strip_prefix("cannot open ")?.split(':').next());
            assert_eq!(named, blamed, "{errors:?}");
        }
    }
}

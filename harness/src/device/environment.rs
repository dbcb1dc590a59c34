//! The inherited variables that would change what the runtime sees, or how it behaves.

use std::collections::BTreeMap;
use std::env;

/// The runtime, its thunk and HIP read their settings from names that start like these.
const PREFIXES: [&str; 6] =
    ["HSA_", "HSAKMT_", "ROCR_", "LOADER_", "AMD_COMGR_", "ROCMATRIX_VGPU_"];
const NAMES: [&str; 4] =
    ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "LD_PRELOAD"];

/// Whether a variable may reach the runtime only if the matrix sets it.
pub fn falsifies(name: &str) -> bool {
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn cleared() -> BTreeMap<String, String> {
    let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
    let inherited = env::vars_os().map(|(name, value)| (text(name), text(value)));
    inherited.filter(|(name, _)| falsifies(name)).collect()
}

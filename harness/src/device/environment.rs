//! The inherited variables that would change what the runtime sees, or how it behaves.

use std::collections::BTreeMap;
use std::env;

/// The runtime, its thunk, comgr and HIP read their settings from names that start like these.
const PREFIXES: [&str; 12] = [
    "AMD_",
    "CUDA_VISIBLE_DEVICES",
    "DEVICE_LIB_PATH",
    "GPU_",
    "HIP_",
    "HSAKMT_",
    "HSA_",
    "LD_PRELOAD",
    "LOADER_",
    "ROCMATRIX_VGPU_",
    "ROCM_",
    "ROCR_",
];

/// Whether a variable may reach the runtime only if the matrix sets it.
pub fn falsifies(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn cleared() -> BTreeMap<String, String> {
    let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
    let inherited = env::vars_os().map(|(name, value)| (text(name), text(value)));
    inherited.filter(|(name, _)| falsifies(name)).collect()
}

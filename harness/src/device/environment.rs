//! The inherited variables that would change what the runtime sees, or how it behaves.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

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

/// Prefixes as wide as `AMD_` also catch a CI job's credentials.
const SECRET_WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASS", "KEY", "CREDENTIAL", "AUTH"];

/// Whether a variable may reach the runtime only if the matrix sets it.
pub fn falsifies(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// For the results, which get published.
pub fn cleared() -> BTreeMap<String, String> {
    let text = |raw: OsString| raw.to_string_lossy().into_owned();
    let inherited = env::vars_os().map(|(name, value)| (text(name), text(value)));
    inherited.filter(|(name, _)| falsifies(name)).map(without_secret).collect()
}

fn without_secret((name, value): (String, String)) -> (String, String) {
    let is_secret = SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    (name, if is_secret { "(hidden)".into() } else { value })
}

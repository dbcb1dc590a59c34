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

/// Prefixes as wide as `AMD_` also catch a CI job's credentials, under any name. So the results
/// show the values of these alone.
const KNOWN_SETTINGS: [&str; 22] = [
    "AMD_LOG_LEVEL",
    "AMD_SERIALIZE_COPY",
    "AMD_SERIALIZE_KERNEL",
    "CUDA_VISIBLE_DEVICES",
    "DEVICE_LIB_PATH",
    "GPU_DEVICE_ORDINAL",
    "GPU_MAX_HW_QUEUES",
    "HIP_CLANG_PATH",
    "HIP_DEVICE_LIB_PATH",
    "HIP_LAUNCH_BLOCKING",
    "HIP_PATH",
    "HIP_PLATFORM",
    "HIP_VISIBLE_DEVICES",
    "HSA_ENABLE_INTERRUPT",
    "HSA_ENABLE_SDMA",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_TOOLS_LIB",
    "HSA_XNACK",
    "LD_PRELOAD",
    "ROCM_HOME",
    "ROCM_PATH",
    "ROCR_VISIBLE_DEVICES",
];

/// Whether the variable could change a verdict. Such a variable reaches a cell only if the matrix
/// sets it.
pub fn affects_runtime(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The inherited variables that `exec` passes on, such as `AMD_LOG_LEVEL`. It leaves out those that
/// would pick another release or another GPU than its flags do.
pub fn inherited_settings() -> BTreeMap<String, String> {
    let picks_another = |name: &str| {
        ["_PATH", "_HOME", "_VISIBLE_DEVICES", "_DEVICE_ORDINAL"]
            .iter()
            .any(|it| name.ends_with(it))
            || name.starts_with("ROCMATRIX_")
    };
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables.filter(|(name, _)| affects_runtime(name) && !picks_another(name)).collect()
}

/// The inherited variables that cells do not get. The results list them.
pub fn cleared() -> BTreeMap<String, String> {
    let mut cleared = BTreeMap::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        if affects_runtime(&name) {
            let value = if KNOWN_SETTINGS.contains(&&*name) {
                value.to_string_lossy()
            } else {
                "(hidden)".into()
            };
            cleared.insert(name.into_owned(), value.into_owned());
        }
    }
    cleared
}

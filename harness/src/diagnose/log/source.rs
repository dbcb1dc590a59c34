//! Tells whether ROCm's software wrote a log. CUDA's errors read like HIP's, and lld also links
//! programs for the host, so many messages point to a cause only in a log that is about ROCm.

use super::Log;

/// How the names of AMD's GPU software begin. `AMD` alone is left out, since it may name the CPU.
const ROCM_WORDS: &[&str] = &[
    "rocm",
    "rocr",
    "rocblas",
    "rocdevice",
    "hip",
    "hsa",
    "amdgcn",
    "amdgpu",
    "gfx",
    "kfd",
    "radeon",
    "libamd",
    "libhsa",
    "libhip",
    "libmiopen",
    "librccl",
    "librocblas",
    "librocfft",
    "librocm",
    "librocprof",
    "librocrand",
    "librocs",
    "libroct",
    "miopen",
    "comgr",
    "ocml",
    "ockl",
    "oclc",
];
const ROCM_PHRASES: &[&str] = &["AMD GPU", "AMD Instinct"];
const NVIDIA_PHRASES: &[&str] = &["NVIDIA", "GeForce", "nvcc", "ptxas", "nvptx64"];
/// What compilers say only of code for the host.
const HOST_PHRASES: &[&str] =
    &["linker command failed", "collect2", "linking with * failed", "-Wframe-larger-than"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogSource {
    Rocm,
    /// The log does not say, as when the user pasted a single line.
    Unknown,
    /// CUDA, or a build for the host.
    Other,
}

impl LogSource {
    pub fn of(log: &Log) -> Self {
        // Programs that were ported to HIP still print "CUDA error", and programs on NVIDIA's GPUs
        // often list their ROCm version as "N/A". So a log that names ROCm counts as ROCm's unless
        // it both has a CUDA error and names NVIDIA.
        let says_cuda = log.has_any(&["CUDA error", "CUDA out of memory"]);
        let names_nvidia = log.has_any(NVIDIA_PHRASES);
        let names_rocm = ROCM_WORDS.iter().any(|word| log.has_word_starting_with(word))
            || log.has_any(ROCM_PHRASES);
        if names_rocm && !(says_cuda && names_nvidia) {
            Self::Rocm
        } else if says_cuda || names_nvidia || log.has_any(HOST_PHRASES) {
            Self::Other
        } else {
            Self::Unknown
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_rocms_only_if_it_says_so() {
        for (log, source) in [
            ("hipMalloc failed", LogSource::Rocm),
            ("lib\namdhip64.so", LogSource::Rocm),
            ("found 1 ROCm devices\nCUDA error: out of memory", LogSource::Rocm),
            ("HIP error\nunlike on my NVIDIA card", LogSource::Rocm),
            ("Hi, please see why stdio.h says so on this chip", LogSource::Unknown),
            ("CPU: AMD EPYC 7763 (amd64)", LogSource::Unknown),
            ("CUDA error: out of memory\nHIP runtime: N/A\nGPU 0: NVIDIA L4", LogSource::Other),
            ("collect2: error: ld returned 1 exit status", LogSource::Other),
        ] {
            assert_eq!(LogSource::of(&Log::new(log)), source, "{log}");
        }
    }
}

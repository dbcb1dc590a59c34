//! Whose software wrote a log. CUDA words its errors as HIP does, and lld links programs for the
//! host too, so many a message shows a cause only in the right company.

use super::log::Log;

/// How the names of AMD's GPU software begin. `AMD` alone would also be the maker of the CPU.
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
pub enum Origin {
    Rocm,
    /// Nothing shows it, as when one line was cut out of a log.
    Unknown,
    Other,
}

impl Origin {
    pub fn of(log: &Log) -> Self {
        // Programs that were ported to HIP go on saying "CUDA error", so that is not enough. Those
        // on NVIDIA's GPUs often list their ROCm version too, as "N/A".
        let says_cuda = log.has_any(&["CUDA error", "CUDA out of memory"]);
        let names_nvidia = log.has_any(NVIDIA_PHRASES);
        let names_rocm =
            ROCM_WORDS.iter().any(|it| log.has_word_beginning(it)) || log.has_any(ROCM_PHRASES);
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
        for (log, origin) in [
            ("hipMalloc failed", Origin::Rocm),
            ("lib\namdhip64.so", Origin::Rocm),
            ("found 1 ROCm devices\nCUDA error: out of memory", Origin::Rocm),
            ("HIP error\nunlike on my NVIDIA card", Origin::Rocm),
            ("Hi, please see why stdio.h says so on this chip", Origin::Unknown),
            ("CPU: AMD EPYC 7763 (amd64)", Origin::Unknown),
            ("CUDA error: out of memory\nHIP runtime: N/A\nGPU 0: NVIDIA L4", Origin::Other),
            ("collect2: error: ld returned 1 exit status", Origin::Other),
        ] {
            assert_eq!(Origin::of(&Log::new(log)), origin, "{log}");
        }
    }
}

//! The parts that a release is installed in.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::catalogue;
use crate::axis::ReleaseKind;

/// A part of a release that some cell needs. `name` is the release's name on its axis.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NeededPart {
    pub part: Part,
    pub name: String,
}

impl fmt::Display for NeededPart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.part.label(&self.name))
    }
}

/// Parts are installed one by one, so that a run downloads only what its cells use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Runtime,
    Hip,
    /// HIP together with `rocminfo` and OpenCL, as far as the release has them.
    Utilities,
    Comgr,
    DeviceLibs,
    #[serde(rename = "tools")]
    Llvm,
    /// The tools together with `llvm-config`, the headers and the libraries.
    #[serde(rename = "dev")]
    LlvmDev,
    /// clang-offload-bundler and its kin, which packagers ship apart from clang.
    Bundler,
    Lld,
}

impl Part {
    pub fn of(self, name: &str) -> NeededPart {
        NeededPart { part: self, name: name.into() }
    }

    pub fn kind(self) -> ReleaseKind {
        match self {
            Self::Runtime | Self::Hip | Self::Utilities | Self::Comgr | Self::DeviceLibs => {
                ReleaseKind::Rocm
            }
            Self::Llvm | Self::LlvmDev | Self::Bundler | Self::Lld => ReleaseKind::Llvm,
        }
    }

    /// Which releases to use, where one lacks the headers of this part or its bundler.
    pub fn advice(self) -> String {
        format!("use one of Debian's: {}", catalogue::debian_names(self.kind()).join(", "))
    }

    /// The name in messages, such as `ROCm 6.3` or `HIP of ROCm 6.3`.
    pub fn label(self, name: impl fmt::Display) -> String {
        match self {
            Self::Runtime => format!("ROCm {name}"),
            Self::Hip => format!("HIP of ROCm {name}"),
            Self::Utilities => format!("utilities of ROCm {name}"),
            Self::Comgr => format!("comgr of ROCm {name}"),
            Self::DeviceLibs => format!("device libraries of ROCm {name}"),
            Self::Llvm => format!("LLVM {name}"),
            Self::LlvmDev => format!("development files of LLVM {name}"),
            Self::Bundler => format!("clang-offload-bundler of LLVM {name}"),
            Self::Lld => format!("lld {name}"),
        }
    }
}

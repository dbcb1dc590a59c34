//! The coordinates of a cell, and the id made from them.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Axis {
    Rocm,
    Llvm,
    Lld,
    #[value(alias = "device-libs")]
    DeviceLibs,
    Target,
    Gpu,
    #[value(alias = "code-object")]
    CodeObject,
    Loader,
    Kernel,
}

impl Axis {
    pub const ALL: [Self; 9] = [
        Self::Rocm,
        Self::Llvm,
        Self::Lld,
        Self::DeviceLibs,
        Self::Target,
        Self::Gpu,
        Self::CodeObject,
        Self::Loader,
        Self::Kernel,
    ];

    /// As in `matrix.toml`, `results.json` and a command's template.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rocm => "rocm",
            Self::Llvm => "llvm",
            Self::Lld => "lld",
            Self::DeviceLibs => "device_libs",
            Self::Target => "target",
            Self::Gpu => "gpu",
            Self::CodeObject => "code_object",
            Self::Loader => "loader",
            Self::Kernel => "kernel",
        }
    }

    /// The command-line flag that replaces this axis.
    pub fn flag(self) -> String {
        format!("--{self}").replace('_', "-")
    }

    /// The name in a heading or a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Rocm => "ROCm",
            Self::Llvm => "LLVM",
            Self::Lld => "lld",
            Self::DeviceLibs => "device libraries",
            Self::Target => "target",
            Self::Gpu => "GPU",
            Self::CodeObject => "code object",
            Self::Loader => "loader",
            Self::Kernel => "kernel",
        }
    }

    /// Such as `LLVM 19`. A target or a kernel speaks for itself.
    pub fn heading(self, name: &str) -> String {
        match self {
            Self::Target | Self::Kernel => name.to_owned(),
            _ => format!("{} {name}", self.title()),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The names on each axis. `llvm` and `lld` are null where the matrix leaves them out.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Axes {
    pub rocm: String,
    pub llvm: Option<String>,
    pub lld: Option<String>,
    pub device_libs: String,
    pub target: String,
    pub gpu: String,
    pub code_object: String,
    pub loader: String,
    pub kernel: String,
}

pub const DEFAULT_CODE_OBJECT: &str = "default";
pub const DEFAULT_LOADER: &str = "hsa";
/// What tables and flags call the value of an axis that the matrix left out.
pub const LEFT_OUT: &str = "none";
/// A template's variable for the target without its features.
pub const PROCESSOR: &str = "processor";

impl Axes {
    /// A cell with every optional axis at its default.
    #[cfg(test)]
    pub fn new(rocm: &str, llvm: Option<&str>, target: &str, kernel: &str) -> Self {
        Self {
            rocm: rocm.into(),
            llvm: llvm.map(Into::into),
            lld: llvm.map(Into::into),
            device_libs: rocm.into(),
            target: target.into(),
            gpu: target.into(),
            code_object: DEFAULT_CODE_OBJECT.into(),
            loader: DEFAULT_LOADER.into(),
            kernel: kernel.into(),
        }
    }

    pub fn get(&self, axis: Axis) -> Option<&str> {
        match axis {
            Axis::Rocm => Some(&self.rocm),
            Axis::Llvm => self.llvm.as_deref(),
            Axis::Lld => self.lld.as_deref(),
            Axis::DeviceLibs => Some(&self.device_libs),
            Axis::Target => Some(&self.target),
            Axis::Gpu => Some(&self.gpu),
            Axis::CodeObject => Some(&self.code_object),
            Axis::Loader => Some(&self.loader),
            Axis::Kernel => Some(&self.kernel),
        }
    }

    /// The heading under which a table shows this cell.
    pub fn name(&self, axis: Axis) -> &str {
        self.get(axis).unwrap_or(LEFT_OUT)
    }

    /// The variables of a user's template.
    pub fn variables(&self) -> BTreeMap<&'static str, String> {
        let named = |axis: Axis| Some((axis.name(), self.get(axis)?.to_owned()));
        let processor = self.target.split(':').next().map(|name| (PROCESSOR, name.to_owned()));
        Axis::ALL.into_iter().filter_map(named).chain(processor).collect()
    }

    /// Changes one axis alone: those that followed it keep their value.
    pub fn set(&mut self, axis: Axis, value: &str) {
        let value = value.to_owned();
        match axis {
            Axis::Rocm => self.rocm = value,
            Axis::Llvm => self.llvm = Some(value),
            Axis::Lld => self.lld = Some(value),
            Axis::DeviceLibs => self.device_libs = value,
            Axis::Target => self.target = value,
            Axis::Gpu => self.gpu = value,
            Axis::CodeObject => self.code_object = value,
            Axis::Loader => self.loader = value,
            Axis::Kernel => self.kernel = value,
        }
    }

    /// The axes that say something about this cell, leaving out those at their default.
    pub fn stated(&self) -> impl Iterator<Item = (Axis, &str)> {
        Axis::ALL.into_iter().filter_map(|axis| {
            let default = match axis {
                Axis::Rocm | Axis::Llvm | Axis::Target | Axis::Kernel => None,
                Axis::Lld => self.llvm.as_deref(),
                Axis::DeviceLibs => Some(self.rocm.as_str()),
                Axis::Gpu => Some(self.target.as_str()),
                Axis::CodeObject => Some(DEFAULT_CODE_OBJECT),
                Axis::Loader => Some(DEFAULT_LOADER),
            };
            let value = self.get(axis).filter(|value| Some(*value) != default)?;
            Some((axis, value))
        })
    }

    /// What is stated besides the ROCm and the LLVM, which are a table's rows and columns.
    pub fn without_releases(&self) -> Vec<(Axis, &str)> {
        self.stated().filter(|(axis, _)| ![Axis::Rocm, Axis::Llvm].contains(axis)).collect()
    }

    pub fn states(&self, axis: Axis) -> bool {
        self.stated().any(|(stated, _)| stated == axis)
    }

    /// Such as `rocm-6.1_llvm-19_gfx90a_saxpy`. Results are merged by id, so this cannot change.
    pub fn id(&self) -> String {
        let mut id = String::new();
        for (axis, value) in self.stated() {
            id += match axis {
                Axis::Rocm => "rocm-",
                Axis::Llvm => "_llvm-",
                Axis::Lld => "_lld-",
                Axis::DeviceLibs => "_libs-",
                Axis::Gpu => "_on-",
                Axis::CodeObject => "_v",
                Axis::Target | Axis::Loader | Axis::Kernel => "_",
            };
            escape(value, &mut id);
        }
        id
    }
}

/// Such as `ROCm 6.1, LLVM 19, gfx90a, saxpy`.
impl fmt::Display for Axes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.stated().map(|(axis, value)| axis.heading(value));
        write!(formatter, "{}", parts.format(", "))
    }
}

/// Writes every byte that is unsafe in a file name or a URL, or is our separator, as `~` and hex.
fn escape(value: &str, id: &mut String) {
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-') {
            id.push(byte.into());
        } else {
            let _ = write!(id, "~{byte:02x}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_name_only_the_axes_that_were_stated() {
        let mut axes = Axes::new("6.1", Some("19"), "gfx90a", "saxpy");
        assert_eq!(axes.id(), "rocm-6.1_llvm-19_gfx90a_saxpy");
        axes.set(Axis::Lld, "15");
        axes.set(Axis::Gpu, "gfx90a:sramecc+");
        axes.set(Axis::CodeObject, "5");
        axes.set(Axis::Loader, "hip");
        assert_eq!(axes.id(), "rocm-6.1_llvm-19_lld-15_gfx90a_on-gfx90a~3asramecc~2b_v5_hip_saxpy");
    }

    #[test]
    fn a_name_cannot_leave_a_folder_or_imitate_another_axis() {
        let id = |kernel| Axes::new("6.1", None, "gfx900", kernel).id();
        assert_eq!(id("../é"), "rocm-6.1_gfx900_..~2f~c3~a9");
        assert_eq!(id("hip_saxpy"), "rocm-6.1_gfx900_hip~5fsaxpy");
    }
}

//! The one description of each axis. A new axis is a variant of [`Axis`], an entry in `BUILT_IN`
//! and a row in `description`.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use rocmatrix::amdgpu::code_object::NEWEST_VERSION;
use strum::EnumDiscriminants;

use super::custom::CustomName;
use super::release_name::ReleaseKind;

pub const CODE_OBJECT_VERSIONS: RangeInclusive<u8> = 2..=NEWEST_VERSION;
/// What may follow a compiler's `-O`.
pub const OPTIMIZATION_LEVELS: [&str; 5] = ["0", "1", "2", "3", "s"];

// Ids and tables list the axes in this order, so the present ones cannot be reordered. An axis comes
// after the one that it follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, EnumDiscriminants)]
pub enum Axis {
    Rocm,
    Llvm,
    Lld,
    DeviceLibs,
    Target,
    Gpu,
    Driver,
    CodeObject,
    Optimize,
    Loader,
    Kernel,
    /// One of the user's own.
    Custom(CustomName),
}

const BUILT_IN: [Axis; AxisDiscriminants::Custom as usize] = {
    use Axis::*;
    [Rocm, Llvm, Lld, DeviceLibs, Target, Gpu, Driver, CodeObject, Optimize, Loader, Kernel]
};

struct Description {
    name: &'static str,
    title: &'static str,
    long_flag: &'static str,
    help: &'static str,
    example: &'static str,
    value_kind: AxisValueKind,
    default: AxisDefault,
    /// What stands before the value in a cell's id. Results are merged by id, so it cannot change.
    id_prefix: &'static str,
}

/// What the values on an axis are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AxisValueKind {
    Release(ReleaseKind),
    /// A target ID, such as `gfx90a:xnack-`.
    Target,
    /// Such as `6.8` or `6.18.4`.
    LinuxVersion,
    CodeObjectVersion,
    OptimizationLevel,
    /// One of a fixed list of words.
    OneOf(&'static [&'static str]),
    /// The name of a shipped kernel, or of one that the matrix defines.
    Kernel,
    /// Whatever the user chose.
    Text,
}

/// The value that a cell has if the matrix gives none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AxisDefault {
    /// There is none, so the matrix must give one.
    Required,
    /// The cell has no value on this axis.
    LeftOut,
    Fixed(&'static str),
    /// The cell's value on another axis.
    Follows(Axis),
}

impl Axis {
    fn description(self) -> Description {
        match self {
            Self::Rocm => Description {
                name: "rocm",
                title: "ROCm",
                long_flag: "rocm",
                help: "ROCm releases, such as 6.1,6.3 or 6.0..6.3",
                example: "6.3",
                value_kind: AxisValueKind::Release(ReleaseKind::Rocm),
                default: AxisDefault::Required,
                id_prefix: "rocm-",
            },
            Self::Llvm => Description {
                name: "llvm",
                title: "LLVM",
                long_flag: "llvm",
                help: "LLVM releases, such as 17,19 or 15..22",
                example: "19",
                value_kind: AxisValueKind::Release(ReleaseKind::Llvm),
                default: AxisDefault::LeftOut,
                id_prefix: "_llvm-",
            },
            Self::Lld => Description {
                name: "lld",
                title: "lld",
                long_flag: "lld",
                help: "Releases of lld [default: the cell's LLVM]",
                example: "19",
                value_kind: AxisValueKind::Release(ReleaseKind::Llvm),
                default: AxisDefault::Follows(Self::Llvm),
                id_prefix: "_lld-",
            },
            Self::DeviceLibs => Description {
                name: "device_libs",
                title: "device libraries",
                long_flag: "device-libs",
                help: "ROCm releases to take the device libraries from [default: the cell's ROCm]",
                example: "6.3",
                value_kind: AxisValueKind::Release(ReleaseKind::Rocm),
                default: AxisDefault::Follows(Self::Rocm),
                id_prefix: "_libs-",
            },
            Self::Target => Description {
                name: "target",
                title: "target",
                long_flag: "target",
                help: "Targets to compile for, such as gfx900,gfx90a:xnack- or native",
                example: "gfx90a",
                value_kind: AxisValueKind::Target,
                default: AxisDefault::Required,
                id_prefix: "_",
            },
            Self::Gpu => Description {
                name: "gpu",
                title: "GPU",
                long_flag: "gpu",
                help: "Chips to run on [default: the cell's target]",
                example: "gfx90a",
                value_kind: AxisValueKind::Target,
                default: AxisDefault::Follows(Self::Target),
                id_prefix: "_on-",
            },
            Self::Driver => Description {
                name: "driver",
                title: "Linux",
                long_flag: "driver",
                help: "Linux versions whose GPU driver to run on, such as 6.11,6.18.4 [default: any]",
                example: "6.18.4",
                value_kind: AxisValueKind::LinuxVersion,
                default: AxisDefault::LeftOut,
                id_prefix: "_linux-",
            },
            Self::CodeObject => Description {
                name: "code_object",
                title: "code object",
                long_flag: "code-object",
                help: "Code object versions: 2 to 6, or default",
                example: "5",
                value_kind: AxisValueKind::CodeObjectVersion,
                default: AxisDefault::Fixed("default"),
                id_prefix: "_v",
            },
            Self::Optimize => Description {
                name: "optimize",
                title: "optimization",
                long_flag: "optimize",
                help: "Optimization levels: 0 to 3, or s [default: the kernel's own]",
                example: "2",
                value_kind: AxisValueKind::OptimizationLevel,
                default: AxisDefault::LeftOut,
                id_prefix: "_O",
            },
            Self::Loader => Description {
                name: "loader",
                title: "loader",
                long_flag: "loader",
                help: "Calls to load with: hsa, hsa-legacy or hip",
                example: "hsa",
                value_kind: AxisValueKind::OneOf(&["hsa", "hsa-legacy", "hip"]),
                default: AxisDefault::Fixed("hsa"),
                id_prefix: "_",
            },
            Self::Kernel => Description {
                name: "kernel",
                title: "kernel",
                long_flag: "kernel",
                help: "Kernels, shipped or the matrix's own",
                example: "saxpy",
                value_kind: AxisValueKind::Kernel,
                default: AxisDefault::Required,
                id_prefix: "_",
            },
            Self::Custom(name) => Description {
                name: name.as_str(),
                title: name.as_str(),
                long_flag: "set",
                help: "",
                example: "1",
                value_kind: AxisValueKind::Text,
                default: AxisDefault::LeftOut,
                // No other part of an id is empty, so a kernel's name cannot imitate this.
                id_prefix: "__",
            },
        }
    }

    /// The axes that every cell has. [`Axis::used_by`] adds the user's own.
    pub fn built_in() -> impl DoubleEndedIterator<Item = Self> + Clone {
        BUILT_IN.into_iter()
    }

    pub fn is_custom(self) -> bool {
        matches!(self, Self::Custom(_))
    }

    /// Its position among the built-in axes, or their number if it is not one of them.
    pub(super) fn index(self) -> usize {
        AxisDiscriminants::from(self) as usize
    }

    /// As in `matrix.toml`, `results.json` and a command's template.
    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// The name in a heading or a sentence.
    pub fn title(self) -> &'static str {
        self.description().title
    }

    /// Such as `LLVM 19`. A target or a kernel needs no title.
    pub fn heading(self, name: &str) -> String {
        match self {
            Self::Target | Self::Kernel => name.to_owned(),
            _ => format!("{} {name}", self.title()),
        }
    }

    /// The flag that replaces this axis, without its dashes.
    pub fn long_flag(self) -> &'static str {
        self.description().long_flag
    }

    /// As a message names it: `--rocm`, or `--set triton`.
    pub fn flag(self) -> String {
        match self {
            Self::Custom(_) => format!("--{} {self}", self.long_flag()),
            _ => format!("--{}", self.long_flag()),
        }
    }

    /// The flag and its value that replace this axis with the list.
    pub fn flag_with(self, list: &str) -> [String; 2] {
        let value = if self.is_custom() { format!("{self}={list}") } else { list.to_owned() };
        [format!("--{}", self.long_flag()), value]
    }

    pub fn help(self) -> &'static str {
        self.description().help
    }

    /// A value to show in a message, quoted as in `matrix.toml`.
    pub fn example(self) -> String {
        format!("\"{}\"", self.description().example)
    }

    pub fn value_kind(self) -> AxisValueKind {
        self.description().value_kind
    }

    pub fn default(self) -> AxisDefault {
        self.description().default
    }

    pub(super) fn id_prefix(self) -> Cow<'static, str> {
        let prefix = self.description().id_prefix;
        if self.is_custom() { format!("{prefix}{self}-").into() } else { prefix.into() }
    }

    /// The axis whose value this one takes by default, as `lld` takes that of `llvm`.
    pub fn leader(self) -> Option<Self> {
        match self.default() {
            AxisDefault::Follows(leader) => Some(leader),
            AxisDefault::Required | AxisDefault::LeftOut | AxisDefault::Fixed(_) => None,
        }
    }

    pub fn followers(self) -> impl Iterator<Item = Self> {
        Self::built_in().filter(move |other| other.leader() == Some(self))
    }

    pub fn is_required(self) -> bool {
        self.default() == AxisDefault::Required
    }

    /// Every report is laid out by the main axes. The others appear only where a matrix varies them.
    pub fn is_main(self) -> bool {
        matches!(self, Self::Rocm | Self::Llvm | Self::Target | Self::Kernel)
    }

    /// Whether a cell may have no value here.
    pub fn can_be_left_out(self) -> bool {
        self.default() == AxisDefault::LeftOut || self.leader().is_some_and(Self::can_be_left_out)
    }

    /// Whether the values have an order, so that `bisect` can search them.
    pub fn is_ordered(self) -> bool {
        match self.value_kind() {
            AxisValueKind::Release(_)
            | AxisValueKind::LinuxVersion
            | AxisValueKind::CodeObjectVersion
            | AxisValueKind::OptimizationLevel
            | AxisValueKind::Text => true,
            AxisValueKind::Target | AxisValueKind::OneOf(_) | AxisValueKind::Kernel => false,
        }
    }

    pub fn release_kind(self) -> Option<ReleaseKind> {
        match self.value_kind() {
            AxisValueKind::Release(kind) => Some(kind),
            _ => None,
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A name that no built-in axis has is one of the user's. As in a flag, a hyphen may stand for an
/// underscore.
impl FromStr for Axis {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim().replace('-', "_");
        match Self::built_in().find(|axis| axis.name().eq_ignore_ascii_case(&name)) {
            Some(axis) => Ok(axis),
            None => CustomName::new(&name).map(Self::Custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_follows_an_earlier_one_with_the_same_values() {
        for axis in Axis::built_in() {
            let Some(leader) = axis.leader() else { continue };
            assert!(leader < axis, "{axis}");
            assert_eq!(leader.value_kind(), axis.value_kind(), "{axis}");
        }
    }

    #[test]
    fn the_built_in_axes_are_listed_in_their_order() {
        assert!(Axis::built_in().map(Axis::index).eq(0..BUILT_IN.len()));
    }

    #[test]
    fn the_flag_and_the_stored_key_are_spelled_like_the_name() {
        for axis in Axis::built_in() {
            assert_eq!(axis.long_flag(), axis.name().replace('_', "-"));
            assert_eq!(serde_json::to_value(axis).unwrap(), axis.name());
        }
    }
}

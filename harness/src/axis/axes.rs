//! A cell's value on every axis, and the id that is made from them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use itertools::Itertools;
use rocmatrix::amdgpu::messages::probe::Loader;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux::Linux;

use super::table::{Axis, AxisDefault};
use super::value::AxisValue;
use super::version;

/// A template's variable for the target without its features.
pub const PROCESSOR: &str = "processor";

/// Which cell this is: one value for each axis.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Axes {
    /// In the order of [`Axis`].
    built_in: Vec<AxisValue>,
    custom: BTreeMap<Axis, AxisValue>,
}

impl Axis {
    /// The built-in axes, and then those of the user's that any of these cells has.
    pub fn used_by<'a>(cells: impl IntoIterator<Item = &'a Axes>) -> Vec<Self> {
        let custom: BTreeSet<_> = cells.into_iter().flat_map(|cell| cell.custom.keys()).collect();
        Self::built_in().chain(custom.into_iter().copied()).collect()
    }
}

impl Axes {
    /// Gives its default to each axis for which there is no value. The error is an axis that has no
    /// default either.
    pub fn with_defaults(given: &[(Axis, AxisValue)]) -> Result<Self, Axis> {
        let mut built_in: Vec<AxisValue> = Vec::with_capacity(Axis::built_in().count());
        for axis in Axis::built_in() {
            let value = match (given.iter().rfind(|(own, _)| *own == axis), axis.default()) {
                (Some((_, value)), _) => value.clone(),
                (None, AxisDefault::Required) => return Err(axis),
                (None, AxisDefault::LeftOut) => AxisValue::left_out().clone(),
                (None, AxisDefault::Fixed(name)) => AxisValue::parse(axis, name),
                (None, AxisDefault::Follows(leader)) => built_in[leader.index()].clone(),
            };
            built_in.push(value);
        }
        let custom = given.iter().filter(|(axis, _)| axis.is_custom()).cloned().collect();
        Ok(Self { built_in, custom })
    }

    /// A cell with only its main axes given.
    #[cfg(test)]
    pub fn new(rocm: &str, llvm: Option<&str>, target: &str, kernel: &str) -> Self {
        let names = [
            (Axis::Rocm, rocm),
            (Axis::Llvm, llvm.unwrap_or("none")),
            (Axis::Target, target),
            (Axis::Kernel, kernel),
        ];
        Self::with_defaults(&names.map(|(axis, name)| (axis, AxisValue::parse(axis, name))))
            .unwrap()
    }

    /// The built-in axes, and then those of the user's that this cell has.
    pub fn all(&self) -> impl Iterator<Item = Axis> + Clone {
        Axis::built_in().chain(self.custom.keys().copied())
    }

    /// The order of tables: axis by axis, with the older version first.
    pub fn compare_names(&self, other: &Self) -> Ordering {
        let custom = self.custom.keys().merge(other.custom.keys()).copied();
        match Axis::built_in().chain(custom).find(|&axis| self.name(axis) != other.name(axis)) {
            Some(axis) => version::compare(self.name(axis), other.name(axis)),
            None => Ordering::Equal,
        }
    }

    pub fn value(&self, axis: Axis) -> &AxisValue {
        match axis {
            Axis::Custom(_) => self.custom.get(&axis).unwrap_or(AxisValue::left_out()),
            _ => &self.built_in[axis.index()],
        }
    }

    /// The name on an axis, unless the matrix left that axis out.
    pub fn get(&self, axis: Axis) -> Option<&str> {
        self.value(axis).get()
    }

    /// The name on an axis, which is `none` if the matrix left that axis out.
    pub fn name(&self, axis: Axis) -> &str {
        self.value(axis).name()
    }

    /// What the kernel is compiled for. Only results from another tool can lack a valid one.
    pub fn target(&self) -> Option<&TargetId> {
        self.value(Axis::Target).target()
    }

    /// What the kernel runs on. Only results from another tool can lack a valid one.
    pub fn gpu(&self) -> Option<&TargetId> {
        self.value(Axis::Gpu).target()
    }

    /// The Linux whose driver the cell asks for. `None` accepts any.
    pub fn linux(&self) -> Option<Linux> {
        Linux::parse(self.get(Axis::Driver)?)
    }

    /// `None` leaves the version to the compiler.
    pub fn code_object_version(&self) -> Option<u8> {
        self.value(Axis::CodeObject).code_object_version()
    }

    pub fn loader(&self) -> Loader {
        match self.name(Axis::Loader) {
            "hip" => Loader::Hip,
            "hsa-legacy" => Loader::HsaLegacy,
            _ => Loader::Hsa,
        }
    }

    /// Changes one axis alone: those that followed it keep their value.
    pub fn set(&mut self, axis: Axis, name: &str) {
        let value = AxisValue::parse(axis, name);
        if axis.is_custom() {
            self.custom.insert(axis, value);
        } else {
            self.built_in[axis.index()] = value;
        }
    }

    /// Whether the cell has a value on this axis, and not just the default.
    pub fn states(&self, axis: Axis) -> bool {
        let Some(name) = self.get(axis) else { return false };
        match axis.default() {
            AxisDefault::Required | AxisDefault::LeftOut => true,
            AxisDefault::Fixed(default) => name != default,
            AxisDefault::Follows(leader) => Some(name) != self.get(leader),
        }
    }

    /// The axes that the cell states, with its name on each.
    pub fn stated(&self) -> impl Iterator<Item = (Axis, &str)> {
        self.all().filter(|&axis| self.states(axis)).map(|axis| (axis, self.name(axis)))
    }

    /// What is stated besides the ROCm and the LLVM, which are a table's rows and columns.
    pub fn without_releases(&self) -> Vec<(Axis, &str)> {
        self.stated().filter(|(axis, _)| ![Axis::Rocm, Axis::Llvm].contains(axis)).collect()
    }

    /// The variables of a user's template. An axis that the matrix left out is `none`.
    pub fn variables(&self) -> BTreeMap<&'static str, String> {
        let named = |axis: Axis| (axis.name(), self.name(axis).to_owned());
        let processor = self.target().map(|target| (PROCESSOR, target.processor.clone()));
        self.all().map(named).chain(processor).collect()
    }

    /// Such as `rocm-6.1_llvm-19_gfx90a_saxpy`. Results are merged by id, so this cannot change.
    pub fn id(&self) -> String {
        let mut id = String::new();
        for (axis, name) in self.stated() {
            id += &axis.id_prefix();
            escape(name, &mut id);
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
    fn the_users_axes_end_the_id_in_the_order_of_their_names() {
        let mut axes = Axes::new("6.1", None, "gfx90a", "add");
        axes.set("triton".parse().unwrap(), "3.9.0");
        axes.set("num-warps".parse().unwrap(), "a_b");
        axes.set(Axis::Optimize, "0");
        assert_eq!(axes.id(), "rocm-6.1_gfx90a_O0_add__num_warps-a~5fb__triton-3.9.0");
    }

    #[test]
    fn a_name_cannot_leave_a_folder_or_imitate_another_axis() {
        let id = |kernel| Axes::new("6.1", None, "gfx900", kernel).id();
        assert_eq!(id("../é"), "rocm-6.1_gfx900_..~2f~c3~a9");
        assert_eq!(id("hip_saxpy"), "rocm-6.1_gfx900_hip~5fsaxpy");
    }
}

//! A cell's value on every axis, and the id that is made from them.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use itertools::Itertools;
use rocmatrix::amdgpu::messages::probe::Loader;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux::Linux;

use super::table::{Axis, AxisDefault};
use super::value::{AxisValue, LEFT_OUT};

/// A template's variable for the target without its features.
pub const PROCESSOR: &str = "processor";

/// Which cell this is: one value for each axis, in the order of [`Axis`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Axes(Vec<AxisValue>);

impl Axes {
    /// Gives its default to each axis for which `given` has no value. The error is an axis that has
    /// no default either.
    pub fn with_defaults(mut given: impl FnMut(Axis) -> Option<AxisValue>) -> Result<Self, Axis> {
        let mut values: Vec<AxisValue> = Vec::with_capacity(Axis::all().count());
        for axis in Axis::all() {
            let value = match (given(axis), axis.default()) {
                (Some(value), _) => value,
                (None, AxisDefault::Required) => return Err(axis),
                (None, AxisDefault::LeftOut) => AxisValue::parse(axis, LEFT_OUT),
                (None, AxisDefault::Fixed(name)) => AxisValue::parse(axis, name),
                (None, AxisDefault::Follows(leader)) => values[leader as usize].clone(),
            };
            values.push(value);
        }
        Ok(Self(values))
    }

    /// A cell with only its main axes given.
    #[cfg(test)]
    pub fn new(rocm: &str, llvm: Option<&str>, target: &str, kernel: &str) -> Self {
        let name = |axis| match axis {
            Axis::Rocm => Some(rocm),
            Axis::Llvm => llvm,
            Axis::Target => Some(target),
            Axis::Kernel => Some(kernel),
            _ => None,
        };
        Self::with_defaults(|axis| Some(AxisValue::parse(axis, name(axis)?))).unwrap()
    }

    pub fn value(&self, axis: Axis) -> &AxisValue {
        &self.0[axis as usize]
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
        self.0[axis as usize] = AxisValue::parse(axis, name);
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
        Axis::all().filter(|&axis| self.states(axis)).map(|axis| (axis, self.name(axis)))
    }

    /// What is stated besides the ROCm and the LLVM, which are a table's rows and columns.
    pub fn without_releases(&self) -> Vec<(Axis, &str)> {
        self.stated().filter(|(axis, _)| ![Axis::Rocm, Axis::Llvm].contains(axis)).collect()
    }

    /// The variables of a user's template. An axis that the matrix left out is `none`.
    pub fn variables(&self) -> BTreeMap<&'static str, String> {
        let named = |axis: Axis| (axis.name(), self.name(axis).to_owned());
        let processor = self.target().map(|target| (PROCESSOR, target.processor.clone()));
        Axis::all().map(named).chain(processor).collect()
    }

    /// Such as `rocm-6.1_llvm-19_gfx90a_saxpy`. Results are merged by id, so this cannot change.
    pub fn id(&self) -> String {
        let mut id = String::new();
        for (axis, name) in self.stated() {
            id += axis.id_prefix();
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
    fn a_name_cannot_leave_a_folder_or_imitate_another_axis() {
        let id = |kernel| Axes::new("6.1", None, "gfx900", kernel).id();
        assert_eq!(id("../é"), "rocm-6.1_gfx900_..~2f~c3~a9");
        assert_eq!(id("hip_saxpy"), "rocm-6.1_gfx900_hip~5fsaxpy");
    }
}

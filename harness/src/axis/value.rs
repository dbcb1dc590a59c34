//! One value on an axis: its name, and what that name means.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use rocmatrix::amdgpu::target::TargetId;

use super::release_name::ReleaseName;
use super::table::{Axis, AxisValueKind};

/// What tables and flags call the value of an axis that the matrix left out.
pub const LEFT_OUT: &str = "none";

/// A name that has been parsed. The cells of a plan share their values, so a clone is cheap.
#[derive(Debug, Clone)]
pub struct AxisValue(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    name: String,
    meaning: Meaning,
}

#[derive(Debug)]
enum Meaning {
    LeftOut,
    /// A release of ROCm, LLVM or Linux that is named by its number.
    Release(ReleaseName),
    Target(TargetId),
    CodeObjectVersion(u8),
    /// The name stands only for itself, like a kernel's or a release of the user's own.
    Word,
}

impl AxisValue {
    /// Any name is accepted, because results from other tools must open. The names in a matrix are
    /// checked before they get here.
    pub fn parse(axis: Axis, name: impl Into<String>) -> Self {
        let name: String = name.into();
        let meaning = match axis.value_kind() {
            // On the user's own axis, `none` is a value like any other.
            AxisValueKind::Text => None,
            _ if name == LEFT_OUT && axis.can_be_left_out() => Some(Meaning::LeftOut),
            AxisValueKind::Release(_) | AxisValueKind::LinuxVersion => {
                ReleaseName::parse(&name).map(Meaning::Release)
            }
            AxisValueKind::Target => name.parse().ok().map(Meaning::Target),
            AxisValueKind::CodeObjectVersion => name.parse().ok().map(Meaning::CodeObjectVersion),
            AxisValueKind::OptimizationLevel | AxisValueKind::OneOf(_) | AxisValueKind::Kernel => {
                None
            }
        };
        Self(Arc::new(Parsed { name, meaning: meaning.unwrap_or(Meaning::Word) }))
    }

    /// What a cell has on an axis that its matrix left out.
    pub fn left_out() -> &'static Self {
        static VALUE: LazyLock<AxisValue> = LazyLock::new(|| {
            AxisValue(Arc::new(Parsed { name: LEFT_OUT.into(), meaning: Meaning::LeftOut }))
        });
        &VALUE
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name, unless the axis was left out.
    pub fn get(&self) -> Option<&str> {
        match self.0.meaning {
            Meaning::LeftOut => None,
            _ => Some(self.name()),
        }
    }

    /// `None` for a release that has a name of the user's own, and so no number.
    pub fn release(&self) -> Option<&ReleaseName> {
        match &self.0.meaning {
            Meaning::Release(release) => Some(release),
            _ => None,
        }
    }

    pub fn target(&self) -> Option<&TargetId> {
        match &self.0.meaning {
            Meaning::Target(target) => Some(target),
            _ => None,
        }
    }

    pub fn code_object_version(&self) -> Option<u8> {
        match self.0.meaning {
            Meaning::CodeObjectVersion(version) => Some(version),
            _ => None,
        }
    }

    /// Whether a rule or a flag that names this value also means the other one. `6.3` covers
    /// `6.3.3@debian`, and `gfx90a` covers `gfx90a:xnack+`.
    pub fn covers(&self, other: &Self) -> bool {
        match (&self.0.meaning, &other.0.meaning) {
            (Meaning::Release(wanted), Meaning::Release(found)) => wanted.covers(found),
            (Meaning::Target(wanted), Meaning::Target(found)) => has_all_of(found, wanted),
            _ => self == other,
        }
    }
}

/// Whether `found` is the same processor, and states each feature that `wanted` states.
fn has_all_of(found: &TargetId, wanted: &TargetId) -> bool {
    found.processor == wanted.processor
        && (wanted.sramecc.is_none() || wanted.sramecc == found.sramecc)
        && (wanted.xnack.is_none() || wanted.xnack == found.xnack)
        && (wanted.wave_size.is_none() || wanted.wave_size == found.wave_size)
}

impl PartialEq for AxisValue {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for AxisValue {}

impl Hash for AxisValue {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.get().hash(hasher);
    }
}

/// By bytes, because a plan's digest depends on this order. Tables use `version::compare`.
impl Ord for AxisValue {
    fn cmp(&self, other: &Self) -> Ordering {
        self.get().cmp(&other.get())
    }
}

impl PartialOrd for AxisValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_covers_what_it_leaves_open() {
        for (axis, wanted, found, expected) in [
            (Axis::Rocm, "6.3", "6.3.3@debian", true),
            (Axis::Rocm, "6.3.0", "6.3", true),
            (Axis::Rocm, "6.1@debian", "6.1.2@debian", true),
            (Axis::Rocm, "6.1@debian", "6.1", false),
            (Axis::Rocm, "6.1", "6.10", false),
            (Axis::Llvm, "trunk", "trunk.old", false),
            (Axis::Llvm, "none", "none", true),
            (Axis::Gpu, "gfx90a:xnack-", "gfx90a:sramecc+:xnack-", true),
            (Axis::Gpu, "gfx90a:xnack-", "gfx90a", false),
            (Axis::Gpu, "gfx9-generic", "gfx900", false),
            (Axis::Kernel, "1", "1.2", false),
        ] {
            let covers = AxisValue::parse(axis, wanted).covers(&AxisValue::parse(axis, found));
            assert_eq!(covers, expected, "{wanted} and {found}");
        }
    }
}

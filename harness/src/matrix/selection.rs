//! The flags that choose a matrix and replace its axes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::grid::Grid;
use super::names::{self, Vocabulary};
use crate::axis::version;
use crate::results::{Axes, Axis};
use crate::util::exit::bad_input;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// The matrix to read [default: ./matrix.toml, or the built-in one]
    #[arg(long, value_name = "FILE", help_heading = "Matrix")]
    pub matrix: Option<PathBuf>,
    /// Use [profile.NAME] over [matrix]
    #[arg(long, value_name = "NAME", help_heading = "Matrix")]
    pub profile: Option<String>,
    #[command(flatten)]
    pub axes: AxisFlags,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct AxisFlags {
    /// ROCm releases, such as 6.1,6.3 or 6.0..6.3
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    rocm: Vec<String>,
    /// LLVM releases, such as 17,19 or 15..22
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    llvm: Vec<String>,
    /// Releases of lld [default: the cell's LLVM]
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    lld: Vec<String>,
    /// ROCm releases to take the device libraries from [default: the cell's ROCm]
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    device_libs: Vec<String>,
    /// Targets to compile for, such as gfx900,gfx90a:xnack- or native
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    target: Vec<String>,
    /// Chips to run on [default: the cell's target]
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    gpu: Vec<String>,
    /// Code object versions: 2 to 6, or default
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    code_object: Vec<String>,
    /// Calls to load with: hsa, hsa-legacy or hip
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    loader: Vec<String>,
    /// Kernels, shipped or the matrix's own
    #[arg(long, value_name = "LIST", help_heading = "Axes")]
    kernel: Vec<String>,
}

impl AxisFlags {
    /// The flags that choose exactly this cell.
    pub fn of_cell(axes: &Axes) -> Self {
        let mut flags = Self::default();
        for axis in Axis::ALL {
            flags.set(axis, vec![axes.name(axis).to_owned()]);
        }
        flags
    }

    pub fn set(&mut self, axis: Axis, values: Vec<String>) {
        let Self { rocm, llvm, lld, device_libs, target, gpu, code_object, loader, kernel } = self;
        *[rocm, llvm, lld, device_libs, target, gpu, code_object, loader, kernel][axis as usize] =
            values;
    }

    /// Reads the flags as a rule would be read. With no matrix at hand to define it, a name
    /// matches only itself.
    pub fn matches(&self, axes: &Axes) -> bool {
        let vocabulary = Vocabulary::default();
        self.given().all(|(axis, items)| {
            let value = axes.name(axis);
            items.iter().any(|item| match vocabulary.pattern(axis, item) {
                Ok(pattern) => pattern.matches(axis, value),
                Err(_) => item.trim() == value,
            })
        })
    }

    /// The names that a flag asks for, with `A..B` written out. A range with an open end, or in
    /// bounds, asks for none. `None` if the flag was not given.
    pub fn names(&self, axis: Axis) -> Result<Option<Vec<String>>> {
        let vocabulary = Vocabulary::default();
        let is_open =
            |item: &str| names::is_bound(item) || item.starts_with("..") || item.ends_with("..");
        let values = |item: &str| match vocabulary.values(axis, item) {
            Err(why) if names::is_range(item) => Err(flag_error(axis, &why)),
            Ok(_) if is_open(item.trim()) => Ok(Vec::new()),
            values => Ok(values.unwrap_or_else(|_| vec![item.trim().into()])),
        };
        let items = self.given().find(|given| given.0 == axis).map(|given| given.1);
        items.map(|items| items.iter().map(|item| values(item)).flatten_ok().collect()).transpose()
    }

    pub(super) fn grid(&self, vocabulary: &Vocabulary) -> Result<Grid> {
        let mut axes = BTreeMap::new();
        for (axis, items) in self.given() {
            let values = items.iter().map(|item| vocabulary.values(axis, item));
            let values = values.collect::<Result<_, _>>();
            axes.insert(axis, values.map_err(|why| flag_error(axis, &why))?);
        }
        Ok(Grid::from_items(axes))
    }

    fn given(&self) -> impl Iterator<Item = (Axis, Vec<String>)> {
        let Self { rocm, llvm, lld, device_libs, target, gpu, code_object, loader, kernel } = self;
        let flags = [rocm, llvm, lld, device_libs, target, gpu, code_object, loader, kernel];
        let given = Axis::ALL.into_iter().zip(flags).filter(|(_, lists)| !lists.is_empty());
        given.map(|(axis, lists)| (axis, lists.iter().flat_map(|list| split(list)).collect()))
    }
}

fn flag_error(axis: Axis, why: &str) -> anyhow::Error {
    bad_input(format!("{}: {why}", axis.flag()))
}

/// The comma in `>=15,<19` joins two bounds, and one at the end is only left over.
fn split(list: &str) -> Vec<String> {
    let items = list.trim_end_matches([',', ' ']).split(',').map(String::from);
    let join = |first: String, second: String| match are_one_range(&first, &second) {
        true => Ok(format!("{first},{second}")),
        false => Err((first, second)),
    };
    items.coalesce(join).collect()
}

/// `<19,>=15` is one too, but `<15,>=19` is two.
fn are_one_range(first: &str, second: &str) -> bool {
    let number = |bound: &str| bound.trim_start_matches([' ', '<', '>', '=']).to_owned();
    match [first, second].map(|item| item.trim_start().chars().next()) {
        _ if first.contains(',') => false,
        [Some('>'), Some('<')] => true,
        [Some('<'), Some('>')] => version::compare(&number(second), &number(first)).is_lt(),
        _ => false,
    }
}

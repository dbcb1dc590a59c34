//! Lists of values by axis, and the cells that are their product.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::document::{Node, Table};
use super::names::{self, NATIVE, Vocabulary};
use crate::results::{Axes, Axis, DEFAULT_CODE_OBJECT, DEFAULT_LOADER, LEFT_OUT};
use crate::util::exit::bad_input;

/// The axes that have no default.
pub const REQUIRED: [Axis; 3] = [Axis::Rocm, Axis::Target, Axis::Kernel];

/// Each of these takes the value of the second, unless it has values of its own.
const FOLLOWERS: [(Axis, Axis); 3] =
    [(Axis::Lld, Axis::Llvm), (Axis::DeviceLibs, Axis::Rocm), (Axis::Gpu, Axis::Target)];

/// An axis is either absent or has at least one value, and no value twice.
#[derive(Debug, Clone, Default)]
pub struct Grid(pub BTreeMap<Axis, Vec<String>>);

/// The keys of a table that names axes, with the others that it takes.
pub fn keys_and(others: &[&str]) -> Vec<String> {
    let axes = Axis::ALL.iter().map(Axis::to_string);
    axes.chain(others.iter().map(|&key| key.to_owned())).collect()
}

/// Reads every item of every axis that the table names.
pub fn read_axes<T>(
    table: &Table,
    read: impl Fn(Axis, &str) -> Result<T, String>,
) -> Result<BTreeMap<Axis, Vec<T>>> {
    let items = |axis: Axis, node: Node| {
        if node.items().is_empty() {
            let example = names::example(axis);
            return Err(node.error(format!("`{axis}` is empty; give it a value such as {example}")));
        }
        node.each(|item| read(axis, item.text()?).map_err(|message| item.error(message)))
    };
    let named = Axis::ALL.into_iter().filter_map(|axis| Some((axis, table.get(axis.name())?)));
    named.map(|(axis, node)| Ok((axis, items(axis, node)?))).collect()
}

impl Grid {
    pub fn read(table: &Table, vocabulary: &Vocabulary) -> Result<Self> {
        Ok(Self::from_items(read_axes(table, |axis, text| vocabulary.values(axis, text))?))
    }

    /// Each item stands for one value or, as a range does, for several.
    pub fn from_items(items: BTreeMap<Axis, Vec<Vec<String>>>) -> Self {
        let values = |items: Vec<Vec<String>>| items.into_iter().flatten().unique().collect();
        Self(items.into_iter().map(|(axis, items)| (axis, values(items))).collect())
    }

    /// This grid, with the axes of the other in place of its own.
    pub fn with(&self, other: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(other.0.clone()).collect())
    }

    /// An `[[include]]`, with this grid's values on the main axes that it does not name.
    pub fn completing(&self, include: &Self) -> Self {
        let mut main = self.clone();
        main.0.retain(|axis, _| REQUIRED.contains(axis) || *axis == Axis::Llvm);
        main.with(include)
    }

    pub fn with_native(mut self, native: &impl Fn() -> Vec<String>) -> Result<Self> {
        for (&axis, values) in &mut self.0 {
            let position = values.iter().position(|value| value == NATIVE);
            let Some(position) = position.filter(|_| is_chip(axis)) else { continue };
            values.splice(position..=position, native());
            *values = values.drain(..).unique().collect();
            if values.is_empty() {
                return Err(bad_input(format!(
                    "`{axis}` is `native`, but this machine shows no AMD GPU; name a chip, as in \
                     `{} gfx90a`, or ask `rocmatrix doctor` why",
                    axis.flag()
                )));
            }
        }
        Ok(self)
    }

    pub fn cell_count(&self) -> usize {
        self.0.values().map(Vec::len).fold(1, usize::saturating_mul)
    }

    /// The last axis varies fastest, so a release's cells are together. Every axis of
    /// [`REQUIRED`] must be there.
    pub fn cells(&self) -> impl Iterator<Item = Axes> {
        let mut lists: [&[String]; Axis::ALL.len()] = Default::default();
        for (&axis, values) in &self.0 {
            lists[axis as usize] = values;
        }
        (0..self.cell_count()).map(move |mut index| {
            let mut values = [None; Axis::ALL.len()];
            for (value, list) in values.iter_mut().zip(lists).rev() {
                *value = index.checked_rem(list.len()).map(|position| list[position].as_str());
                index /= list.len().max(1);
            }
            for (follower, leader) in FOLLOWERS {
                values[follower as usize] = values[follower as usize].or(values[leader as usize]);
            }
            cell(values)
        })
    }

    /// Whether some cell could have only values that `accept` accepts, without listing the cells.
    /// What a flag or the machine has yet to supply could be anything.
    pub fn could_hold(&self, accept: impl Fn(Axis, &str) -> bool) -> bool {
        let following = |&&(follower, _): &&(Axis, Axis)| !self.0.contains_key(&follower);
        let fits = |axis: Axis, value: &str| {
            let mut followers = FOLLOWERS.iter().filter(following).filter(|pair| pair.1 == axis);
            (is_chip(axis) && value == NATIVE)
                || (accept(axis, value) && followers.all(|pair| accept(pair.0, value)))
        };
        Axis::ALL.into_iter().all(|axis| match (self.0.get(&axis), default(axis)) {
            (Some(values), _) => values.iter().any(|value| fits(axis, value)),
            (None, Some(default)) => fits(axis, default),
            (None, None) => true,
        })
    }

    /// The values that cells have on this axis.
    pub fn values(&self, axis: Axis) -> Vec<&str> {
        let leader = FOLLOWERS.iter().find(|pair| pair.0 == axis).map(|pair| pair.1);
        match (self.0.get(&axis), leader) {
            (Some(values), _) => values.iter().map(String::as_str).collect(),
            (None, Some(leader)) => self.values(leader),
            (None, None) => default(axis).into_iter().collect(),
        }
    }
}

fn is_chip(axis: Axis) -> bool {
    matches!(axis, Axis::Target | Axis::Gpu)
}

fn default(axis: Axis) -> Option<&'static str> {
    match axis {
        Axis::Llvm => Some(LEFT_OUT),
        Axis::CodeObject => Some(DEFAULT_CODE_OBJECT),
        Axis::Loader => Some(DEFAULT_LOADER),
        _ => None,
    }
}

fn cell(values: [Option<&str>; Axis::ALL.len()]) -> Axes {
    let value = |axis: Axis| values[axis as usize].or(default(axis)).unwrap_or_default().to_owned();
    let optional =
        |axis: Axis| values[axis as usize].filter(|&it| it != LEFT_OUT).map(String::from);
    Axes {
        rocm: value(Axis::Rocm),
        llvm: optional(Axis::Llvm),
        lld: optional(Axis::Lld),
        device_libs: value(Axis::DeviceLibs),
        target: value(Axis::Target),
        gpu: value(Axis::Gpu),
        code_object: value(Axis::CodeObject),
        loader: value(Axis::Loader),
        kernel: value(Axis::Kernel),
    }
}

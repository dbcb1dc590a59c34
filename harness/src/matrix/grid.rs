//! Lists of values by axis, and the cells that are their product.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::pattern::{self, DefinedNames};
use crate::axis::{Axes, Axis, AxisDefault, AxisValue, CUSTOM_AXES_KEY};
use crate::util::document::{Table, TomlEntry};
use crate::util::exit::bad_input;

/// An axis is either absent or has at least one value, and no value twice.
#[derive(Debug, Clone, Default)]
pub struct Grid(pub BTreeMap<Axis, Vec<AxisValue>>);

/// The keys of a table that names axes, with the others that it takes.
pub fn keys_and(names: &DefinedNames, others: &[&'static str]) -> Vec<&'static str> {
    let axes = Axis::built_in().chain(names.custom.axes()).map(Axis::name);
    axes.chain([CUSTOM_AXES_KEY]).chain(others.iter().copied()).collect()
}

/// Reads every item of every axis that the table names. One of the user's may stand beside the
/// others, or in `axes`.
pub fn read_axes<T>(
    table: &Table,
    names: &DefinedNames,
    read: impl Fn(Axis, &str) -> Result<T, String>,
) -> Result<BTreeMap<Axis, Vec<T>>> {
    let custom = table.read(CUSTOM_AXES_KEY, |node| node.table(&names.custom.names()))?;
    let mut axes = BTreeMap::new();
    for axis in Axis::built_in().chain(names.custom.axes()) {
        let nested = custom.as_ref().and_then(|custom| custom.get(axis.name()));
        let node = match (table.get(axis.name()), nested) {
            (Some(_), Some(second)) => return Err(second.key_error("this axis is given twice")),
            (Some(node), None) | (None, Some(node)) => node,
            (None, None) => continue,
        };
        if node.items().is_empty() {
            let example = axis.example();
            return Err(node.error(format!("`{axis}` is empty; give it a value such as {example}")));
        }
        let read_item = |item: TomlEntry| {
            let text = if axis.is_custom() { item.value_as_text()? } else { item.text()? };
            read(axis, text).map_err(|why| item.error(why))
        };
        axes.insert(axis, node.each(read_item)?);
    }
    Ok(axes)
}

impl Grid {
    pub fn read(table: &Table, names: &DefinedNames) -> Result<Self> {
        Ok(Self::from_items(read_axes(table, names, |axis, text| names.values(axis, text))?))
    }

    /// Each item stands for one value or, as a range does, for several.
    pub fn from_items(items: BTreeMap<Axis, Vec<Vec<AxisValue>>>) -> Self {
        let values = |items: Vec<Vec<AxisValue>>| items.into_iter().flatten().unique().collect();
        Self(items.into_iter().map(|(axis, items)| (axis, values(items))).collect())
    }

    /// This grid, with the axes of the other in place of its own.
    pub fn with(&self, other: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(other.0.clone()).collect())
    }

    /// An `[[include]]`, with this grid's values on the main axes and the user's, where it has none.
    pub fn completing(&self, include: &Self) -> Self {
        let mut main = self.clone();
        main.0.retain(|axis, _| axis.is_main() || axis.is_custom());
        main.with(include)
    }

    /// Replaces `native` with the processors that `native_gpus` lists.
    pub fn with_native(mut self, native_gpus: &impl Fn() -> Vec<String>) -> Result<Self> {
        for (&axis, values) in &mut self.0 {
            let Some(position) = values.iter().position(|it| pattern::is_native(axis, it)) else {
                continue;
            };
            let gpus = native_gpus().into_iter().map(|name| AxisValue::parse(axis, name));
            values.splice(position..=position, gpus);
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

    /// The first axis that has neither a value nor a default.
    pub fn missing_axis(&self) -> Option<Axis> {
        Axis::built_in().find(|axis| axis.is_required() && !self.0.contains_key(axis))
    }

    pub fn cell_count(&self) -> usize {
        self.0.values().map(Vec::len).fold(1, usize::saturating_mul)
    }

    /// The last axis varies fastest, so a release's cells are together. No axis may be missing.
    pub fn cells(&self) -> impl Iterator<Item = Axes> {
        let lists =
            self.0.iter().map(|(&axis, values)| values.iter().map(move |it| (axis, it.clone())));
        lists.multi_cartesian_product().map(|chosen| {
            Axes::with_defaults(&chosen).expect("a grid with a missing axis is refused")
        })
    }

    /// Whether the cell has one of this grid's values on each axis that the grid names.
    pub fn contains(&self, axes: &Axes) -> bool {
        self.0.iter().all(|(&axis, values)| values.contains(axes.value(axis)))
    }

    /// Whether some cell could have only values that `accept` accepts, without listing the cells.
    /// `axes` must include each axis of the user's that `accept` cares about. What a flag or the
    /// machine has yet to supply could be anything.
    pub fn could_hold(&self, axes: &[Axis], accept: impl Fn(Axis, &AxisValue) -> bool) -> bool {
        let fits = |axis: Axis, value: &AxisValue| {
            let mut followers = axis.followers().filter(|it| !self.0.contains_key(it));
            pattern::is_native(axis, value)
                || (accept(axis, value) && followers.all(|follower| accept(follower, value)))
        };
        Axis::built_in().chain(axes.iter().copied()).all(|axis| {
            let values = self.own_values(axis);
            values.is_empty() || values.iter().any(|value| fits(axis, value))
        })
    }

    /// The values that cells have on this axis.
    pub fn values(&self, axis: Axis) -> Vec<AxisValue> {
        match axis.leader() {
            Some(leader) if !self.0.contains_key(&axis) => self.values(leader),
            _ => self.own_values(axis),
        }
    }

    /// Empty for an axis that follows another, or that is missing.
    fn own_values(&self, axis: Axis) -> Vec<AxisValue> {
        match (self.0.get(&axis), axis.default()) {
            (Some(values), _) => values.clone(),
            (None, AxisDefault::LeftOut) => vec![AxisValue::left_out().clone()],
            (None, AxisDefault::Fixed(name)) => vec![AxisValue::parse(axis, name)],
            (None, AxisDefault::Required | AxisDefault::Follows(_)) => Vec::new(),
        }
    }

    pub fn names(&self) -> BTreeMap<Axis, Vec<String>> {
        let names = |values: &[AxisValue]| values.iter().map(|it| it.name().to_owned()).collect();
        self.0.iter().map(|(&axis, values)| (axis, names(values))).collect()
    }
}

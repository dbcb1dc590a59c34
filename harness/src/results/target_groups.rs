//! Groups cells by their target and their optional axes. `recommend` gives advice for each group,
//! because a user chooses these before choosing releases.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::format::Cell;
use super::merged_cell::{self, CellResults};
use crate::axis::{Axes, Axis};

/// A target, and a name on each optional axis that the results vary.
pub type TargetVariant = BTreeMap<Axis, String>;

pub struct TargetGroup<'a> {
    pub variant: TargetVariant,
    pub cells: Vec<&'a Cell>,
    /// Whether the group only samples the matrix. Either `[[include]]`s added all its cells, or it
    /// has fewer cells than the same target has with every optional axis at its default.
    pub is_spot_check: bool,
}

impl TargetGroup<'_> {
    fn empty(variant: TargetVariant) -> Self {
        Self { variant, cells: Vec::new(), is_spot_check: false }
    }
}

/// The groups in the order of `targets`. A target without cells gets an empty group.
pub fn group<'a>(all: &[CellResults<'a>], targets: &[String]) -> Vec<TargetGroup<'a>> {
    let grouping = GroupingAxes::of(all);
    let has_grid = !all.iter().all(is_included);
    let by_target = all.iter().into_group_map_by(|member| member.cell.axes.name(Axis::Target));
    let mut groups = Vec::new();
    for target in targets {
        let Some(of_target) = by_target.get(target.as_str()) else {
            groups.push(TargetGroup::empty([(Axis::Target, target.clone())].into()));
            continue;
        };
        let mut by_variant: BTreeMap<TargetVariant, Vec<&CellResults>> = BTreeMap::new();
        for &member in of_target {
            by_variant.entry(grouping.variant_of(&member.cell.axes)).or_default().push(member);
        }
        let with_defaults =
            by_variant.values().find(|members| members.iter().copied().all(has_only_main_axes));
        let full_size = with_defaults.map_or(0, Vec::len);
        for (variant, members) in by_variant {
            let is_spot_check =
                members.len() < full_size || (has_grid && members.iter().copied().all(is_included));
            let cells = members.into_iter().flat_map(CellResults::results).collect();
            groups.push(TargetGroup { variant, cells, is_spot_check });
        }
    }
    groups
}

/// An empty group for each target and each name on an optional axis that was asked for but not run.
pub fn untested<'a>(
    targets: &[String],
    untested_names: &BTreeMap<Axis, Vec<String>>,
) -> Vec<TargetGroup<'a>> {
    let mut groups = Vec::new();
    for (&axis, names) in untested_names.iter().filter(|(axis, _)| !axis.is_main()) {
        for (name, target) in names.iter().cartesian_product(targets) {
            let variant = [(Axis::Target, target.clone()), (axis, name.clone())].into();
            groups.push(TargetGroup::empty(variant));
        }
    }
    groups
}

/// The optional axes that the results vary.
struct GroupingAxes {
    /// These are part of every cell's variant.
    always: Vec<Axis>,
    /// These are part of a cell's variant only if the cell states them.
    if_stated: Vec<Axis>,
}

impl GroupingAxes {
    fn of(all: &[CellResults]) -> Self {
        let varied = merged_cell::axes(all)
            .into_iter()
            .filter(|axis| !axis.is_main() && merged_cell::is_stated(all, *axis));
        let (if_stated, always) = varied.partition(|axis| follows_release_in_some_cell(all, *axis));
        Self { always, if_stated }
    }

    fn variant_of(&self, axes: &Axes) -> TargetVariant {
        let stated = self.if_stated.iter().filter(|axis| axes.states(**axis));
        let named = [Axis::Target].iter().chain(&self.always).chain(stated);
        named.map(|&axis| (axis, axes.name(axis).to_owned())).collect()
    }
}

/// Whether some cell has an lld or device libraries that no cell asked for by name. Such cells only
/// took those of their own LLVM or ROCm, so they belong in one group.
fn follows_release_in_some_cell(all: &[CellResults], axis: Axis) -> bool {
    let cells = || all.iter().map(|member| &member.cell.axes);
    let asked_for: HashSet<_> =
        cells().filter(|axes| axes.states(axis)).map(|axes| axes.name(axis)).collect();
    axis.leader().is_some_and(|leader| leader.release_kind().is_some())
        && cells().any(|axes| !asked_for.contains(axes.name(axis)))
}

fn is_included(member: &CellResults) -> bool {
    member.cell.details.included
}

fn has_only_main_axes(member: &CellResults) -> bool {
    member.cell.axes.stated().all(|(axis, _)| axis.is_main())
}

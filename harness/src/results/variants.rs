//! Grouping cells by what a user chooses before any release: the target, and the optional axes.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::format::Cell;
use super::standing::{self, Standing};
use crate::axis::{Axes, Axis};

pub type Variant = BTreeMap<Axis, String>;

pub struct Group<'a> {
    pub variant: Variant,
    pub cells: Vec<&'a Cell>,
    /// Whether `[[include]]`s made it, or it has fewer cells than its target has with every default.
    pub is_spot_check: bool,
}

/// In the order of `targets`. A target without cells gets an empty group.
pub fn of<'a>(all: &[Standing<'a>], targets: &[String]) -> Vec<Group<'a>> {
    let varied = Axis::all().filter(|axis| !axis.is_main() && standing::is_stated(all, *axis));
    let (follows_in_some, throughout): (Vec<_>, Vec<_>) =
        varied.partition(|axis| follows_a_release(all, *axis));
    let variant_of = |axes: &Axes| -> Variant {
        let own = follows_in_some.iter().filter(|axis| axes.states(**axis));
        let named = [Axis::Target].iter().chain(&throughout).chain(own);
        named.map(|&axis| (axis, axes.name(axis).to_owned())).collect()
    };
    let are_included = |members: &[&Standing]| members.iter().all(|one| one.cell.details.included);
    let has_grid = !are_included(&all.iter().collect_vec());
    let by_target = all.iter().into_group_map_by(|standing| standing.cell.axes.name(Axis::Target));
    let groups_of = |target: &String| {
        let Some(own) = by_target.get(target.as_str()) else {
            let variant = [(Axis::Target, target.clone())].into();
            return vec![Group { variant, cells: Vec::new(), is_spot_check: false }];
        };
        let groups = own.iter().copied().into_group_map_by(|one| variant_of(&one.cell.axes));
        let plain = groups.values().find(|members| members.iter().all(|one| is_plain(one.cell)));
        let plain_size = plain.map_or(0, Vec::len);
        let groups = groups.into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        groups
            .map(|(variant, members)| Group {
                variant,
                is_spot_check: members.len() < plain_size || has_grid && are_included(&members),
                cells: members.into_iter().flat_map(Standing::results).collect(),
            })
            .collect()
    };
    targets.iter().flat_map(groups_of).collect()
}

/// An empty group for each target, with each name on an optional axis that no cell has.
pub fn untested<'a>(targets: &[String], names: &BTreeMap<Axis, Vec<String>>) -> Vec<Group<'a>> {
    let optional = names.iter().filter(|(axis, _)| !axis.is_main());
    let named = optional.flat_map(|(axis, names)| names.iter().map(|name| (*axis, name.clone())));
    let group = |(named, target): (_, &String)| Group {
        variant: [(Axis::Target, target.clone()), named].into(),
        cells: Vec::new(),
        is_spot_check: false,
    };
    named.cartesian_product(targets).map(group).collect()
}

/// Whether some cell has an lld or device libraries that no cell asked for by name. Such cells
/// merely took those of their own release, and belong together.
fn follows_a_release(all: &[Standing], axis: Axis) -> bool {
    let cells = || all.iter().map(|standing| &standing.cell.axes);
    let asked_for: HashSet<_> =
        cells().filter(|axes| axes.states(axis)).map(|axes| axes.name(axis)).collect();
    axis.leader().is_some_and(|leader| leader.release_kind().is_some())
        && cells().any(|axes| !asked_for.contains(axes.name(axis)))
}

fn is_plain(cell: &Cell) -> bool {
    cell.axes.stated().all(|(axis, _)| axis.is_main())
}

//! A bisection along one axis.

use std::cmp::Ordering;

use anyhow::Result;
use itertools::Itertools;

use super::BisectRequest;
use super::bisection::{Bisection, SearchSpace};
use super::cell::VariedCell;
use super::result::{BisectResult, Blame, Transition};
use super::search::{self, BisectSide, Boundary};
use super::trial::Trial;
use super::trial_log::{SearchRange, TrialLog};
use crate::axis::version::Version;
use crate::axis::{Axis, Nightly, ReleaseKind, ReleaseName, version};
use crate::device;
use crate::matrix::{self, MatrixFlags};
use crate::release::{Part, Releases};
use crate::schedule::Session;
use crate::util::exit::bad_input;
use crate::util::progress;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchMethod {
    Bisect,
    /// Tries every value, since a cell may break, be fixed and break again.
    Scan,
}

struct AxisSearch {
    session: Session,
    cell: VariedCell,
}

impl SearchSpace for AxisSearch {
    fn name(&self) -> String {
        self.cell.axis.to_string()
    }

    fn run_trial(&self, value: &str) -> Result<Trial> {
        Trial::run(&self.session, &self.cell.at(value))
    }
}

pub fn along_axis(
    request: &BisectRequest,
    selection: &MatrixFlags,
    axis: Axis,
    method: SearchMethod,
) -> Result<BisectResult> {
    let store = &request.store;
    let (mut plan, cell, [good, bad]) =
        VariedCell::load(selection, store, axis, [&request.good, &request.bad])?;
    if good == bad {
        return Err(bad_input(format!("--good and --bad are both {axis} {good}")));
    }
    // Without the two ends the matrix may be incomplete, and then it adds no values.
    let planned = matrix::load(selection, store, device::native_targets)
        .map_or(Vec::new(), |plan| plan.cells);
    let in_matrix = planned.iter().filter_map(|cell| cell.axes.get(axis).map(String::from));
    let (mut values, is_descending) = if axis.is_custom() {
        custom_values_to_search(&good, &bad, in_matrix)
    } else {
        let values = values_to_search(axis, &good, &bad, matrix::known_values(axis), in_matrix);
        (values, is_older(&bad, &good))
    };
    let nightly = |name: &str| {
        let is_users_own = plan.releases.definitions.rocm.contains_key(name);
        Nightly::parse(name)
            .filter(|_| axis.release_kind() == Some(ReleaseKind::Rocm) && !is_users_own)
    };
    let nightly_ends = nightly(&good).zip(nightly(&bad));

    let range = SearchRange::Axis { axis, good: &good, bad: &bad };
    let log = TrialLog::open(request, &mut plan, &cell.at(&bad), &range)?;
    let session = Session::open(plan, store.clone(), &request.options, log.dir())?;
    let space = AxisSearch { session, cell };
    let mut bisection = Bisection::begin(&space, log, [&good, &bad], request)?;
    if bisection.result.problem.is_some() {
        return bisection.finish(Vec::new());
    }

    if let Some((first, last)) = nightly_ends {
        let nights = published_nights(&first, &last, &space.session.context.releases);
        values = [vec![good.clone()], nights, vec![bad.clone()]].concat();
    }

    let test = |position: usize| bisection.test(&values[position]);
    let boundaries = match method {
        SearchMethod::Bisect => vec![search::bisect(values.len(), test)?],
        SearchMethod::Scan => search::scan(values.len(), test)?,
    };
    let transitions = boundaries
        .into_iter()
        .map(|boundary| transition_at(boundary, &values, is_descending))
        .collect_vec();
    bisection.result.blame = space.blame(&mut bisection, &transitions[0])?;
    bisection.finish(transitions)
}

/// The values from the good end to the bad one, in that order. If both ends name the same packager,
/// so does every value. An end without a number, such as `trunk`, counts as the newest.
fn values_to_search(
    axis: Axis,
    good: &str,
    bad: &str,
    known: Vec<String>,
    in_matrix: impl Iterator<Item = String>,
) -> Vec<String> {
    let ends = [good, bad].map(ReleaseName::parse);
    let packager = match &ends {
        [Some(first), Some(last)] if first.packager == last.packager => first.packager.as_deref(),
        _ => None,
    };
    let known = known.into_iter().map(|name| match packager {
        Some(packager) => format!("{name}@{packager}"),
        None => name,
    });
    let direction = version::compare(good, bad);
    let lies_between = |name: &String| {
        let Some(release) = ReleaseName::parse(name) else { return false };
        // ROCm 6.3 means the newest 6.3.x, which may be on either side of 6.3.1. Linux 6.12 is the
        // first of its series.
        let overlaps = |end: &ReleaseName| {
            axis.release_kind().is_some()
                && (end.number.covers(&release.number) || release.number.covers(&end.number))
        };
        !ends.iter().flatten().any(overlaps)
            && release.is_from(packager)
            && version::compare(good, name) == direction
            && version::compare(name, bad) == direction
    };
    let mut inner = known.chain(in_matrix).filter(lies_between).unique().collect_vec();
    inner.sort_by(|a, b| version::compare(a, b));
    if direction == Ordering::Greater {
        inner.reverse();
    }
    [vec![good.to_owned()], inner, vec![bad.to_owned()]].concat()
}

/// The values of the user's axis from the good end to the bad one, and whether that is backwards.
/// Version numbers are sorted. Other values, such as commits, keep the order of the matrix.
fn custom_values_to_search(
    good: &str,
    bad: &str,
    in_matrix: impl Iterator<Item = String>,
) -> (Vec<String>, bool) {
    let mut values = in_matrix.chain([bad.to_owned()]).unique().collect_vec();
    if !values.iter().any(|value| value == good) {
        values.insert(0, good.to_owned());
    }
    if values.iter().all(|value| value.parse::<Version>().is_ok()) {
        values.sort_by(|a, b| version::compare(a, b));
    }
    let is_end = |value: &String| value == good || value == bad;
    let (first, last) = values.iter().positions(is_end).collect_tuple().expect("the ends differ");
    let mut values = values[first..=last].to_vec();
    let is_descending = values[0] == bad;
    if is_descending {
        values.reverse();
    }
    (values, is_descending)
}

/// The nights between the two, from the good one to the bad one, on which AMD published a build.
fn published_nights(good: &Nightly, bad: &Nightly, releases: &Releases) -> Vec<String> {
    let nights = Nightly::each_night(good.date.min(bad.date), good.date.max(bad.date));
    let between = nights.filter(|night| ![good.date, bad.date].contains(&night.date));
    let (missing, mut published): (Vec<_>, Vec<_>) = between
        .map(|night| night.to_string())
        .partition(|name| releases.is_unpublished(&Part::Runtime.of(name)));
    if !missing.is_empty() {
        progress::note(format_args!(
            "Passing over what was never published: {}",
            missing.join(", ")
        ));
    }
    if bad.date < good.date {
        published.reverse();
    }
    published
}

fn is_older(name: &str, other: &str) -> bool {
    match Nightly::parse(name).zip(Nightly::parse(other)) {
        Some((nightly, other)) => nightly.date < other.date,
        None => version::compare(name, other).is_lt(),
    }
}

/// `is_descending` says that `values` has the newest first.
fn transition_at(boundary: Boundary, values: &[String], is_descending: bool) -> Transition {
    let good = values[boundary.good].clone();
    let bad = values[boundary.bad].clone();
    let is_fix = (boundary.bad < boundary.good) != is_descending;
    Transition { good, bad, untested: values[boundary.between()].to_vec(), is_fix }
}

/// A component of a release that can be blamed for a failure.
#[derive(Clone, Copy)]
struct ReleaseComponent {
    /// Its name in JSON.
    key: &'static str,
    /// Its name in a sentence.
    name: &'static str,
}

const COMPILER: ReleaseComponent = ReleaseComponent { key: "compiler", name: "the compiler" };
const LLD: ReleaseComponent = ReleaseComponent { key: "lld", name: "lld" };
const RUNTIME: ReleaseComponent = ReleaseComponent { key: "runtime", name: "the runtime" };
const DEVICE_LIBS: ReleaseComponent =
    ReleaseComponent { key: "device_libs", name: "the device libraries" };

impl AxisSearch {
    /// Two components change together if another axis follows the searched one. To see which is to
    /// blame, this runs the good cell with each of them in turn taken from the bad side.
    fn blame(&self, bisection: &mut Bisection, boundary: &Transition) -> Result<Option<Blame>> {
        let Transition { good, bad, .. } = boundary;
        let Some(follower) = self.cell.follower else { return Ok(None) };
        let (leading, following, follower_part) = match follower {
            Axis::Lld => (COMPILER, LLD, Part::Lld),
            Axis::DeviceLibs => (RUNTIME, DEVICE_LIBS, Part::DeviceLibs),
            _ => return Ok(None),
        };
        let needs = self.session.context.plan.needs_of(&self.cell.at(bad));
        if !needs.contains(&follower_part.of(bad)) {
            let summary =
                format!("{}, since the kernel does not use {}", leading.name, following.name);
            return Ok(Some(Blame { parts: vec![leading.key], summary }));
        }
        let mut test_swap = |value: &str, follower_value: &str| {
            let axis = self.cell.axis;
            let description = format!("{axis} {value} with {follower} {follower_value}");
            let axes = self.cell.mixed(value, follower_value);
            bisection.test_swap(&description, || Trial::run(&self.session, &axes))
        };
        let verdicts = [test_swap(bad, good)?, test_swap(good, bad)?];
        Ok(Some(blame_from_swaps([leading, following], verdicts)))
    }
}

/// Each verdict is that of the good cell with the matching component taken from the bad side.
fn blame_from_swaps([first, second]: [ReleaseComponent; 2], verdicts: [BisectSide; 2]) -> Blame {
    let both = format!("{} and {}", first.name, second.name);
    let blame_both =
        |how: &str| Blame { parts: vec![first.key, second.key], summary: format!("{both}, {how}") };
    match verdicts {
        [BisectSide::Bad, BisectSide::Bad] => blame_both("either being enough"),
        [BisectSide::Good, BisectSide::Good] => blame_both("but only together"),
        [BisectSide::Bad, other_verdict] => blame_one(first, second, other_verdict),
        [other_verdict, BisectSide::Bad] => blame_one(second, first, other_verdict),
        _ => {
            Blame { parts: Vec::new(), summary: format!("unknown; swapping {both} gave no answer") }
        }
    }
}

fn blame_one(
    blamed: ReleaseComponent,
    other: ReleaseComponent,
    other_verdict: BisectSide,
) -> Blame {
    let summary = if other_verdict == BisectSide::Good {
        format!("{}, and not {}", blamed.name, other.name)
    } else {
        format!("{}; swapping {} gave no answer", blamed.name, other.name)
    };
    Blame { parts: vec![blamed.key], summary }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_run_from_good_to_bad_through_all_that_is_known() {
        let values = |good, bad| {
            let known = ["5.7", "6.0", "6.1", "6.3", "6.10"].map(String::from).into();
            let in_matrix = ["6.2", "6.1", "site"].map(String::from).into_iter();
            values_to_search(Axis::Rocm, good, bad, known, in_matrix).join(" ")
        };
        assert_eq!(values("6.0", "6.10"), "6.0 6.1 6.2 6.3 6.10");
        assert_eq!(values("6.3", "5.7"), "6.3 6.2 6.1 6.0 5.7");
        assert_eq!(values("6.0.2", "6.3.1"), "6.0.2 6.1 6.2 6.3.1");
        assert_eq!(values("6.2", "trunk"), "6.2 6.3 6.10 trunk");
        assert_eq!(values("6.0@amd", "6.3@amd"), "6.0@amd 6.1@amd 6.3@amd");
        assert_eq!(values("6.1@conda", "6.1@debian"), "6.1@conda 6.1@debian");
    }

    #[test]
    fn the_users_versions_are_sorted_and_other_values_keep_their_order() {
        for (listed, good, bad, expected, is_descending) in [
            ("3.10 3.2 3.9 4", "3.1", "3.10", "3.1 3.2 3.9 3.10", false),
            ("3.10 3.2 3.9 4", "4", "3.9", "4 3.10 3.9", true),
            ("f00 1ab c3d 0ff", "f00", "c3d", "f00 1ab c3d", false),
            ("f00 1ab c3d 0ff", "0ff", "1ab", "0ff c3d 1ab", true),
            ("b a", "old", "new", "old b a new", false),
        ] {
            let found = custom_values_to_search(good, bad, listed.split(' ').map(String::from));
            assert_eq!((found.0.join(" ").as_str(), found.1), (expected, is_descending));
        }
    }

    #[test]
    fn a_part_is_blamed_only_on_evidence() {
        use BisectSide::{Bad, Good, Unknown};
        let blamed = |verdicts| blame_from_swaps([COMPILER, LLD], verdicts).parts.join(" ");
        assert_eq!(blamed([Bad, Good]), "compiler");
        assert_eq!(blamed([Unknown, Bad]), "lld");
        assert_eq!(blamed([Good, Good]), "compiler lld");
        assert_eq!(blamed([Good, Unknown]), "");
    }
}

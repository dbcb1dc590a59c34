//! The search along an ordered list. It knows nothing of releases, and does no I/O.
//!
//! The list starts at the good end and stops at the bad one, whichever of them is older.

use itertools::Itertools;
use serde::Serialize;
use strum::Display;

/// Which side of the boundary a trial puts its value on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BisectSide {
    Good,
    Bad,
    /// The cell could not be tried, or it failed in another way than at the bad end.
    Unknown,
}

/// A good position and a bad one. Every position between them was tried, and is unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Boundary {
    pub good: usize,
    pub bad: usize,
}

impl Boundary {
    pub fn between(self) -> std::ops::Range<usize> {
        self.good.min(self.bad) + 1..self.good.max(self.bad)
    }
}

/// Finds one boundary in a list of at least two values. It never tests an end, or a position twice.
pub fn bisect<E>(
    len: usize,
    mut test: impl FnMut(usize) -> Result<BisectSide, E>,
) -> Result<Boundary, E> {
    let mut boundary = Boundary { good: 0, bad: len - 1 };
    let mut untried = boundary.between().collect_vec();
    while !untried.is_empty() {
        let middle = untried.len() / 2;
        let position = untried.remove(middle);
        match test(position)? {
            BisectSide::Good => {
                boundary.good = position;
                untried.drain(..middle);
            }
            BisectSide::Bad => {
                boundary.bad = position;
                untried.truncate(middle);
            }
            BisectSide::Unknown => {}
        }
    }
    Ok(boundary)
}

/// Tests everything between the ends, and finds every boundary. There is at least one.
pub fn scan<E>(
    len: usize,
    test: impl FnMut(usize) -> Result<BisectSide, E>,
) -> Result<Vec<Boundary>, E> {
    let inner: Vec<BisectSide> = (1..len - 1).map(test).try_collect()?;
    let verdicts = [BisectSide::Good].into_iter().chain(inner).chain([BisectSide::Bad]);
    let known = verdicts.enumerate().filter(|(_, verdict)| *verdict != BisectSide::Unknown);
    let boundaries = known.tuple_windows().filter_map(|pair| match pair {
        ((good, BisectSide::Good), (bad, BisectSide::Bad))
        | ((bad, BisectSide::Bad), (good, BisectSide::Good)) => Some(Boundary { good, bad }),
        _ => None,
    });
    Ok(boundaries.collect())
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use proptest::prelude::*;

    use super::BisectSide::{Bad, Good, Unknown};
    use super::*;

    fn with_ends(inner: Vec<BisectSide>) -> Vec<BisectSide> {
        [vec![Good], inner, vec![Bad]].concat()
    }

    fn any_list() -> impl Strategy<Value = Vec<BisectSide>> {
        prop::collection::vec(prop::sample::select(&[Good, Bad, Unknown][..]), 0..40)
            .prop_map(with_ends)
    }

    /// The boundary, and the positions that were tested.
    fn search(list: &[BisectSide]) -> (Boundary, Vec<usize>) {
        let mut tested = Vec::new();
        let Ok(boundary) = bisect(list.len(), |position| {
            tested.push(position);
            Ok::<_, Infallible>(list[position])
        });
        (boundary, tested)
    }

    fn is_true(boundary: Boundary, list: &[BisectSide]) -> bool {
        (list[boundary.good], list[boundary.bad]) == (Good, Bad)
            && boundary.between().all(|position| list[position] == Unknown)
    }

    proptest! {
        #[test]
        fn the_search_never_names_a_wrong_boundary(list in any_list()) {
            let (boundary, tested) = search(&list);
            prop_assert!(is_true(boundary, &list));
            prop_assert!(boundary.between().all(|position| tested.contains(&position)));
            prop_assert!(tested.iter().all_unique());
            prop_assert!(!tested.contains(&0) && !tested.contains(&(list.len() - 1)));
        }

        #[test]
        fn a_single_change_is_in_the_interval_whatever_is_unknown(
            hidden in prop::collection::vec(any::<bool>(), 0..40),
            change in any::<prop::sample::Index>(),
        ) {
            let first_bad = 1 + change.index(hidden.len() + 1);
            let seen = |(index, &is_hidden): (usize, &bool)| {
                if is_hidden {
                    Unknown
                } else if index + 1 < first_bad {
                    Good
                } else {
                    Bad
                }
            };
            let (boundary, _) = search(&with_ends(hidden.iter().enumerate().map(seen).collect()));
            prop_assert!(boundary.good < first_bad && first_bad <= boundary.bad);
        }

        #[test]
        fn without_unknowns_the_steps_are_logarithmic(good in 0..300usize, bad in 0..300usize) {
            let (_, tested) = search(&with_ends([vec![Good; good], vec![Bad; bad]].concat()));
            prop_assert!(tested.len() as u32 <= (good + bad + 1).next_power_of_two().ilog2());
        }

        #[test]
        fn a_scan_lists_exactly_the_true_boundaries(list in any_list()) {
            let Ok(found) = scan(list.len(), |position| Ok::<_, Infallible>(list[position]));
            let pairs = (0..list.len()).cartesian_product(0..list.len());
            let all = pairs.map(|(good, bad)| Boundary { good, bad });
            let expected = all.filter(|&boundary| is_true(boundary, &list));
            let expected = expected.sorted_by_key(|boundary| boundary.good.min(boundary.bad));
            prop_assert_eq!(found, expected.collect_vec());
        }
    }
}

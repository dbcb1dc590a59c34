//! Splitting a plan into parts that separate machines can run.
//!
//! The split depends only on which cells there are, so machines agree on it independently, and
//! reordering an axis changes nothing.

use std::cmp::Ordering;
use std::collections::HashSet;

use itertools::Itertools;

use crate::axis::{Axes, Axis, version};
use crate::matrix::PlannedCell;
use crate::results::Shard;

const MAX_SHARDS: usize = 10_000;

/// Reads `I/N`.
pub fn parse(text: &str) -> Result<Shard, String> {
    if let Some((index, count)) = text.split_once('/')
        && let Ok(index) = index.trim().parse()
        && let Ok(count) = count.trim().parse()
        && count <= MAX_SHARDS
        && (1..=count).contains(&index)
    {
        return Ok(Shard { index, count });
    }
    Err(format!("write I/N, such as 1/3, with I from 1 to N and N up to {MAX_SHARDS}"))
}

/// The shard's cells, in the order of the plan.
pub fn select(cells: Vec<PlannedCell>, shard: Shard) -> Vec<PlannedCell> {
    let indices = assign(&cells, shard.count);
    let own = cells.into_iter().zip(indices).filter(|&(_, index)| index == shard.index);
    own.map(|(cell, _)| cell).collect()
}

/// The shard of each cell, from 1. The numbers of cells that shards run differ by at most one.
pub fn assign(cells: &[PlannedCell], count: usize) -> Vec<usize> {
    let by_llvm = split_along(cells, count, Axis::Llvm);
    let by_rocm = split_along(cells, count, Axis::Rocm);
    // On a tie the split by LLVM is better, since a shard then compiles once for all of its ROCm
    // releases.
    if count_installs(cells, &by_rocm) < count_installs(cells, &by_llvm) {
        by_rocm
    } else {
        by_llvm
    }
}

/// Sorts the cells by the `leading` axis first, and splits the list into equal parts. Excluded cells
/// take no time, so they are split separately and do not unbalance the shards.
fn split_along(cells: &[PlannedCell], count: usize, leading: Axis) -> Vec<usize> {
    let sorted =
        (0..cells.len()).sorted_by(|&a, &b| compare_cells(leading, &cells[a].axes, &cells[b].axes));
    let (running, excluded): (Vec<_>, Vec<_>) =
        sorted.partition(|&position| cells[position].excluded.is_none());
    let mut indices = vec![0; cells.len()];
    for positions in [running, excluded] {
        let shards_used = count.min(positions.len());
        for (rank, &position) in positions.iter().enumerate() {
            indices[position] = rank * shards_used / positions.len() + 1;
        }
    }
    indices
}

fn compare_cells(leading: Axis, a: &Axes, b: &Axes) -> Ordering {
    version::compare(a.name(leading), b.name(leading)).then_with(|| a.compare_names(b))
}

/// How many releases the shards install between them.
fn count_installs(cells: &[PlannedCell], indices: &[usize]) -> usize {
    let running = cells.iter().zip(indices).filter(|(cell, _)| cell.excluded.is_none());
    let releases = running.flat_map(|(cell, index)| {
        [Axis::Rocm, Axis::Llvm].map(|axis| (index, axis, cell.axes.get(axis)))
    });
    releases.collect::<HashSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use proptest::prelude::*;

    use super::*;

    fn grid(rocms: u32, llvms: u32) -> Vec<PlannedCell> {
        let cell = |(rocm, llvm, target): (u32, u32, &str)| {
            Axes::new(&format!("6.{rocm}"), Some(&llvm.to_string()), target, "saxpy").into()
        };
        iproduct!(0..rocms, 9..9 + llvms, ["gfx900", "gfx90a"]).map(cell).collect()
    }

    #[test]
    fn a_release_stays_in_one_shard_where_it_can() {
        for (cells, axis) in [(grid(3, 2), Axis::Rocm), (grid(2, 3), Axis::Llvm)] {
            for index in 1..=3 {
                let own = select(cells.clone(), Shard { index, count: 3 });
                assert_eq!(own.iter().map(|cell| cell.axes.get(axis)).unique().count(), 1);
            }
        }
    }

    #[test]
    fn shards_are_numbered_from_one() {
        assert_eq!(parse("3/3"), Ok(Shard { index: 3, count: 3 }));
        for text in ["0/3", "4/3", "1/0", "1", "a/b", "1/2/3", "1/99999999"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn shards_are_even_disjoint_and_stable(
            rocms in 1..4_u32, llvms in 1..5_u32, count in 1..9_usize, excluded: u32,
        ) {
            let mut cells = grid(rocms, llvms);
            for (position, cell) in cells.iter_mut().enumerate() {
                cell.excluded = (excluded >> position & 1 == 1).then(String::new);
            }
            let shards = (1..=count).map(|index| select(cells.clone(), Shard { index, count }));
            let shards = shards.collect_vec();
            let ids = |cells: &[PlannedCell]| cells.iter().map(|cell| cell.axes.id()).sorted().collect_vec();
            prop_assert_eq!(ids(&shards.concat()), ids(&cells));

            let work = shards.iter().map(|own| own.iter().filter(|cell| cell.excluded.is_none()).count());
            let (least, most) = work.minmax().into_option().unwrap();
            prop_assert!(most - least <= 1);

            cells.reverse();
            prop_assert_eq!(ids(&select(cells, Shard { index: 1, count })), ids(&shards[0]));
        }
    }
}

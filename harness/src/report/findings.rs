//! What the virtual GPU found in the cells' kernels, and the defects of objects that passed anyway.

use std::cmp::Reverse;

use itertools::Itertools;
use rocmatrix::amdgpu::finding::Finding;
use serde::Serialize;

use super::prose;
use super::scope::Scopes;
use crate::axis::Axis;
use crate::results::Cell;
use crate::results::merged_cell::CellResults;
use crate::util::text::counted;

const FINDINGS_LISTED: usize = 10;

#[derive(Serialize)]
pub struct FindingList<'a> {
    /// What is surely wrong comes before the warnings, and then what most cells have.
    pub listed: Vec<ListedFinding<'a>>,
    pub unlisted: usize,
}

/// One finding, standing for those of the same check in the same kernel.
#[derive(Serialize)]
pub struct ListedFinding<'a> {
    #[serde(flatten)]
    pub finding: ShownFinding,
    cell_id: &'a str,
    /// Such as `ROCm 6.3, LLVM 22, gfx900, scan`.
    pub cell: String,
    /// Such as `4 like this, in 2 cells (LLVM 22)`.
    pub others: Option<String>,
}

#[derive(Serialize)]
pub struct ShownFinding {
    /// Such as `warning: data-race`.
    pub title: String,
    is_warning: bool,
    pub message: String,
    /// Each has a label: `at`, `after` or `in`.
    pub lines: Vec<(&'static str, String)>,
}

impl<'a> FindingList<'a> {
    pub const TITLE: &'static str = "Findings";

    /// `None` if no cell has any.
    pub fn of(merged_cells: &[CellResults<'a>]) -> Option<Self> {
        let cells = merged_cells.iter().flat_map(CellResults::results);
        let all = cells.flat_map(|cell| ShownFinding::all_of(cell).map(move |it| (cell, it)));
        let groups = all.into_group_map_by(|&(cell, ref finding)| {
            (finding.is_warning, finding.title.clone(), cell.axes.name(Axis::Kernel))
        });
        if groups.is_empty() {
            return None;
        }
        let unlisted = groups.len().saturating_sub(FINDINGS_LISTED);
        let first = groups.into_iter().k_smallest_by_key(FINDINGS_LISTED, |(key, group)| {
            let (is_warning, title, kernel) = key.clone();
            (is_warning, Reverse(group.len()), title, kernel)
        });
        let scopes = Scopes::of(merged_cells);
        let listed = first.map(|(_, group)| ListedFinding::first_of(group, &scopes)).collect();
        Some(Self { listed, unlisted })
    }
}

impl<'a> ListedFinding<'a> {
    fn first_of(mut group: Vec<(&'a Cell, ShownFinding)>, scopes: &Scopes) -> Self {
        let cells = group.iter().map(|(cell, _)| *cell).unique_by(|cell| &cell.id).collect_vec();
        let others = (group.len() > 1).then(|| {
            let scope = scopes.describe(cells.iter().copied());
            let scope = if scope.is_empty() { scope } else { format!(" ({scope})") };
            format!("{} like this, in {}{scope}", group.len(), counted(cells.len(), "cell"))
        });
        let (cell, finding) = group.swap_remove(0);
        Self { finding, cell_id: &cell.id, cell: cell.axes.to_string(), others }
    }
}

impl ShownFinding {
    pub fn all_of(cell: &Cell) -> impl Iterator<Item = Self> {
        let defects = cell.tolerated_defects().iter().map(|defect| Self::of_defect(defect));
        cell.details.findings.iter().map(Self::of).chain(defects)
    }

    fn of(finding: &Finding) -> Self {
        let lines = finding.whereabouts().into_iter();
        Self {
            title: finding.title(),
            is_warning: finding.is_warning,
            message: finding.message.clone(),
            lines: lines
                .map(|(label, text)| (label, prose::with_short_paths(&text).into()))
                .collect(),
        }
    }

    fn of_defect(defect: &str) -> Self {
        Self {
            title: "warning: malformed-code-object".into(),
            is_warning: true,
            message: format!("the code object worked, but {defect}"),
            lines: Vec::new(),
        }
    }
}

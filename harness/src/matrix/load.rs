//! Puts the file, its profile and the flags together, and lists the cells.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::file::MatrixFile;
use super::grid::Grid;
use super::kernel::Kernel;
use super::plan::{Plan, PlannedCell};
use super::rules::{Exclusion, Expectation};
use super::selection::MatrixFlags;
use super::settings::{self, SlurmSettings};
use super::template_checks;
use crate::axis::{Axes, Axis};
use crate::release;
use crate::store::Store;
use crate::util::document::Document;
use crate::util::exit::bad_input;
use crate::util::{assets, digest};

pub const FILE_NAME: &str = "matrix.toml";
const MAX_CELLS: usize = 1_000_000;
/// A cell's id is the name of its folder, and Linux allows no longer name.
const MAX_ID_BYTES: usize = 255;

/// `native_targets` lists this machine's GPUs, and is called only if the matrix asks for them.
pub fn load(
    selection: &MatrixFlags,
    store: &Store,
    native_targets: impl Fn() -> Vec<String>,
) -> Result<Plan> {
    let (document, is_users) = open_matrix(selection)?;
    document.read(|root| {
        let file = MatrixFile::read(root)?;
        let profile = file.profile(selection.profile.as_deref())?;
        let flags = selection.axes.grid(&file.names)?.with_native(&native_targets)?;
        let grid = profile.grid.with(&flags).with_native(&native_targets)?;
        require_axes(&file, &grid)?;

        let included = file
            .includes
            .iter()
            .map(|include| grid.completing(include).with_native(&native_targets));
        let included = included.collect::<Result<Vec<_>>>()?;
        let all_grids = [file.grids(), vec![grid.clone()], included.clone()].concat();
        let exclusions =
            file.top.list("exclude", |node| Exclusion::read(node, &file.names, &all_grids))?;
        let expectations =
            file.top.list("expect", |node| Expectation::read(node, &file.names, &all_grids))?;

        let cells = list_cells(&grid, &included, &flags, &exclusions)?;
        let kernels = read_kernels(&file, &cells, store)?;
        let env = profile.env.unwrap_or_default();
        template_checks::check(&file, &cells, &kernels, &env)?;
        Ok(Plan {
            kernels,
            cells,
            env,
            selected: flags.names(),
            matrix_flags: matrix_flags(selection),
            expectations,
            ..plan_without_cells(&file, is_users)?
        })
    })
}

/// Only a matrix of the user's has a lock file.
pub(super) fn plan_without_cells(file: &MatrixFile, is_users: bool) -> Result<Plan> {
    let document = file.top.node.document;
    let (settings, engine) = file.top.read("settings", settings::read)?.unwrap_or_default();
    Ok(Plan {
        cells: Vec::new(),
        kernels: BTreeMap::new(),
        env: BTreeMap::new(),
        emulators: file.top.read("emulator", settings::read_emulators)?.unwrap_or_default(),
        slurm: file.top.read("slurm", SlurmSettings::read)?.unwrap_or_default(),
        definitions_digest: definitions_digest(document),
        releases: release::ReleaseConfig {
            definitions: file.releases.clone(),
            settings,
            lock_file: is_users.then(|| document.dir.join(release::LOCK_FILE_NAME)),
        },
        engine,
        dir: document.dir.clone(),
        selected: BTreeMap::new(),
        matrix_flags: Vec::new(),
        expectations: Vec::new(),
    })
}

fn definitions_digest(document: &Document) -> String {
    let tables = document.text.parse::<toml::Table>().unwrap_or_default();
    digest::key(&["kernel", "rocm", "llvm"].map(|name| tables.get(name)))
}

/// The matrix, and whether it is the user's and not the built-in one.
pub(super) fn open_matrix(selection: &MatrixFlags) -> Result<(Document, bool)> {
    let path = find_matrix_file(selection.matrix.as_deref());
    Ok((path.as_deref().map_or_else(built_in_matrix, Document::open)?, path.is_some()))
}

/// `None` means that the built-in matrix is to be used.
fn find_matrix_file(given: Option<&Path>) -> Option<PathBuf> {
    match given {
        Some(path) if path.is_dir() => Some(path.join(FILE_NAME)),
        Some(path) => Some(path.into()),
        // A broken link must give an error, and not silently select the built-in matrix.
        None => Path::new(FILE_NAME).symlink_metadata().is_ok().then(|| FILE_NAME.into()),
    }
}

fn built_in_matrix() -> Result<Document> {
    Ok(Document {
        name: format!("the built-in {FILE_NAME}"),
        dir: current_dir()?,
        text: assets::MATRIX.into(),
    })
}

pub(super) fn current_dir() -> Result<PathBuf> {
    env::current_dir().context("cannot find the current folder")
}

fn require_axes(file: &MatrixFile, grid: &Grid) -> Result<()> {
    let Some(axis) = grid.missing_axis() else {
        return Ok(());
    };
    Err(file.top.get("matrix").unwrap_or(file.top.node).error(format!(
        "the matrix has no `{axis}`; write `{axis} = [{}]` under [matrix], or pass {}",
        axis.example(),
        axis.flag()
    )))
}

/// An `[[include]]` overrides an `[[exclude]]`. Its cells are still dropped if they do not match the
/// axis flags.
fn list_cells(
    grid: &Grid,
    included: &[Grid],
    flags: &Grid,
    exclusions: &[Exclusion],
) -> Result<Vec<PlannedCell>> {
    let count =
        included.iter().map(Grid::cell_count).fold(grid.cell_count(), usize::saturating_add);
    if count > MAX_CELLS {
        return Err(bad_input(format!(
            "the matrix has {count} cells, and the limit is {MAX_CELLS}; split it into profiles"
        )));
    }
    let included = included.iter().flat_map(Grid::cells).filter(|axes| flags.contains(axes));
    let included = included.unique().collect_vec();
    // The loop removes each included cell that it meets in the grid.
    let mut not_in_grid: HashSet<&Axes> = included.iter().collect();
    let mut cells = Vec::with_capacity(count);
    for axes in grid.cells() {
        let is_included = !not_in_grid.is_empty() && not_in_grid.remove(&axes);
        let exclusion =
            if is_included { None } else { exclusions.iter().find(|rule| rule.covers(&axes)) };
        let excluded = exclusion.map(|rule| rule.reason.clone());
        cells.push(PlannedCell { axes, excluded, included: false });
    }
    let extra = included.iter().filter(|axes| not_in_grid.contains(axes));
    cells.extend(extra.map(|axes| PlannedCell {
        axes: axes.clone(),
        excluded: None,
        included: true,
    }));
    cells.iter().try_for_each(|cell| check_id_length(&cell.axes))?;
    check_ids_differ(&cells)?;
    Ok(cells)
}

/// An id leaves out an lld that is the cell's LLVM, and also one that is `none`. So two cells that
/// differ only in that would share an id. The same holds for any other axis that follows one.
fn check_ids_differ(cells: &[PlannedCell]) -> Result<()> {
    for axis in Axis::built_in().filter(|axis| axis.can_be_left_out()) {
        let Some(leader) = axis.leader() else { continue };
        let all = cells.iter().map(|cell| &cell.axes);
        let (left_out, given): (Vec<_>, Vec<_>) = all.partition(|axes| axes.get(axis).is_none());
        let with_leader = left_out.into_iter().filter(|axes| axes.get(leader).is_some());
        let ids: HashSet<_> = with_leader.map(Axes::id).collect();
        if !ids.is_empty()
            && let Some(id) = given.into_iter().map(Axes::id).find(|id| ids.contains(id))
        {
            return Err(bad_input(format!(
                "two cells would have the id {id}; `{axis}` cannot be both `none` and the cell's {}",
                leader.title()
            )));
        }
    }
    Ok(())
}

fn check_id_length(axes: &Axes) -> Result<()> {
    let id = axes.id();
    if id.len() > MAX_ID_BYTES {
        return Err(bad_input(format!(
            "the id {id} is longer than {MAX_ID_BYTES} bytes; give its releases, its kernel or \
             its values shorter names"
        )));
    }
    Ok(())
}

/// Only the kernels of this run are read in full, because the files of others may not exist yet.
fn read_kernels(
    file: &MatrixFile,
    cells: &[PlannedCell],
    store: &Store,
) -> Result<BTreeMap<String, Kernel>> {
    let mut kernels = BTreeMap::new();
    for PlannedCell { axes, excluded, .. } in cells {
        let name = axes.name(Axis::Kernel);
        let own = file.kernels.get(name);
        if !kernels.contains_key(name) {
            let kernel = match own {
                Some(table) => Kernel::read(table, &file.names.custom)?,
                None => Kernel::shipped(name, store)?,
            };
            kernels.insert(name.to_owned(), kernel);
        }
        let has_llvm = axes.get(Axis::Llvm).is_some();
        if !has_llvm && excluded.is_none() && kernels[name].requires_llvm(axes) {
            let place = own.map(|table| table.node).or(file.top.get("matrix"));
            return Err(place.unwrap_or(file.top.node).error(format!(
                "the kernel `{name}` needs an LLVM, and the matrix has none; write `llvm = [\"19\"]` \
                 under [matrix], or pass --llvm"
            )));
        }
    }
    Ok(kernels)
}

/// The flags that select the same file and profile again.
fn matrix_flags(selection: &MatrixFlags) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(path) = &selection.matrix {
        flags.extend(["--matrix".into(), path.display().to_string()]);
    }
    if let Some(name) = &selection.profile {
        flags.extend(["--profile".into(), name.clone()]);
    }
    flags
}

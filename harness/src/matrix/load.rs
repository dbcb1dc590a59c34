//! Puts the file, its profile and the flags together, and lists the cells.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::file::{Layer, MatrixFile};
use super::grid::Grid;
use super::kernel::Kernel;
use super::plan::{Plan, PlannedCell};
use super::rules::{Exclusion, Expectation};
use super::selection::MatrixFlags;
use super::settings::{self, SlurmSettings};
use crate::axis::{Axes, Axis};
use crate::release;
use crate::store::Store;
use crate::util::document::Document;
use crate::util::exit::bad_input;
use crate::util::{assets, digest};

pub const FILE_NAME: &str = "matrix.toml";
const MOST_CELLS: usize = 1_000_000;
/// An id is the name of a folder.
const LONGEST_ID: usize = 255;

/// `native` lists this machine's GPUs, and is called only if the matrix asks for them.
pub fn load(
    selection: &MatrixFlags,
    store: &Store,
    native: impl Fn() -> Vec<String>,
) -> Result<Plan> {
    let path = find(selection.matrix.as_deref());
    let document = path.as_deref().map_or_else(built_in, Document::open)?;
    document.read(|root| {
        let file = MatrixFile::read(root)?;
        let layer = file.layer(selection.profile.as_deref())?;
        let flags = selection.axes.grid(&file.names)?.with_native(&native)?;
        let grid = layer.grid.with(&flags).with_native(&native)?;
        require_axes(&file, &grid)?;

        let included =
            file.includes.iter().map(|include| grid.completing(include).with_native(&native));
        let included = included.collect::<Result<Vec<_>>>()?;
        let all_grids = [file.grids(), vec![grid.clone()], included.clone()].concat();
        let exclusions =
            file.top.list("exclude", |node| Exclusion::read(node, &file.names, &all_grids))?;
        let expectations =
            file.top.list("expect", |node| Expectation::read(node, &file.names, &all_grids))?;

        let cells = list_cells(&grid, &included, &flags, &exclusions)?;
        let (settings, engine) = file.top.read("settings", settings::read)?.unwrap_or_default();
        let Layer { env, .. } = layer;
        Ok(Plan {
            kernels: read_kernels(&file, &cells, store)?,
            cells,
            env: env.unwrap_or_default(),
            emulators: file.top.read("emulator", settings::read_emulators)?.unwrap_or_default(),
            slurm: file.top.read("slurm", SlurmSettings::read)?.unwrap_or_default(),
            definitions_digest: definitions_digest(&document),
            releases: release::ReleaseConfig {
                definitions: file.releases,
                settings,
                lock_file: path.is_some().then(|| document.dir.join(release::LOCK_FILE_NAME)),
            },
            engine,
            dir: document.dir.clone(),
            selected: flags.names(),
            matrix_flags: matrix_flags(selection),
            expectations,
        })
    })
}

fn definitions_digest(document: &Document) -> String {
    let tables = document.text.parse::<toml::Table>().unwrap_or_default();
    digest::key(&["kernel", "rocm", "llvm"].map(|name| tables.get(name)))
}

fn find(given: Option<&Path>) -> Option<PathBuf> {
    match given {
        Some(path) if path.is_dir() => Some(path.join(FILE_NAME)),
        Some(path) => Some(path.into()),
        // A link that leads nowhere is still the user's matrix.
        None => Path::new(FILE_NAME).symlink_metadata().is_ok().then(|| FILE_NAME.into()),
    }
}

fn built_in() -> Result<Document> {
    Ok(Document {
        name: format!("the built-in {FILE_NAME}"),
        dir: env::current_dir().context("cannot find the current folder")?,
        text: assets::MATRIX.into(),
    })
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

/// An included cell is run even if a rule excludes it, but flags narrow it away like any other.
fn list_cells(
    grid: &Grid,
    included: &[Grid],
    flags: &Grid,
    exclusions: &[Exclusion],
) -> Result<Vec<PlannedCell>> {
    let count =
        included.iter().map(Grid::cell_count).fold(grid.cell_count(), usize::saturating_add);
    if count > MOST_CELLS {
        return Err(bad_input(format!(
            "the matrix has {count} cells, and the limit is {MOST_CELLS}; split it into profiles"
        )));
    }
    let included = included.iter().flat_map(Grid::cells).filter(|axes| flags.contains(axes));
    let included = included.unique().collect_vec();
    let mut unlisted: HashSet<&Axes> = included.iter().collect();
    let mut cells = Vec::with_capacity(count);
    for axes in grid.cells() {
        let is_included = !unlisted.is_empty() && unlisted.remove(&axes);
        let exclusion = exclusions.iter().find(|rule| !is_included && rule.covers(&axes));
        cells.push(PlannedCell {
            excluded: exclusion.map(|rule| rule.reason.clone()),
            ..axes.into()
        });
    }
    let extra = included.iter().filter(|axes| unlisted.contains(axes));
    cells.extend(extra.map(|axes| PlannedCell { included: true, ..axes.clone().into() }));
    cells.iter().try_for_each(|cell| check_id(&cell.axes))?;
    check_ids_differ(&cells)?;
    Ok(cells)
}

/// An id leaves out an lld that is the cell's LLVM, and also one that is `none`. So two cells that
/// differ only in that would share an id.
fn check_ids_differ(cells: &[PlannedCell]) -> Result<()> {
    let all = cells.iter().map(|cell| &cell.axes);
    let (without_lld, with_lld): (Vec<_>, Vec<_>) =
        all.partition(|axes| axes.get(Axis::Lld).is_none());
    let with_llvm = without_lld.into_iter().filter(|axes| axes.get(Axis::Llvm).is_some());
    let ids: HashSet<_> = with_llvm.map(Axes::id).collect();
    if ids.is_empty() {
        return Ok(());
    }
    match with_lld.into_iter().map(Axes::id).find(|id| ids.contains(id)) {
        Some(id) => Err(bad_input(format!(
            "two cells would have the id {id}; `lld` cannot be both `none` and the cell's LLVM"
        ))),
        None => Ok(()),
    }
}

fn check_id(axes: &Axes) -> Result<()> {
    match axes.id() {
        id if id.len() > LONGEST_ID => Err(bad_input(format!(
            "the id {id} is longer than {LONGEST_ID} bytes; give its releases or its kernel \
             shorter names"
        ))),
        _ => Ok(()),
    }
}

/// Only the kernels of this run are read in full, since another's files may not be built yet.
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
            let kernel = own.map_or_else(|| Kernel::shipped(name, store), Kernel::read)?;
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

fn matrix_flags(selection: &MatrixFlags) -> Vec<String> {
    let matrix =
        selection.matrix.iter().map(|path| ["--matrix".into(), path.display().to_string()]);
    let profile = selection.profile.iter().map(|name| ["--profile".into(), name.clone()]);
    matrix.chain(profile).flatten().collect()
}

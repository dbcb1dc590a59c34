//! The tables of a matrix file, before a profile is chosen or a flag applied.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::custom_axes::CustomAxes;
use super::grid::{self, Grid};
use super::kernel;
use super::pattern::DefinedNames;
use crate::axis::{Axis, AxisValue, LEFT_OUT, ReleaseKind};
use crate::release::{Definitions, Source};
use crate::util::document::{Table, TomlEntry};
use crate::util::exit::bad_input;
use crate::util::suggest;

const FORMAT: u32 = 1;
/// The key with which a kernel takes the keys of another.
const EXTENDS: &str = "extends";
const TABLES: [&str; 12] = [
    "matrix", "profile", "exclude", "include", "expect", "rocm", "llvm", "kernel", "settings",
    "emulator", "slurm", "format",
];

pub struct MatrixFile<'a> {
    pub top: Table<'a>,
    pub names: DefinedNames,
    pub releases: Definitions,
    pub kernels: BTreeMap<String, Table<'a>>,
    pub includes: Vec<Grid>,
    base: Profile,
    profiles: BTreeMap<String, Profile>,
}

/// The axes and variables of a `[profile.NAME]`, or of `[matrix]`, which is the base of every
/// profile.
#[derive(Clone, Default)]
pub struct Profile {
    pub grid: Grid,
    pub env: Option<BTreeMap<String, String>>,
}

impl<'a> MatrixFile<'a> {
    pub fn read(root: TomlEntry<'a>) -> Result<Self> {
        check_top_level(root)?;
        let top = root.table(&TABLES)?;
        let releases = Definitions {
            rocm: named_tables(&top, "rocm", |node| Source::read(ReleaseKind::Rocm, node))?,
            llvm: named_tables(&top, "llvm", |node| Source::read(ReleaseKind::Llvm, node))?,
        };
        let kernel_keys = [kernel::KEYS.as_slice(), &[EXTENDS]].concat();
        let kernels = named_tables(&top, "kernel", |node| node.table(&kernel_keys))?;
        let kernels = with_inherited_keys(&kernels)?;
        let profile_tables = named_tables(&top, "profile", Ok)?.into_values();
        let names = DefinedNames {
            custom: CustomAxes::read(top.get("matrix").into_iter().chain(profile_tables))?,
            rocm: releases.rocm.keys().cloned().collect(),
            llvm: releases.llvm.keys().cloned().collect(),
            kernels: kernels.keys().cloned().chain(kernel::shipped_names()).unique().collect(),
        };
        let read_profile = |node| Profile::read(node, &names);
        let mut base = top.read("matrix", read_profile)?.unwrap_or_default();
        if !kernels.is_empty() {
            let own_kernels = kernels.keys().map(|name| AxisValue::parse(Axis::Kernel, name));
            base.grid.0.entry(Axis::Kernel).or_insert_with(|| own_kernels.collect());
        }
        let profiles = named_tables(&top, "profile", read_profile)?;
        let include = |node: TomlEntry| {
            Grid::read(&node.table(&grid::keys_and(&names, &["reason"]))?, &names)
        };
        let includes = top.list("include", include)?;
        Ok(Self { top, names, releases, kernels, includes, base, profiles })
    }

    /// `[matrix]`, overridden by the named profile if there is one.
    pub fn profile(&self, name: Option<&str>) -> Result<Profile> {
        let Some(name) = name else { return Ok(self.base.clone()) };
        let profile = self.profiles.get(name).ok_or_else(|| {
            let unknown = suggest::unknown("profile", name, &self.profiles.keys().collect_vec());
            bad_input(format!("{}: {unknown}", self.top.node.document.name))
        })?;
        Ok(Profile {
            grid: self.base.grid.with(&profile.grid),
            env: profile.env.clone().or_else(|| self.base.env.clone()),
        })
    }

    /// Every grid that the file describes, under any profile.
    pub fn grids(&self) -> Vec<Grid> {
        let mut grids = vec![self.base.grid.clone()];
        grids.extend(self.profiles.values().map(|profile| self.base.grid.with(&profile.grid)));
        let pairs = grids.iter().cartesian_product(&self.includes);
        let included = pairs.map(|(grid, include)| grid.completing(include)).collect_vec();
        [grids, included].concat()
    }
}

impl Profile {
    fn read(node: TomlEntry, names: &DefinedNames) -> Result<Self> {
        let table = node.table(&grid::keys_and(names, &["env"]))?;
        let env = table.read("env", |node| kernel::read_matrix_env(node, &names.custom))?;
        Ok(Self { grid: Grid::read(&table, names)?, env })
    }
}

fn with_inherited_keys<'a>(
    kernels: &BTreeMap<String, Table<'a>>,
) -> Result<BTreeMap<String, Table<'a>>> {
    let mut completed = kernels.clone();
    for table in completed.values_mut() {
        let Some(node) = table.get(EXTENDS) else { continue };
        let name = node.text()?.trim();
        let unknown = || suggest::unknown("kernel", name, &kernels.keys().collect_vec());
        let base = kernels.get(name).ok_or_else(|| node.error(unknown()))?;
        if base.get(EXTENDS).is_some() {
            return Err(
                node.error(format!("`{name}` extends a kernel itself; name one that does not"))
            );
        }
        table.inherit(base);
    }
    Ok(completed)
}

/// Reports a newer format and a forgotten `[matrix]` header, where "unknown key" would mislead.
fn check_top_level(root: TomlEntry) -> Result<()> {
    let entries = root.entries()?;
    if let Some(format) = entries.iter().find(|entry| entry.key == "format")
        && format.whole_number(1..=u32::MAX)? > FORMAT
    {
        return Err(format
            .error(format!("this rocmatrix reads format {FORMAT}; upgrade it to read this file")));
    }
    let matrix_keys = grid::keys_and(&DefinedNames::default(), &["env"]);
    let misplaced = |entry: &&TomlEntry| {
        let is_known_table = TABLES.contains(&entry.key) && entry.value().is_table();
        !is_known_table && matrix_keys.contains(&entry.key)
    };
    match entries.iter().find(misplaced) {
        Some(entry) => Err(entry.key_error(format!("`{}` belongs under [matrix]", entry.key))),
        None => Ok(()),
    }
}

/// Reads each `[KEY.NAME]`.
fn named_tables<'a, T>(
    top: &Table<'a>,
    key: &str,
    read: impl Fn(TomlEntry<'a>) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut pending = Vec::new();
    for entry in top.read(key, TomlEntry::entries)?.unwrap_or_default().into_iter().rev() {
        if !entry.value().is_table() {
            return Err(
                entry.key_error(format!("this belongs under a header such as [{key}.NAME]"))
            );
        }
        pending.push((entry.key.to_owned(), entry));
    }
    let mut tables = BTreeMap::new();
    while let Some((name, node)) = pending.pop() {
        // To TOML, the header [rocm.6.2] is a table `2` inside a table `6`.
        let continues_name =
            |entry: &TomlEntry| entry.key.starts_with(|c: char| c.is_ascii_digit());
        let entries = node.entries()?;
        if !entries.is_empty() && entries.iter().all(continues_name) {
            pending.extend(entries.iter().map(|entry| (format!("{name}.{}", entry.key), *entry)));
        } else if name.is_empty() || name != name.trim() || name.contains(is_forbidden_in_name) {
            return Err(node.key_error(
                "a name cannot be empty, start or end with a space, or hold a comma or a control \
                 character",
            ));
        } else if key == "llvm" && name == LEFT_OUT {
            return Err(
                node.key_error("`none` leaves the axis out; give this release another name")
            );
        } else if tables.insert(name, read(node)?).is_some() {
            return Err(node.key_error("this name is defined twice"));
        }
    }
    Ok(tables)
}

/// A comma would split the name in a flag.
fn is_forbidden_in_name(character: char) -> bool {
    character == ',' || character.is_control()
}

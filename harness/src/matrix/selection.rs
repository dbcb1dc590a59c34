//! The flags that choose a matrix and replace its axes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command};
use itertools::Itertools;

use super::grid::Grid;
use super::pattern::{self, DefinedNames, Pattern};
use super::rules::CellFilter;
use crate::axis::{Axes, Axis, AxisValue, version};
use crate::util::exit::bad_input;

const SET: &str = "set";
const HEADING: &str = "Axes";

/// The flags that choose the cells of a command: the file, its profile, and the axes to replace.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct MatrixFlags {
    /// The matrix to read [default: ./matrix.toml, or the built-in one]
    #[arg(long, value_name = "FILE", help_heading = "Matrix")]
    pub matrix: Option<PathBuf>,
    /// Use [profile.NAME] over [matrix]
    #[arg(long, value_name = "NAME", help_heading = "Matrix")]
    pub profile: Option<String>,
    #[command(flatten)]
    pub axes: AxisFlags,
}

impl MatrixFlags {
    /// The arguments that make another process choose the same cells.
    pub fn to_args(&self) -> Vec<OsString> {
        let mut args = Vec::new();
        if let Some(file) = &self.matrix {
            args.push(OsString::from_iter(["--matrix=".as_ref(), file.as_os_str()]));
        }
        if let Some(profile) = &self.profile {
            args.push(format!("--profile={profile}").into());
        }
        for (axis, items) in &self.axes.0 {
            args.extend(items.iter().map(|item| axis.flag_with(item).join("=").into()));
        }
        args
    }
}

/// The items of each axis flag that was given. There is one flag for each built-in axis, and
/// `--set` for the user's.
#[derive(Debug, Clone, Default)]
pub struct AxisFlags(BTreeMap<Axis, Vec<String>>);

impl clap::Args for AxisFlags {
    fn augment_args(command: Command) -> Command {
        let built_in = Axis::built_in().map(|axis| {
            Arg::new(axis.name())
                .long(axis.long_flag())
                .value_name("LIST")
                .action(ArgAction::Append)
                .help(axis.help())
                .help_heading(HEADING)
        });
        let set = Arg::new(SET)
            .long(SET)
            .value_name("NAME=LIST")
            .value_parser(parse_setting)
            .action(ArgAction::Append)
            .help("Values for one of the matrix's own axes, such as triton=3.4.0,3.9.0")
            .help_heading(HEADING);
        command.args(built_in).arg(set)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for AxisFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self::default();
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for axis in Axis::built_in() {
            if let Some(lists) = matches.get_many::<String>(axis.name()) {
                self.0.insert(axis, lists.flat_map(|list| split(list)).collect());
            }
        }
        for (axis, list) in matches.get_many::<(Axis, String)>(SET).into_iter().flatten() {
            self.0.entry(*axis).or_default().extend(split(list));
        }
        Ok(())
    }
}

impl AxisFlags {
    /// The flags that choose exactly this cell.
    pub fn of_cell(axes: &Axes) -> Self {
        Self(axes.all().map(|axis| (axis, vec![axes.name(axis).to_owned()])).collect())
    }

    pub fn set(&mut self, axis: Axis, list: &str) {
        self.0.insert(axis, split(list));
    }

    pub fn given(&self) -> impl Iterator<Item = Axis> {
        self.0.keys().copied()
    }

    /// Reads the flags as a rule would be read, to pick among stored results. There is no matrix
    /// at hand, so a name that only a matrix could define stands for itself.
    pub fn filter(&self) -> CellFilter {
        let pattern = |axis, item: &str| {
            let known = DefinedNames::default().pattern(axis, item);
            known.unwrap_or_else(|_| Pattern::named(axis, item.trim()))
        };
        let patterns = |axis, items: &[String]| items.iter().map(|it| pattern(axis, it)).collect();
        CellFilter(self.0.iter().map(|(&axis, items)| (axis, patterns(axis, items))).collect())
    }

    /// The values that a flag asks for by name, with `A..B` written out. A range with an open end,
    /// or one written as bounds, asks for no value in particular.
    pub fn named_values(&self, axis: Axis) -> Result<Vec<AxisValue>> {
        let mut named = Vec::new();
        for item in self.0.get(&axis).into_iter().flatten() {
            let trimmed = item.trim();
            let is_open =
                pattern::is_bound(trimmed) || trimmed.starts_with("..") || trimmed.ends_with("..");
            match DefinedNames::default().values(axis, item) {
                Ok(_) if is_open => {}
                Ok(values) => named.extend(values),
                // Only the matrix knows which values of the user's lie in a range.
                Err(_) if axis.is_custom() && pattern::is_range(item) => {}
                Err(why) if pattern::is_range(item) => return Err(flag_error(axis, &why)),
                Err(_) => named.push(AxisValue::parse(axis, trimmed)),
            }
        }
        Ok(named)
    }

    pub(super) fn grid(&self, names: &DefinedNames) -> Result<Grid> {
        let mut axes = BTreeMap::new();
        for (&axis, items) in &self.0 {
            names.custom.check_known(axis).map_err(bad_input)?;
            let values = items.iter().map(|item| names.values(axis, item)).try_collect();
            axes.insert(axis, values.map_err(|why: String| flag_error(axis, &why))?);
        }
        Ok(Grid::from_items(axes))
    }
}

fn parse_setting(text: &str) -> Result<(Axis, String), String> {
    let (name, list) = text.split_once('=').ok_or("write NAME=LIST, such as triton=3.4.0,3.9.0")?;
    Ok((name.parse()?, list.to_owned()))
}

fn flag_error(axis: Axis, why: &str) -> anyhow::Error {
    bad_input(format!("{}: {why}", axis.flag()))
}

/// Splits a flag's list at its commas. The comma in `>=15,<19` joins two bounds instead, and a
/// comma at the end is ignored.
fn split(list: &str) -> Vec<String> {
    let items = list.trim_end_matches([',', ' ']).split(',').map(String::from);
    let join_bounds = |first: String, second: String| {
        if are_one_range(&first, &second) {
            Ok(format!("{first},{second}"))
        } else {
            Err((first, second))
        }
    };
    items.coalesce(join_bounds).collect()
}

/// `>=15,<19` and `<19,>=15` are each one range, but `<15,>=19` is two.
fn are_one_range(first: &str, second: &str) -> bool {
    let number = |bound: &str| bound.trim_start_matches([' ', '<', '>', '=']).to_owned();
    match [first, second].map(|item| item.trim_start().chars().next()) {
        _ if first.contains(',') => false,
        [Some('>'), Some('<')] => true,
        [Some('<'), Some('>')] => version::compare(&number(second), &number(first)).is_lt(),
        _ => false,
    }
}

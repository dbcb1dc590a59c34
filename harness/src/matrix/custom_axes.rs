//! `[matrix.axes]` and `[profile.NAME.axes]`: the axes that the user adds.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use crate::axis::{Axis, CUSTOM_AXES_KEY, MAX_CUSTOM_AXES};
use crate::util::document::TomlEntry;
use crate::util::suggest;
use crate::util::text::without_passwords;

/// The user's axes, each with every value that the file lists for it.
#[derive(Default)]
pub struct CustomAxes(BTreeMap<Axis, Vec<String>>);

impl CustomAxes {
    /// `profiles` are `[matrix]` and each `[profile.NAME]`.
    pub fn read<'a>(profiles: impl Iterator<Item = TomlEntry<'a>>) -> Result<Self> {
        let mut axes: BTreeMap<Axis, Vec<String>> = BTreeMap::new();
        for profile in profiles {
            let table = profile.entries()?.into_iter().find(|entry| entry.key == CUSTOM_AXES_KEY);
            for entry in table.map(TomlEntry::entries).transpose()?.unwrap_or_default() {
                axes.entry(read_name(entry)?).or_default().extend(entry.each(read_value)?);
                if axes.len() > MAX_CUSTOM_AXES {
                    let limit = format!("a matrix has at most {MAX_CUSTOM_AXES} axes of its own");
                    return Err(entry.key_error(limit));
                }
            }
        }
        Ok(Self(axes))
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis> {
        self.0.keys().copied()
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.axes().map(Axis::name).collect_vec()
    }

    pub fn values(&self, axis: Axis) -> &[String] {
        self.0.get(&axis).map_or(&[], Vec::as_slice)
    }

    /// Refuses an axis that is neither built in nor in the file, since it is probably a typo.
    pub fn check_known(&self, axis: Axis) -> Result<(), String> {
        if !axis.is_custom() || self.0.contains_key(&axis) {
            Ok(())
        } else if self.0.is_empty() {
            Err(format!("unknown axis `{axis}`; add your own axes under [matrix.axes]"))
        } else {
            Err(suggest::unknown("axis", axis.name(), &self.names()))
        }
    }
}

fn read_name(entry: TomlEntry) -> Result<Axis> {
    let problem = match entry.key.parse() {
        Ok(Axis::Custom(name)) if name.is_reserved() => {
            format!("`{}` has a meaning of its own; give this axis another name", entry.key)
        }
        Ok(axis @ Axis::Custom(_)) => return Ok(axis),
        Ok(axis) => format!("`{axis}` is a built-in axis, and belongs above this table"),
        Err(why) => why,
    };
    Err(entry.key_error(problem))
}

fn read_value(item: TomlEntry) -> Result<String> {
    let value = item.value_as_text()?.trim();
    check_value(value).map_err(|why| item.error(why))?;
    Ok(value.to_owned())
}

/// A value must survive a flag, which splits its list at commas.
pub fn check_value(value: &str) -> Result<(), String> {
    if value.is_empty() || value.contains(|c: char| c == ',' || c.is_control()) {
        return Err("a value of an axis cannot be empty, or hold a comma or a control character; \
                    name the case with a word, and choose its text with {% if %}"
            .into());
    }
    if without_passwords(value) != value {
        return Err("a value of an axis is published in the cell's id, so it cannot hold a \
                    password; let the command read that from a variable"
            .into());
    }
    Ok(())
}

//! A launch's `grid`, `workgroup` and `dynamic_lds`, each size of which is a number or a template.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::launch::Launch;
use serde::Serialize;
use strum::IntoStaticStr;

use super::formula::Formula;
use super::template::{Template, TemplateVariables};
use crate::util::document::{Table, TomlEntry};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum SizeKey {
    Grid,
    Workgroup,
    DynamicLds,
}

impl SizeKey {
    fn name(self) -> &'static str {
        self.into()
    }

    fn allowed(self) -> RangeInclusive<u32> {
        match self {
            Self::Grid => 1..=u32::MAX,
            Self::Workgroup => 1..=u16::MAX.into(),
            Self::DynamicLds => 0..=u32::MAX,
        }
    }

    /// `size` must be allowed.
    fn set(self, launch: &mut Launch, dimension: usize, size: u32) {
        match self {
            Self::Grid => launch.grid[dimension] = size,
            Self::Workgroup => launch.workgroup[dimension] = size as u16,
            Self::DynamicLds => launch.dynamic_lds = size,
        }
    }
}

/// A size that depends on the cell.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SizeTemplate {
    key: SizeKey,
    dimension: usize,
    pub template: Template,
}

impl SizeTemplate {
    /// The template may give a formula, so `"4 * {{ wave_size }}"` works too.
    pub fn apply(&self, launch: &mut Launch, values: &BTreeMap<&str, String>) -> Result<()> {
        let text = self.template.expand(values)?;
        let text = text.trim();
        let number = text.parse().ok().or_else(|| text.parse::<Formula>().ok()?.at(0).whole());
        let allowed = self.key.allowed();
        let size = number.and_then(|number| u32::try_from(number).ok());
        let size = size.filter(|size| allowed.contains(size)).with_context(|| {
            let (key, least, most) = (self.key.name(), allowed.start(), allowed.end());
            format!("`{key}` takes a whole number from {least} to {most}, but its template gives {text:?}")
        })?;
        self.key.set(launch, self.dimension, size);
        Ok(())
    }
}

/// A launch without arguments that has the fixed sizes, and the templates for the others.
pub fn read(table: &Table, known: &TemplateVariables) -> Result<(Launch, Vec<SizeTemplate>)> {
    table.require("grid", "[1024]")?;
    let workgroup =
        if table.get("workgroup").is_some() { [1; 3] } else { Launch::REQUIRED_WORKGROUP };
    let mut launch =
        Launch { dimensions: 1, grid: [1; 3], workgroup, dynamic_lds: 0, args: Vec::new() };
    let mut templates = Vec::new();
    for key in [SizeKey::Grid, SizeKey::Workgroup, SizeKey::DynamicLds] {
        let Some(node) = table.get(key.name()) else { continue };
        let sizes = if key == SizeKey::DynamicLds { vec![node] } else { node.items() };
        if !(1..=3).contains(&sizes.len()) {
            return Err(node.error(format!("`{}` has one, two or three dimensions", key.name())));
        }
        launch.dimensions = launch.dimensions.max(sizes.len() as u16);
        for (dimension, size) in sizes.into_iter().enumerate() {
            match template_text(size) {
                Some(text) => {
                    let template = Template::read(size, text, known)?;
                    templates.push(SizeTemplate { key, dimension, template });
                }
                None => key.set(&mut launch, dimension, size.whole_number(key.allowed())?),
            }
        }
    }
    Ok((launch, templates))
}

fn template_text(size: TomlEntry<'_>) -> Option<&str> {
    size.value().as_str().filter(|text| text.contains('{'))
}

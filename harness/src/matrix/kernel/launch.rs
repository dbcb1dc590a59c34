//! A kernel's `grid`, `workgroup` and `args`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::launch::{Argument, Buffer, Element, Launch};

use super::number::{self, Number};
use super::values::{self, Values};
use crate::matrix::document::{Node, Table};

const MOST_BUFFER_BYTES: usize = 1 << 30;
const MOST_ARGUMENTS: usize = 1024;
const BUFFER_KEYS: [&str; 4] = ["len", "data", "expect", "tolerance"];
const ARGUMENT_KEYS: [&str; 8] =
    ["buffer", "len", "data", "expect", "tolerance", "scalar", "value", "lds"];

/// A [`Launch`] whose buffers have not been written yet.
#[derive(Debug, Clone)]
pub struct LaunchPlan {
    /// All but the arguments.
    geometry: Launch,
    args: Vec<PlannedArgument>,
}

#[derive(Debug, Clone)]
enum PlannedArgument {
    Ready(Argument),
    Buffer { buffer: Buffer, data: Option<Values>, expect: Option<Values> },
}

impl LaunchPlan {
    pub fn read(table: &Table, args: Node) -> Result<Self> {
        if args.items().len() > MOST_ARGUMENTS {
            return Err(args.error(format!("a kernel takes at most {MOST_ARGUMENTS} arguments")));
        }
        let grid = table.require("grid", "[1024]")?.each(|size| size.whole_number(1..=u32::MAX))?;
        let workgroup =
            table.require("workgroup", "[64]")?.each(|size| size.whole_number(1..=u16::MAX))?;
        let dynamic_lds = table.read("dynamic_lds", |node| node.whole_number(0..=u32::MAX))?;
        let geometry = Launch {
            dimensions: grid.len().max(workgroup.len()) as u16,
            grid: three_dimensions(table, "grid", &grid)?,
            workgroup: three_dimensions(table, "workgroup", &workgroup)?,
            dynamic_lds: dynamic_lds.unwrap_or(0),
            args: Vec::new(),
        };
        Ok(Self { geometry, args: args.each(read_argument)? })
    }

    pub fn write(&self, dir: &Path) -> Result<Launch> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let args = self.args.iter().enumerate().map(|(position, argument)| {
            let (buffer, data, expect) = match argument {
                PlannedArgument::Ready(argument) => return Ok(argument.clone()),
                PlannedArgument::Buffer { buffer, data, expect } => (buffer, data, expect),
            };
            let write = |values: &Values, role: &str| -> Result<_> {
                let path = dir.join(format!("arg{position}.{role}"));
                values
                    .write(buffer.element, buffer.len, &path)
                    .with_context(|| format!("cannot prepare `{role}` of argument {position}"))?;
                Ok(path)
            };
            Ok(Argument::Buffer(Buffer {
                data: data.as_ref().map(|values| write(values, "data")).transpose()?,
                expect: expect.as_ref().map(|values| write(values, "expect")).transpose()?,
                ..buffer.clone()
            }))
        });
        Ok(Launch { args: args.collect::<Result<_>>()?, ..self.geometry.clone() })
    }
}

fn three_dimensions<T: Copy + From<u8>>(table: &Table, key: &str, sizes: &[T]) -> Result<[T; 3]> {
    if !(1..=3).contains(&sizes.len()) {
        let node = table.get(key).unwrap_or(table.node);
        return Err(node.error(format!("`{key}` has one, two or three dimensions")));
    }
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1.into())))
}

fn read_argument(node: Node) -> Result<PlannedArgument> {
    let table = node.table(&ARGUMENT_KEYS)?;
    let kind = table.one_of(&["buffer", "scalar", "lds"])?.ok_or_else(|| {
        node.error(
            "an argument is a `buffer`, a `scalar` or `lds`, as in { scalar = \"u32\", value = 4 }",
        )
    })?;
    if kind.key != "scalar" {
        table.refuse(&["value"], "is for a `scalar`; a `buffer` has `data`")?;
    }
    if kind.key == "buffer" {
        return read_buffer(&table, number::read_element(kind)?);
    }
    table.refuse(&BUFFER_KEYS, "is for a `buffer`")?;
    Ok(PlannedArgument::Ready(if kind.key == "lds" {
        Argument::Lds(kind.whole_number(1..=u32::MAX)?)
    } else {
        Argument::Scalar(values::encode(table.require("value", "4")?, number::read_element(kind)?)?)
    }))
}

fn read_buffer(table: &Table, element: Element) -> Result<PlannedArgument> {
    let data = table.read("data", |node| Values::read(node, element))?;
    let expect = table.read("expect", |node| Values::read(node, element))?;
    let len = match (table.get("len"), data.iter().chain(&expect).find_map(|it| it.len(element))) {
        (None, Some(len)) => len,
        _ => table.require("len", "1024")?.whole_number(1..=usize::MAX)?,
    };
    let most = MOST_BUFFER_BYTES / element.size();
    if !(1..=most).contains(&len) {
        return Err(table.node.error(format!(
            "this buffer has {len} elements, and can have 1 to {most}, which is {} GiB",
            MOST_BUFFER_BYTES >> 30
        )));
    }
    for (key, values) in [("data", &data), ("expect", &expect)] {
        if let Some((node, values)) = table.get(key).zip(values.as_ref()) {
            values.check(element, len).map_err(|why| node.error(why))?;
        }
    }
    if expect.is_none() || !number::is_float(element) {
        table.refuse(&["tolerance"], "is for a buffer of floats with an `expect`")?;
    }
    let tolerance = table.read("tolerance", read_tolerance)?.unwrap_or(0.0);
    let buffer = Buffer { element, len, data: None, expect: None, tolerance };
    Ok(PlannedArgument::Buffer { buffer, data, expect })
}

fn read_tolerance(node: Node) -> Result<f64> {
    let tolerance = Number::read(node)?.real().filter(|it| it.is_finite() && *it >= 0.0);
    tolerance.ok_or_else(|| node.wrong_type("a number from 0 up, such as 1e-5"))
}

//! A kernel's `grid`, `workgroup` and `args`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::launch::{Argument, Buffer, Element, Launch};
use serde::Serialize;

use super::number::{self, Number};
use super::sizes::{self, SizeTemplate};
use super::template::TemplateVariables;
use super::values::{self, BufferValues};
use crate::util::document::{Table, TomlEntry};

const MAX_BUFFER_BYTES: usize = 1 << 30;
const MAX_ARGUMENTS: usize = 1024;
const BUFFER_KEYS: [&str; 4] = ["len", "data", "expect", "tolerance"];
const ARGUMENT_KEYS: [&str; 9] =
    ["buffer", "len", "data", "expect", "tolerance", "scalar", "value", "lds", "pointer"];

/// A [`Launch`] whose buffers have not been written yet.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LaunchPlan {
    /// The launch without its arguments.
    geometry: Launch,
    args: Vec<PlannedArgument>,
    /// These replace sizes in `geometry`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    size_templates: Vec<SizeTemplate>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
enum PlannedArgument {
    /// Anything but a buffer, so it needs no file.
    Ready(Argument),
    Buffer {
        buffer: Buffer,
        data: Option<BufferValues>,
        expect: Option<BufferValues>,
    },
}

impl LaunchPlan {
    pub(super) fn read(table: &Table, args: TomlEntry, known: &TemplateVariables) -> Result<Self> {
        if args.items().len() > MAX_ARGUMENTS {
            return Err(args.error(format!("a kernel takes at most {MAX_ARGUMENTS} arguments")));
        }
        let (geometry, size_templates) = sizes::read(table, known)?;
        Ok(Self { geometry, args: args.each(read_argument)?, size_templates })
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.size_templates.iter().any(|size| size.template.uses(variable))
    }

    /// The files that buffers are filled from or compared with.
    pub fn data_files(&self) -> impl Iterator<Item = &PathBuf> {
        let values = self.args.iter().flat_map(|arg| match arg {
            PlannedArgument::Buffer { data, expect, .. } => [data.as_ref(), expect.as_ref()],
            PlannedArgument::Ready(_) => [None, None],
        });
        values.filter_map(|values| match values? {
            BufferValues::File { path, .. } => Some(path),
            _ => None,
        })
    }

    /// The launch without its arguments, with the sizes of one cell.
    pub fn geometry(&self, values: &BTreeMap<&str, String>) -> Result<Launch> {
        let mut launch = self.geometry.clone();
        self.size_templates.iter().try_for_each(|size| size.apply(&mut launch, values))?;
        Ok(launch)
    }

    /// Writes the buffers' files into `dir`. The arguments are the same in every cell.
    pub fn write_arguments(&self, dir: &Path) -> Result<Vec<Argument>> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        self.args.iter().enumerate().map(|(position, arg)| arg.write(dir, position)).collect()
    }
}

impl PlannedArgument {
    fn write(&self, dir: &Path, position: usize) -> Result<Argument> {
        let (buffer, data, expect) = match self {
            Self::Ready(argument) => return Ok(argument.clone()),
            Self::Buffer { buffer, data, expect } => (buffer, data, expect),
        };
        let write_file = |values: &Option<BufferValues>, key: &str| -> Result<_> {
            let Some(values) = values else { return Ok(None) };
            let path = dir.join(format!("arg{position}.{key}"));
            values
                .write(buffer.element, buffer.len, &path)
                .with_context(|| format!("cannot prepare `{key}` of argument {position}"))?;
            Ok(Some(path))
        };
        Ok(Argument::Buffer(Buffer {
            data: write_file(data, "data")?,
            expect: write_file(expect, "expect")?,
            ..buffer.clone()
        }))
    }
}

fn read_argument(node: TomlEntry) -> Result<PlannedArgument> {
    let table = node.table(&ARGUMENT_KEYS)?;
    let kind = table.one_of(&["buffer", "scalar", "lds", "pointer"])?.ok_or_else(|| {
        node.error(
            "an argument is a `buffer`, a `scalar`, `lds` or a null `pointer`, as in \
             { scalar = \"u32\", value = 4 }",
        )
    })?;
    if kind.key != "scalar" {
        table.refuse(&["value"], "is for a `scalar`; a `buffer` has `data`")?;
    }
    if kind.key == "buffer" {
        return read_buffer(&table, number::read_element(kind)?);
    }
    table.refuse(&BUFFER_KEYS, "is for a `buffer`")?;
    let argument = match kind.key {
        "lds" => Argument::Lds(kind.whole_number(1..=u32::MAX)?),
        "pointer" if kind.whole_number(0..=0).is_ok() => Argument::NullPointer,
        "pointer" => {
            return Err(kind.error("a `pointer` can only be 0; for memory, use a `buffer`"));
        }
        _ => {
            let value = table.require("value", "4")?;
            Argument::Scalar(values::encode(value, number::read_element(kind)?)?)
        }
    };
    Ok(PlannedArgument::Ready(argument))
}

fn read_buffer(table: &Table, element: Element) -> Result<PlannedArgument> {
    let data = table.read("data", |node| BufferValues::read(node, element))?;
    let expect = table.read("expect", |node| BufferValues::read(node, element))?;
    let implied_len = data.iter().chain(&expect).find_map(|values| values.len(element));
    let len = match (table.get("len"), implied_len) {
        (None, Some(len)) => len,
        _ => table.require("len", "1024")?.whole_number(1..=usize::MAX)?,
    };
    let max_len = MAX_BUFFER_BYTES / element.size();
    if !(1..=max_len).contains(&len) {
        return Err(table.node.error(format!(
            "this buffer has {len} elements, and can have 1 to {max_len}, which is {} GiB",
            MAX_BUFFER_BYTES >> 30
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

fn read_tolerance(node: TomlEntry) -> Result<f64> {
    let tolerance = Number::read(node)?.real().filter(|value| value.is_finite() && *value >= 0.0);
    tolerance.ok_or_else(|| node.wrong_type("a number from 0 up, such as 1e-5"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::document::Document;

    /// The bytes of one argument, beside a file named `values`.
    fn bytes_of(argument: &str, file: &[u8]) -> Result<Vec<u8>> {
        let dir = tempfile::tempdir()?;
        fs::write(dir.path().join("values"), file)?;
        let text = format!("grid = 1\nworkgroup = 1\nargs = {{ {argument} }}");
        let document = Document { name: "test".into(), dir: dir.path().into(), text };
        let plan = document.read(|root| {
            let table = root.table(&["grid", "workgroup", "args"])?;
            let known = TemplateVariables::of_cell(&Default::default());
            LaunchPlan::read(&table, table.require("args", "")?, &known)
        })?;
        match plan.write_arguments(dir.path())?.remove(0) {
            Argument::Buffer(buffer) => Ok(fs::read(buffer.data.unwrap())?),
            Argument::Scalar(bytes) => Ok(bytes),
            Argument::Lds(_) | Argument::NullPointer => unreachable!(),
        }
    }

    fn npy(descr: &str, fortran: &str, body: &[u8]) -> Vec<u8> {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': (2, 1), }}");
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), body].concat()
    }

    #[test]
    fn every_form_of_values_gives_little_endian_elements() {
        let expected = [1, 0, 0xfe, 0xff];
        for (data, file) in [
            ("[1, -2]", vec![]),
            ("[[1.0], [-2]]", vec![]),
            ("'1 - 3 * i'", vec![]),
            ("'values'", expected.to_vec()),
            ("'values'", npy("<i2", "False", &expected)),
        ] {
            let argument = format!("buffer = 'i16', len = 2, data = {data}");
            assert_eq!(bytes_of(&argument, &file).unwrap(), expected, "{data}");
        }
    }

    #[test]
    fn numbers_keep_every_bit() {
        let bytes = |argument| bytes_of(argument, &[]).unwrap();
        assert_eq!(
            bytes("scalar = 'u64', value = 0xffff_ffff_ffff_fffe"),
            (u64::MAX - 1).to_le_bytes()
        );
        assert_eq!(bytes("scalar = 'f64', value = 0.1"), 0.1_f64.to_le_bytes());
        assert_eq!(bytes("scalar = 'f32', value = -inf"), f32::NEG_INFINITY.to_le_bytes());
        assert_eq!(bytes("buffer = 'f16', len = 2, data = 1.5"), [0, 0x3e, 0, 0x3e]);
    }

    #[test]
    fn an_npy_file_that_would_be_misread_is_refused() {
        for (file, advice) in [
            (npy("<f8", "False", &[0; 16]), "astype(\"<f4\")"),
            (npy(">f4", "False", &[0; 8]), "astype"),
            (npy("<f4", "True", &[0; 8]), "Fortran"),
            (npy("<f4", "False", &[0; 4]), "not what its header says"),
        ] {
            let error = bytes_of("buffer = 'f32', data = 'values'", &file).unwrap_err();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }

    #[test]
    fn a_misfit_that_planning_did_not_sample_is_still_the_users_mistake() {
        let error = bytes_of("buffer = 'u8', len = 4000, data = '-(i == 2000)'", &[]).unwrap_err();
        assert!(error.is::<crate::util::exit::BadInput>());
        assert!(format!("{error:#}").contains("test:3: at i = 2000, -1 does not fit"), "{error:#}");
    }
}

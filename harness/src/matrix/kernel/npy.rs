//! The header of a NumPy `.npy` file.
//!
//! The libraries for this format bring a parser of Python, which would slow the first build.

use anyhow::{Context, Result, ensure};
use regex::Regex;
use rocmatrix::amdgpu::launch::Element;

use super::number;

pub const MAGIC: &[u8] = b"\x93NUMPY";

struct Header {
    /// Such as `<f4`.
    dtype: String,
    is_fortran_order: bool,
    shape: Vec<u64>,
}

/// Checks the header, moves `bytes` past it, and returns the number of elements.
pub fn read_header(bytes: &mut &[u8], element: Element) -> Result<u64> {
    let header = take_dictionary(bytes).and_then(Header::parse).context("it is no .npy file")?;
    let name = number::name_of(element);
    let wanted = format!("{}{}", &name[..1], element.size());
    ensure!(
        header.dtype.strip_prefix(['<', '|']) == Some(&wanted),
        "it holds `{}`, and the buffer holds {name}; save it with .astype(\"<{wanted}\")",
        header.dtype
    );
    ensure!(
        !header.is_fortran_order || header.shape.len() < 2,
        "it is in Fortran order; save it with np.ascontiguousarray"
    );
    Ok(header.shape.into_iter().fold(1, u64::saturating_mul))
}

/// The format's version and the dictionary's length come before it.
fn take_dictionary<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let (len, rest) = match *bytes.strip_prefix(MAGIC)? {
        [1, _, a, b, ref rest @ ..] => (u16::from_le_bytes([a, b]).into(), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let (dictionary, elements) = rest.split_at_checked(len as usize)?;
    *bytes = elements;
    str::from_utf8(dictionary).ok()
}

impl Header {
    /// The dictionary is a Python literal, as in
    /// `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
    fn parse(dictionary: &str) -> Option<Self> {
        let value_of = |key: &str, pattern: &str| {
            let entry =
                Regex::new(&format!(r#"['"]{key}['"]\s*:\s*{pattern}"#)).expect("it is ours");
            Some(entry.captures(dictionary)?.get(1)?.as_str())
        };
        let records = || value_of("descr", r"(\[.*\])");
        let dtype = value_of("descr", r#"['"]([^'"]+)['"]\s*[,}]"#).or_else(records)?;
        let sizes = value_of("shape", r"\((.*?)\)")?.trim().split_terminator(',');
        Some(Self {
            dtype: dtype.into(),
            is_fortran_order: value_of("fortran_order", "(True|False)")? == "True",
            shape: sizes.map(|size| size.trim().parse().ok()).collect::<Option<_>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(version: u8, descr: &str, shape: &str) -> Result<u64> {
        let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}  \n");
        let len = (text.len() as u32).to_le_bytes();
        let len = &len[..if version == 1 { 2 } else { 4 }];
        let file = [MAGIC, &[version, 0], len, text.as_bytes(), b"data"].concat();
        let mut rest = file.as_slice();
        let count = read_header(&mut rest, Element::F32)?;
        assert_eq!(rest, b"data");
        Ok(count)
    }

    #[test]
    fn every_version_and_any_shape_is_read() {
        for version in 1..=3 {
            for (shape, expected) in [("()", 1), ("(5,)", 5), ("(2, 3, 4)", 24), ("(0, 3)", 0)] {
                assert_eq!(count(version, "'<f4'", shape).unwrap(), expected);
            }
        }
    }

    #[test]
    fn what_cannot_be_used_is_named() {
        for (version, descr, shape, expected) in [
            (4, "'<f4'", "(5,)", "no .npy file"),
            (1, "'<f4'", "(-5,)", "no .npy file"),
            (1, "'<f4", "(5,)", "no .npy file"),
            (1, "'>f4'", "(5,)", "it holds `>f4`"),
            (1, "[('x', '<f4'), ('y', '<f4')]", "(5,)", "it holds `[('x', "),
        ] {
            let message = count(version, descr, shape).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

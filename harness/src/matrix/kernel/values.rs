//! What a buffer holds, or should hold: a list, one number, a file or a formula.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rocmatrix::amdgpu::launch::Element;
use serde::Serialize;
use toml::de::DeValue;

use super::formula::Formula;
use super::npy;
use super::number::{self, Number};
use crate::util::document::TomlEntry;
use crate::util::exit::bad_input;
use crate::util::progress;

const LFS_POINTER_START: &[u8] = b"version https://git-lfs.";
const MAX_NPY_HEADER_BYTES: u64 = 1 << 16;
const TEXT_EXTENSIONS: [&str; 4] = ["csv", "json", "tsv", "txt"];
/// Planning tries a formula on this many indices at each end, so that it stays quick.
const SAMPLED_INDICES: usize = 1024;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum BufferValues {
    /// The bytes of every element.
    Listed(Vec<u8>),
    /// One element's bytes.
    Repeated(Vec<u8>),
    File {
        path: PathBuf,
        offset: u64,
        len: usize,
    },
    Formula {
        formula: Formula,
        /// The file and the line of the formula, for an error message.
        place: String,
    },
}

impl BufferValues {
    pub fn read(node: TomlEntry, element: Element) -> Result<Self> {
        match node.value() {
            DeValue::Array(_) => encode_list(node, element).map(Self::Listed),
            DeValue::String(_) if node.path()?.is_file() => read_file(node, element),
            DeValue::String(text) => match text.parse() {
                Ok(formula) => Ok(Self::Formula { formula, place: node.place() }),
                Err(_) if looks_like_file_name(text) => {
                    node.existing_path()?;
                    Err(node.wrong_type("a regular file"))
                }
                Err(why) => Err(node.error(format!("this is neither a file nor a formula: {why}"))),
            },
            _ => encode(node, element).map(Self::Repeated),
        }
    }

    /// The number of elements, where the values decide it.
    pub fn len(&self, element: Element) -> Option<usize> {
        match self {
            Self::Listed(bytes) => Some(bytes.len() / element.size()),
            Self::File { len, .. } => Some(*len),
            Self::Repeated(_) | Self::Formula { .. } => None,
        }
    }

    /// The error says why these values cannot fill such a buffer.
    pub fn check(&self, element: Element, len: usize) -> Result<(), String> {
        if let Some(own) = self.len(element)
            && own != len
        {
            return Err(format!("this has {own} elements, but the buffer has {len}"));
        }
        let Self::Formula { formula, .. } = self else { return Ok(()) };
        let head = len.min(SAMPLED_INDICES);
        let tail = len.saturating_sub(SAMPLED_INDICES).max(head);
        let mut bytes = Vec::new();
        (0..head)
            .chain(tail..len)
            .try_for_each(|index| evaluate(formula, index, element, &mut bytes))
    }

    /// Writes `len` raw little-endian elements.
    pub fn write(&self, element: Element, len: usize, path: &Path) -> Result<()> {
        let mut out = BufWriter::new(File::create(path)?);
        match self {
            Self::Listed(bytes) => out.write_all(bytes)?,
            Self::Repeated(bytes) => (0..len).try_for_each(|_| out.write_all(bytes))?,
            Self::File { path, offset, .. } => {
                let mut file = File::open(path).with_context(|| path.display().to_string())?;
                file.seek(SeekFrom::Start(*offset))?;
                let copied = io::copy(&mut file, &mut out)?;
                ensure!(copied == (len * element.size()) as u64, "{} has changed", path.display());
            }
            Self::Formula { formula, place } => {
                let mut bytes = Vec::new();
                for index in 0..len {
                    bytes.clear();
                    evaluate(formula, index, element, &mut bytes)
                        .map_err(|why| bad_input(format!("{place}: {why}")))?;
                    out.write_all(&bytes)?;
                }
            }
        }
        Ok(out.flush()?)
    }
}

/// Whether the text has an extension such as `.npy`. The `.5` of a formula is none.
fn looks_like_file_name(text: &str) -> bool {
    let bytes = Path::new(text).extension().unwrap_or_default().as_encoded_bytes();
    bytes.first().is_some_and(u8::is_ascii_alphabetic)
        && bytes.iter().all(u8::is_ascii_alphanumeric)
}

fn evaluate(
    formula: &Formula,
    index: usize,
    element: Element,
    bytes: &mut Vec<u8>,
) -> Result<(), String> {
    formula.at(index).encode(element, bytes).map_err(|why| format!("at i = {index}, {why}"))
}

/// One number's bytes.
pub fn encode(node: TomlEntry, element: Element) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Number::read(node)?.encode(element, &mut bytes).map_err(|why| node.error(why))?;
    Ok(bytes)
}

/// A list of lists is read row by row.
fn encode_list(node: TomlEntry, element: Element) -> Result<Vec<u8>> {
    if !node.value().is_array() {
        return encode(node, element);
    }
    Ok(node.each(|item| encode_list(item, element))?.concat())
}

fn read_file(node: TomlEntry, element: Element) -> Result<BufferValues> {
    let path = node.path()?;
    let (offset, len) = locate_elements(&path, element)
        .map_err(|why| node.error(format!("cannot use {}: {why:#}", path.display())))?;
    Ok(BufferValues::File { path, offset, len })
}

/// Where the file's elements start, and how many there are.
fn locate_elements(path: &Path, element: Element) -> Result<(u64, usize)> {
    let has_extension =
        |wanted: &str| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
    ensure!(
        !TEXT_EXTENSIONS.into_iter().chain(["npz"]).any(has_extension),
        "a buffer's file is raw little-endian or .npy, as NumPy's `tofile` and `save` write them"
    );
    let file = File::open(path)?;
    let mut start = Vec::new();
    (&file).take(MAX_NPY_HEADER_BYTES).read_to_end(&mut start)?;
    ensure!(!start.starts_with(LFS_POINTER_START), "it is a Git LFS pointer; run `git lfs pull`");
    if element.size() > 1 && is_numbers_as_text(&start) {
        progress::warn(format_args!(
            "{} looks like text, but is read as raw little-endian elements",
            path.display()
        ));
    }
    let mut rest = start.as_slice();
    let is_npy = start.starts_with(npy::MAGIC) || has_extension("npy");
    let stated_len = if is_npy { Some(npy::read_header(&mut rest, element)?) } else { None };
    let offset = (start.len() - rest.len()) as u64;
    let size = file.metadata()?.len().saturating_sub(offset);
    let len = size / element.size() as u64;
    let name = number::name_of(element);
    ensure!(size % element.size() as u64 == 0, "{size} bytes are no whole number of {name}");
    ensure!(stated_len.is_none_or(|stated| stated == len), "its size is not what its header says");
    Ok((offset, len.try_into()?))
}

fn is_numbers_as_text(bytes: &[u8]) -> bool {
    let is_of_a_list = |byte: &u8| byte.is_ascii_whitespace() || b"0123456789+-.,eE".contains(byte);
    bytes.contains(&b'\n') && bytes.iter().all(is_of_a_list)
}

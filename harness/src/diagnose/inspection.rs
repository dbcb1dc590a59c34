//! Describing a file of GPU code: a code object, a bitcode file, or bundles of them.

use std::io::{self, Read};

use itertools::Itertools;
use object::Endianness;
use object::read::elf::ElfFile64;
use rocmatrix::amdgpu::bitcode::Bitcode;
use rocmatrix::amdgpu::code_object::bundle::{self, Bundle, Entry, Method};
use rocmatrix::amdgpu::code_object::{CodeObject, Kernel, ParseError};
use rocmatrix::amdgpu::target::TargetId;
use serde::Serialize;

/// The most that one compressed bundle may unpack to.
const MAX_UNPACKED_MIB: u64 = 1024;

/// What a file holds. Every kind of file has the same fields, so that one script can read them all.
#[derive(Debug, Default, Serialize)]
pub struct Inspection {
    pub kind: FileKind,
    /// The name that a bundle gives this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// For a bundle, this and the next two are filled where its entries agree.
    pub target: Option<TargetId>,
    pub code_object_version: Option<u8>,
    pub producer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub triple: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_layout: Option<String>,
    /// For a bundle, the first kernel of each name.
    pub kernels: Vec<Kernel>,
    pub undefined_symbols: Vec<String>,
    pub problems: Vec<String>,
    pub entries: Vec<Inspection>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    CodeObject,
    Bitcode,
    Bundle,
    /// Only an entry of a bundle can be of no known kind.
    #[default]
    Unknown,
}

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error("it is empty")]
    Empty,
    #[error("it is not a code object, an offload bundle or LLVM bitcode")]
    UnknownKind,
    #[error("it is a static archive; unpack it with `ar x`, and inspect its members")]
    Archive,
    #[error("it is cut short or damaged, since its table of sections cannot be read")]
    CutShort,
    #[error("{0}, and it holds no offload bundle")]
    HostCode(ParseError),
    #[error(transparent)]
    Elf(ParseError),
    #[error(transparent)]
    Bundle(#[from] bundle::Error),
    #[error("its compressed bundle cannot be unpacked: {0}")]
    Unpacking(#[from] io::Error),
    #[error("its compressed bundle unpacks to more than the limit of {MAX_UNPACKED_MIB} MiB")]
    TooLarge,
}

pub fn inspect(file: &[u8]) -> Result<Inspection, InspectError> {
    let bundles = match bundle::bundles(file) {
        Err(bundle::Error::NoBundle) => return describe_code(file),
        bundles => bundles?,
    };
    let mut entries = Vec::new();
    for bundle in bundles {
        match bundle {
            Bundle::Plain(plain) => entries.extend(plain.iter().map(describe_entry)),
            Bundle::Compressed { method, size, bytes } => {
                let unpacked = unpack(method, size, bytes)?;
                entries.extend(bundle::entries(&unpacked)?.iter().map(describe_entry));
            }
        }
    }
    Ok(describe_bundle(entries))
}

fn unpack(method: Method, size: u64, bytes: &[u8]) -> Result<Vec<u8>, InspectError> {
    if size > MAX_UNPACKED_MIB << 20 {
        return Err(InspectError::TooLarge);
    }
    let reader: Box<dyn Read> = match method {
        Method::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
        Method::Zstd => Box::new(zstd::Decoder::with_buffer(bytes)?.single_frame()),
    };
    let mut unpacked = Vec::new();
    reader.take(size).read_to_end(&mut unpacked)?;
    Ok(unpacked)
}

fn describe_code(file: &[u8]) -> Result<Inspection, InspectError> {
    if let Some(bitcode) = Bitcode::parse(file) {
        return Ok(describe_bitcode(bitcode));
    }
    let object = CodeObject::parse(file).map_err(|error| match error {
        ParseError::NotElf if file.is_empty() => InspectError::Empty,
        ParseError::NotElf if file.starts_with(b"!<arch>\n") => InspectError::Archive,
        ParseError::NotElf => InspectError::UnknownKind,
        ParseError::WrongMachine(_) if ElfFile64::<Endianness>::parse(file).is_err() => {
            InspectError::CutShort
        }
        ParseError::WrongMachine(_) => InspectError::HostCode(error),
        ParseError::Truncated(_) | ParseError::WrongClass => InspectError::Elf(error),
    })?;
    Ok(Inspection {
        kind: FileKind::CodeObject,
        target: object.target,
        code_object_version: object.version,
        producer: object.producer,
        kernels: object.kernels,
        undefined_symbols: object.undefined_symbols,
        problems: object.problems.iter().map(ToString::to_string).collect(),
        ..Inspection::default()
    })
}

fn describe_bitcode(Bitcode { producer, triple, data_layout, is_whole }: Bitcode) -> Inspection {
    let mut problems = Vec::new();
    if !is_whole {
        problems.push("it is truncated or corrupt: it holds no whole module".into());
    }
    Inspection {
        kind: FileKind::Bitcode,
        producer,
        triple,
        data_layout,
        problems,
        ..Default::default()
    }
}

fn describe_entry(entry: &Entry) -> Inspection {
    let unreadable = |error: InspectError| Inspection {
        problems: vec![error.to_string()],
        ..Default::default()
    };
    let mut inspection = describe_code(entry.bytes).unwrap_or_else(unreadable);
    match (&entry.target, &inspection.target) {
        (Some(label), Some(target)) if label.processor != target.processor => {
            inspection
                .problems
                .push(format!("the bundle lists it as {label}, but it is for {target}"));
        }
        (label, None) => inspection.target = label.clone(),
        _ => {}
    }
    Inspection { id: Some(entry.id.clone()), ..inspection }
}

fn describe_bundle(entries: Vec<Inspection>) -> Inspection {
    fn common_value<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
        values.all_equal_value().ok().flatten()
    }
    let kernels = entries.iter().flat_map(|entry| &entry.kernels).unique_by(|kernel| &kernel.name);
    let undefined = entries.iter().flat_map(|entry| &entry.undefined_symbols).unique();
    let problems = entries.iter().flat_map(|entry| {
        let id = entry.id.as_deref().unwrap_or_default();
        entry.problems.iter().map(move |problem| format!("{id}: {problem}"))
    });
    let empty = entries.is_empty().then(|| "it holds no code for any GPU".into());
    Inspection {
        kind: FileKind::Bundle,
        target: common_value(entries.iter().map(|entry| entry.target.clone())),
        code_object_version: common_value(entries.iter().map(|entry| entry.code_object_version)),
        producer: common_value(entries.iter().map(|entry| entry.producer.clone())),
        kernels: kernels.cloned().collect(),
        undefined_symbols: undefined.cloned().collect(),
        problems: problems.chain(empty).collect(),
        entries,
        ..Inspection::default()
    }
}

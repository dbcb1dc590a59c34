//! Describing a file of GPU code: a code object, a bitcode file, or a bundle or package of them.

use itertools::Itertools;
use object::Endianness;
use object::read::elf::ElfFile64;
use rocmatrix::amdgpu::bitcode::Bitcode;
use rocmatrix::amdgpu::code_object::bundle;
use rocmatrix::amdgpu::code_object::{CodeObject, Kernel, ParseError};
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::finder::{self, Code, Found, Location};
use serde::Serialize;

/// What a file holds. Every kind of file has the same fields, so that one script can read them all.
#[derive(Debug, Default, Serialize)]
pub struct Inspection {
    pub kind: FileKind,
    /// The path of this entry in a package or a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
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
    /// Over all entries, whether or not `kernels` lists them.
    pub kernel_count: usize,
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
    /// An archive or a folder.
    Package,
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
    #[error("it is cut short or damaged, since its table of sections cannot be read")]
    CutShort,
    #[error("{0}, and it holds no offload bundle")]
    HostCode(ParseError),
    #[error(transparent)]
    Elf(ParseError),
    #[error("{0}")]
    Damaged(String),
}

/// The kernels of a package may not fit in memory, so they are kept only on request.
pub struct Inspector {
    keeps_kernels: bool,
    entries: Vec<Inspection>,
    problems: Vec<String>,
}

impl Inspector {
    pub fn new(keeps_kernels: bool) -> Self {
        Self { keeps_kernels, entries: Vec::new(), problems: Vec::new() }
    }

    pub fn add(&mut self, location: &Location, found: Found) {
        let file = (location.0.len() > 1).then(|| location.within_input());
        match found {
            Found::Code(code) => {
                let mut entry = describe_entry(&code);
                if !self.keeps_kernels {
                    entry.kernels = Vec::new();
                }
                self.entries.push(Inspection { file, ..entry });
            }
            Found::KpackReference(_) => {}
            Found::Problem(problem) => {
                self.problems.push(file.into_iter().chain([problem]).join(": "))
            }
        }
    }

    pub fn finish(self, kind: FileKind) -> Inspection {
        let mut whole = Inspection { kind, ..describe_entries(self.entries) };
        whole.problems.splice(..0, self.problems);
        whole
    }
}

/// For a file that is no archive.
pub fn inspect(file: &[u8]) -> Result<Inspection, InspectError> {
    let error = match describe_code(file) {
        Err(error @ (InspectError::UnknownKind | InspectError::HostCode(_))) => error,
        described => return described,
    };
    let mut inspector = Inspector::new(true);
    finder::find_in("", file, |location, found| inspector.add(location, found));
    match inspector.problems.first() {
        Some(problem) if inspector.entries.is_empty() => {
            Err(InspectError::Damaged(problem.clone()))
        }
        None if inspector.entries.is_empty() && bundle::entries(file).is_err() => Err(error),
        _ => Ok(inspector.finish(FileKind::Bundle)),
    }
}

fn describe_code(file: &[u8]) -> Result<Inspection, InspectError> {
    if let Some(bitcode) = Bitcode::parse(file) {
        return Ok(describe_bitcode(bitcode));
    }
    let object = CodeObject::parse(file).map_err(|error| match error {
        ParseError::NotElf if file.is_empty() => InspectError::Empty,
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
        kernel_count: object.kernels.len(),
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

fn describe_entry(entry: &Code) -> Inspection {
    let unreadable = |error: InspectError| Inspection {
        problems: vec![error.to_string()],
        ..Default::default()
    };
    let mut inspection = describe_code(entry.bytes).unwrap_or_else(unreadable);
    let label: Option<TargetId> = entry.label.and_then(|label| label.parse().ok());
    match (&label, &inspection.target) {
        (Some(label), Some(target)) if label.processor != target.processor => {
            inspection
                .problems
                .push(format!("the bundle lists it as {label}, but it is for {target}"));
        }
        (label, None) => inspection.target = label.clone(),
        _ => {}
    }
    Inspection { id: entry.label.map(String::from), ..inspection }
}

fn describe_entries(entries: Vec<Inspection>) -> Inspection {
    fn common_value<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
        values.all_equal_value().ok().flatten()
    }
    let kernels = entries.iter().flat_map(|entry| &entry.kernels).unique_by(|kernel| &kernel.name);
    let undefined = entries.iter().flat_map(|entry| &entry.undefined_symbols).unique();
    let problems = entries.iter().flat_map(|entry| {
        let names = entry.file.iter().chain(&entry.id);
        entry.problems.iter().map(move |problem| names.clone().chain([problem]).join(": "))
    });
    let empty = entries.is_empty().then(|| "it holds no code for any GPU".into());
    Inspection {
        target: common_value(entries.iter().map(|entry| entry.target.clone())),
        code_object_version: common_value(entries.iter().map(|entry| entry.code_object_version)),
        producer: common_value(entries.iter().map(|entry| entry.producer.clone())),
        kernels: kernels.cloned().collect(),
        kernel_count: entries.iter().map(|entry| entry.kernel_count).sum(),
        undefined_symbols: undefined.cloned().collect(),
        problems: problems.chain(empty).collect(),
        entries,
        ..Inspection::default()
    }
}

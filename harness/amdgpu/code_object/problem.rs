//! The defects that a code object can have.

use std::ops::RangeInclusive;

use crate::amdgpu::target::TargetId;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ObjectDefect {
    #[error("it is truncated or corrupt: its contents reach past its end, at {size} bytes")]
    Truncated { size: usize },
    #[error("it is truncated or corrupt: its {part} cannot be read ({reason})")]
    Unreadable { part: &'static str, reason: String },
    #[error("it is not linked: it is a relocatable object (ET_REL), which needs `ld.lld -shared`")]
    NotLinked,
    #[error("it has no program headers, so there is no segment to load")]
    NoProgramHeaders,
    #[error("none of its program headers is a loadable segment (PT_LOAD)")]
    NoLoadableSegment,
    #[error("it has no section headers, through which the loader finds symbols and notes")]
    NoSections,
    #[error("its OS ABI is {os_abi}, not AMDHSA (64): it was not built for amdgcn-amd-amdhsa")]
    WrongOsAbi { os_abi: u8 },
    #[error("its ABI version is 0, which means code object v2, but it lacks v2's version note")]
    NoVersionNote,
    #[error("it is code object v2, but has no ISA note that names a known processor")]
    NoIsaNote,
    #[error("its ABI version is {abi_version}, which belongs to no known code object version")]
    UnknownVersion { abi_version: u8 },
    #[error("its machine in e_flags is 0: the compiler was given no processor, or did not know it")]
    NoProcessor,
    #[error("its machine in e_flags is {mach:#x}, which is no known processor")]
    UnknownProcessor { mach: u8 },
    #[error("it is stripped: it has no .symtab, where the loader looks for kernels")]
    Stripped,
    #[error("it has no metadata note, which HIP needs to find kernels and their arguments")]
    NoMetadata,
    #[error("its metadata cannot be read: {reason}")]
    BadMetadata { reason: String },
    #[error("its header says code object v{header}, but its metadata is that of {}", list_versions(.metadata))]
    VersionConflict { header: u8, metadata: RangeInclusive<u8> },
    #[error("its header says {header}, but its metadata says {metadata}")]
    TargetConflict { header: TargetId, metadata: TargetId },
    #[error("its metadata names the kernel descriptor {symbol}, but it has no such symbol")]
    NoDescriptor { symbol: String },
    #[error("the kernel descriptor {symbol} is a local symbol, which cannot be looked up")]
    LocalDescriptor { symbol: String },
    #[error("the kernel descriptor {symbol} has no entry in the metadata")]
    NotInMetadata { symbol: String },
    #[error("the kernel descriptor {symbol} {defect}")]
    BadDescriptor { symbol: String, defect: String },
    #[error(
        "the {figure} of {kernel} is {descriptor} in its descriptor, but {metadata} in the metadata"
    )]
    DescriptorConflict { kernel: String, figure: &'static str, descriptor: u32, metadata: u32 },
    #[error("it has undefined symbols: {}", .0.join(", "))]
    UndefinedSymbols(Vec<String>),
}

fn list_versions(versions: &RangeInclusive<u8>) -> String {
    versions.clone().map(|version| format!("v{version}")).collect::<Vec<_>>().join(" or ")
}

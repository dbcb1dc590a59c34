//! Reading AMDGPU code objects, versions 2 to 6.
//!
//! The objects that matter most are the broken ones, so reading goes on past every defect: the
//! result holds what could be read, and a list of problems.

pub mod bundle;
mod descriptor;
mod elf;
mod header;
mod kernel;
mod metadata;
mod outline;
mod problem;

use super::target::TargetId;
pub use descriptor::Descriptor;
use elf::Elf;
pub use elf::STT_AMDGPU_HSA_KERNEL;
pub use kernel::{Arg, Kernel};
use metadata::Metadata;
pub use outline::{Outline, stated_size};
pub use problem::ObjectDefect;

/// The newest code object version whose layout is known here.
pub const NEWEST_VERSION: u8 = 6;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CodeObject {
    /// The target as the runtime understands it: before version 4, each feature is on or off.
    /// It has no wave size, which belongs to each kernel.
    pub target: Option<TargetId>,
    /// `None` if the header claims version 2, but no note confirms that.
    pub version: Option<u8>,
    /// The header's `EI_ABIVERSION`.
    pub abi_version: u8,
    /// The processor's number in `e_flags`. It is 0 if the compiler did not know the processor.
    pub mach: u8,
    pub producer: Option<String>,
    pub kernels: Vec<Kernel>,
    /// The undefined symbols that the code refers to.
    pub undefined_symbols: Vec<String>,
    pub problems: Vec<ObjectDefect>,
}

/// Why a file is no code object at all.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it ends inside the ELF header, after {0} bytes")]
    Truncated(usize),
    #[error("it is not a 64-bit little-endian ELF file")]
    WrongClass,
    #[error("it is an ELF file for machine {0}, not for an AMD GPU")]
    WrongMachine(u16),
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let mut problems = Vec::new();
        let elf = Elf::read(bytes, &mut problems)?;
        let version = header::version(&elf, &mut problems);
        let target = header::target(&elf, &mut problems);
        header::check_loadable(&elf, &mut problems);
        let metadata = Metadata::read(&elf, &mut problems);
        if let Some(metadata) = &metadata {
            header::check_against(metadata, &elf, target.as_ref(), &mut problems);
        }
        let processor = target.as_ref().map_or("", |target| &target.processor);
        let kernels = kernel::collect(&elf, processor, metadata, &mut problems);
        let undefined_symbols = elf.undefined_symbols();
        if !undefined_symbols.is_empty() {
            problems.push(ObjectDefect::UndefinedSymbols(undefined_symbols.clone()));
        }
        Ok(Self {
            target,
            version,
            abi_version: elf.abi_version,
            mach: header::mach(&elf),
            producer: elf.producer(),
            kernels,
            undefined_symbols,
            problems,
        })
    }

    /// Finds a kernel by its name, or by its descriptor's.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name || kernel.symbol == name)
    }
}

/// The `N` bytes at `offset`, for a `from_le_bytes`.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The `size` bytes at `offset`, where both numbers come from the file and may be anything.
pub(crate) fn range(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

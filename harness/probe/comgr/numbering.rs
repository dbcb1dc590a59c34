//! comgr's enumerations. Version 3 removed some members and closed the gaps.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    AddPrecompiledHeaders,
    Compile,
    CompileWithDeviceLibraries,
    AddDeviceLibraries,
    LinkBitcode,
    Codegen,
    Assemble,
    LinkExecutable,
}

impl Action {
    /// Its number in this major version, if it has one there.
    pub fn number(self, major: usize) -> Option<u32> {
        let (before_3, from_3) = match self {
            Self::AddPrecompiledHeaders => (0x1, Some(0x1)),
            Self::Compile => (0x2, Some(0x2)),
            Self::AddDeviceLibraries => (0x3, None),
            Self::LinkBitcode => (0x4, Some(0x3)),
            Self::Codegen => (0x6, Some(0x4)),
            Self::LinkExecutable => (0x9, Some(0x7)),
            Self::Assemble => (0xa, Some(0x8)),
            Self::CompileWithDeviceLibraries => (0xf, Some(0xc)),
        };
        if major < 3 { Some(before_3) } else { from_3 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    OpenCl2,
    Hip,
    LlvmIr,
}

impl Language {
    pub fn number(self, major: usize) -> u32 {
        let (before_3, from_3) = match self {
            Self::OpenCl2 => (2, 2),
            Self::Hip => (4, 3),
            Self::LlvmIr => (5, 4),
        };
        if major < 3 { before_3 } else { from_3 }
    }
}

//! A dispatch as the probe gets it: geometry, arguments, and the values that should come back.
//!
//! Buffers travel as files of raw little-endian elements, since they may be large.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// How many of the three dimensions were given. The others are 1.
    pub dimensions: u16,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    /// Bytes of LDS beyond what the kernel and its [`Argument::Lds`] take, as HIP's
    /// `extern __shared__` needs.
    pub dynamic_lds: u32,
    pub args: Vec<Argument>,
}

impl Launch {
    /// As the `workgroup`, this asks for the size that the kernel requires.
    pub const REQUIRED_WORKGROUP: [u16; 3] = [0; 3];
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    Buffer(Buffer),
    /// A value's little-endian bytes.
    Scalar(Vec<u8>),
    /// An OpenCL `__local` pointer to this many bytes.
    Lds(u32),
    /// A pointer to global memory that is null.
    NullPointer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub element: Element,
    pub len: usize,
    /// `None` fills the buffer with zeros.
    pub data: Option<PathBuf>,
    pub expect: Option<PathBuf>,
    /// A float is right if it is within `tolerance * max(1, |expected|)`.
    pub tolerance: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

/// A buffer that came back wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// The argument's position, from 0.
    pub argument: usize,
    pub differing: usize,
    pub len: usize,
    pub first: Vec<Difference>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { argument, differing, len, first } = self;
        let show = |Difference { index, expected, actual }: &Difference| {
            format!("[{index}] is {actual}, expected {expected}")
        };
        let first = first.iter().map(show).collect::<Vec<_>>().join(", ");
        write!(out, "{differing} of {len} elements differ in args[{argument}]: {first}")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub index: usize,
    pub expected: String,
    pub actual: String,
}

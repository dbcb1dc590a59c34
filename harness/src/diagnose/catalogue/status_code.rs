//! The statuses of HSA and HIP as one type, and how people write one.

use rocmatrix::amdgpu::status::{hip_code, hip_name, hsa_code, hsa_name};

use crate::diagnose::catalogue;
use crate::results::Stage;

/// These statuses report success, or that work is still in progress.
const HARMLESS: [&str; 5] = [
    "HSA_STATUS_SUCCESS",
    "HSA_STATUS_INFO_BREAK",
    "HSA_STATUS_CU_MASK_REDUCED",
    "hipSuccess",
    "hipErrorNotReady",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StatusCode {
    Hsa(u32),
    Hip(u32),
}

impl StatusCode {
    /// Reads text that is nothing but a status: `0x1010`, `4112`, or a name with or without its
    /// prefix. The result is a list because a small number may be a status of both runtimes.
    pub fn parse(text: &str) -> Option<Vec<Self>> {
        let text = text.trim();
        if let Some(number) = parse_number(text) {
            let codes = [Self::Hsa(number), Self::Hip(number)];
            return Some(codes.into_iter().filter(|code| code.name().is_some()).collect());
        }
        let prefixes =
            ["", "HSA_STATUS_", "HSA_STATUS_ERROR_", "HSA_EXT_STATUS_ERROR_", "hipError"];
        let code = prefixes.iter().find_map(|prefix| Self::named(&format!("{prefix}{text}")))?;
        Some(vec![code])
    }

    pub fn number(self) -> u32 {
        let (Self::Hsa(number) | Self::Hip(number)) = self;
        number
    }

    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Hsa(number) => hsa_name(number),
            Self::Hip(number) => hip_name(number),
        }
    }

    pub fn meaning(self) -> Option<&'static str> {
        Some(&catalogue::status(self.name()?)?.meaning)
    }

    /// The ids of the causes that lead to this status, likeliest first.
    pub fn causes_at(self, stage: Option<Stage>) -> &'static [String] {
        self.name().and_then(catalogue::status).map_or(&[], |entry| entry.causes_at(stage))
    }

    pub fn named(name: &str) -> Option<Self> {
        hsa_code(name).map(Self::Hsa).or_else(|| hip_code(name).map(Self::Hip))
    }

    pub fn is_error(self) -> bool {
        self.name().is_some_and(|name| !HARMLESS.contains(&name))
    }
}

impl std::fmt::Display for StatusCode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = self.name().unwrap_or("an unknown status");
        match self {
            Self::Hsa(number) => write!(formatter, "{name} ({number:#x})"),
            Self::Hip(number) => write!(formatter, "{name} ({number})"),
        }
    }
}

/// Reads a decimal number, or a hexadecimal one that starts with `0x`.
pub fn parse_number(text: &str) -> Option<u32> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

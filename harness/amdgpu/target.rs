//! Target IDs, such as `gfx90a:sramecc+:xnack-`, and what is known of each processor.

use std::fmt;
use std::str::FromStr;

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// A processor and its features. A feature that is `None` may be either on or off.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    pub processor: String,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
    /// 32 or 64. It is no part of LLVM's target IDs, but is chosen with them.
    pub wave_size: Option<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("{0:?} is not a GPU target; write one such as gfx90a or gfx90a:xnack-")]
    Processor(String),
    #[error("{0:?} is not a target feature; write sramecc+, sramecc-, xnack+, xnack- or wave64")]
    Feature(String),
    #[error("the feature {0:?} contradicts an earlier one")]
    Contradiction(String),
}

impl TargetId {
    pub fn new(processor: &str) -> Self {
        Self { processor: processor.into(), sramecc: None, xnack: None, wave_size: None }
    }

    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The ID as clang's `-mcpu` and the runtime spell it, which is without the wave size.
    pub fn without_wave_size(&self) -> Self {
        Self { wave_size: None, ..self.clone() }
    }

    /// Whether this is the same processor, or a generic one that includes it.
    pub fn covers(&self, processor: &str) -> bool {
        self.processor == processor || generic_members(&self.processor).contains(&processor)
    }

    /// The features that both IDs state, and state differently.
    pub fn conflicts_with(&self, other: &Self) -> Vec<&'static str> {
        [("sramecc", self.sramecc, other.sramecc), ("xnack", self.xnack, other.xnack)]
            .into_iter()
            .filter(|(_, ours, theirs)| ours.zip(*theirs).is_some_and(|(a, b)| a != b))
            .map(|(name, ..)| name)
            .collect()
    }

    fn add_feature(&mut self, feature: &str) -> Result<(), ParseError> {
        fn agrees<T: PartialEq + Copy>(slot: &mut Option<T>, value: T) -> bool {
            *slot.get_or_insert(value) == value
        }
        let agreed =
            match feature {
                "sramecc+" | "sram-ecc+" => agrees(&mut self.sramecc, true),
                "sramecc-" | "sram-ecc-" => agrees(&mut self.sramecc, false),
                "xnack+" => agrees(&mut self.xnack, true),
                "xnack-" => agrees(&mut self.xnack, false),
                "wave64" | "wave64+" | "wavefrontsize64" | "wavefrontsize64+"
                | "wavefrontsize32-" => agrees(&mut self.wave_size, 64),
                "wave32" | "wave32+" | "wavefrontsize32" | "wavefrontsize32+"
                | "wavefrontsize64-" => agrees(&mut self.wave_size, 32),
                _ => return Err(ParseError::Feature(feature.into())),
            };
        if agreed { Ok(()) } else { Err(ParseError::Contradiction(feature.into())) }
    }
}

/// Takes any case, a triple in front, features in any order, and the `gfx906+xnack` of ROCm 3 and
/// earlier. An unknown `gfx` name is accepted, since new chips appear.
impl FromStr for TargetId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.trim().to_ascii_lowercase();
        let mut parts = without_triple(&lower).split(':').map(str::trim);
        let mut old_style = parts.next().unwrap_or_default().split('+');
        let processor = old_style.next().unwrap_or_default();
        if !is_processor_name(processor) {
            return Err(ParseError::Processor(text.into()));
        }
        let mut target = Self::new(processor);
        old_style.try_for_each(|feature| target.add_feature(&format!("{feature}+")))?;
        parts.try_for_each(|feature| target.add_feature(feature))?;
        Ok(target)
    }
}

/// Drops `amdgcn-amd-amdhsa--`, and the `hipv4-` that an offload bundle puts before it.
fn without_triple(text: &str) -> &str {
    match text.rsplit_once(TRIPLE) {
        Some((_, rest)) => rest.trim_start_matches("-unknown").trim_start_matches('-'),
        None => text,
    }
}

fn is_processor_name(name: &str) -> bool {
    name.strip_prefix("gfx").is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_digit())
            && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    })
}

impl fmt::Display for TargetId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(formatter, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        self.wave_size.map_or(Ok(()), |size| write!(formatter, ":wavefrontsize{size}+"))
    }
}

impl serde::Serialize for TargetId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The processors that a generic one stands for. Empty for any other name.
pub fn generic_members(processor: &str) -> &'static [&'static str] {
    match processor {
        "gfx9-generic" => &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
        "gfx9-4-generic" => &["gfx942", "gfx950"],
        "gfx10-1-generic" => &["gfx1010", "gfx1011", "gfx1012", "gfx1013"],
        "gfx10-3-generic" => {
            &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]
        }
        "gfx11-generic" => &[
            "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
        ],
        "gfx12-generic" => &["gfx1200", "gfx1201"],
        _ => &[],
    }
}

/// The major, minor and stepping in a name: gfx90a is (9, 0, 10). A generic processor has those of
/// its first member.
pub fn version(processor: &str) -> Option<(u32, u32, u32)> {
    let processor = generic_members(processor).first().unwrap_or(&processor);
    let digits = processor.strip_prefix("gfx")?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let mut rest = rest.chars().map(|digit| digit.to_digit(16));
    Some((major.parse().ok()?, rest.next()??, rest.next()??))
}

pub fn from_version(major: u32, minor: u32, stepping: u32) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// The name for the kernel driver's `gfx_target_version`: 90010 is gfx90a.
pub fn from_kfd_version(version: u32) -> String {
    from_version(version / 10_000, version / 100 % 100, version % 100)
}

#[derive(Debug, PartialEq, Eq)]
pub struct Processor {
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub mach: u8,
    pub has_xnack: bool,
    pub has_sramecc: bool,
    /// The first LLVM to know it, where 9 means 9 or earlier. For advice, never for a verdict.
    pub first_llvm: u32,
    /// The first ROCm whose runtime lists it, where that is known. Likewise only for advice.
    pub first_rocm: Option<&'static str>,
}

impl Processor {
    pub fn all() -> &'static [Self] {
        PROCESSORS
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    pub fn by_mach(mach: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.mach == mach)
    }
}

/// Which of XNACK and SRAM ECC a processor can turn on and off.
enum Features {
    Neither,
    Xnack,
    Both,
}
use Features::{Both, Neither, Xnack};

const fn row(
    name: &'static str,
    mach: u8,
    features: Features,
    first_llvm: u32,
    first_rocm: Option<&'static str>,
) -> Processor {
    let (has_xnack, has_sramecc) = (!matches!(features, Neither), matches!(features, Both));
    Processor { name, mach, has_xnack, has_sramecc, first_llvm, first_rocm }
}

const PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, Neither, 9, None),
    row("gfx601", 0x21, Neither, 9, None),
    row("gfx602", 0x3a, Neither, 12, None),
    row("gfx700", 0x22, Neither, 9, Some("2.0")),
    row("gfx701", 0x23, Neither, 9, Some("2.0")),
    row("gfx702", 0x24, Neither, 9, Some("2.0")),
    row("gfx703", 0x25, Neither, 9, None),
    row("gfx704", 0x26, Neither, 9, None),
    row("gfx705", 0x3b, Neither, 12, None),
    row("gfx801", 0x28, Xnack, 9, Some("2.0")),
    row("gfx802", 0x29, Neither, 9, Some("2.0")),
    row("gfx803", 0x2a, Neither, 9, Some("2.0")),
    row("gfx805", 0x3c, Neither, 12, Some("4.1")),
    row("gfx810", 0x2b, Xnack, 9, Some("2.0")),
    row("gfx900", 0x2c, Xnack, 9, Some("2.0")),
    row("gfx902", 0x2d, Xnack, 9, Some("2.0")),
    row("gfx904", 0x2e, Xnack, 9, Some("2.0")),
    row("gfx906", 0x2f, Both, 9, Some("2.0")),
    row("gfx908", 0x30, Both, 9, Some("2.8")),
    row("gfx909", 0x31, Xnack, 9, Some("4.3")),
    row("gfx90a", 0x3f, Both, 13, Some("4.3")),
    row("gfx90c", 0x32, Xnack, 12, Some("4.3")),
    row("gfx940", 0x40, Both, 15, Some("5.7")),
    row("gfx941", 0x4b, Both, 17, Some("5.7")),
    row("gfx942", 0x4c, Both, 17, Some("5.7")),
    row("gfx950", 0x4f, Both, 20, None),
    row("gfx1010", 0x33, Xnack, 9, Some("2.10")),
    row("gfx1011", 0x34, Xnack, 9, Some("2.10")),
    row("gfx1012", 0x35, Xnack, 9, Some("2.10")),
    row("gfx1013", 0x42, Xnack, 13, Some("5.0")),
    row("gfx1030", 0x36, Neither, 11, Some("3.9")),
    row("gfx1031", 0x37, Neither, 12, Some("3.9")),
    row("gfx1032", 0x38, Neither, 12, Some("4.1")),
    row("gfx1033", 0x39, Neither, 12, Some("4.2")),
    row("gfx1034", 0x3e, Neither, 13, Some("4.5")),
    row("gfx1035", 0x3d, Neither, 13, Some("4.5")),
    row("gfx1036", 0x45, Neither, 15, Some("5.3")),
    row("gfx1100", 0x41, Neither, 15, Some("5.3")),
    row("gfx1101", 0x46, Neither, 15, Some("5.5")),
    row("gfx1102", 0x47, Neither, 15, Some("5.3")),
    row("gfx1103", 0x44, Neither, 15, Some("5.3")),
    row("gfx1150", 0x43, Neither, 17, Some("6.1")),
    row("gfx1151", 0x4a, Neither, 17, Some("6.1")),
    row("gfx1152", 0x55, Neither, 19, Some("6.3")),
    row("gfx1153", 0x58, Neither, 20, None),
    row("gfx1200", 0x48, Neither, 18, Some("6.2")),
    row("gfx1201", 0x4e, Neither, 18, Some("6.2")),
    row("gfx1250", 0x49, Both, 21, None),
    row("gfx1251", 0x5a, Both, 22, None),
    row("gfx9-4-generic", 0x5f, Both, 20, None),
    row("gfx9-generic", 0x51, Xnack, 19, None),
    row("gfx10-1-generic", 0x52, Xnack, 19, None),
    row("gfx10-3-generic", 0x53, Neither, 19, None),
    row("gfx11-generic", 0x54, Neither, 19, None),
    row("gfx12-generic", 0x59, Neither, 19, None),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_canonical_id() {
        for (written, canonical) in [
            (" GFX90A ", "gfx90a"),
            ("gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
            ("amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a:xnack-"),
            ("hipv4-amdgcn-amd-amdhsa--gfx11-generic", "gfx11-generic"),
            ("hip-amdgcn-amd-amdhsa-gfx906", "gfx906"),
            ("amdgcn-amd-amdhsa--gfx906+xnack+sram-ecc", "gfx906:sramecc+:xnack+"),
            ("gfx1030:wave64", "gfx1030:wavefrontsize64+"),
            ("gfx1030:wavefrontsize64-", "gfx1030:wavefrontsize32+"),
            ("gfx1399", "gfx1399"),
        ] {
            assert_eq!(written.parse::<TargetId>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn what_is_no_target_is_refused() {
        for text in
            ["", "gfx", "sm_80", "gfx90a:xnack", "gfx90a:", "gfx90a:xnack+:xnack-", "gfx9/x"]
        {
            assert!(text.parse::<TargetId>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_second_triple_is_no_part_of_a_processors_name() {
        assert!(format!("{TRIPLE}--gfx9{TRIPLE}").parse::<TargetId>().is_err());
    }

    #[test]
    fn names_and_version_numbers_convert_both_ways() {
        assert_eq!(version("gfx90a"), Some((9, 0, 10)));
        assert_eq!(version("gfx10-3-generic"), Some((10, 3, 0)));
        assert_eq!(version("gfx9"), None);
        assert_eq!(from_kfd_version(90010), "gfx90a");
        assert_eq!(from_kfd_version(110501), "gfx1151");
    }

    #[test]
    fn no_two_processors_share_a_machine_number() {
        for processor in Processor::all() {
            assert_eq!(Processor::by_mach(processor.mach), Some(processor));
        }
    }
}

//! Target IDs, such as `gfx90a:sramecc+:xnack-`, and the names of processors.

use std::fmt;
use std::str::FromStr;

use super::chips::Processor;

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

    /// A key that sorts the oldest chip first.
    pub fn by_age(&self) -> impl Ord + use<> {
        (version(&self.processor), self.clone())
    }

    /// Whether a runtime loads code for this target on that GPU.
    pub fn suits(&self, gpu: &Self) -> bool {
        self.covers(&gpu.processor) && self.conflicts_with(gpu).is_empty()
    }

    /// The code that this GPU is given: all that is for its own processor, or else the generic code.
    pub fn choose<'a, T>(
        &self,
        code: impl IntoIterator<Item = &'a T>,
        target_of: impl Fn(&T) -> Option<&Self>,
    ) -> Vec<&'a T> {
        let suitable = code.into_iter().filter(|it| target_of(it).is_some_and(|it| it.suits(self)));
        let (generic, own): (Vec<_>, Vec<_>) =
            suitable.partition(|it| target_of(it).is_some_and(Self::is_generic));
        if own.is_empty() { generic } else { own }
    }

    /// The features that both IDs state, and state differently.
    pub fn conflicts_with(&self, other: &Self) -> Vec<&'static str> {
        let features =
            [("sramecc", self.sramecc, other.sramecc), ("xnack", self.xnack, other.xnack)];
        let mut conflicts = Vec::new();
        for (name, ours, theirs) in features {
            if ours.is_some() && theirs.is_some() && ours != theirs {
                conflicts.push(name);
            }
        }
        conflicts
    }

    fn add_feature(&mut self, feature: &str) -> Result<(), ParseError> {
        /// Sets the feature if it is unset, and returns whether it now has this value.
        fn set<T: PartialEq + Copy>(slot: &mut Option<T>, value: T) -> bool {
            *slot.get_or_insert(value) == value
        }
        let is_consistent =
            match feature {
                "sramecc+" | "sram-ecc+" => set(&mut self.sramecc, true),
                "sramecc-" | "sram-ecc-" => set(&mut self.sramecc, false),
                "xnack+" => set(&mut self.xnack, true),
                "xnack-" => set(&mut self.xnack, false),
                "wave64" | "wave64+" | "wavefrontsize64" | "wavefrontsize64+"
                | "wavefrontsize32-" => set(&mut self.wave_size, 64),
                "wave32" | "wave32+" | "wavefrontsize32" | "wavefrontsize32+"
                | "wavefrontsize64-" => set(&mut self.wave_size, 32),
                _ => return Err(ParseError::Feature(feature.into())),
            };
        if is_consistent { Ok(()) } else { Err(ParseError::Contradiction(feature.into())) }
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
        if let Some(size) = self.wave_size {
            write!(formatter, ":wavefrontsize{size}+")?;
        }
        Ok(())
    }
}

impl serde::Serialize for TargetId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for TargetId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The processors that a generic one stands for. Empty for any other name.
pub fn generic_members(processor: &str) -> Vec<&'static str> {
    let members = Processor::all().iter().filter(|chip| chip.generic == Some(processor));
    members.map(|chip| chip.name).collect()
}

/// The first member of a generic processor. Any other name is returned as it is.
pub fn representative(processor: &str) -> &str {
    generic_members(processor).first().copied().unwrap_or(processor)
}

/// The major, minor and stepping in a name: gfx90a is (9, 0, 10). A generic processor has those of
/// its first member.
pub fn version(processor: &str) -> Option<(u32, u32, u32)> {
    let digits = representative(processor).strip_prefix("gfx")?;
    let (major, last_two) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let mut last_two = last_two.chars();
    let minor = last_two.next()?.to_digit(16)?;
    let stepping = last_two.next()?.to_digit(16)?;
    Some((major.parse().ok()?, minor, stepping))
}

pub fn from_version(major: u32, minor: u32, stepping: u32) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// The name for the kernel driver's `gfx_target_version`: 90010 is gfx90a.
pub fn from_kfd_version(version: u32) -> String {
    from_version(version / 10_000, version / 100 % 100, version % 100)
}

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
}

//! The checks that the virtual GPU makes of a running kernel, and the choice among them.

use std::fmt;
use std::str::FromStr;

/// The variable through which the harness passes [`Checks`]. Without it, all are made.
pub const CHECKS_VARIABLE: &str = "ROCMATRIX_VGPU_CHECKS";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    MissingWait,
    MissingNop,
    DataRace,
    OutOfBounds,
}

impl Check {
    pub const ALL: [Self; 4] =
        [Self::MissingWait, Self::MissingNop, Self::DataRace, Self::OutOfBounds];

    /// The id of the cause that the check finds.
    pub fn id(self) -> &'static str {
        match self {
            Self::MissingWait => "missing-wait",
            Self::MissingNop => "missing-nop",
            Self::DataRace => "data-race",
            Self::OutOfBounds => "out-of-bounds",
        }
    }
}

/// A set of checks, written as `all`, `none` or a list of ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checks([bool; Check::ALL.len()]);

impl Checks {
    pub const ALL: Self = Self([true; _]);
    pub const NONE: Self = Self([false; _]);

    #[inline]
    pub fn has(self, check: Check) -> bool {
        self.0[check as usize]
    }

    pub fn iter(self) -> impl Iterator<Item = Check> {
        Check::ALL.into_iter().filter(move |&check| self.has(check))
    }
}

impl Default for Checks {
    fn default() -> Self {
        Self::ALL
    }
}

impl FromIterator<Check> for Checks {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        let mut set = Self::NONE;
        checks.into_iter().for_each(|check| set.0[check as usize] = true);
        set
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is no check. Give `all`, `none`, or a list of these: {ids}",
    ids = Check::ALL.map(Check::id).join(", ")
)]
pub struct UnknownCheck(String);

impl FromStr for Checks {
    type Err = UnknownCheck;

    fn from_str(text: &str) -> Result<Self, UnknownCheck> {
        let named = |id: &str| {
            let check = Check::ALL.into_iter().find(|check| check.id() == id);
            check.ok_or_else(|| UnknownCheck(id.into()))
        };
        match text.trim().trim_end_matches(',').to_ascii_lowercase().as_str() {
            "all" => Ok(Self::ALL),
            "none" => Ok(Self::NONE),
            list => list.split(',').map(str::trim).map(named).collect(),
        }
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::ALL => f.write_str("all"),
            Self::NONE => f.write_str("none"),
            some => f.write_str(&some.iter().map(Check::id).collect::<Vec<_>>().join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_type_it() {
        let checks: Checks = " Data-Race, missing-wait,".parse().unwrap();
        assert_eq!(checks.to_string(), "missing-wait,data-race");
        assert_eq!("ALL".parse(), Ok(Checks::ALL));
        assert_eq!("none".parse(), Ok(Checks::NONE));
    }

    #[test]
    fn anything_else_is_refused_by_name() {
        for (text, unknown) in [("", ""), ("races", "races"), ("none,data-race", "none")] {
            assert_eq!(text.parse::<Checks>(), Err(UnknownCheck(unknown.into())));
        }
    }
}

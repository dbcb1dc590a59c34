//! Version numbers, and ranges of them.
//!
//! These are not semantic versions: `18` and `6.2` are complete, and each stands for every
//! release that starts with it.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Bound;
use std::str::FromStr;

use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use super::nightly::Nightly;

/// The order of any names on an axis: 6.2 < 6.10 < trunk, and gfx900 < gfx90a < gfx1030.
/// A nightly such as 10.2.0a20261013 comes just before the release that it leads up to.
pub fn compare(a: &str, b: &str) -> Ordering {
    sort_key(a).cmp(sort_key(b)).then_with(|| a.cmp(b))
}

fn sort_key(name: &str) -> impl Iterator<Item = Piece<'_>> {
    let (start, last) = match name.split_once('a').zip(Nightly::parse(name)) {
        Some(((release, _), nightly)) => {
            (release.strip_suffix(".0").unwrap_or(release), Piece::Night(nightly.date))
        }
        None => (name, Piece::End),
    };
    pieces(start).chain([last])
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Night(Date),
    End,
    /// Sorts before a dot, so that 6.1@debian comes before 6.1.2.
    Packager,
    /// A longer number is a larger one, whatever its base.
    Number(usize, &'a str),
    Text(&'a str),
}

fn pieces(name: &str) -> impl Iterator<Item = Piece<'_>> {
    // The last two digits of a chip's number are hexadecimal.
    let radix = if name.starts_with("gfx") { 16 } else { 10 };
    let mut rest = name;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let end = match first {
            '0'..='9' => rest.find(|c: char| !c.is_digit(radix)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (piece, tail) = rest.split_at(end);
        rest = tail;
        let digits = piece.trim_start_matches('0');
        Some(match first {
            '@' => Piece::Packager,
            '0'..='9' => Piece::Number(digits.len(), digits),
            _ => Piece::Text(piece),
        })
    })
}

/// Numbers joined by dots. There is at least one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Version(Vec<u32>);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a version number such as 19 or 6.3")]
pub struct BadVersion(String);

impl Version {
    pub fn parts(&self) -> &[u32] {
        &self.0
    }

    pub fn major(&self) -> u32 {
        self.0[0]
    }

    /// Whether `other` is one of the releases that this stands for, as 6.3.3 is of 6.3.
    pub fn covers(&self, other: &Self) -> bool {
        other.compare_with_bound(self).is_eq()
    }

    /// Looks at only as many parts as the bound has, so that 6.3.3 is not above 6.3.
    fn compare_with_bound(&self, bound: &Self) -> Ordering {
        self.0.iter().chain(std::iter::repeat(&0)).take(bound.0.len()).cmp(&bound.0)
    }
}

impl<const N: usize> From<[u32; N]> for Version {
    fn from(parts: [u32; N]) -> Self {
        const { assert!(N > 0) };
        Self(parts.into())
    }
}

impl FromStr for Version {
    type Err = BadVersion;

    fn from_str(text: &str) -> Result<Self, BadVersion> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let parts: Option<_> = text.split('.').map(number).collect();
        parts.map(Self).ok_or_else(|| BadVersion(text.into()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.0.iter().format("."))
    }
}

/// `6.3`, `15..19` with both ends included, `15..`, `<13`, or two bounds: `>=15 <19`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Range {
    pub lower: Bound<Version>,
    pub upper: Bound<Version>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadRange {
    #[error("`{0}` is not a range such as \"15..19\", \"<13\" or \">=6.1\"")]
    Syntax(String),
    #[error("the range `{0}` is empty: the lower version comes first")]
    Empty(String),
}

impl Range {
    pub fn contains(&self, version: &Version) -> bool {
        let within = |bound: &Bound<Version>, inside: Ordering| match bound {
            Bound::Included(end) => version.compare_with_bound(end) != inside.reverse(),
            Bound::Excluded(end) => version.compare_with_bound(end) == inside,
            Bound::Unbounded => true,
        };
        within(&self.lower, Ordering::Greater) && within(&self.upper, Ordering::Less)
    }

    fn read(text: &str) -> Option<Self> {
        if let Some((lower, upper)) = text.split_once("..") {
            let end = |text: &str| match text.trim() {
                "" => Some(Bound::Unbounded),
                number => number.parse().ok().map(Bound::Included),
            };
            let upper = upper.strip_prefix('=').unwrap_or(upper);
            return Some(Self { lower: end(lower)?, upper: end(upper)? });
        }
        let mut range = Self { lower: Bound::Unbounded, upper: Bound::Unbounded };
        let mut rest = text;
        while !rest.is_empty() {
            let (sign, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_digit())?);
            let (number, tail) =
                tail.split_at(tail.find([' ', ',', '<', '>']).unwrap_or(tail.len()));
            range.narrow(sign.trim(), number.parse().ok()?)?;
            rest = tail.trim_start_matches([' ', ',']);
        }
        Some(range)
    }

    /// Each end can be given once.
    fn narrow(&mut self, sign: &str, version: Version) -> Option<()> {
        let set = |end: &mut Bound<Version>, bound| {
            (std::mem::replace(end, bound) == Bound::Unbounded).then_some(())
        };
        match sign {
            ">" => set(&mut self.lower, Bound::Excluded(version)),
            ">=" => set(&mut self.lower, Bound::Included(version)),
            "<" => set(&mut self.upper, Bound::Excluded(version)),
            "<=" => set(&mut self.upper, Bound::Included(version)),
            "" | "=" | "==" => self.narrow(">=", version.clone()).and(self.narrow("<=", version)),
            _ => None,
        }
    }
}

impl FromStr for Range {
    type Err = BadRange;

    fn from_str(text: &str) -> Result<Self, BadRange> {
        use Bound::{Excluded, Included, Unbounded};
        let range = Self::read(text.trim()).ok_or_else(|| BadRange::Syntax(text.into()))?;
        match (&range.lower, &range.upper) {
            (Unbounded, Unbounded) => Err(BadRange::Syntax(text.into())),
            (Included(lower) | Excluded(lower), Included(upper) | Excluded(upper))
                if lower.compare_with_bound(upper).is_gt() =>
            {
                Err(BadRange::Empty(text.into()))
            }
            _ => Ok(range),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_sort_as_people_expect() {
        for sorted in [
            &["2.7", "6.1", "6.1@debian", "6.1.2", "6.2", "6.10", "10", "site", "trunk"][..],
            &["7.15.0a20260717", "10.1.3", "10.2.0a20260929", "10.2.0a20261013", "10.2", "10.2.0"],
            &["10.2", "nightly-2026-09-30", "nightly-2026-10-01", "nightly-2027-01-01"],
            &["gfx803", "gfx900", "gfx908", "gfx90a", "gfx90a:xnack+", "gfx942", "gfx1030"],
        ] {
            for [a, b] in sorted.iter().array_combinations() {
                assert_eq!(compare(a, b), Ordering::Less, "{a} {b}");
            }
        }
    }

    #[test]
    fn a_bound_stands_for_all_of_its_patch_releases() {
        let within = |range: &str| {
            let range: Range = range.parse().unwrap();
            let all = ["5.7", "6.0", "6.3", "6.3.3", "6.10", "7"];
            all.iter().filter(|version| range.contains(&version.parse().unwrap())).join(" ")
        };
        assert_eq!(within("6.3"), "6.3 6.3.3");
        assert_eq!(within("6"), "6.0 6.3 6.3.3 6.10");
        assert_eq!(within("6.0..6.3"), "6.0 6.3 6.3.3");
        assert_eq!(within("6.0 ..= 6.3"), "6.0 6.3 6.3.3");
        assert_eq!(within("<6.3"), "5.7 6.0");
        assert_eq!(within("..6.3"), "5.7 6.0 6.3 6.3.3");
        assert_eq!(within("> 6.3"), "6.10 7");
        assert_eq!(within(">=7.0"), "7");
        assert_eq!(within(">=6, <6.10"), "6.0 6.3 6.3.3");
    }

    #[test]
    fn what_is_no_range_is_refused() {
        for text in ["", "..", "trunk", "19..15", "1...3", ">1 >2", "1 2", "=>3", "6.", "+6"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn any_text_is_a_range_or_an_error(text in "[0-9.<>=, é]{0,12}", version in "[0-9]\\.[0-9]") {
            if let Ok(range) = text.parse::<Range>() {
                range.contains(&version.parse().unwrap());
            }
        }

        #[test]
        fn the_order_is_total(mut names in prop::collection::vec("(gfx)?[019a.@é]{0,5}", 0..30)) {
            names.sort_by(|a, b| compare(a, b));
            for [a, b] in names.iter().array_combinations() {
                prop_assert_eq!(compare(a, b), if a == b { Ordering::Equal } else { Ordering::Less });
            }
        }
    }
}

//! The names of AMD's nightly builds of ROCm.

use std::fmt;

use jiff::civil::Date;

use super::version::Version;

const PREFIX: &str = "nightly-";

/// `nightly-2026-10-25`, or with the release that it leads up to, AMD's own `10.3.0a20261025`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Nightly {
    pub date: Date,
    pub release: Option<Version>,
}

impl Nightly {
    pub fn on(date: Date) -> Self {
        Self { date, release: None }
    }

    pub fn parse(name: &str) -> Option<Self> {
        if let Some(date) = name.strip_prefix(PREFIX) {
            return parse_date(date).map(Self::on);
        }
        let (release, date) = name.split_once('a').filter(|(_, date)| !date.contains('-'))?;
        Some(Self { date: parse_date(date)?, release: Some(release.parse().ok()?) })
    }

    /// The end of a range may be a bare date.
    pub fn parse_end(text: &str) -> Option<Date> {
        Self::parse(text).map(|nightly| nightly.date).or_else(|| parse_date(text))
    }

    /// Whether the name is meant as a nightly's, though its date may be wrong.
    pub fn is_meant(name: &str) -> bool {
        name.strip_prefix(PREFIX).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// One for each date from the first to the last, both included.
    pub fn each_night(first: Date, last: Date) -> impl Iterator<Item = Self> {
        let dates = std::iter::successors(Some(first), |date| date.tomorrow().ok());
        dates.take_while(move |date| *date <= last).map(Self::on)
    }
}

/// `2026-10-25` or `20261025`, in this century.
fn parse_date(text: &str) -> Option<Date> {
    let is_plain = text.starts_with("20") && text.chars().all(|c| c.is_ascii_digit() || c == '-');
    text.parse().ok().filter(|_| is_plain && [8, 10].contains(&text.len()))
}

impl fmt::Display for Nightly {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.release {
            Some(release) => write!(formatter, "{release}a{}", self.date.strftime("%Y%m%d")),
            None => write!(formatter, "{PREFIX}{}", self.date),
        }
    }
}

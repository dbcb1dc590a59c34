//! A bisection along one axis.

use std::cmp::Ordering;

use anyhow::Result;
use itertools::Itertools;

use super::cell::OpenCell;
use super::finding::{Blame, Finding, Span};
use super::inquiry::{self, Inquiry, Question, Subject};
use super::search::{self, Boundary, Verdict};
use super::trial::Trial;
use crate::axis::version::{self};
use crate::axis::{Axis, ReleaseName};
use crate::matrix::{self, MatrixFlags};
use crate::schedule::Session;
use crate::util::exit::bad_input;
use crate::{device, release};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Bisect,
    /// Tries every value, since a cell may break, be fixed and break again.
    Scan,
}

struct Releases {
    session: Session,
    cell: OpenCell,
}

impl Subject for Releases {
    fn noun(&self) -> String {
        self.cell.axis.to_string()
    }

    fn try_value(&self, value: &str) -> Result<Trial> {
        Trial::run(&self.session, &self.cell.at(value))
    }
}

pub fn over_axis(
    question: &Question,
    selection: &MatrixFlags,
    axis: Axis,
    method: Method,
) -> Result<Finding> {
    let store = &question.store;
    let (mut plan, cell, [good, bad]) =
        OpenCell::load(selection, store, axis, [&question.good, &question.bad])?;
    if good == bad {
        return Err(bad_input(format!("--good and --bad are both {axis} {good}")));
    }
    let own = matrix::load(selection, store, device::native_targets).map(|plan| plan.cells);
    let own = own.iter().flatten().filter_map(|cell| cell.axes.get(axis).map(String::from));
    let values = route(&good, &bad, matrix::known_values(axis), own);

    let notebook =
        inquiry::open_notebook(question, &mut plan, &cell.at(&bad), &[axis.name(), &good])?;
    let session = Session::open(plan, store.clone(), &question.options, notebook.dir())?;
    let releases = Releases { session, cell };
    let mut inquiry = Inquiry::begin(&releases, notebook, [&good, &bad], question.any_failure)?;
    if inquiry.finding.problem.is_some() {
        return inquiry.conclude(Vec::new());
    }

    let test = |position: usize| inquiry.test(&values[position]);
    let boundaries = match method {
        Method::Bisect => vec![search::bisect(values.len(), test)?],
        Method::Scan => search::scan(values.len(), test)?,
    };
    let spans = boundaries.into_iter().map(|boundary| span(boundary, &values)).collect_vec();
    inquiry.finding.blame = releases.blame(&mut inquiry, &spans[0])?;
    inquiry.conclude(spans)
}

/// The values from the good end to the bad one. A packager that both ends name holds throughout.
/// An end without a number, such as `trunk`, counts as the newest.
fn route(
    good: &str,
    bad: &str,
    known: Vec<String>,
    own: impl Iterator<Item = String>,
) -> Vec<String> {
    let ends = [good, bad].map(ReleaseName::parse);
    let packager = match &ends {
        [Some(first), Some(last)] if first.packager == last.packager => first.packager.as_deref(),
        _ => None,
    };
    let known = known.into_iter().map(|name| match packager {
        Some(packager) => format!("{name}@{packager}"),
        None => name,
    });
    let direction = version::compare(good, bad);
    let lies_between = |name: &String| {
        let Some(release) = ReleaseName::parse(name) else { return false };
        // 6.3 means the newest 6.3.x, which may be on either side of 6.3.1.
        let overlaps = |end: &ReleaseName| {
            end.number.covers(&release.number) || release.number.covers(&end.number)
        };
        !ends.iter().flatten().any(overlaps)
            && release.is_from(packager)
            && [version::compare(good, name), version::compare(name, bad)] == [direction; 2]
    };
    let mut inner = known.chain(own).filter(lies_between).unique().collect_vec();
    inner.sort_by(|a, b| version::compare(a, b));
    if direction == Ordering::Greater {
        inner.reverse();
    }
    [vec![good.to_owned()], inner, vec![bad.to_owned()]].concat()
}

fn span(boundary: Boundary, values: &[String]) -> Span {
    let (good, bad) = (values[boundary.good].clone(), values[boundary.bad].clone());
    let is_fix = version::compare(&bad, &good).is_lt();
    Span { good, bad, untested: values[boundary.between()].to_vec(), is_fix }
}

/// A part of a release: its name in JSON, and in a sentence.
type Part = (&'static str, &'static str);

impl Releases {
    /// Gives each of the release's two parts in turn to the good side.
    fn blame(&self, inquiry: &mut Inquiry, Span { good, bad, .. }: &Span) -> Result<Option<Blame>> {
        let Some(follower) = self.cell.follower else { return Ok(None) };
        let (parts, need): ([Part; 2], _) = match follower {
            Axis::Lld => {
                ([("compiler", "the compiler"), ("lld", "lld")], release::Part::Lld.of(bad))
            }
            _ => (
                [("runtime", "the runtime"), ("device_libs", "the device libraries")],
                release::Part::DeviceLibs.of(bad),
            ),
        };
        if !self.session.context.plan.needs_of(&self.cell.at(bad)).contains(&need) {
            let [(part, leader), (_, unused)] = parts;
            let summary = format!("{leader}, since the kernel does not use {unused}");
            return Ok(Some(Blame { parts: vec![part], summary }));
        }
        let mut swap = |value: &str, follower_value: &str| {
            let mixture = format!("{} {value} with {follower} {follower_value}", self.cell.axis);
            inquiry.swap(&mixture, || {
                Trial::run(&self.session, &self.cell.mixed(value, follower_value))
            })
        };
        Ok(Some(weigh(parts, [swap(bad, good)?, swap(good, bad)?])))
    }
}

/// Each verdict is that of the good side with this one part taken from the bad side.
fn weigh(parts: [Part; 2], verdicts: [Verdict; 2]) -> Blame {
    let [(first, first_words), (second, second_words)] = parts;
    let alone = |part, words, other, others_verdict| match others_verdict {
        Verdict::Good => (vec![part], format!("{words}, and not {other}")),
        _ => (vec![part], format!("{words}; swapping {other} gave no answer")),
    };
    let (parts, summary) = match verdicts {
        [Verdict::Bad, Verdict::Bad] => {
            (vec![first, second], format!("{first_words} and {second_words}, either being enough"))
        }
        [Verdict::Good, Verdict::Good] => {
            (vec![first, second], format!("{first_words} and {second_words}, but only together"))
        }
        [Verdict::Bad, other] => alone(first, first_words, second_words, other),
        [other, Verdict::Bad] => alone(second, second_words, first_words, other),
        _ => (
            Vec::new(),
            format!("unknown; swapping {first_words} and {second_words} gave no answer"),
        ),
    };
    Blame { parts, summary }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_route_runs_from_good_to_bad_through_all_that_is_known() {
        let route = |good, bad| {
            let known = ["5.7", "6.0", "6.1", "6.3", "6.10"].map(String::from).into();
            route(good, bad, known, ["6.2", "6.1", "site"].map(String::from).into_iter()).join(" ")
        };
        assert_eq!(route("6.0", "6.10"), "6.0 6.1 6.2 6.3 6.10");
        assert_eq!(route("6.3", "5.7"), "6.3 6.2 6.1 6.0 5.7");
        assert_eq!(route("6.0.2", "6.3.1"), "6.0.2 6.1 6.2 6.3.1");
        assert_eq!(route("6.2", "trunk"), "6.2 6.3 6.10 trunk");
        assert_eq!(route("6.0@amd", "6.3@amd"), "6.0@amd 6.1@amd 6.3@amd");
        assert_eq!(route("6.1@conda", "6.1@debian"), "6.1@conda 6.1@debian");
    }

    #[test]
    fn a_part_is_blamed_only_on_evidence() {
        use Verdict::{Bad, Good, Unknown};
        let blamed = |verdicts| weigh([("compiler", ""), ("lld", "")], verdicts).parts.join(" ");
        assert_eq!(blamed([Bad, Good]), "compiler");
        assert_eq!(blamed([Unknown, Bad]), "lld");
        assert_eq!(blamed([Good, Good]), "compiler lld");
        assert_eq!(blamed([Good, Unknown]), "");
    }
}

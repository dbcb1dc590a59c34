//! What `explain` advises for the logs of `advice.toml`.

use itertools::Itertools;
use serde::Deserialize;

use crate::diagnose::{Explanation, explain};

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    log: String,
    /// `None` if the log must have no cause and no status.
    cause: Option<String>,
    /// Whether the log leaves the cause open.
    is_possible: bool,
    says: Vec<String>,
    never_says: Vec<String>,
}

impl Case {
    fn is_met_by(&self, Explanation { causes, statuses }: &Explanation) -> bool {
        let Some(first) = causes.first() else {
            return self.cause.is_none() && statuses.is_empty();
        };
        let advice = format!("{} {}", first.cause.summary, first.cause.fix);
        self.cause.as_ref() == Some(&first.cause.id)
            && first.shown != self.is_possible
            && self.says.iter().all(|text| advice.contains(text))
            && !self.never_says.iter().any(|text| advice.contains(text))
    }
}

#[track_caller]
fn check_cases(pasted: impl Fn(&str) -> String) {
    let cases: Cases = toml::from_str(include_str!("advice.toml")).unwrap();
    let mut wrong = cases.case.iter().filter_map(|case| {
        let explanation = explain(&pasted(&case.log));
        let first = explanation.causes.first();
        (!case.is_met_by(&explanation)).then(|| format!("{}gave {first:#?}", case.log))
    });
    let wrong = wrong.join("\n\n");
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn each_log_gets_its_advice() {
    check_cases(str::to_owned);
}

#[test]
fn timestamps_and_colours_change_no_advice() {
    let stamp = |line: &str| format!("2026-03-04T05:06:07Z \x1b[31m{line}\x1b[0m\r\n");
    check_cases(|log| log.lines().map(stamp).collect());
}

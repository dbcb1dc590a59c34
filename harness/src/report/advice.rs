//! A recommendation in sentences.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use crate::axis::{Axis, LEFT_OUT, ReleaseName};
use crate::results::Device;
use crate::results::recommend::{
    CompatibleSet, Recommendation, ReleaseCompatibility, VersionAdvice,
};
use crate::results::target_groups::TargetVariant;
use crate::util::text::printable;

/// Fewer consecutive versions than this read better as a list.
const SHORTEST_RANGE: usize = 3;
const SETS_IN_A_SENTENCE: usize = 3;

/// Such as `9 to 12, 15`. A range is written only where no version inside it is left out.
pub fn ranges(names: &[impl AsRef<str>]) -> String {
    let runs = names.chunk_by(|a, b| is_next(a.as_ref(), b.as_ref()));
    let mut parts = runs.map(|run| match run {
        [first, .., last] if run.len() >= SHORTEST_RANGE => {
            format!("{} to {}", first.as_ref(), last.as_ref())
        }
        _ => run.iter().map(AsRef::as_ref).join(", "),
    });
    parts.join(", ")
}

pub fn is_next(name: &str, next: &str) -> bool {
    let Some((name, next)) = ReleaseName::parse(name).zip(ReleaseName::parse(next)) else {
        return false;
    };
    let Some((last, series)) = name.number.parts().split_last() else { return false };
    let Some(incremented) = last.checked_add(1) else { return false };
    name.packager == next.packager && next.number.parts() == [series, &[incremented]].concat()
}

/// The answer in a few lines.
pub fn sentences(all: &Recommendation, advice: &VersionAdvice) -> Vec<String> {
    let sets = advice.largest_sets.iter().take(SETS_IN_A_SENTENCE).map(releases).join("; ");
    if is_left_out(&all.llvm) {
        if sets.is_empty() {
            return vec!["No ROCm is known to work with every kernel.".into()];
        }
        return vec![format!("Every kernel works with {sets}.")];
    }
    if sets.is_empty() {
        return vec!["No pair of ROCm and LLVM is known to work with every kernel.".into()];
    }
    let mut lines = newest(all, advice);
    lines.push(format!("The largest sets that work together: {sets}."));
    lines
}

/// Whether this list of LLVM releases comes from a matrix that has no `llvm` axis.
fn is_left_out(llvm: &[String]) -> bool {
    llvm == [LEFT_OUT]
}

pub fn newest(all: &Recommendation, advice: &VersionAdvice) -> Vec<String> {
    if is_left_out(&all.llvm) {
        return Vec::new();
    }
    let sentence = |found: &Option<String>, this: &str, other: &str, others: &[String]| {
        let others = ranges(others);
        match found {
            Some(name) => format!("{this} {name} is the newest that works with {other} {others}."),
            None => format!("No {this} is known to work with all of {other} {others}."),
        }
    };
    vec![
        sentence(&advice.newest_rocm_for_every_llvm, "ROCm", "LLVM", &all.llvm),
        sentence(&advice.newest_llvm_for_every_rocm, "LLVM", "ROCm", &all.rocm),
    ]
}

/// The sets of releases that work together, largest first, and what that was shown on.
#[derive(PartialEq, Serialize)]
pub struct ShownSets {
    /// Each has its own evidence only if that is not the same for all.
    sets: Vec<(String, Option<String>)>,
    /// Such as `on hardware`.
    evidence: Option<String>,
}

impl ShownSets {
    pub fn of(advice: &VersionAdvice) -> Self {
        let sets = &advice.largest_sets;
        let shared = sets.iter().map(|set| &set.devices).all_equal_value().ok();
        let own = |set: &CompatibleSet| shared.is_none().then(|| evidence(&set.devices));
        let all = if sets.len() > 1 { "all " } else { "" };
        Self {
            sets: sets.iter().map(|set| (releases(set), own(set))).collect(),
            evidence: shared.map(|devices| format!("{all}{}", evidence(devices))),
        }
    }

    /// Those of each target, given once for the targets that share them.
    pub fn by_target(all: &Recommendation) -> Vec<(String, Self)> {
        group_targets(all, Self::of)
    }
}

impl fmt::Display for ShownSets {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.sets.is_empty() {
            return formatter.write_str("nothing");
        }
        let sets = self.sets.iter().map(|(set, own)| [set].into_iter().chain(own).join(" "));
        write!(formatter, "{}", sets.format("; "))?;
        self.evidence.iter().try_for_each(|evidence| write!(formatter, ", {evidence}"))
    }
}

/// Such as `ROCm 4.0, 4.1 with LLVM 9 to 11`.
fn releases(CompatibleSet { rocm, llvm, .. }: &CompatibleSet) -> String {
    if is_left_out(llvm) {
        format!("ROCm {}", ranges(rocm))
    } else {
        format!("ROCm {} with LLVM {}", ranges(rocm), ranges(llvm))
    }
}

/// Such as `on hardware`. Where the devices differ, each stands behind only some of the releases.
pub fn evidence(devices: &BTreeSet<Device>) -> String {
    let phrases = devices.iter().rev().map(|device| device.phrase());
    format!("on {}", phrases.format(" in part, and otherwise on "))
}

/// Such as `works with LLVM 15, 19; hole at 17; fails with 17, 22`.
pub fn describe_llvms(partners: &ReleaseCompatibility) -> String {
    match [&partners.works, &partners.fails, &partners.untested].map(Vec::as_slice) {
        [llvm, [], []] if is_left_out(llvm) => return "works".into(),
        [[], llvm, []] if is_left_out(llvm) => return "fails".into(),
        [[], [], llvm] if is_left_out(llvm) => return "is untested".into(),
        _ => {}
    }
    let mut text = match &partners.works[..] {
        [] => "is not known to work with any LLVM".to_owned(),
        works => format!("works with LLVM {}", ranges(works)),
    };
    let rest = [
        ("hole at", &partners.holes),
        ("fails with", &partners.fails),
        ("untested with", &partners.untested),
    ];
    for (words, names) in rest.into_iter().filter(|(_, names)| !names.is_empty()) {
        let _ = write!(text, "; {words} {}", ranges(names));
    }
    text
}

/// The advice for each target, given once for the targets that share it.
pub fn by_target(all: &Recommendation) -> Vec<(String, &VersionAdvice)> {
    group_targets(all, |advice| advice)
}

fn group_targets<'a, Part: PartialEq>(
    all: &'a Recommendation,
    part_of: impl Fn(&'a VersionAdvice) -> Part,
) -> Vec<(String, Part)> {
    let mut groups: Vec<(Vec<String>, Part)> = Vec::new();
    for target in &all.targets {
        let name = variant_name(&target.variant);
        let part = part_of(&target.advice);
        match groups.iter_mut().find(|(_, shared)| *shared == part) {
            Some((names, _)) => names.push(name),
            None => groups.push((vec![name], part)),
        }
    }
    groups.into_iter().map(|(names, part)| (names.join(", "), part)).collect()
}

fn variant_name(variant: &TargetVariant) -> String {
    let target = variant.get(&Axis::Target).cloned().unwrap_or_default();
    let rest = variant.iter().filter(|(axis, name)| axis.is_custom() || **name != target);
    let rest = rest.map(|(axis, name)| format!("{} {name}", axis.title())).join(", ");
    if rest.is_empty() { target } else { format!("{target} ({rest})") }
}

/// The whole recommendation, for a terminal.
pub fn text(all: &Recommendation) -> String {
    let mut sections = by_target(all);
    if sections.len() > 1 {
        sections.insert(0, ("On every target".into(), &all.overall));
    }
    let mut lines = vec![format!("Kernels that must pass: {}", all.kernels.join(", "))];
    for (mut title, advice) in sections {
        let devices = advice.devices.iter().rev().map(|device| device.phrase()).join(" and ");
        if !devices.is_empty() {
            title += &format!(", with passes on {devices}");
        }
        lines.extend([String::new(), title]);
        lines.extend(sentences(all, advice).iter().map(|sentence| format!("  {sentence}")));
        let rows = advice.llvm_by_rocm.iter().rev();
        lines.extend(rows.map(|row| format!("    ROCm {} {}", row.release, describe_llvms(row))));
    }
    lines.iter().map(|line| printable(line)).join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::ranges;

    #[test]
    fn a_range_never_spans_a_version_that_is_not_in_the_list() {
        assert_eq!(ranges(&["9", "10", "11", "13", "trunk"]), "9 to 11, 13, trunk");
        assert_eq!(ranges(&["17", "19", "22"]), "17, 19, 22");
        assert_eq!(
            ranges(&["5.7", "6.0", "6.1", "6.2", "6.3@debian"]),
            "5.7, 6.0 to 6.2, 6.3@debian"
        );
    }
}

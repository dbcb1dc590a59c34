//! A recommendation in sentences.

use std::fmt::Write;

use itertools::Itertools;

use crate::axis::{Axis, LEFT_OUT, ReleaseName};
use crate::results::recommend::{
    CompatibleSet, Recommendation, ReleaseCompatibility, VersionAdvice,
};
use crate::results::target_groups::TargetVariant;
use crate::util::text::printable;

/// Fewer consecutive versions than this read better as a list.
const SHORTEST_RANGE: usize = 3;
const SETS_SHOWN: usize = 3;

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

fn is_next(name: &str, next: &str) -> bool {
    let Some((name, next)) = ReleaseName::parse(name).zip(ReleaseName::parse(next)) else {
        return false;
    };
    let Some((last, series)) = name.number.parts().split_last() else { return false };
    let Some(incremented) = last.checked_add(1) else { return false };
    name.packager == next.packager && next.number.parts() == [series, &[incremented]].concat()
}

/// The answer in a few lines.
pub fn sentences(all: &Recommendation, advice: &VersionAdvice) -> Vec<String> {
    let sets = sets(advice).join("; ");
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

/// Such as `ROCm 4.0, 4.1 with LLVM 9 to 11`, largest first.
pub fn sets(advice: &VersionAdvice) -> Vec<String> {
    let sets = advice.largest_sets.iter().take(SETS_SHOWN);
    let text = |CompatibleSet { rocm, llvm }: &CompatibleSet| {
        if is_left_out(llvm) {
            format!("ROCm {}", ranges(rocm))
        } else {
            format!("ROCm {} with LLVM {}", ranges(rocm), ranges(llvm))
        }
    };
    sets.map(text).collect()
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
    let mut groups: Vec<(Vec<String>, &VersionAdvice)> = Vec::new();
    for target in &all.targets {
        let name = variant_name(&target.variant);
        match groups.iter_mut().find(|(_, advice)| **advice == target.advice) {
            Some((names, _)) => names.push(name),
            None => groups.push((vec![name], &target.advice)),
        }
    }
    groups.into_iter().map(|(names, advice)| (names.join(", "), advice)).collect()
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

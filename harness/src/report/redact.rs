//! Taking home folders, host names and GPU serials out of results that are to be published.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use crate::results::{Cause, Cell, Results};

/// Where homes usually are, for results that do not say where theirs was.
const USUAL_HOMES: &str = r#"(?:/var|/usr|/export)?/(?:home|Users)/[^/\s"':;,)\]]+|/root"#;

pub fn redact(results: &mut Results) {
    let secrets = Secrets::take_from(results);
    let run = &mut results.run;
    let cleared = run.hosts.values_mut().flat_map(|host| host.cleared_env.values_mut());
    run.matrix_flags.iter_mut().chain(cleared).for_each(|text| secrets.remove(text));
    results.cells.par_iter_mut().for_each(|cell| {
        free_text(cell).for_each(|text| secrets.remove(text));
    });
}

struct Secrets {
    /// Each pattern, with what is shown in place of a match.
    patterns: Vec<(Regex, &'static str)>,
}

impl Secrets {
    fn take_from(results: &mut Results) -> Self {
        let mut homes = Vec::from_iter(dirs::home_dir().map(|home| home.display().to_string()));
        let (mut names, mut serials) = (Vec::new(), Vec::new());
        for host in results.run.hosts.values_mut() {
            homes.extend(host.home.take());
            if let Some(name) = host.name.take() {
                names.extend(name.split('.').next().map(String::from));
                names.push(name);
            }
            serials.extend(host.gpus.iter_mut().filter_map(|gpu| gpu.serial.take()));
        }
        let homes = homes.iter().map(|home| home.trim_end_matches('/').to_owned()).collect();
        // A GPU without a serial reports zero, and every zero in a log is no secret.
        serials.retain(|serial| !serial.trim_start_matches(['0', 'x']).is_empty());
        let patterns = [
            (literals(homes).chain([USUAL_HOMES.into()]).join("|"), "~"),
            (literals(names).join("|"), "HOST"),
            (literals(serials).join("|"), "SERIAL"),
        ];
        let patterns = patterns.into_iter().filter(|(pattern, _)| !pattern.is_empty());
        let compile = |pattern: &str| {
            let built = RegexBuilder::new(pattern).size_limit(usize::MAX).build();
            built.expect("the pattern is made of escaped text")
        };
        Self { patterns: patterns.map(|(pattern, mask)| (compile(&pattern), mask)).collect() }
    }

    fn remove(&self, text: &mut String) {
        for (pattern, mask) in &self.patterns {
            let found = pattern.find_iter(text).map(|found| found.range());
            let places = found.filter(|place| stands_alone(text, place)).collect_vec();
            for place in places.into_iter().rev() {
                text.replace_range(place, mask);
            }
        }
    }
}

/// The longest first, since the first alternative that matches wins.
fn literals(texts: Vec<String>) -> impl Iterator<Item = String> {
    let texts = texts.into_iter().filter(|text| !text.is_empty()).unique();
    texts.sorted_by_key(|text| Reverse(text.len())).map(|text| regex::escape(&text))
}

/// A host named `gpu` is not in `amdgpu`, nor `/root` in `/rootfs`. A path may follow a flag, as in
/// `-I/home/me`, or another path, as in a container's mount.
fn stands_alone(text: &str, place: &Range<usize>) -> bool {
    let (before, from) = text.split_at(place.start);
    let starts_a_word = from.starts_with('/') || !before.ends_with(char::is_alphanumeric);
    starts_a_word && !text[place.end..].starts_with(char::is_alphanumeric)
}

/// Everything that a tool or the machine wrote. Axis names and runner labels are the user's choice.
fn free_text(cell: &mut Cell) -> impl Iterator<Item = &mut String> {
    let details = &mut cell.details;
    let causes = cell.cause.iter_mut().chain(&mut details.other_causes).flat_map(|cause| {
        let Cause { summary, fix, evidence, id: _ } = cause;
        evidence.iter_mut().chain([summary, fix])
    });
    let releases = details.versions.values_mut().flat_map(|release| {
        release.packages.iter_mut().chain(&mut release.image).chain([&mut release.version])
    });
    let stages = details.stages.iter_mut();
    let runtime = details.runtime.iter_mut();
    let crash = details.crash.iter_mut();
    causes
        .chain(releases)
        .chain(stages.flat_map(|stage| stage.command.iter_mut().chain([&mut stage.log])))
        .chain(runtime.flat_map(|runtime| runtime.file.iter_mut().chain(&mut runtime.hip_file)))
        .chain(crash.flat_map(|crash| crash.backtrace.iter_mut().chain(&mut crash.kernel_log)))
        .chain(details.attempts.iter_mut().flat_map(|attempt| &mut attempt.message))
        .chain(details.tried_fixes.iter_mut().map(|fix| &mut fix.summary))
        .chain(details.object.iter_mut().map(|object| &mut object.file))
        .chain(details.env.values_mut())
        .chain(&mut details.unexpected)
        .chain(&mut cell.message)
}

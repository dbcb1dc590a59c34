//! Taking home folders, host names and GPU serials out of results that are to be published.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use crate::results::{Cause, Cell, Results};
use crate::util::text::hide_credentials;

/// The usual home folders. Some results do not record the one that they were made in.
const USUAL_HOMES: &str = r#"(?:/var|/usr|/export)?/(?:home|Users)/[^/\s"':;,)\]]+|/root"#;

pub fn redact(results: &mut Results) {
    let redactor = Redactor::from_cleared_hosts(results);
    let run = &mut results.run;
    let cleared = run.hosts.values_mut().flat_map(|host| host.cleared_env.values_mut());
    run.matrix_flags.iter_mut().chain(cleared).for_each(|text| redactor.mask(text));
    results.cells.par_iter_mut().for_each(|cell| {
        free_text(cell).for_each(|text| redactor.mask(text));
        // Tests are matched by name, so `test_gpu` must keep its name on a host that is called `gpu`.
        let names = cell.details.tests.iter_mut().map(|test| &mut test.name);
        names.filter(|name| name.contains('/')).for_each(|name| redactor.mask_homes(name));
    });
}

struct Redactor {
    /// Each pattern, with what is shown in place of a match. That of the home folders is first.
    patterns: Vec<(Regex, &'static str)>,
}

impl Redactor {
    /// Clears the hosts' private fields, and makes patterns from what they held.
    fn from_cleared_hosts(results: &mut Results) -> Self {
        let mut homes = Vec::from_iter(dirs::home_dir().map(|home| home.display().to_string()));
        let mut names = Vec::new();
        let mut serials = Vec::new();
        for host in results.run.hosts.values_mut() {
            homes.extend(host.home.take());
            if let Some(name) = host.name.take() {
                names.extend(name.split('.').next().map(String::from));
                names.push(name);
            }
            serials.extend(host.gpus.iter_mut().filter_map(|gpu| gpu.serial.take()));
        }
        let homes = homes.iter().map(|home| home.trim_end_matches('/').to_owned()).collect();
        // A GPU without a serial reports zero. Masking that would mask every zero in the logs.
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
        Self {
            patterns: patterns
                .map(|(pattern, replacement)| (compile(&pattern), replacement))
                .collect(),
        }
    }

    fn mask(&self, text: &mut String) {
        // An earlier release may have stored some.
        hide_credentials(text);
        self.patterns.iter().for_each(|pattern| replace_words(text, pattern));
    }

    fn mask_homes(&self, text: &mut String) {
        replace_words(text, &self.patterns[0]);
    }
}

fn replace_words(text: &mut String, (pattern, replacement): &(Regex, &str)) {
    let found = pattern.find_iter(text).map(|found| found.range());
    let spans = found.filter(|span| is_whole_word(text, span)).collect_vec();
    for span in spans.into_iter().rev() {
        text.replace_range(span, replacement);
    }
}

/// The longest first, since the first alternative that matches wins.
fn literals(texts: Vec<String>) -> impl Iterator<Item = String> {
    let texts = texts.into_iter().filter(|text| !text.is_empty()).unique();
    texts.sorted_by_key(|text| Reverse(text.len())).map(|text| regex::escape(&text))
}

/// Whether a match is more than part of a word, as the host `gpu` is in `amdgpu` or `/root` in
/// `/rootfs`. A path may follow a letter, as in `-I/home/me` or in a container's mount.
fn is_whole_word(text: &str, span: &Range<usize>) -> bool {
    let (before, from) = text.split_at(span.start);
    let starts_a_word = from.starts_with('/') || !before.ends_with(char::is_alphanumeric);
    starts_a_word && !text[span.end..].starts_with(char::is_alphanumeric)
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
    let places =
        details.findings.iter_mut().flat_map(|it| it.other.iter_mut().chain([&mut it.place]));
    causes
        .chain(places.flat_map(|place| &mut place.source))
        .chain(releases)
        .chain(stages.flat_map(|stage| stage.command.iter_mut().chain([&mut stage.log])))
        .chain(runtime.flat_map(|runtime| runtime.file.iter_mut().chain(&mut runtime.hip_file)))
        .chain(crash.flat_map(|crash| crash.backtrace.iter_mut().chain(&mut crash.kernel_log)))
        .chain(details.attempts.iter_mut().flat_map(|attempt| &mut attempt.message))
        .chain(details.tests.iter_mut().flat_map(|test| &mut test.message))
        .chain(details.tried_fixes.iter_mut().map(|fix| &mut fix.summary))
        .chain(details.object.iter_mut().map(|object| &mut object.file))
        .chain(details.env.values_mut())
        .chain(&mut details.unexpected)
        .chain(&mut cell.message)
}

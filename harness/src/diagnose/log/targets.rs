//! Telling from a log which GPU there is, and which targets the code was built for.

use std::cmp::Ordering;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rocmatrix::amdgpu::target::TargetId;

use super::{Log, regex};

/// How far before a target the word that introduces it may be, in bytes.
const LOOKBEHIND: usize = 60;
const CODE_WORDS: &[&str] = &[
    "code object",
    "codeobject",
    "program",
    "image",
    "binary",
    "built",
    "compil",
    "offload-arch",
    "mcpu",
    "_targets",
    "hipv4",
    "hip-",
];
const GPU_WORDS: &[&str] = &[
    "agent",
    "device",
    "gpu:",
    "gpu ",
    "gpu=",
    "name:",
    "archname",
    "running",
    "radeon",
    "for isa",
    "found for",
    "env:",
];

/// How far a library's list of targets may reach, in bytes.
const MAX_LIST_BYTES: usize = 16 << 10;

/// A target ID, for a pattern that ignores white space.
pub const TARGET_PATTERN: &str = r"
    gfx (?: [0-9]{1,2} (?: -[0-9] )? -generic | 1[0-9]{2}[0-9a] | [6-9][0-9][0-9a-f] )
    (?: : (?: xnack | sramecc ) [+-] | \+ (?: xnack | sram-ecc ) )*";

static TARGET: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?x) {TARGET_PATTERN}")));
/// The next entry of a list without spaces: a target after punctuation, or a file of Tensile's.
static LIST_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"[^[:alnum:]]{0,8} | .{0,300}? TensileLibrary_ (?: lazy_ )?";
    regex(&format!("(?x) ^ (?: {lead} ) ({TARGET_PATTERN})"))
});

/// The targets that a log names.
pub struct LoggedTargets {
    pub built_for: Vec<TargetId>,
    pub gpu: Option<TargetId>,
}

impl LoggedTargets {
    /// The nearest word before a target decides whether it is the code's or a GPU's.
    pub fn of(log: &Log) -> Self {
        let text = log.joined_lines().to_ascii_lowercase();
        let mut built_for = Vec::new();
        let mut gpus = Vec::new();
        let mut undecided = Vec::new();
        for found in TARGET.find_iter(&text) {
            let Ok(target) = found.as_str().parse::<TargetId>() else { continue };
            let start = text.ceil_char_boundary(found.start().saturating_sub(LOOKBEHIND));
            let before = &text[start..found.start()];
            let nearest = |words: &[&str]| words.iter().filter_map(|word| before.rfind(word)).max();
            match nearest(CODE_WORDS).cmp(&nearest(GPU_WORDS)) {
                Ordering::Greater => built_for.push(target),
                // No GPU has a generic name.
                _ if target.is_generic() => {}
                Ordering::Less => gpus.push(target),
                Ordering::Equal => undecided.push(target),
            }
        }
        let built_for = built_for.into_iter().unique().collect_vec();
        if gpus.is_empty() {
            // If just one target is not the code's, it is almost certainly the GPU's.
            let others =
                undecided.into_iter().unique().filter(|target| !built_for.contains(target));
            gpus.extend(others.exactly_one().ok());
        }
        Self { gpu: likeliest_gpu(gpus, &built_for), built_for }
    }
}

/// Prefers a GPU that the code was built for, then one whose `xnack` is stated, then the first.
fn likeliest_gpu(gpus: Vec<TargetId>, built_for: &[TargetId]) -> Option<TargetId> {
    gpus.into_iter().min_by_key(|gpu| {
        let has_code = built_for.iter().any(|target| target.covers(&gpu.processor));
        (!has_code, gpu.xnack.is_none())
    })
}

/// The first list of targets that follows one of these phrases.
pub fn targets_listed_after(log: &Log, phrases: &[String]) -> Vec<TargetId> {
    const MAX_TRIES: usize = 10;
    let spans = phrases.iter().flat_map(|phrase| log.find(phrase).take(MAX_TRIES));
    let mut lists = spans.map(|span| {
        let end = log.text().floor_char_boundary(span.end + MAX_LIST_BYTES);
        leading_targets(&log.text()[span.end..end].split_whitespace().join(""))
    });
    lists.find(|list| !list.is_empty()).unwrap_or_default()
}

fn leading_targets(mut text: &str) -> Vec<TargetId> {
    let mut targets = Vec::new();
    // A file that a later error names is no part of the list.
    while let Some((entry, [target])) = LIST_ENTRY.captures(text).map(|found| found.extract())
        && !entry.contains("error")
    {
        targets.extend(target.parse::<TargetId>());
        text = &text[entry.len()..];
    }
    targets
}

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

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x-u) gfx (?: \d\d? (?: -\d )? -generic | 1\d\d[0-9a] | [6-9]\d[0-9a-f] )
        (?: : (?: xnack | sramecc ) [+-] | \+ (?: xnack | sram-ecc ) )*",
    )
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

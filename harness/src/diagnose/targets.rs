//! Telling from a log which GPU there is, and which targets the code was built for.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rocmatrix::amdgpu::target::TargetId;

use super::log::{Log, regex};

/// How far before a target the word that introduces it may be, in bytes.
const REACH: usize = 60;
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

/// The code's targets, and the GPU. Of several GPUs, it is one that the code was meant for.
pub fn named_in(log: &Log) -> (Vec<TargetId>, Option<TargetId>) {
    let text = log.unwrapped().to_ascii_lowercase();
    let (mut code, mut gpus, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for found in TARGET.find_iter(&text) {
        let Ok(target) = found.as_str().parse::<TargetId>() else { continue };
        let before =
            &text[text.ceil_char_boundary(found.start().saturating_sub(REACH))..found.start()];
        let nearest = |words: &[&str]| words.iter().filter_map(|word| before.rfind(word)).max();
        match nearest(CODE_WORDS).cmp(&nearest(GPU_WORDS)) {
            std::cmp::Ordering::Greater => code.push(target),
            std::cmp::Ordering::Less if !target.is_generic() => gpus.push(target),
            _ => others.push(target),
        }
    }
    let code: Vec<_> = code.into_iter().unique().collect();
    // A lone target that is not the code's can hardly be anything but the GPU's.
    let others = others.into_iter().unique().filter(|it| !it.is_generic() && !code.contains(it));
    gpus.extend(others.exactly_one().ok().filter(|_| gpus.is_empty()));
    let gpus = gpus.into_iter().unique().collect_vec().into_iter().rev();
    let gpu = gpus.max_by_key(|gpu| {
        (code.iter().any(|target| target.covers(&gpu.processor)), gpu.xnack.is_some())
    });
    (code, gpu)
}

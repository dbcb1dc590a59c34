//! An SVG badge for a README, which names the ROCm releases that work.

use itertools::Itertools;

use super::advice::ranges;
use crate::results::recommend::{RecommendOptions, VersionAdvice, recommend};
use crate::results::{Device, Results};
use crate::util::text::{printable, shortened};

const LABEL: &str = "ROCm";
const MAX_CHARACTERS: usize = 120;
/// The average width of a character of the font. `textLength` makes any font fit it.
const CHARACTER_PIXELS: f64 = 5.8;
const LABEL_PIXELS: usize = 34;
const PADDING_PIXELS: usize = 6;
const GREEN: &str = "#177a45";
const RED: &str = "#b3261e";
const GREY: &str = "#6b7280";

/// A ROCm works if, with some LLVM, every kernel passed on every target.
pub fn render(results: &Results) -> String {
    let all = recommend(&results.cells.iter().collect_vec(), &RecommendOptions::default());
    let (mut message, colour) = describe(&all.overall);
    if !results.run.complete {
        message += ", incomplete";
    }
    draw(&printable(&message), colour)
}

fn describe(advice: &VersionAdvice) -> (String, &'static str) {
    let releases = &advice.llvm_by_rocm;
    let working = releases.iter().filter(|rocm| !rocm.works.is_empty());
    let working = working.map(|rocm| &rocm.release).collect_vec();
    if working.is_empty() {
        let all_fail = !releases.is_empty() && releases.iter().all(|rocm| rocm.untested.is_empty());
        return if all_fail { ("none works".into(), RED) } else { ("none proven".into(), GREY) };
    }
    let evidence = match advice.devices.iter().collect_vec()[..] {
        [Device::Hardware] => "",
        [.., Device::Hardware] => " (partly on hardware)",
        [Device::Emulator] => " (emulator)",
        _ => " (virtual GPU)",
    };
    (format!("{}{evidence}", shortened(&ranges(&working), MAX_CHARACTERS)), GREEN)
}

fn draw(message: &str, colour: &str) -> String {
    let text_width = (message.chars().count() as f64 * CHARACTER_PIXELS).round() as usize;
    let left = LABEL_PIXELS + 2 * PADDING_PIXELS;
    let right = text_width + 2 * PADDING_PIXELS;
    let (width, text_start) = (left + right, left + PADDING_PIXELS);
    // XML forbids these two characters, even as references.
    let message = html_escape::encode_text(message).replace(['\u{fffe}', '\u{ffff}'], "");
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img">
  <title>{LABEL}: {message}</title>
  <clipPath id="corners"><rect width="{width}" height="20" rx="3"/></clipPath>
  <g clip-path="url(#corners)">
    <rect width="{left}" height="20" fill="#444"/>
    <rect x="{left}" width="{right}" height="20" fill="{colour}"/>
  </g>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
    <text x="{PADDING_PIXELS}" y="14" textLength="{LABEL_PIXELS}">{LABEL}</text>
    <text x="{text_start}" y="14" textLength="{text_width}" lengthAdjust="spacingAndGlyphs">{message}</text>
  </g>
</svg>
"##
    )
}

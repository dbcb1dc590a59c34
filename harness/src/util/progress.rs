//! Everything that goes to stderr while work is under way: bars on a terminal, lines elsewhere.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::text::without_credentials;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn note(message: impl Display) {
    let message = message.to_string();
    let message = without_credentials(&message);
    // Errors are ignored, so that a closed stderr does not end a long run.
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{message}"));
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// Says what the bars would have shown, where there is no terminal to draw them on.
pub fn note_without_bars(message: impl Display) {
    if BARS.is_hidden() {
        note(message);
    }
}

pub fn count_bar(label: &str, total: usize) -> ProgressBar {
    bar(label, total as u64, "{pos}/{len} {wide_msg}")
}

pub fn bytes_bar(label: &str, total: u64) -> ProgressBar {
    bar(label, total, "{decimal_bytes}/{decimal_total_bytes} {wide_msg}")
}

fn bar(label: &str, total: u64, counter: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(&format!("{{prefix:>12.bold}} [{{bar:24}}] {counter}"))
            .expect("the template is ours")
            .progress_chars("=> ");
    let bar = ProgressBar::new(total).with_style(style).with_prefix(label.to_owned());
    BARS.add(bar.with_finish(ProgressFinish::AndClear))
}

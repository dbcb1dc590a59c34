//! "Did you mean" suggestions for a word that is not known.

use itertools::Itertools;

const MAX_CHOICES_SHOWN: usize = 24;

/// Such as "unknown kernel `saxy`; did you mean `saxpy`?".
pub fn unknown<S: AsRef<str>>(what: &str, word: &str, choices: &[S]) -> String {
    format!("unknown {what} `{}`; {}", word.escape_debug(), instead_of(word, choices))
}

/// A test's full name starts with its file or class, which is easily left out.
pub fn unknown_test(word: &str, names: &[&str]) -> String {
    let advice = match names.iter().filter(|name| name.contains(word)).min_by_key(|it| it.len()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => instead_of(word, names),
    };
    format!("it has no test `{word}`; {advice}")
}

/// Suggests the choice that the word is a typo of. If there is none, it lists the choices.
pub fn instead_of<S: AsRef<str>>(word: &str, choices: &[S]) -> String {
    let choices = choices.iter().map(AsRef::as_ref);
    if let Some(choice) = nearest(word, choices.clone()) {
        return format!("did you mean `{choice}`?");
    }
    match choices.len() {
        0 => "there is none to choose from".into(),
        1..=MAX_CHOICES_SHOWN => format!("choose from {}", choices.format(", ")),
        _ => format!("choose from {} and others", choices.take(MAX_CHOICES_SHOWN).format(", ")),
    }
}

fn nearest<'a>(word: &str, choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    // Allow one typo in a short word, and one more for every three letters.
    let max_typos = (word.len() / 3).max(1);
    choices
        .filter(|choice| choice.len().abs_diff(word.len()) <= max_typos)
        .map(|choice| (strsim::osa_distance(&word, &choice.to_lowercase()), choice))
        .filter(|(distance, _)| *distance <= max_typos)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, choice)| choice)
}

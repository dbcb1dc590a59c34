//! Hiding the credentials in addresses. Every line on stderr and every cell passes through here.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Each place in an address that is made for a secret, and what is left of it.
const PASSWORDS: [(&str, &str); 3] = [
    (r"://[^/\s:]*:[^/\s]*@", "://"),
    // A password with a slash makes the address invalid, and so gets it quoted in an error.
    (r"://[^/\s:]+:\d*[^\d/\s]\S*@", "://"),
    // conda's tokens.
    (r"(://\S*?/t/)[^/\s]+", "${1}***"),
];
/// A user's name and a query may be a token, but often are not.
const POSSIBLE_TOKENS: [(&str, &str); 2] =
    [(r"://[^/\s]*@", "://"), (r#"(://[^\s?]*\?)[^\s"'`)>]+"#, "${1}***")];

type Pattern = (Regex, &'static str);

static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let compile = |(pattern, rest)| (Regex::new(pattern).expect("the pattern is ours"), rest);
    PASSWORDS.into_iter().chain(POSSIBLE_TOKENS).map(compile).collect()
});

pub fn without_credentials(text: &str) -> Cow<'_, str> {
    replace(text, || &PATTERNS)
}

/// For a name, which would lose its meaning with its user and its query.
pub fn without_passwords(text: &str) -> Cow<'_, str> {
    replace(text, || &PATTERNS[..PASSWORDS.len()])
}

/// For a script, which needs its queries, but no user's name.
pub fn without_logins(text: &str) -> Cow<'_, str> {
    replace(text, || &PATTERNS[..=PASSWORDS.len()])
}

pub fn hide_credentials(text: &mut String) {
    if let Cow::Owned(hidden) = without_credentials(text) {
        *text = hidden;
    }
}

fn replace(text: &str, patterns: fn() -> &'static [Pattern]) -> Cow<'_, str> {
    // Compiling the patterns takes longer than most commands.
    if !text.contains("://") {
        return text.into();
    }
    let hide = |text: String, (pattern, rest): &Pattern| pattern.replace_all(&text, *rest).into();
    patterns().iter().fold(text.to_owned(), hide).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_credentials_are_hidden() {
        for (text, expected) in [
            ("see https://me:p@ss)@a.example/x now", "see https://a.example/x now"),
            ("`http://me:pa/ss@a.example` is bad", "`http://a.example` is bad"),
            (
                "(http://a.example:80/t/abc/conda-forge/x)",
                "(http://a.example:80/t/***/conda-forge/x)",
            ),
            (
                "url (https://a.example/x.whl?sig=a&b=c): 403",
                "url (https://a.example/x.whl?***): 403",
            ),
            (
                "http://a.example:80/rocm@6.3/x, me@a.example",
                "http://a.example:80/rocm@6.3/x, me@a.example",
            ),
            ("is /t/x a folder?", "is /t/x a folder?"),
        ] {
            assert_eq!(without_credentials(text), expected);
        }
    }
}

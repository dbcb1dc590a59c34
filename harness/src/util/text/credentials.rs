//! Hiding the credentials in addresses. Every line on stderr and every cell passes through here.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Each place in an address that can hold a credential, and what is left of it.
const PLACES: [(&str, &str); 4] = [
    // The user and the password.
    (r"://[^/\s]*@", "://"),
    // A password with a slash makes the address invalid, and so gets it quoted in an error.
    (r"://[^/\s:]+:\d*[^\d/\s]\S*@", "://"),
    // conda's tokens.
    (r"(://\S*?/t/)[^/\s]+", "${1}***"),
    // The query.
    (r#"(://[^\s?]*\?)[^\s"'`)>]+"#, "${1}***"),
];

static PATTERNS: LazyLock<[(Regex, &str); PLACES.len()]> = LazyLock::new(|| {
    PLACES.map(|(pattern, rest)| (Regex::new(pattern).expect("the pattern is ours"), rest))
});

pub fn without_credentials(text: &str) -> Cow<'_, str> {
    // Compiling the patterns takes longer than most commands.
    if !text.contains("://") {
        return text.into();
    }
    let hide =
        |text: String, (pattern, rest): &(Regex, &str)| pattern.replace_all(&text, *rest).into();
    PATTERNS.iter().fold(text.to_owned(), hide).into()
}

pub fn hide_credentials(text: &mut String) {
    if let Cow::Owned(hidden) = without_credentials(text) {
        *text = hidden;
    }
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

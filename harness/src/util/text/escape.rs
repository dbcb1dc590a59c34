//! Escaping names and logs, so that no output reads them as syntax. tera and quick-junit do this
//! for HTML and XML.

use std::borrow::Cow;

/// Makes one line that cannot control a terminal or reorder the text around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    let shown =
        |c: char| if is_control(c) { c.escape_default().collect() } else { String::from(c) };
    text.chars().map(shown).collect::<String>().into()
}

/// Text for the inside of a line of GitHub's or GitLab's Markdown, also in a table.
pub fn markdown(text: &str) -> String {
    let text: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::new();
    for (index, &character) in text.iter().enumerate() {
        let before = &text[..index];
        let after = text.get(index + 1);
        let opens_word = after.is_some_and(|next| next.is_alphanumeric());
        let is_inside_word = opens_word && before.last().is_some_and(|c| c.is_alphanumeric());
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // A backslash does not stop a mention or a reference to an issue. An invisible space does.
            '@' | '#' => escaped.extend([character, '\u{200b}']),
            '_' if is_inside_word => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            // These would make links of `https://` and `www.`.
            ':' if after == Some(&'/') => escaped += "\\:",
            '.' if before.ends_with(&['w'; 3]) => escaped += "\\.",
            _ => escaped.push(character),
        }
    }
    escaped
}

/// One word for a POSIX shell. shlex would also quote `=` and `,`, and so most compiler flags.
pub fn shell(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-./:@_=,".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// As [`shell`], for a report. A leading `~/` stays bare, since it stands for a redacted home.
pub fn shown_shell(word: &str) -> String {
    let word = printable(word);
    word.strip_prefix("~/").map_or_else(|| shell(&word), |rest| format!("~/{}", shell(rest)))
}

/// A spreadsheet runs a field that starts like a formula, even one in quotes.
pub fn spreadsheet(field: &str) -> Cow<'_, str> {
    let field = printable(field);
    if field.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{field}").into()
    } else {
        field
    }
}

/// One line of the message of a workflow command, in which GitHub Actions decodes `%`.
pub fn workflow_command(line: &str) -> String {
    printable(line).replace('%', "%25")
}

/// JSON that cannot close the `<script>` element that holds it.
pub fn script_json(json: &str) -> String {
    json.replace('<', "\\u003c")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_syntax_is_disarmed_and_plain_names_are_left_alone() {
        assert_eq!(markdown("HSA_STATUS_ERROR gfx90a:xnack-"), "HSA_STATUS_ERROR gfx90a:xnack-");
        assert_eq!(markdown("_a_|`b`\n<i>"), r"\_a\_\|\`b\`\\n&lt;i&gt;");
        assert_eq!(markdown("![x](http://www.y)"), r"!\[x\](http\://www\.y)");
        assert_eq!(markdown("@team #1"), "@\u{200b}team #\u{200b}1");
    }

    #[test]
    fn a_shell_word_is_read_back_as_it_was() {
        for word in ["", "a b", "$(id)", "it's", "a;b", "*", "`id`", "~root", "-mcpu=gfx90a"] {
            assert_eq!(shlex::split(&shown_shell(word)).unwrap(), [word]);
        }
        assert_eq!(shown_shell("~/my work/matrix.toml"), "~/'my work/matrix.toml'");
    }

    #[test]
    fn formulas_are_disarmed() {
        assert_eq!(spreadsheet(" =1+1"), "' =1+1");
        assert_eq!(spreadsheet("\t@SUM(A1)"), r"\t@SUM(A1)");
        assert_eq!(spreadsheet("gfx90a:xnack-"), "gfx90a:xnack-");
    }
}

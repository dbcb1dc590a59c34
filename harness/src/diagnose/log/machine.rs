//! What a log shows of the machine's system and environment.

use std::sync::LazyLock;

use regex::Regex;

use super::{Log, regex};

// Both are for text without spaces.
static WINDOWS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) [A-Z]: (?: \\ | /Users/ ) | \.dll | \.exe (?: [^a-z] | $ ) | win_amd64 | windows-msvc
        | \\AppData\\ | _windows\.go | (?: for | OS: | Platform: | Microsoft ) Windows | Windows1[01]",
    )
});
/// Only gfx90a and gfx90c have a stepping of two digits, so any other digit is the next word's.
static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x) (?<unset> unset )? HSA_OVERRIDE_GFX_VERSION (?: ['"\]]* (?<sign> [=:] ) ['"]?
            (?: (?<value> 9\.0\.1[02] | [0-9]{1,2}\.[0-9]\.[0-9] | (?: gfx )? [0-9][0-9a-f.]{0,5} )
              | (?<placeholder> \$[A-Z{(] | [%<{] | [xX]\. ) )? )?"#,
    )
});

/// WSL does not count, since its runtime is that of Linux.
pub fn is_from_windows(log: &Log) -> bool {
    WINDOWS.is_match(log.without_spaces()) && !log.has_any(&["WSL", "WSL2", "librocdxg"])
}

/// The value that the log last gives to `HSA_OVERRIDE_GFX_VERSION`.
pub fn override_value(log: &Log) -> Option<String> {
    let mut value = None;
    for found in OVERRIDE.captures_iter(log.without_spaces()) {
        // Ollama lists a variable that is not set with a colon and no value.
        let is_assigned = found.name("sign").is_some_and(|sign| sign.as_str() == "=");
        if found.name("unset").is_some() {
            value = None;
        } else if let Some(given) = found.name("value") {
            value = Some(given.as_str().to_owned());
        } else if is_assigned && found.name("placeholder").is_none() {
            value = Some(String::new());
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_is_read_as_shells_and_programs_print_it() {
        for (log, value) in [
            ("HSA_OVERRIDE_GFX_VERSION=11.0.1\n2024/01/04 started", Some("11.0.1")),
            ("os.environ['HSA_OVERRIDE_GFX_VERSION'] = '9.0.10'", Some("9.0.10")),
            ("env=map[HSA_OVERRIDE_GFX_VERSION:gfx1030 HTTPS_PROXY:]", Some("gfx1030")),
            ("export HSA_OVERRIDE_GFX_VERSION=\n$ rocminfo", Some("")),
            ("env=map[HSA_OVERRIDE_GFX_VERSION: HTTPS_PROXY:]", None),
            ("docker run -e HSA_OVERRIDE_GFX_VERSION=$VERSION", None),
            ("HSA_OVERRIDE_GFX_VERSION=10.3\nunset HSA_OVERRIDE_GFX_VERSION", None),
        ] {
            assert_eq!(override_value(&Log::new(log)).as_deref(), value, "{log}");
        }
    }
}

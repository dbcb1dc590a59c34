//! Writing a prefix's path into a file, where its conda package left a placeholder.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use memchr::memmem::{self, Finder};
use rattler_conda_types::package::{FileMode, PrefixPlaceholder};

/// Before 5.1, Linux reads no more of a script's first line than this.
const MAX_SHEBANG_BYTES: usize = 127;

pub fn replace(
    content: Vec<u8>,
    placeholder: &PrefixPlaceholder,
    prefix: &Path,
) -> Result<Vec<u8>> {
    let (old, new) = (placeholder.placeholder.as_bytes(), prefix.as_os_str().as_bytes());
    ensure!(!old.is_empty(), "its placeholder is empty");
    match placeholder.file_mode {
        FileMode::Text => Ok(in_text(&content, old, new)),
        FileMode::Binary => in_binary(content, old, new),
    }
}

/// A script whose first line cannot hold the new path finds its interpreter on `PATH` instead.
fn in_text(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let can_hold_path = replace_all(first_line, old, new).len() <= MAX_SHEBANG_BYTES
        && !new.iter().any(u8::is_ascii_whitespace);
    match text.strip_prefix([b"#!", old, b"/bin/"].concat().as_slice()) {
        Some(rest) if !can_hold_path => {
            [b"#!/usr/bin/env ".as_slice(), &replace_all(rest, old, new)].concat()
        }
        _ => replace_all(text, old, new),
    }
}

/// Each C string is padded to its old length, so that nothing else in the file moves.
fn in_binary(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let finder = Finder::new(old);
    let mut rest = bytes.as_mut_slice();
    while let Some(start) = finder.find(rest) {
        ensure!(
            new.len() <= old.len(),
            "it has room for a path of only {} bytes; set ROCMATRIX_HOME to a shorter one",
            old.len()
        );
        let len = memchr::memchr(0, &rest[start..]).unwrap_or(rest.len() - start);
        let (string, after) = rest[start..].split_at_mut(len);
        let mut replaced = replace_all(string, old, new);
        replaced.resize(len, 0);
        string.copy_from_slice(&replaced);
        rest = after;
    }
    Ok(bytes)
}

fn replace_all(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::new();
    let mut done = 0;
    for start in memmem::find_iter(bytes, old) {
        replaced.extend_from_slice(&bytes[done..start]);
        replaced.extend_from_slice(new);
        done = start + old.len();
    }
    replaced.extend_from_slice(&bytes[done..]);
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_keeps_its_layout() {
        let replace = |new: &[u8]| in_binary(b"a/old/x:/old/y\0b\0/old".into(), b"/old", new);
        assert_eq!(replace(b"/n").unwrap(), b"a/n/x:/n/y\0\0\0\0\0b\0/n\0\0");
        assert!(replace(b"/longer").unwrap_err().to_string().contains("only 4 bytes"));
    }

    #[test]
    fn a_script_can_start_from_any_prefix() {
        let long = "/x".repeat(64);
        for (prefix, first_line) in [
            ("/new", "#!/new/bin/perl"),
            ("/with space", "#!/usr/bin/env perl"),
            (&long, "#!/usr/bin/env perl"),
        ] {
            let script = in_text(b"#!/old/bin/perl\n/old/lib", b"/old", prefix.as_bytes());
            assert_eq!(String::from_utf8(script).unwrap(), format!("{first_line}\n{prefix}/lib"));
        }
    }
}

//! Explains why a user's command cannot be started. The system's own message misleads: it says "No
//! such file" about a script that exists, if the script's interpreter does not.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// As much of a `#!` line as Linux reads.
const FIRST_LINE_BYTES: u64 = 256;

/// `dir` is the folder in which the command was to start.
pub fn start_hint(program: &str, dir: &Path, is_in_container: bool) -> Option<String> {
    let file = dir.join(program);
    let missing = |what: &str| {
        if is_in_container {
            format!("the image has no {what}; see `image_packages`, or `engine = \"host\"`")
        } else {
            format!("this machine has no {what}")
        }
    };
    if !program.contains('/') {
        if file.is_file() {
            return Some(format!("write ./{program} for the file in {}", dir.display()));
        }
        return Some(missing(&format!("{program} on its PATH")));
    }
    let Ok(metadata) = file.metadata() else {
        return Path::new(program).is_relative().then(|| format!("it is not in {}", dir.display()));
    };
    if metadata.permissions().mode() & 0o111 == 0 {
        return Some(format!("run `chmod +x {program}`"));
    }
    let mut start = Vec::new();
    File::open(&file).ok()?.take(FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    match start.split('\n').next()?.strip_prefix("#!") {
        Some(line) if line.ends_with('\r') => Some("its lines end in CRLF; save it with LF".into()),
        Some(line) => Some(missing(line.split_whitespace().next()?)),
        None if start.starts_with("\x7fELF") => is_in_container.then(|| missing("such program")),
        None => Some("a script needs a first line such as #!/bin/sh".into()),
    }
}

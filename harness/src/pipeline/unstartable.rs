//! What to do about a user's command that cannot be started. The system's own words mislead: it
//! says "No such file" of a script that is there, if the script's interpreter is not.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// As much of a `#!` line as Linux reads.
const FIRST_LINE_BYTES: u64 = 256;

/// `dir` is the folder in which the command was to start.
pub fn remedy(program: &str, dir: &Path, is_in_container: bool) -> Option<String> {
    let file = dir.join(program);
    let supply = |what: &str| match is_in_container {
        true => format!("the image has no {what}; see `image_packages`, or `engine = \"host\"`"),
        false => format!("this machine has no {what}"),
    };
    if !program.contains('/') {
        let beside =
            file.is_file().then(|| format!("write ./{program} for the file in {}", dir.display()));
        return beside.or_else(|| Some(supply(&format!("{program} on its PATH"))));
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
        Some(line) => Some(supply(line.split_whitespace().next()?)),
        None if start.starts_with("\x7fELF") => is_in_container.then(|| supply("such program")),
        None => Some("a script needs a first line such as #!/bin/sh".into()),
    }
}

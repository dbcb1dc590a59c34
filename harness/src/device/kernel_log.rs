//! What amdgpu writes to the kernel log while a cell has its GPU.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use itertools::Itertools;

const DEVICE: &str = "dev/kmsg";
const KEYWORDS: [&str; 4] = ["amdgpu", "kfd", "[drm", "amd-vi"];
/// A faulting GPU repeats itself thousands of times, and the first lines hold the clue.
const MAX_LINES: usize = 100;
const MAX_RECORDS: usize = 100_000;

/// Gives no lines if the log cannot be read, as is usual for users other than root.
pub struct KernelLog(Option<File>);

impl KernelLog {
    pub fn follow(root: &Path) -> Self {
        Self(open_at_end(&root.join(DEVICE)).ok())
    }

    pub fn is_readable(&self) -> bool {
        self.0.is_some()
    }

    /// The driver's lines since the last call.
    pub fn new_lines(&self) -> Vec<String> {
        let Some(file) = &self.0 else { return Vec::new() };
        // A broken pipe says that old records were overwritten. Any other error is the end.
        let records = BufReader::new(file).lines().take(MAX_RECORDS);
        let records = records.take_while(|record| {
            record.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::BrokenPipe)
        });
        let lines = records.filter_map(|record| driver_line(&record.ok()?));
        lines.dedup().take(MAX_LINES).collect()
    }
}

fn open_at_end(device: &Path) -> io::Result<File> {
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(device)?;
    file.seek(SeekFrom::End(0))?;
    Ok(file)
}

/// A record is `PRIORITY,NUMBER,TIME,FLAGS;TEXT`, and indented lines of details may follow it.
fn driver_line(record: &str) -> Option<String> {
    if record.starts_with(' ') {
        return None;
    }
    let (_, text) = record.split_once(';')?;
    let lower = text.to_lowercase();
    KEYWORDS.iter().any(|keyword| lower.contains(keyword)).then(|| text.to_owned())
}

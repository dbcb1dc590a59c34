//! Whether a process that failed may have run short of memory, threads or files.
//!
//! A process that is refused one of these can end in any way at all. So this goes by its limits and
//! by what it used. Its own words count only where a limit was set.

use std::sync::LazyLock;

use indicatif::BinaryBytes;
use regex::Regex;
use rocmatrix::amdgpu::messages::agent::Resources;

const MIB: u64 = 1 << 20;
/// Below one of these, even a small kernel may not get through its tools and the runtime.
const LEAST_ADDRESS_SPACE: u64 = 2048 * MIB;
const LEAST_DATA: u64 = 1024 * MIB;
const LEAST_STACK: u64 = 2 * MIB;
const LEAST_FILE_SIZE: u64 = 64 * MIB;
const LEAST_OPEN_FILES: u64 = 64;
const LEAST_SPARE_THREADS: u64 = 64;

/// What a process said of its memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryComplaint {
    /// The words of HIP, which other programs use too.
    OutOfMemory,
    /// Some allocation failed, which a wild size would explain as well.
    FailedAllocation,
}

impl MemoryComplaint {
    pub(super) fn find(output: &str) -> Option<Self> {
        static FAILED_ALLOCATION: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?x-u)
                bad_alloc | MemoryError | failed\ to\ map\ segment
              | (?i: (?:cannot|can't|could\ not|failed\ to|unable\ to)\ allocate
                   | (?:alloc|mmap)[[:graph:]]*\ failed )
            ";
            Regex::new(pattern).expect("it is ours")
        });
        if ["out of memory", "hipErrorOutOfMemory"].iter().any(|words| output.contains(words)) {
            return Some(Self::OutOfMemory);
        }
        FAILED_ALLOCATION.is_match(output).then_some(Self::FailedAllocation)
    }
}

/// Why no failure of a process with these resources can be believed.
pub fn reason(resources: &Resources) -> Option<String> {
    if resources.met_oom_kill {
        return Some("Linux killed a process of this job for lack of memory".into());
    }
    if resources.met_refused_thread {
        return Some("the job reached its cgroup's limit of threads and processes".into());
    }
    // Libraries, stacks and a buffer that doubles take the other half.
    let needed = |least: u64| least.max(2 * resources.peak_memory);
    let sizes = [
        ('v', resources.address_space, needed(LEAST_ADDRESS_SPACE)),
        ('d', resources.data, needed(LEAST_DATA)),
        ('s', resources.stack, LEAST_STACK),
        ('f', resources.file_size, LEAST_FILE_SIZE),
    ];
    for (flag, limit, needed) in sizes {
        if let Some(limit) = limit.filter(|&limit| limit < needed) {
            return Some(describe_limit(flag, limit));
        }
    }
    if let Some(files) = resources.open_files.filter(|&files| files < LEAST_OPEN_FILES) {
        return Some(format!("`ulimit -n` allows only {files} open files"));
    }
    let threads = resources.spare_threads.filter(|&threads| threads < LEAST_SPARE_THREADS)?;
    Some(format!("`ulimit -u` leaves room for only {threads} more threads"))
}

/// Such as "`ulimit -v` allows only 4.00 GiB", if memory has any limit.
pub fn memory_limit(resources: &Resources) -> Option<String> {
    let limits = [('v', resources.address_space), ('d', resources.data)].into_iter();
    let (limit, flag) = limits.filter_map(|(flag, limit)| Some((limit?, flag))).min()?;
    Some(describe_limit(flag, limit))
}

fn describe_limit(flag: char, bytes: u64) -> String {
    format!("`ulimit -{flag}` allows only {}", BinaryBytes(bytes))
}

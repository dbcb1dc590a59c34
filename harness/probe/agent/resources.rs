//! Finds out what the machine allowed a step, and what it refused.
//!
//! A step inherits the agent's limits and its cgroup. In a container those are not the harness's.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::amdgpu::messages::agent::Resources;
use crate::ulimit;

/// With this many threads to spare, nobody needs the exact number.
const PLENTY_OF_THREADS: u64 = 256;

/// A cgroup's count of some event, and the files that hold it in versions 1 and 2 of cgroups.
struct Counter {
    controller: &'static str,
    files: [&'static str; 2],
    key: &'static str,
}

const OOM_KILLS: Counter = Counter {
    controller: "memory",
    files: ["memory.oom_control", "memory.events"],
    key: "oom_kill ",
};
const REFUSED_THREADS: Counter =
    Counter { controller: "pids", files: ["pids.events", "pids.events"], key: "max " };

/// The cgroup's counts from before a step.
pub struct ResourceWatch([u64; 2]);

impl ResourceWatch {
    pub fn start() -> Self {
        Self(counts())
    }

    pub fn finish(self, peak_memory: u64) -> Resources {
        let ([kills_before, refusals_before], [kills, refusals]) = (self.0, counts());
        Resources {
            address_space: ulimit::of(libc::RLIMIT_AS),
            data: ulimit::of(libc::RLIMIT_DATA),
            stack: ulimit::of(libc::RLIMIT_STACK),
            file_size: ulimit::of(libc::RLIMIT_FSIZE),
            open_files: ulimit::of(libc::RLIMIT_NOFILE),
            spare_threads: ulimit::of(libc::RLIMIT_NPROC).map(spare_threads),
            peak_memory,
            met_oom_kill: kills > kills_before,
            met_refused_thread: refusals > refusals_before,
        }
    }
}

fn counts() -> [u64; 2] {
    const COUNTERS: [Counter; 2] = [OOM_KILLS, REFUSED_THREADS];
    static FILES: LazyLock<[Option<PathBuf>; 2]> = LazyLock::new(|| {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        COUNTERS.map(|counter| counter.file(Path::new("/sys/fs/cgroup"), &membership))
    });
    [0, 1].map(|at| FILES[at].as_ref().and_then(|file| COUNTERS[at].read(file)).unwrap_or(0))
}

impl Counter {
    /// A container sees only the end of its cgroup's path, and a cgroup may leave a controller to
    /// its parent. So this takes the nearest file on the way up.
    fn file(&self, mount: &Path, membership: &str) -> Option<PathBuf> {
        membership.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            let name = match controllers {
                "" => self.files[1],
                _ if controllers == self.controller => self.files[0],
                _ => return None,
            };
            let file_of = |group| mount.join(controllers).join(group).join(name);
            Path::new(group).ancestors().map(file_of).find(|file| file.is_file())
        })
    }

    fn read(&self, file: &Path) -> Option<u64> {
        fs::read_to_string(file)
            .ok()?
            .lines()
            .find_map(|it| it.strip_prefix(self.key)?.parse().ok())
    }
}

/// The limit counts every thread of the user, in any process.
fn spare_threads(limit: u64) -> u64 {
    let at_least = limit.saturating_sub(threads_of_machine().unwrap_or(u64::MAX));
    if at_least >= PLENTY_OF_THREADS { at_least } else { limit.saturating_sub(threads_of_user()) }
}

/// The 93 in `0.10 0.20 0.30 1/93 4711`.
fn threads_of_machine() -> Option<u64> {
    fs::read_to_string("/proc/loadavg").ok()?.split_once('/')?.1.split(' ').next()?.parse().ok()
}

fn threads_of_user() -> u64 {
    let user = fs::metadata("/proc/self").map(|own| own.uid()).ok();
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let tasks = processes.filter_map(|process| process.path().join("task").metadata().ok());
    // A folder has two links of its own, and one for each folder in it.
    tasks.filter(|it| Some(it.uid()) == user).map(|it| it.nlink().saturating_sub(2)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_is_found_in_both_versions_of_cgroups() {
        for (membership, file) in [
            ("0::/slurm/job_7/step_0", "slurm/job_7/memory.events"),
            ("5:pids:/a\n4:memory:/docker/f00\n0::/", "memory/memory.oom_control"),
        ] {
            let mount = tempfile::tempdir().unwrap();
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, "oom_kill_disable 0\noom 5\noom_kill 2\n").unwrap();
            assert_eq!(OOM_KILLS.file(mount.path(), membership), Some(file.clone()));
            assert_eq!(OOM_KILLS.read(&file), Some(2));
            assert_eq!(REFUSED_THREADS.file(mount.path(), membership), None);
        }
    }

    #[test]
    fn the_users_own_threads_count_against_the_limit() {
        assert_eq!(spare_threads(1), 0);
        assert!(spare_threads(1 << 40) >= PLENTY_OF_THREADS);
    }
}

//! Ends a step that is still running, with all that it started.

use std::fs;

use super::system;

/// Kills the leader and its descendants. Killing its process group is not enough, because
/// `timeout`, ninja and test runners give their children groups of their own. A daemon is no longer
/// a descendant, and is left running because others may share it.
pub fn kill(leader: u32) {
    let processes = processes_with_parents();
    let mut tree = vec![leader];
    let mut next = 0;
    while let Some(&member) = tree.get(next) {
        let children = processes.iter().filter(|(pid, parent)| *parent == member && *pid != leader);
        tree.extend(children.map(|(pid, _)| *pid));
        next += 1;
    }
    for member in tree {
        system::kill_group(member);
        system::kill(member);
    }
}

fn processes_with_parents() -> Vec<(u32, u32)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| Some((pid, parent_of(pid)?))).collect()
}

fn parent_of(pid: u32) -> Option<u32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, and may hold any byte.
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

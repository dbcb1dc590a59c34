//! Shows from a listing alone that a mutant is harmless. This shares no code with the checks.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::listing::Instruction;

const MEMORY: [&str; 4] = ["global_", "scratch_", "buffer_", "flat_"];
/// A count of later accesses beyond this changes nothing.
const MOST_COUNTED: u32 = 64;

/// Whether, on every path from each load, a wait for it comes before any use of its registers.
pub fn no_load_is_used_early(code: &[Instruction], target: &str) -> bool {
    (0..code.len()).filter(|&at| returns_data(&code[at])).all(|load| {
        let result = registers(code[load].text.split(',').next().unwrap());
        let is_used = |later: &Instruction| {
            // Loads of one kind write their registers in order.
            let is_later_load = returns_data(later) && is_behind(later, &code[load], target);
            let operands =
                if is_later_load { later.text.split_once(',').unwrap().1 } else { &later.text };
            !registers(operands).is_disjoint(&result)
        };
        !reaches_unawaited(code, load, target, |at| is_used(&code[at]))
    })
}

/// Whether each write to LDS is waited for before any barrier that is needed.
pub fn no_write_crosses(code: &[Instruction], target: &str, needed: &[usize]) -> bool {
    let mut writes =
        (0..code.len()).filter(|&at| code[at].is(&["ds_"]) && !returns_data(&code[at]));
    writes.all(|write| !reaches_unawaited(code, write, target, |at| needed.contains(&at)))
}

/// The positions of the barriers across which one wave hands data to another.
pub fn needed_barriers(code: &[Instruction], kernel: &str, target: &str) -> Vec<usize> {
    let barriers = code.iter().positions(|it| it.is(&["s_barrier"]));
    // Before round r, the first 256 >> r work-items have written. From some round on, one wave has them all.
    let rounds = if target.starts_with("gfx9") { 2 } else { 3 };
    let instructions_per_barrier = if target.starts_with("gfx12") { 2 } else { 1 };
    barriers
        .take(if kernel == "reduce" { rounds * instructions_per_barrier } else { usize::MAX })
        .collect()
}

fn reaches_unawaited(
    code: &[Instruction],
    access: usize,
    target: &str,
    is_sought: impl Fn(usize) -> bool,
) -> bool {
    let counters = counters_of(&code[access]);
    let mut pending = vec![(access + 1, 0)];
    let mut seen = HashSet::new();
    while let Some((at, behind)) = pending.pop() {
        let awaits = |&(counter, _, count): &(&str, u32, u32)| {
            counters.contains(&counter) && count <= behind
        };
        if !seen.insert((at, behind)) || code[at].counts(target).iter().any(awaits) {
            continue;
        }
        if is_sought(at) {
            return true;
        }
        let behind = behind + u32::from(is_behind(&code[at], &code[access], target));
        pending.extend(successors(code, at).into_iter().map(|it| (it, behind.min(MOST_COUNTED))));
    }
    false
}

/// No flat access of the shipped kernels reaches LDS.
fn counters_of(access: &Instruction) -> [&'static str; 2] {
    match access {
        _ if access.is(&MEMORY) => ["vmcnt", "loadcnt"],
        _ if access.is(&["ds_"]) => ["lgkmcnt", "dscnt"],
        _ => ["lgkmcnt", "kmcnt"],
    }
}

/// Whether `later` shares the counter of `access`, and completes only after it.
fn is_behind(later: &Instruction, access: &Instruction, target: &str) -> bool {
    let is_counted =
        returns_data(later) || (target.starts_with("gfx9") && later.text.contains(','));
    (access.is(&MEMORY) && later.is(&MEMORY) && is_counted)
        || (access.is(&["ds_"]) && later.is(&["ds_"]))
}

fn returns_data(instruction: &Instruction) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| instruction.text.contains(part));
    let is_access = instruction.is(&MEMORY) || instruction.is(&["ds_", "s_load", "s_buffer_load"]);
    let loads = has(&["_load", "_read", "_rtn", "permute", "swizzle"]);
    is_access && (loads || (has(&["_atomic"]) && has(&[" glc", " sc0", "_RETURN"])))
}

/// A call may go to any function but the kernel, which is first. A return may follow any call.
fn successors(code: &[Instruction], at: usize) -> Vec<usize> {
    let instruction = &code[at];
    let branch_target = || code.iter().position(|it| it.offset == instruction.target()).unwrap();
    match instruction.name() {
        "s_endpgm" => Vec::new(),
        "s_branch" => vec![branch_target()],
        "s_swappc_b64" => code.iter().positions(|it| it.starts_function).skip(1).collect(),
        "s_setpc_b64" => {
            code.iter().positions(|it| it.is(&["s_swappc"])).map(|it| it + 1).collect()
        }
        name if name.starts_with("s_cbranch") => vec![at + 1, branch_target()],
        _ => vec![at + 1],
    }
}

fn registers(operands: &str) -> HashSet<(String, u32)> {
    static REGISTERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b([sva])(?:(\d+)\b|\[(\d+):(\d+)\])").unwrap());
    let each = |found: regex::Captures| {
        let number = |group| found.get(2).or(found.get(group)).unwrap().as_str().parse().unwrap();
        (number(3)..=number(4)).map(|it: u32| (found[1].to_owned(), it)).collect_vec()
    };
    REGISTERS.captures_iter(operands).flat_map(each).collect()
}

//! Checks what an instruction says it reads, writes and waits for against llvm-objdump's text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use rocmatrix::vgpu::isa::effects::{Registers, Role};
use rocmatrix::vgpu::isa::listing::{AGPR0, Counter, Line, Wait};

/// From here on, scalar registers have names such as `vcc`, and some are implied.
const NAMED_SGPRS: usize = 102;

pub fn disagreement(line: &Line, text: &str, lanes: usize) -> Option<String> {
    let (ours, theirs) = (registers_of(line, lanes), registers_in(text));
    if ours != theirs {
        return Some(format!("lists the registers {ours:?}"));
    }
    let limits = match line.wait() {
        Some(Wait::Counters(limits)) => &limits[..],
        _ => &[],
    };
    // On gfx12, `s_waitcnt` waits for everything, whatever its text says.
    let is_missing = |limit| !limits.contains(&limit) && !limits.contains(&(Counter::Km, 0));
    limits_in(text).any(is_missing).then(|| format!("waits for {limits:?}"))
}

fn registers_of(line: &Line, lanes: usize) -> BTreeSet<(char, usize)> {
    let effects = line.effects(lanes);
    let named = effects.reads.iter().chain(&effects.writes).filter(|it| it.role != Role::Implicit);
    let mut registers = BTreeSet::new();
    for used in named {
        match used.registers.clone() {
            Registers::Scalar(range) => registers.extend(range.map(|index| ('s', index))),
            Registers::Vector(range) => {
                registers.extend(range.map(|index| {
                    index.checked_sub(AGPR0).map_or(('v', index), |index| ('a', index))
                }))
            }
            Registers::Scc | Registers::Mode => {}
        }
    }
    registers.into_iter().filter(is_numbered).collect()
}

fn registers_in(text: &str) -> BTreeSet<(char, usize)> {
    static REGISTERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\b([sva])(?:(\d+)\b|\[(\d+):(\d+)\])").unwrap());
    let registers = REGISTERS.captures_iter(text).flat_map(|found| {
        let mut numbers = found.iter().skip(2).flatten().map(|it| it.as_str().parse().unwrap());
        let (file, first) = (found[1].parse().unwrap(), numbers.next().unwrap());
        (first..=numbers.next().unwrap_or(first)).map(move |index| (file, index))
    });
    registers.filter(is_numbered).collect()
}

fn is_numbered(&(file, index): &(char, usize)) -> bool {
    file != 's' || index < NAMED_SGPRS
}

/// From a text such as `s_waitcnt vmcnt(1) lgkmcnt(0)`.
fn limits_in(text: &str) -> impl Iterator<Item = (Counter, u32)> {
    text.split(' ').filter_map(|word| {
        let (name, limit) = word.strip_suffix(')')?.split_once('(')?;
        let counter = match name {
            "vmcnt" => Counter::Vm,
            "lgkmcnt" => Counter::Lgkm,
            "expcnt" => Counter::Export,
            _ => return None,
        };
        Some((counter, limit.parse().unwrap()))
    })
}

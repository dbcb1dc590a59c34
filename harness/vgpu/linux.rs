//! Versions of Linux, and how the check that amdkfd makes of a new queue differs between them.

use std::fmt;

/// The file that names the running Linux, relative to the root.
pub const RELEASE_FILE: &str = "proc/sys/kernel/osrelease";

/// The major, minor and patch numbers. `6.18` is 6.18.0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Linux([u32; 3]);

/// What the driver demands of a queue, besides that which all versions demand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueueRules {
    /// Whether it knows that the ring of a gfx8 is mapped twice, so that a mapping is half of it.
    pub halves_gfx8_ring: bool,
    pub allows_larger_save_area: bool,
    pub allows_larger_end_of_pipe_buffer: bool,
    /// Whether it knows that gfx1151 has half as many vector registers again as its relatives.
    pub knows_gfx1151_registers: bool,
    /// Whether the topology tells the runtime which sizes to use.
    pub states_sizes: bool,
}

/// A change to the driver: the mainline release that brought it, and the first release of each
/// older stable series that has it too.
struct Change {
    mainline: Linux,
    backports: &'static [Linux],
}

const LAST_WITHOUT_CHECK: Linux = Linux([6, 11, 0]);
const CHECK: Change = Change { mainline: Linux([6, 12, 0]), backports: &[] };
const GFX8_RING: Change =
    Change { mainline: Linux([6, 14, 0]), backports: &[Linux([6, 12, 21]), Linux([6, 13, 9])] };
const LARGER_SAVE_AREA: Change =
    Change { mainline: Linux([6, 18, 0]), backports: &[Linux([6, 12, 59]), Linux([6, 17, 9])] };
/// The sizes in the topology came together with the new size for gfx1151.
const STATED_SIZES: Change =
    Change { mainline: Linux([6, 19, 0]), backports: &[Linux([6, 12, 64]), Linux([6, 18, 4])] };
const LARGER_END_OF_PIPE_BUFFER: Change =
    Change { mainline: Linux([7, 0, 0]), backports: &[Linux([6, 12, 75])] };
const CHANGES: [Change; 5] =
    [CHECK, GFX8_RING, LARGER_SAVE_AREA, STATED_SIZES, LARGER_END_OF_PIPE_BUFFER];

impl Linux {
    /// Reads `6.8` or `6.18.4`, and nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        match text.split('.').map(number).collect::<Option<Vec<u32>>>()?[..] {
            [major, minor] => Some(Self([major, minor, 0])),
            [major, minor, patch] => Some(Self([major, minor, patch])),
            _ => None,
        }
    }

    /// Reads what `uname -r` prints, such as `6.8.0-45-generic`.
    pub fn of_release(release: &str) -> Option<Self> {
        let numbers = release.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        Self::parse(&numbers.split_terminator('.').take(3).collect::<Vec<_>>().join("."))
    }

    /// The versions on both sides of each change in the rules, oldest first.
    pub fn milestones() -> Vec<Self> {
        let mut versions = vec![LAST_WITHOUT_CHECK];
        for change in CHANGES {
            versions.push(change.mainline);
            for &backport in change.backports {
                let Self([major, minor, patch]) = backport;
                versions.extend([Self([major, minor, patch - 1]), backport]);
                // The next series began without the backport.
                versions.push(Self([major, minor + 1, 0]));
            }
        }
        versions.sort();
        versions.dedup();
        versions
    }

    /// `None` if the driver accepts any queue.
    pub fn queue_rules(self) -> Option<QueueRules> {
        self.has(&CHECK).then(|| QueueRules {
            halves_gfx8_ring: self.has(&GFX8_RING),
            allows_larger_save_area: self.has(&LARGER_SAVE_AREA),
            allows_larger_end_of_pipe_buffer: self.has(&LARGER_END_OF_PIPE_BUFFER),
            knows_gfx1151_registers: self.has(&STATED_SIZES),
            states_sizes: self.has(&STATED_SIZES),
        })
    }

    /// Whether a machine with this Linux can run a cell that asks for `wanted`. A name with no patch
    /// number accepts the later releases of its series for as long as their rules stay the same.
    pub fn serves(self, wanted: Self) -> bool {
        let names_series = wanted.0[2] == 0 && self.is_in_series_of(wanted);
        self == wanted || (names_series && self.queue_rules() == wanted.queue_rules())
    }

    fn has(self, change: &Change) -> bool {
        let has_backport = |first: &Self| self.is_in_series_of(*first) && self >= *first;
        self >= change.mainline || change.backports.iter().any(has_backport)
    }

    fn is_in_series_of(self, other: Self) -> bool {
        self.0[..2] == other.0[..2]
    }
}

impl fmt::Display for Linux {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(formatter, "{major}.{minor}"),
            [major, minor, patch] => write!(formatter, "{major}.{minor}.{patch}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linux(text: &str) -> Linux {
        Linux::parse(text).unwrap()
    }

    #[test]
    fn a_backport_reaches_only_its_own_series() {
        let states_sizes = |version| linux(version).queue_rules().map(|rules| rules.states_sizes);
        assert_eq!(["5.15", "6.11.11"].map(states_sizes), [None; 2]);
        assert_eq!(["6.12", "6.12.63", "6.13.70", "6.18.3"].map(states_sizes), [Some(false); 4]);
        assert_eq!(["6.12.64", "6.18.4", "6.19", "7.2.13"].map(states_sizes), [Some(true); 4]);
    }

    #[test]
    fn the_rules_change_only_at_a_milestone() {
        let milestones = Linux::milestones();
        let series = (11..20).map(|minor| [6, minor]).chain([[7, 0], [7, 1]]);
        let all = series.flat_map(|[major, minor]| (0..99).map(move |n| Linux([major, minor, n])));
        for version in all {
            let last = milestones.iter().rfind(|milestone| **milestone <= version).unwrap();
            assert_eq!(version.queue_rules(), last.queue_rules(), "{version}");
        }
    }

    #[test]
    fn a_machine_serves_the_names_that_stand_for_its_linux() {
        for (release, wanted, expected) in [
            ("6.8.0-45-generic\n", "6.8", true),
            ("6.6.87.2-microsoft-standard-WSL2", "6.6.87", true),
            ("6.12.48+deb13-amd64", "6.12.48", true),
            ("6.12.48+deb13-amd64", "6.12.47", false),
            ("6.18.3-arch1-1", "6.18", true),
            ("6.18.4-arch1-1", "6.18", false),
            ("6.10-rc1", "6.1", false),
        ] {
            let serves = Linux::of_release(release).unwrap().serves(linux(wanted));
            assert_eq!(serves, expected, "{release} and {wanted}");
        }
    }
}

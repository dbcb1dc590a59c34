//! What differed around a change: the kernel, the releases and the machine.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::results::{Cell, Run};

/// Enough of a digest to tell files apart, and to find one in `objects`.
pub const SHOWN_DIGITS: usize = 12;

/// An exact version, an image, a driver or the like, that was not the same on both sides.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SetupDifference {
    pub what: String,
    pub before: String,
    pub now: String,
}

impl fmt::Display for SetupDifference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {} → {}", self.what, self.before, self.now)
    }
}

/// What a cell ran with, as pairs of a name and a value.
pub type Setup = Vec<(String, String)>;

/// A name that only one side has is no difference, because a cell that stops earlier records less.
pub fn differences(before: Setup, now: Setup) -> Vec<SetupDifference> {
    let mut earlier: HashMap<_, _> = before.into_iter().collect();
    let mut differences = Vec::new();
    for (what, now) in now {
        if let Some(before) = earlier.remove(&what)
            && before != now
        {
            differences.push(SetupDifference { what, before, now });
        }
    }
    differences
}

pub fn setup_of(cell: &Cell, run: &Run) -> Setup {
    let mut setup = Vec::new();
    let mut add = |what: &str, value: Option<&str>| {
        if let Some(value) = value {
            setup.push((what.to_owned(), value.to_owned()));
        }
    };
    for (name, digest) in &cell.details.sources {
        add(&format!("source {name}"), Some(&format!("{digest:.SHOWN_DIGITS$}")));
    }
    if let Some(object) = &cell.details.object {
        add("code object", Some(&format!("{:.SHOWN_DIGITS$}", object.sha256)));
    }
    for (axis, release) in &cell.details.versions {
        add(axis.title(), Some(&format!("{} ({})", release.version, release.packager)));
        add(&format!("{} image", axis.title()), release.image.as_deref());
        for (name, build) in release.packages.iter().filter_map(|text| text.split_once('=')) {
            add(&format!("{} package {name}", axis.title()), Some(build));
        }
    }
    let env = cell.details.env.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
    add("environment", Some(if env.is_empty() { "none" } else { &env }));
    add("image of the commands", cell.details.image.as_deref());
    add("engine", cell.engine.as_deref());
    add("runner", Some(&cell.runner));
    add("rocmatrix", run.version.as_deref());
    if let Some(host) = run.hosts.get(&cell.runner) {
        add("Linux", host.kernel.as_deref());
        add("amdgpu driver", host.driver.as_deref());
        let node = cell.details.runtime.as_ref().and_then(|runtime| runtime.gpu_node);
        let gpu = host.gpus.iter().find(|gpu| Some(gpu.node) == node);
        for (part, version) in gpu.into_iter().flat_map(|gpu| &gpu.firmware) {
            add(&format!("{part} firmware"), Some(version));
        }
    }
    setup
}

//! The sections of labelled facts that the page shows for an open cell.

use itertools::Itertools;
use serde::Serialize;

use crate::results::diff::SHOWN_DIGITS;
use crate::results::{Cell, CellSummary, Host, HsaAgent, SymbolLookup};

#[derive(Serialize)]
pub struct DetailSection {
    title: &'static str,
    rows: Vec<(String, String)>,
}

impl DetailSection {
    fn new(title: &'static str) -> Self {
        Self { title, rows: Vec::new() }
    }

    /// Adds a row with one line for each value. Without any value, it adds nothing.
    fn add(&mut self, label: &str, lines: impl IntoIterator<Item: std::fmt::Display>) {
        let text = lines.into_iter().join("\n");
        if !text.is_empty() {
            self.rows.push((label.to_owned(), text));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

pub fn ending(cell: &Cell) -> DetailSection {
    let mut section = DetailSection::new("How it ended");
    let statuses = [("HSA status", &cell.hsa_status), ("HIP status", &cell.hip_status)];
    for (label, status) in statuses {
        let Some(status) = status else { continue };
        let name = status.name.as_deref().unwrap_or("no known name");
        let call = status.call.iter().map(|call| format!("from {call}"));
        let code = status.code;
        section.add(label, [format!("{name} ({code:#x}, {code})")].into_iter().chain(call));
    }
    // Otherwise they stand beside the fix of their cause.
    if cell.cause.is_none() {
        section.add("Tried", cell.details.tried_fixes.iter().map(|fix| &fix.summary));
    }
    for (attempt, number) in cell.details.attempts.iter().zip(1..) {
        let cell_summary = CellSummary {
            outcome: attempt.outcome,
            stage: attempt.stage,
            hsa_status: attempt.hsa_status.clone(),
            hip_status: attempt.hip_status.clone(),
            ..cell.summary()
        };
        section.add(
            &format!("Attempt {number}"),
            [cell_summary.to_string()].iter().chain(&attempt.message),
        );
    }
    if let Some(crash) = &cell.details.crash {
        section.add("Signal", &crash.signal);
        section.add("Inside", &crash.call);
        section.add("Backtrace", &crash.backtrace);
        section.add("Kernel log", &crash.kernel_log);
    }
    section
}

pub fn versions(cell: &Cell) -> DetailSection {
    let mut section = DetailSection::new("Exact versions");
    let versions = &cell.details.versions;
    for (axis, release) in versions {
        let mut lines = vec![format!("{} ({})", release.version, release.packager)];
        // lld usually comes with the cell's LLVM, whose packages are already listed.
        let is_repeat = versions.range(..axis).any(|(_, earlier)| earlier == release);
        if !is_repeat {
            lines.extend(release.packages.iter().cloned());
            lines.extend(release.image.as_ref().map(|image| format!("image {image}")));
        }
        section.add(axis.title(), lines);
    }
    section
}

pub fn device(cell: &Cell, host: Option<&Host>) -> DetailSection {
    let mut section = DetailSection::new("Where it ran");
    section.add("Device", [cell.device.phrase()]);
    section.add("Dispatches", cell.details.dispatches);
    section.add("Runner", [&cell.runner]);
    section.add("Engine", &cell.engine);
    section.add("Image", &cell.details.image);
    section
        .add("Environment", cell.details.env.iter().map(|(name, value)| format!("{name}={value}")));
    let runtime = cell.details.runtime.as_ref();
    if let Some(runtime) = runtime {
        section.add("Runtime", runtime.file.iter().chain(&runtime.hip_file));
        section.add("Agents", runtime.agents.iter().map(agent));
    }
    if let Some(host) = host {
        section.add("Host", &host.name);
        section.add("Linux", &host.kernel);
        section.add("amdgpu", &host.driver);
        let node = runtime.and_then(|runtime| runtime.gpu_node);
        if let Some(gpu) = host.gpus.iter().find(|gpu| Some(gpu.node) == node) {
            section.add("GPU", [format!("{} (node {})", gpu.target, gpu.node)]);
            section.add(
                "Firmware",
                gpu.firmware.iter().map(|(part, version)| format!("{part} {version}")),
            );
        }
    }
    section
}

pub fn code_object(cell: &Cell) -> DetailSection {
    let mut section = DetailSection::new("Code object");
    if let Some(object) = &cell.details.object {
        section.add("Target", &object.target);
        section.add("Version", object.code_object_version);
        section.add("File", [&object.file]);
        section.add("Defects", &object.problems);
    }
    let sources = cell.details.sources.iter();
    section.add("Sources", sources.map(|(name, digest)| format!("{name} {digest:.SHOWN_DIGITS$}")));
    section.add(
        "Symbols",
        cell.details.runtime.iter().flat_map(|runtime| &runtime.symbols).map(lookup),
    );
    section
}

fn agent(agent: &HsaAgent) -> String {
    let mut words = [&agent.name].into_iter().chain(&agent.isas);
    words.join(" ") + if agent.chosen { " (chosen)" } else { "" }
}

fn lookup(lookup: &SymbolLookup) -> String {
    let ways = [
        ("name", lookup.name),
        ("name.kd", lookup.name_kd),
        ("iteration", lookup.iteration.is_some()),
    ];
    let ways = ways.map(|(way, found)| format!("{} by {way}", if found { "found" } else { "not" }));
    format!("{}: {}", lookup.kernel, ways.join(", "))
}

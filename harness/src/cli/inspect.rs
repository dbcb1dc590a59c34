//! `rocmatrix inspect`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::{Arg, Kernel};
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::finder::{self, Found, Location};

use super::output::{self, Format};
use crate::diagnose::inspection::{self, FileKind, Inspection, Inspector};
use crate::util::exit::{BadInput, Exit, bad_input};
use crate::util::text::{counted, printable};
use crate::util::{input, progress};

/// The largest HIP libraries come close to this size.
const MAX_MIB: u64 = 4096;
/// A pipe or a device may never end, and should be refused before it fills the memory.
const MAX_STREAM_MIB: u64 = 256;

/// A file with more kernels or entries than these is summarised.
const KERNELS_SHOWN: usize = 16;
const ENTRIES_SHOWN: usize = 16;
const PROBLEMS_SHOWN: usize = 10;
/// Any archive can be told by this many of its first bytes.
const START_BYTES: u64 = 512;

/// Describe a code object, a bundle, a program, a package or a bitcode file, and list its defects
///
/// This needs neither LLVM nor ROCm.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix inspect kernel.hsaco
  rocmatrix inspect librocrand.so --kernels=philox
  rocmatrix inspect --format json /opt/rocm/amdgcn/bitcode/ocml.bc")]
pub struct Args {
    /// A file of up to 4 GiB, or an archive or a folder of any size
    file: PathBuf,
    /// List the kernels even of a large file: all, or those with this text in their names
    #[arg(long, value_name = "TEXT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "")]
    kernels: Option<String>,
    /// For people or for programs
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn main(Args { file, kernels, format }: Args) -> Result<Exit> {
    let mut inspection = read(&file, kernels.is_some())?;
    if inspection.kind == FileKind::Package && inspection.entries.is_empty() {
        return Err(refusal(&file, &inspection.problems[0]));
    }
    if let Some(text) = &kernels {
        keep_kernels_with(text, &mut inspection);
    }
    let is_small = inspection.kind != FileKind::Package
        && inspection.kernel_count <= KERNELS_SHOWN
        && inspection.entries.len() <= ENTRIES_SHOWN;
    let lines = match format {
        Format::Json => return output::print_json(&inspection).map(|()| Exit::Done),
        Format::Text if is_small || kernels.is_some() => lines(&inspection),
        Format::Text => summary(&inspection),
    };
    // Every name comes from the file, and may hold anything.
    output::print(lines.iter().map(|line| printable(line) + "\n").join(""))?;
    Ok(Exit::Done)
}

fn read(file: &Path, keeps_kernels: bool) -> Result<Inspection> {
    let mut inspector = Inspector::new(keeps_kernels);
    let visit = |location: &Location, found: Found| inspector.add(location, found);
    if is_package(file).context(BadInput::unreadable(file))? {
        finder::find(&[file], &progress::bytes_bar("Reading", 0), visit);
        return Ok(inspector.finish(FileKind::Package));
    }
    let max_mib = if file.is_file() { MAX_MIB } else { MAX_STREAM_MIB };
    let bytes = input::read_file(file, max_mib).context(BadInput::unreadable(file))?;
    if finder::is_archive(&bytes) {
        finder::find_in("", &bytes, visit);
        return Ok(inspector.finish(FileKind::Package));
    }
    inspection::inspect(&bytes).map_err(|error| refusal(file, &error.to_string()))
}

fn refusal(file: &Path, reason: &str) -> anyhow::Error {
    bad_input(format!("cannot inspect {}: {}", file.display(), printable(reason)))
}

/// A pipe can be read only once, so this does not look into one.
fn is_package(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    }
    Ok(path.is_dir() || finder::is_archive(&start))
}

fn keep_kernels_with(text: &str, file: &mut Inspection) {
    file.kernels.retain(|kernel| kernel.name.contains(text));
    file.entries.iter_mut().for_each(|entry| keep_kernels_with(text, entry));
    file.entries.retain(|entry| text.is_empty() || !entry.kernels.is_empty());
}

fn summary(file: &Inspection) -> Vec<String> {
    let mut lines = heading(file);
    lines.push(field("Kernels", file.kernel_count));
    let by_target = file.entries.iter().into_group_map_by(|entry| &entry.target);
    let in_order = by_target.iter().sorted_by_key(|(it, _)| it.as_ref().map(TargetId::by_age));
    for (target, entries) in in_order {
        let kernels = counted(entries.iter().map(|entry| entry.kernel_count).sum(), "kernel");
        let versions = entries.iter().filter_map(|entry| entry.code_object_version);
        let versions = versions.sorted().dedup().map(|version| format!(", v{version}")).join("");
        let target = target.as_ref().map_or("no target".into(), ToString::to_string);
        let objects = counted(entries.len(), "object");
        lines.push(field(&format!("  {target} "), format!("{kernels} in {objects}{versions}")));
    }
    lines.extend(problem_lines(&file.problems, PROBLEMS_SHOWN));
    lines.push("Add --kernels to list the kernels, or --kernels=TEXT for some of them.".into());
    lines
}

fn problem_lines(problems: &[String], limit: usize) -> Vec<String> {
    let title = if problems.is_empty() { "No problems found." } else { "Problems:" };
    let listed = problems.iter().take(limit).map(|problem| format!("  - {problem}"));
    let rest = (problems.len() > limit).then(|| format!("  and {} more", problems.len() - limit));
    [String::new(), title.into()].into_iter().chain(listed).chain(rest).collect()
}

fn lines(file: &Inspection) -> Vec<String> {
    if !file.entries.is_empty() {
        let mut all =
            vec![field("Kind", format!("{}, entries: {}", kind(file), file.entries.len()))];
        for entry in &file.entries {
            all.push(String::new());
            all.extend(lines(entry));
        }
        // The problems of the entries come last, and have been shown with those.
        let of_entries: usize = file.entries.iter().map(|entry| entry.problems.len()).sum();
        if let own @ [_, ..] = &file.problems[..file.problems.len() - of_entries] {
            all.extend(problem_lines(own, usize::MAX));
        }
        return all;
    }
    let mut lines = heading(file);
    for kernel in &file.kernels {
        lines.push(String::new());
        lines.extend(kernel_lines(kernel));
    }
    lines.extend(problem_lines(&file.problems, usize::MAX));
    lines
}

fn kind(file: &Inspection) -> String {
    match (file.kind, file.code_object_version) {
        (FileKind::CodeObject, Some(version)) => format!("code object v{version}"),
        (FileKind::CodeObject, None) => "code object of no known version".into(),
        (FileKind::Bitcode, _) => "LLVM bitcode".into(),
        (FileKind::Bundle, _) => "offload bundle".into(),
        (FileKind::Package, _) => "package or folder".into(),
        (FileKind::Unknown, _) => "unknown".into(),
    }
}

fn heading(file: &Inspection) -> Vec<String> {
    let fields = [
        ("File", file.file.clone()),
        ("Entry", file.id.clone()),
        ("Kind", Some(kind(file))),
        ("Target", file.target.as_ref().map(ToString::to_string)),
        ("Producer", file.producer.clone()),
        ("Triple", file.triple.clone()),
        ("Data layout", file.data_layout.clone()),
    ];
    fields.into_iter().filter_map(|(label, value)| Some(field(label, value?))).collect()
}

fn kernel_lines(kernel: &Kernel) -> Vec<String> {
    let stack = if kernel.uses_dynamic_stack { ", and a dynamic stack" } else { "" };
    let workgroup = match (kernel.required_workgroup_size, kernel.max_workgroup_size) {
        (Some([x, y, z]), _) => format!("exactly {x} x {y} x {z}"),
        (None, Some(most)) => format!("up to {most}"),
        (None, None) => "not stated".into(),
    };
    let descriptor = kernel.descriptor.as_ref().map_or("missing".into(), |descriptor| {
        let registers = format!(
            "rsrc1 {:#x}, rsrc2 {:#x}, properties {:#x}",
            descriptor.rsrc1, descriptor.rsrc2, descriptor.properties
        );
        format!("at {:#x}, code at {:#x}, {registers}", descriptor.address, descriptor.entry())
    });
    let described = if kernel.args.is_some() { "" } else { ", not described" };
    let mut lines = vec![
        field("Kernel", &kernel.name),
        field("  Symbol", &kernel.symbol),
        field("  Descriptor", descriptor),
        field("  Wave size", kernel.wave_size),
        field("  Workgroup", workgroup),
        field("  LDS", format!("{} bytes", kernel.group_segment_size)),
        field("  Scratch", format!("{} bytes{stack}", kernel.private_segment_size)),
        field(
            "  Arguments",
            format!(
                "{} bytes, aligned to {}{described}",
                kernel.kernarg_size, kernel.kernarg_align
            ),
        ),
    ];
    if let Some(args) = kernel.args.as_ref().filter(|args| !args.is_empty()) {
        lines.push("    offset  size  kind".into());
        lines.extend(args.iter().map(arg_line));
    }
    lines
}

fn arg_line(Arg { offset, size, kind, type_name, name, .. }: &Arg) -> String {
    let declaration = type_name.iter().chain(name).join(" ");
    format!("    {offset:>6}  {size:>4}  {kind:<24}{declaration}").trim_end().into()
}

fn field(label: &str, value: impl Display) -> String {
    format!("{label:<14}{value}")
}

//! `rocmatrix inspect`.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::{Arg, Kernel};

use super::output::{self, Format};
use crate::diagnose::inspection::{self, FileKind, Inspection};
use crate::util::exit::{BadInput, Exit, bad_input};
use crate::util::input;
use crate::util::text::printable;

/// The largest HIP libraries come close to this size.
const MAX_MIB: u64 = 4096;
/// A pipe or a device may never end, and should be refused before it fills the memory.
const MAX_STREAM_MIB: u64 = 256;

/// Describe a code object, an offload bundle, a HIP program or a bitcode file, and list its defects
///
/// This needs neither LLVM nor ROCm.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix inspect kernel.hsaco
  rocmatrix inspect --format json /opt/rocm/amdgcn/bitcode/ocml.bc")]
pub struct Args {
    /// A file of up to 4 GiB
    file: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn main(Args { file, format }: Args) -> Result<Exit> {
    let max_mib = if file.is_file() { MAX_MIB } else { MAX_STREAM_MIB };
    let bytes = input::read_file(&file, max_mib).context(BadInput::unreadable(&file))?;
    let inspection = inspection::inspect(&bytes)
        .map_err(|error| bad_input(format!("cannot inspect {}: {error}", file.display())))?;
    match format {
        // Every name comes from the file, and may hold anything.
        Format::Text => {
            output::print(lines(&inspection).iter().map(|line| printable(line) + "\n").join(""))?
        }
        Format::Json => output::print_json(&inspection)?,
    }
    Ok(Exit::Done)
}

fn lines(file: &Inspection) -> Vec<String> {
    if file.kind == FileKind::Bundle && !file.entries.is_empty() {
        let mut all =
            vec![field("Kind", format!("offload bundle, entries: {}", file.entries.len()))];
        for entry in &file.entries {
            all.push(String::new());
            all.extend(lines(entry));
        }
        return all;
    }
    let mut lines = heading(file);
    for kernel in &file.kernels {
        lines.push(String::new());
        lines.extend(kernel_lines(kernel));
    }
    lines.push(String::new());
    lines.push(if file.problems.is_empty() { "No problems found." } else { "Problems:" }.into());
    lines.extend(file.problems.iter().map(|problem| format!("  - {problem}")));
    lines
}

fn heading(file: &Inspection) -> Vec<String> {
    let kind = match (file.kind, file.code_object_version) {
        (FileKind::CodeObject, Some(version)) => format!("code object v{version}"),
        (FileKind::CodeObject, None) => "code object of no known version".into(),
        (FileKind::Bitcode, _) => "LLVM bitcode".into(),
        (FileKind::Bundle, _) => "offload bundle".into(),
        (FileKind::Unknown, _) => "unknown".into(),
    };
    let fields = [
        ("Entry", file.id.clone()),
        ("Kind", Some(kind)),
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

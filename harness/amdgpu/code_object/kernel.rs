//! A code object's kernels: what the metadata says of each, joined with its descriptor.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::elf::{Elf, Symbol};
use super::metadata::Metadata;
use super::{Descriptor, ObjectDefect, text};

const DESCRIPTOR_SUFFIX: &str = ".kd";
const DESCRIPTOR_ALIGN: u64 = 64;
const ENTRY_ALIGN: u64 = 256;
/// The least that the HSA runtime aligns kernel arguments to.
const KERNARG_ALIGN: u32 = 16;

/// A kernel's sizes come from the metadata, or from its descriptor if it has no metadata.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Kernel {
    pub name: String,
    /// What the runtime finds it by: `NAME` in version 2, and `NAME.kd` from version 3.
    pub symbol: String,
    pub descriptor: Option<Descriptor>,
    pub kernarg_size: u32,
    pub kernarg_align: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub uses_dynamic_stack: bool,
    pub wave_size: u32,
    pub required_workgroup_size: Option<[u32; 3]>,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: Option<u32>,
    /// This includes the hidden arguments. `None` if the object does not describe them.
    pub args: Option<Vec<Arg>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Arg {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub offset: u32,
    pub size: u32,
    /// As version 3 spells it: `global_buffer`, `by_value`, `hidden_global_offset_x` and so on.
    pub kind: String,
    /// For a `dynamic_shared_pointer`.
    pub pointee_align: Option<u32>,
}

impl Arg {
    /// Whether the runtime fills it in, and not the caller.
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }
}

/// The kernels of the metadata in its order, then those that only have a symbol.
pub fn collect(
    elf: &Elf,
    processor: &str,
    metadata: Option<Metadata>,
    problems: &mut Vec<ObjectDefect>,
) -> Vec<Kernel> {
    let is_descriptor = |symbol: &&Symbol| {
        symbol.bytes.is_some()
            && (symbol.is_v2_kernel || symbol.name.ends_with(DESCRIPTOR_SUFFIX.as_bytes()))
    };
    let descriptors = elf.symbols.iter().filter(is_descriptor);
    let mut symbols: BTreeMap<_, _> =
        descriptors.map(|symbol| (text(symbol.name), symbol)).collect();
    let loaded = elf.loaded_ranges();
    let has_metadata = metadata.is_some();
    let mut kernels = metadata.unwrap_or_default().kernels;
    for kernel in &mut kernels {
        // LLVM 17 can put a descriptor of one version beside metadata of another.
        let names = [kernel.symbol.clone(), format!("{}.kd", kernel.name), kernel.name.clone()];
        match names.iter().find_map(|name| symbols.remove_entry(name)) {
            Some((name, symbol)) => {
                kernel.symbol = name;
                kernel.descriptor = read_descriptor(symbol, processor, &loaded, problems);
                check_against_descriptor(kernel, problems);
            }
            // Without sections there are no symbols at all, which has already been reported.
            None if !elf.has_sections() => {}
            None => problems.push(ObjectDefect::NoDescriptor { symbol: kernel.symbol.clone() }),
        }
    }
    for (name, symbol) in symbols {
        if has_metadata {
            problems.push(ObjectDefect::NotInMetadata { symbol: name.clone() });
        }
        kernels.push(without_metadata(name, read_descriptor(symbol, processor, &loaded, problems)));
    }
    kernels
}

fn read_descriptor(
    symbol: &Symbol,
    processor: &str,
    loaded: &[Range<u64>],
    problems: &mut Vec<ObjectDefect>,
) -> Option<Descriptor> {
    let read = if symbol.is_v2_kernel { Descriptor::read_v2 } else { Descriptor::read };
    let descriptor = read(symbol.address, symbol.bytes?);
    let defects = match &descriptor {
        Some(descriptor) => defects_of(descriptor, processor, loaded),
        None => vec!["is cut short".into()],
    };
    let problem = |defect| ObjectDefect::BadDescriptor { symbol: text(symbol.name), defect };
    problems.extend(defects.into_iter().map(problem));
    if symbol.is_local {
        problems.push(ObjectDefect::LocalDescriptor { symbol: text(symbol.name) });
    }
    descriptor
}

fn defects_of(descriptor: &Descriptor, processor: &str, loaded: &[Range<u64>]) -> Vec<String> {
    let mut defects = Vec::new();
    if !descriptor.address.is_multiple_of(DESCRIPTOR_ALIGN) {
        defects.push(format!("is not aligned to {DESCRIPTOR_ALIGN} bytes"));
    }
    // Until the object is linked, the entry offset waits for a relocation.
    let entry = descriptor.entry();
    if !loaded.is_empty() {
        if descriptor.entry_offset == 0 || !loaded.iter().any(|range| range.contains(&entry)) {
            defects.push(format!("points to {entry:#x}, where there is no code"));
        } else if !entry.is_multiple_of(ENTRY_ALIGN) {
            defects.push(format!("points to {entry:#x}, which is not a multiple of {ENTRY_ALIGN}"));
        }
    }
    let (given, needed) = (descriptor.user_sgprs(processor), descriptor.user_sgprs_needed());
    if given < needed {
        defects.push(format!("has {given} user SGPRs, but its properties ask for {needed}"));
    }
    defects
}

fn check_against_descriptor(kernel: &Kernel, problems: &mut Vec<ObjectDefect>) {
    let Some(found) = &kernel.descriptor else { return };
    let mut figures = vec![
        ("group segment size", found.group_segment_size, kernel.group_segment_size),
        ("private segment size", found.private_segment_size, kernel.private_segment_size),
    ];
    if kernel.wave_size != 0 {
        figures.push(("wave size", found.wave_size, kernel.wave_size));
    }
    // Compilers differ on whether padding at the end counts, and old ones write no size.
    let blocks = |size: u32| size.div_ceil(KERNARG_ALIGN);
    if found.kernarg_size != 0 && blocks(found.kernarg_size) != blocks(kernel.kernarg_size) {
        figures.push(("kernarg size", found.kernarg_size, kernel.kernarg_size));
    }
    for (figure, descriptor, metadata) in figures {
        if descriptor != metadata {
            let kernel = kernel.name.clone();
            problems.push(ObjectDefect::DescriptorConflict {
                kernel,
                figure,
                descriptor,
                metadata,
            });
        }
    }
    if kernel.args.iter().flatten().any(|arg| !arg.is_hidden()) && !found.has_kernarg_pointer() {
        let defect = "does not ask for the kernarg pointer, but the kernel has arguments".into();
        problems.push(ObjectDefect::BadDescriptor { symbol: kernel.symbol.clone(), defect });
    }
}

fn without_metadata(symbol: String, descriptor: Option<Descriptor>) -> Kernel {
    let name = symbol.strip_suffix(DESCRIPTOR_SUFFIX).unwrap_or(&symbol).into();
    let kernel = Kernel { name, symbol, kernarg_align: KERNARG_ALIGN, ..Kernel::default() };
    let Some(descriptor) = descriptor else { return kernel };
    Kernel {
        kernarg_size: descriptor.kernarg_size,
        group_segment_size: descriptor.group_segment_size,
        private_segment_size: descriptor.private_segment_size,
        uses_dynamic_stack: descriptor.uses_dynamic_stack,
        wave_size: descriptor.wave_size,
        descriptor: Some(descriptor),
        ..kernel
    }
}

//! The metadata note in one shape, whether it is the YAML of version 2 or the MessagePack of
//! version 3 and later.

use std::ops::RangeInclusive;

use rmpv::Value;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::{Yaml, YamlLoader};

use super::elf::{Elf, NoteKind};
use super::{Arg, Kernel, ObjectDefect, text};
use crate::amdgpu::target::TargetId;

const YAML_NOTE: NoteKind = (b"AMD", 10);
const MESSAGE_PACK_NOTE: NoteKind = (b"AMDGPU", 32);
/// Real metadata nests six deep. The limit keeps a corrupt note from exhausting the stack.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Metadata {
    /// The code object versions that write metadata like this.
    pub versions: Option<RangeInclusive<u8>>,
    pub target: Option<TargetId>,
    pub kernels: Vec<Kernel>,
}

impl Metadata {
    /// An object that was linked from several has a note from each.
    pub fn read(elf: &Elf, problems: &mut Vec<ObjectDefect>) -> Option<Self> {
        let notes = elf.notes(MESSAGE_PACK_NOTE).map(from_message_pack);
        let mut notes = notes.chain(elf.notes(YAML_NOTE).map(from_yaml)).peekable();
        if notes.peek().is_none() {
            problems.push(ObjectDefect::NoMetadata);
        }
        let mut merged: Option<Self> = None;
        for note in notes {
            match (note, &mut merged) {
                (Ok(note), Some(merged)) => merged.kernels.extend(note.kernels),
                (Ok(note), None) => merged = Some(note),
                (Err(reason), _) => {
                    problems.push(ObjectDefect::BadMetadata { reason });
                    break;
                }
            }
        }
        merged
    }
}

fn from_message_pack(mut note: &[u8]) -> Result<Metadata, String> {
    let root = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH)
        .map_err(|error| error.to_string())?;
    if !root.is_map() {
        return Err("it is not a map".into());
    }
    let version = &root["amdhsa.version"];
    Ok(Metadata {
        versions: match (number(&version[0]), number(&version[1])) {
            (Some(1), Some(0)) => Some(3..=3),
            (Some(1), Some(1)) => Some(4..=4),
            (Some(1), Some(2)) => Some(5..=6),
            _ => None,
        },
        target: root["amdhsa.target"].as_str().and_then(|target| target.parse().ok()),
        kernels: list(&root["amdhsa.kernels"]).iter().map(kernel).collect::<Result<_, _>>()?,
    })
}

fn kernel(entry: &Value) -> Result<Kernel, String> {
    let symbol = string(&entry[".symbol"]);
    let name = string(&entry[".name"]);
    let name = name.or_else(|| Some(symbol.as_ref()?.trim_end_matches(".kd").into()));
    let name = name.ok_or("a kernel has no name")?;
    let args = list(&entry[".args"]).iter().map(arg).collect::<Option<_>>();
    let args =
        args.ok_or_else(|| format!("an argument of {name} lacks its offset, size or kind"))?;
    let kernarg_size = number(&entry[".kernarg_segment_size"]).unwrap_or(0);
    Ok(Kernel {
        symbol: symbol.unwrap_or_else(|| format!("{name}.kd")),
        name,
        descriptor: None,
        kernarg_size,
        kernarg_align: number(&entry[".kernarg_segment_align"]).unwrap_or(0),
        group_segment_size: number(&entry[".group_segment_fixed_size"]).unwrap_or(0),
        private_segment_size: number(&entry[".private_segment_fixed_size"]).unwrap_or(0),
        uses_dynamic_stack: entry[".uses_dynamic_stack"].as_bool().unwrap_or(false),
        wave_size: number(&entry[".wavefront_size"]).unwrap_or(0),
        required_workgroup_size: dimensions(&entry[".reqd_workgroup_size"]),
        max_workgroup_size: number(&entry[".max_flat_workgroup_size"]),
        args: args_if_listed(args, kernarg_size),
    })
}

fn arg(entry: &Value) -> Option<Arg> {
    Some(Arg {
        name: string(&entry[".name"]),
        type_name: string(&entry[".type_name"]),
        offset: number(&entry[".offset"])?,
        size: number(&entry[".size"])?,
        kind: string(&entry[".value_kind"])?,
        pointee_align: number(&entry[".pointee_align"]),
    })
}

fn from_yaml(note: &[u8]) -> Result<Metadata, String> {
    let source = text(note);
    let source = source.trim_end_matches('\0');
    check_yaml_is_plain(source)?;
    let documents = YamlLoader::load_from_str(source).map_err(|error| error.to_string())?;
    let root = documents.first().map(value_of).filter(Value::is_map).ok_or("it is not a map")?;
    let kernels = list(&root["Kernels"]).iter().map(v2_kernel).collect::<Result<_, _>>()?;
    Ok(Metadata { versions: Some(2..=2), target: None, kernels })
}

/// Aliases can make a small note expand to gigabytes, and no compiler writes them.
fn check_yaml_is_plain(source: &str) -> Result<(), String> {
    let mut parser = Parser::new_from_str(source);
    let mut depth = 0;
    while depth <= MAX_DEPTH {
        match parser.next_token().map_err(|error| error.to_string())?.0 {
            Event::StreamEnd => return Ok(()),
            Event::Alias(_) => return Err("it uses a YAML alias".into()),
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Err("it is nested too deeply".into())
}

fn value_of(yaml: &Yaml) -> Value {
    match yaml {
        Yaml::Integer(number) => (*number).into(),
        Yaml::Boolean(flag) => (*flag).into(),
        Yaml::String(text) | Yaml::Real(text) => text.as_str().into(),
        Yaml::Array(items) => Value::Array(items.iter().map(value_of).collect()),
        Yaml::Hash(map) => {
            Value::Map(map.iter().map(|(key, value)| (value_of(key), value_of(value))).collect())
        }
        Yaml::Alias(_) | Yaml::Null | Yaml::BadValue => Value::Nil,
    }
}

fn v2_kernel(entry: &Value) -> Result<Kernel, String> {
    let name = string(&entry["Name"]).ok_or("a kernel has no name")?;
    let args = v2_args(list(&entry["Args"]));
    let args = args.ok_or_else(|| format!("an argument of {name} lacks its size or kind"))?;
    let code = &entry["CodeProps"];
    let kernarg_size = number(&code["KernargSegmentSize"]).unwrap_or(0);
    Ok(Kernel {
        // `SymbolName` says `NAME@kd`, but no such symbol exists.
        symbol: name.clone(),
        name,
        descriptor: None,
        kernarg_size,
        kernarg_align: number(&code["KernargSegmentAlign"]).unwrap_or(0),
        group_segment_size: number(&code["GroupSegmentFixedSize"]).unwrap_or(0),
        private_segment_size: number(&code["PrivateSegmentFixedSize"]).unwrap_or(0),
        uses_dynamic_stack: code["IsDynamicCallStack"].as_bool().unwrap_or(false),
        wave_size: number(&code["WavefrontSize"]).unwrap_or(0),
        required_workgroup_size: dimensions(&entry["Attrs"]["ReqdWorkGroupSize"]),
        max_workgroup_size: number(&code["MaxFlatWorkGroupSize"]),
        args: args_if_listed(args, kernarg_size),
    })
}

/// Version 2 gives no offsets: each argument follows the last, at its own alignment.
fn v2_args(entries: &[Value]) -> Option<Vec<Arg>> {
    let mut end = 0u32;
    let place = |entry: &Value| {
        let size = number(&entry["Size"])?;
        let offset = end.checked_next_multiple_of(number(&entry["Align"]).unwrap_or(1))?;
        end = offset.checked_add(size)?;
        Some(Arg {
            name: string(&entry["Name"]),
            type_name: string(&entry["TypeName"]),
            offset,
            size,
            kind: v3_spelling(entry["ValueKind"].as_str()?),
            pointee_align: number(&entry["PointeeAlign"]),
        })
    };
    entries.iter().map(place).collect()
}

fn v3_spelling(kind: &str) -> String {
    let mut spelling = String::new();
    for letter in kind.replace("MultiGrid", "Multigrid").chars() {
        if letter.is_ascii_uppercase() && !spelling.is_empty() {
            spelling.push('_');
        }
        spelling.push(letter.to_ascii_lowercase());
    }
    spelling
}

/// Hand-written metadata often gives the size of the arguments and does not list them.
fn args_if_listed(args: Vec<Arg>, kernarg_size: u32) -> Option<Vec<Arg>> {
    (!args.is_empty() || kernarg_size == 0).then_some(args)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// All zeros mean that no size is required.
fn dimensions(value: &Value) -> Option<[u32; 3]> {
    let size = [number(&value[0])?, number(&value[1])?, number(&value[2])?];
    (size != [0; 3]).then_some(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_2_arguments_get_offsets_and_the_later_spelling() {
        let note = "---\nKernels:\n  - Name: k\n    Args:
      - { Size: 1, Align: 1, ValueKind: ByValue }
      - { Size: 16, Align: 16, ValueKind: ByValue }
      - { Size: 8, Align: 8, ValueKind: HiddenGlobalOffsetX }
      - { Size: 8, Align: 8, ValueKind: HiddenMultiGridSyncArg }\n...\n\0";
        let args = from_yaml(note.as_bytes()).unwrap().kernels.remove(0).args.unwrap();
        let layout: Vec<_> = args.iter().map(|arg| (arg.offset, arg.kind.as_str())).collect();
        let hidden = [(32, "hidden_global_offset_x"), (40, "hidden_multigrid_sync_arg")];
        assert_eq!(layout, [[(0, "by_value"), (16, "by_value")], hidden].concat());
    }

    #[test]
    fn notes_that_would_exhaust_memory_or_the_stack_are_refused() {
        assert!(from_yaml(b"a: &a [1, 1]\nb: [*a, *a]").is_err());
        assert!(from_yaml("- ".repeat(100_000).as_bytes()).is_err());
        assert!(from_message_pack(&[0x91; 100_000]).is_err());
        assert!(from_message_pack(&[0xdf, 0xff, 0xff, 0xff, 0xff]).is_err());
    }

    #[test]
    fn an_alignment_of_zero_is_an_error() {
        let note = b"Kernels: [{ Name: k, Args: [{ Size: 4, Align: 0, ValueKind: ByValue }] }]";
        assert!(from_yaml(note).is_err());
    }
}

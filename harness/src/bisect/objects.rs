//! What differs between the code objects on the two sides of a boundary.

use std::collections::BTreeMap;

use itertools::Itertools;
use rocmatrix::amdgpu::code_object::{Arg, CodeObject, Kernel};
use serde::Serialize;

use crate::util::digest;

/// The properties of a code object, such as its version and its target, as text by name.
pub type ObjectProperties = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ObjectDifference {
    pub property: String,
    /// Null where that object has no such property.
    pub good: Option<String>,
    pub bad: Option<String>,
}

pub fn differences(good: &ObjectProperties, bad: &ObjectProperties) -> Vec<ObjectDifference> {
    let difference = |property: &String| ObjectDifference {
        property: property.clone(),
        good: good.get(property).cloned(),
        bad: bad.get(property).cloned(),
    };
    let properties = good.keys().merge(bad.keys()).dedup();
    properties.map(difference).filter(|difference| difference.good != difference.bad).collect()
}

pub fn properties(bytes: &[u8]) -> ObjectProperties {
    let mut properties = vec![
        ("file size".to_owned(), bytes.len().to_string()),
        ("file SHA-256".to_owned(), format!("{:.12}", digest::sha256(bytes))),
    ];
    match CodeObject::parse(bytes) {
        Ok(object) => {
            properties.extend(object_properties(&object).map(|(name, value)| (name.into(), value)));
            properties.extend(object.kernels.iter().flat_map(kernel_properties));
        }
        Err(error) => properties.push(("defects".into(), error.to_string())),
    }
    properties.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn object_properties(object: &CodeObject) -> impl Iterator<Item = (&'static str, String)> {
    [
        ("code object version", object.version.iter().join("")),
        ("target", object.target.iter().join("")),
        ("producer", object.producer.iter().join("")),
        ("defects", object.problems.iter().join("; ")),
        ("kernel symbols", object.kernels.iter().map(|kernel| &kernel.symbol).join(", ")),
    ]
    .into_iter()
}

fn kernel_properties(kernel: &Kernel) -> impl Iterator<Item = (String, String)> {
    let (hidden, explicit): (Vec<&Arg>, Vec<&Arg>) =
        kernel.args.iter().flatten().partition(|arg| arg.is_hidden());
    let describe = |arg: &&Arg| format!("{} at {}", arg.kind, arg.offset);
    [
        ("arguments", explicit.iter().map(describe).join(", ")),
        ("hidden arguments", hidden.len().to_string()),
        ("kernarg bytes", kernel.kernarg_size.to_string()),
        ("LDS bytes", kernel.group_segment_size.to_string()),
        ("scratch bytes", kernel.private_segment_size.to_string()),
        ("dynamic stack", kernel.uses_dynamic_stack.to_string()),
        ("wave size", kernel.wave_size.to_string()),
    ]
    .into_iter()
    .map(|(property, value)| (format!("kernel {}: {property}", kernel.name), value))
}

//! A cell's axes in JSON: one field for each axis, which is null if the matrix left it out. The
//! user's own axes are together in the field `axes`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::axes::Axes;
use super::custom::CUSTOM_AXES_KEY;
use super::table::Axis;
use super::value::{AxisValue, LEFT_OUT};
use crate::util::digest;

/// The axes of the first release. Stored results have a field for each of these, and may lack others.
pub const ORIGINAL_AXES: [Axis; 9] = {
    use Axis::*;
    [Rocm, Llvm, Lld, DeviceLibs, Target, Gpu, CodeObject, Loader, Kernel]
};

/// Identifies a plan by its cells, whatever their order.
pub fn plan_digest<'a>(cells: impl Iterator<Item = &'a Axes>) -> String {
    digest::key(&cells.sorted().map(DigestedAxes).collect_vec())
}

/// A cell's axes as part of a digest. A later axis counts only in the cells that state it, so that
/// the digest is the same in every release.
pub struct DigestedAxes<'a>(pub &'a Axes);

impl Serialize for DigestedAxes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = |axis: &Axis| ORIGINAL_AXES.contains(axis) || self.0.states(*axis);
        serializer.collect_map(self.0.all().filter(counts).map(|axis| (axis, self.0.get(axis))))
    }
}

impl Serialize for Axes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_names(self.all().map(|axis| (axis, self.get(axis))), serializer)
    }
}

/// Writes a field for each built-in axis that is given, and one for all of the user's, which is null
/// if there are none.
pub fn serialize_names<S: Serializer>(
    names: impl Iterator<Item = (Axis, impl Serialize)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(None)?;
    let mut custom = BTreeMap::new();
    for (axis, name) in names {
        if axis.is_custom() {
            custom.insert(axis, name);
        } else {
            fields.serialize_entry(&axis, &name)?;
        }
    }
    fields.serialize_entry(CUSTOM_AXES_KEY, &(!custom.is_empty()).then_some(custom))?;
    fields.end()
}

impl<'de> Deserialize<'de> for Axes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static FIELDS: LazyLock<Vec<&str>> =
            LazyLock::new(|| Axis::built_in().map(Axis::name).chain([CUSTOM_AXES_KEY]).collect());
        deserializer.deserialize_struct("Axes", &FIELDS, AxesVisitor)
    }
}

struct AxesVisitor;

impl<'de> Visitor<'de> for AxesVisitor {
    type Value = Axes;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with a name for each axis")
    }

    /// An axis whose field is absent gets its default, as in results from before that axis existed.
    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Axes, A::Error> {
        let mut given = Vec::new();
        while let Some(key) = fields.next_key::<String>()? {
            if key == CUSTOM_AXES_KEY {
                given.extend(custom_values(fields.next_value()?).map_err(de::Error::custom)?);
                continue;
            }
            let Some(axis) = Axis::built_in().find(|axis| axis.name() == key) else {
                fields.next_value::<IgnoredAny>()?;
                continue;
            };
            let name = if axis.can_be_left_out() {
                fields.next_value::<Option<String>>()?.unwrap_or_else(|| LEFT_OUT.into())
            } else {
                fields.next_value::<String>()?
            };
            given.push((axis, AxisValue::parse(axis, name)));
        }
        Axes::with_defaults(&given).map_err(|missing| de::Error::missing_field(missing.name()))
    }
}

/// Another tool may use the field for something of its own, so only an object is read.
fn custom_values(field: Value) -> Result<Vec<(Axis, AxisValue)>, String> {
    let Value::Object(names) = field else { return Ok(Vec::new()) };
    let mut values = Vec::new();
    for (key, name) in names {
        let axis: Axis = key.parse()?;
        let name = match name {
            _ if !axis.is_custom() => return Err(format!("\"{axis}\" belongs outside \"axes\"")),
            Value::Null => continue,
            Value::String(name) => name,
            number if number.is_u64() => number.to_string(),
            other => return Err(format!("\"{axis}\" is {other}; write it in quotes")),
        };
        values.push((axis, AxisValue::parse(axis, name)));
    }
    Ok(values)
}

impl Serialize for Axis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Axis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

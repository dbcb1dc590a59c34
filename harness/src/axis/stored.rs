//! A cell's axes in JSON: one field for each axis, which is null if the matrix left it out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use strum::VariantNames;

use super::axes::Axes;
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
        serializer.collect_map(Axis::all().filter(counts).map(|axis| (axis, self.0.get(axis))))
    }
}

impl Serialize for Axes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Axis::all().map(|axis| (axis, self.get(axis))))
    }
}

impl<'de> Deserialize<'de> for Axes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Axes", Axis::VARIANTS, AxesVisitor)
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
        let mut given = BTreeMap::new();
        while let Some(key) = fields.next_key::<String>()? {
            let Ok(axis) = key.parse::<Axis>() else {
                fields.next_value::<IgnoredAny>()?;
                continue;
            };
            let name = if axis.can_be_left_out() {
                fields.next_value::<Option<String>>()?.unwrap_or_else(|| LEFT_OUT.into())
            } else {
                fields.next_value::<String>()?
            };
            given.insert(axis, AxisValue::parse(axis, name));
        }
        Axes::with_defaults(|axis| given.remove(&axis))
            .map_err(|missing| de::Error::missing_field(missing.name()))
    }
}

impl JsonSchema for Axes {
    fn schema_name() -> Cow<'static, str> {
        "Axes".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        for axis in Axis::all() {
            let schema = if axis.can_be_left_out() {
                generator.subschema_for::<Option<String>>()
            } else {
                generator.subschema_for::<String>()
            };
            properties.insert(axis.to_string(), Value::from(schema));
        }
        let required = ORIGINAL_AXES.into_iter().filter(|axis| !axis.can_be_left_out());
        json_schema!({
            "description": "The names on each axis. `llvm`, `lld` and `driver` are null where the matrix leaves them out.",
            "type": "object",
            "properties": properties,
            "required": required.collect_vec(),
        })
    }
}

//! The axes in `reports/results.schema.json`, which a test keeps current.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::{Axes, Axis, CUSTOM_AXES_KEY, ORIGINAL_AXES};

impl JsonSchema for Axis {
    fn schema_name() -> Cow<'static, str> {
        "Axis".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

impl JsonSchema for Axes {
    fn schema_name() -> Cow<'static, str> {
        "Axes".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        for axis in Axis::built_in() {
            let schema = if axis.can_be_left_out() {
                generator.subschema_for::<Option<String>>()
            } else {
                generator.subschema_for::<String>()
            };
            properties.insert(axis.to_string(), Value::from(schema));
        }
        let custom = generator.subschema_for::<Option<BTreeMap<String, String>>>();
        properties.insert(CUSTOM_AXES_KEY.into(), Value::from(custom));
        let required = ORIGINAL_AXES.into_iter().filter(|axis| !axis.can_be_left_out());
        json_schema!({
            "description": "The names on each axis. `llvm`, `lld`, `driver` and `optimize` are null where the matrix leaves them out. `axes` holds the user's own.",
            "type": "object",
            "properties": properties,
            "required": required.collect_vec(),
        })
    }
}

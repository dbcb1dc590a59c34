//! Keeps `reports/results.schema.json` in step with the types. Only the tests build schemars.

use rocmatrix::amdgpu::messages;
use schemars::generate::SchemaSettings;

use super::Results;

// The library is built without its test-only derives, so this file of it is compiled again.
#[expect(dead_code, reason = "only the types are needed")]
#[path = "../../amdgpu/finding.rs"]
pub mod finding;

#[test]
fn the_committed_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/reports/results.schema.json");
    let schema = SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<Results>();
    let schema = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == schema;
    assert!(is_current, "run `UPDATE_SCHEMA=1 cargo test --bin rocmatrix schema`");
}

//! Replaces what differs between two runs or two machines: times, paths, addresses and digests.

use regex::Regex;
use serde_json::Value;

use crate::support::Project;

/// Each pattern, and what takes its place, in the order in which they are applied.
const PATTERNS: &[(&str, &str)] = &[
    (r"\[STORE\]/scratch/\w+/\w+", "[SCRATCH]"),
    (r"guest-\d+-\d+", "guest-[SIZE]"),
    (r"\b[0-9a-f]{64}\b", "[SHA256]"),
    (r"0x[0-9a-f]{9,}", "[ADDRESS]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z|\+00:00| UTC)?", "[DATE]"),
    (r"\b\d+(\.\d+)? s\b", "[TIME] s"),
    (r#"time="[\d.]+""#, r#"time="[TIME]""#),
    (r"\d+d? us:", "[TIME] us:"),
];

/// The fields of `results.json` that describe the machine, or measure it.
const MASKED_FIELDS: [&str; 3] = ["seconds", "hosts", "backtrace"];

pub struct Mask {
    replacements: Vec<(Regex, &'static str)>,
}

impl Mask {
    pub fn for_project(project: &Project) -> Self {
        let store = project.rocmatrix("cache --format json").expect(0).json();
        let store = regex::escape(store["path"].as_str().unwrap());
        let dir = regex::escape(project.path("").canonicalize().unwrap().to_str().unwrap());
        let paths = [(dir.as_str(), "[PROJECT]"), (store.as_str(), "[STORE]")];
        let compile = |(pattern, replacement)| (Regex::new(pattern).unwrap(), replacement);
        Self {
            replacements: paths.into_iter().chain(PATTERNS.iter().copied()).map(compile).collect(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (pattern, replacement) in &self.replacements {
            text = pattern.replace_all(&text, *replacement).into_owned();
        }
        text
    }

    pub fn results(&self, mut results: Value) -> String {
        mask_fields(&mut results);
        self.text(&format!("{results:#}\n"))
    }
}

fn mask_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                if MASKED_FIELDS.contains(&name.as_str()) {
                    *field = "[MASKED]".into();
                } else if name == "command" {
                    *field = on_one_line(field);
                } else {
                    mask_fields(field);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask_fields),
        _ => {}
    }
}

fn on_one_line(command: &Value) -> Value {
    let words = command.as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    words.collect::<Vec<_>>().join(" ").into()
}

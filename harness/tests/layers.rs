//! Holds the host's imports to the map in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

/// The row of each module in the map, counted from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| *line != "| Module | Job |").skip(2);
    let mut rows = BTreeMap::new();
    for (row, line) in table.take_while(|line| line.starts_with('|')).enumerate() {
        for module in line.split('|').nth(1).unwrap().split(',') {
            rows.insert(module.trim().trim_matches('`').to_owned(), row);
        }
    }
    rows
}

/// The top-level modules that a module names, as in `crate::store` or `crate::{device, slurm}`.
fn imports(module: &str) -> BTreeSet<String> {
    let path = Regex::new(r"\bcrate::(?:(\w+)|\{([^}]*)\})").unwrap();
    let mut imports = BTreeSet::new();
    for file in WalkDir::new(repository("harness/src").join(module)) {
        let file = file.unwrap();
        if file.path().extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(file.path()).unwrap();
            for (_, [names]) in path.captures_iter(&source).map(|found| found.extract()) {
                imports.extend(names.split(',').map(|name| name.trim().to_owned()));
            }
        }
    }
    imports.remove(module);
    imports
}

#[test]
fn the_map_lists_every_module() {
    let entries = fs::read_dir(repository("harness/src")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let modules: BTreeSet<_> = names.filter(|name| name != "main.rs").collect();
    assert_eq!(modules, rows().into_keys().collect());
}

#[test]
fn a_module_imports_only_from_the_rows_below_it() {
    let rows = rows();
    assert!(imports("cli").contains("schedule"));
    for (module, row) in &rows {
        for import in imports(module) {
            assert!(rows[&import] > *row, "{module} imports {import}");
        }
    }
}

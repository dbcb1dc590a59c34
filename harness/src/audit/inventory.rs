//! Sorts the code that is found into libraries.

use std::collections::HashMap;
use std::path::PathBuf;

use indicatif::ProgressBar;
use rocmatrix::amdgpu::bitcode;
use rocmatrix::amdgpu::code_object::{ObjectDefect, Outline, ParseError};
use rocmatrix::finder::{self, Found, Holder, Location};

use super::library::{Code, Library};
use super::names;
use crate::results::audit::UnreadFile;

#[derive(Default)]
pub struct Inventory {
    pub libraries: Vec<Library>,
    pub problems: Vec<UnreadFile>,
    library_numbers: HashMap<LibraryKey, usize>,
    /// By the library's number, the file, and the bundle's number in that file.
    bundle_numbers: HashMap<(usize, Location, usize), usize>,
}

/// One library's code may be spread over several inputs, with a package for each GPU.
#[derive(Clone, PartialEq, Eq, Hash)]
enum LibraryKey {
    File(Location),
    Folder(String),
    Kpack(String),
}

/// A code object that a runtime could load, and its place in the inventory.
pub struct LoadableObject<'a> {
    pub library: usize,
    pub bundle: Option<usize>,
    pub location: &'a Location,
    pub code: &'a Code,
    pub bytes: &'a [u8],
}

impl Inventory {
    pub fn of(paths: &[PathBuf], bar: &ProgressBar, mut visit: impl FnMut(LoadableObject)) -> Self {
        let mut inventory = Self::default();
        finder::find(paths, bar, |location, found| match found {
            Found::Code(_) if names::is_runtime(location) => {}
            Found::Code(found) => match identify(&found) {
                Ok(Some((code, is_loadable))) => {
                    let (library, bundle) = inventory.add(location, found.holder, code.clone());
                    if is_loadable {
                        let (code, bytes) = (&code, found.bytes);
                        visit(LoadableObject { library, bundle, location, code, bytes });
                    }
                }
                Ok(None) => {}
                Err(problem) => inventory.add_problem(location, problem),
            },
            Found::KpackReference(library) => {
                inventory.library(LibraryKey::Kpack(names::in_kpack(library)));
            }
            Found::Problem(problem) => inventory.add_problem(location, problem),
        });
        inventory
    }

    /// Returns the numbers of its library and of its bundle.
    fn add(&mut self, location: &Location, holder: Holder, code: Code) -> (usize, Option<usize>) {
        let in_file = || LibraryKey::File(names::outermost_library(location));
        let (key, place) = match holder {
            Holder::File | Holder::BundleFile => {
                (LibraryKey::Folder(names::folder(location)), None)
            }
            Holder::Embedded => (in_file(), None),
            Holder::Bundle(bundle) => (in_file(), Some((location.clone(), bundle))),
            Holder::Kpack { library, bundle } => {
                (LibraryKey::Kpack(names::in_kpack(library)), Some((Location::default(), bundle)))
            }
        };
        let number = self.library(key);
        let Library { objects, bundles, loose, .. } = &mut self.libraries[number];
        let bundle = place.map(|(file, bundle)| {
            *self.bundle_numbers.entry((number, file, bundle)).or_insert_with(|| {
                bundles.push(Default::default());
                bundles.len() - 1
            })
        });
        bundle.map_or(loose, |bundle| &mut bundles[bundle]).insert(code);
        *objects += 1;
        (number, bundle)
    }

    fn library(&mut self, key: LibraryKey) -> usize {
        *self.library_numbers.entry(key).or_insert_with_key(|key| {
            let name = match key {
                LibraryKey::File(location) => names::file(location),
                LibraryKey::Folder(name) | LibraryKey::Kpack(name) => name.clone(),
            };
            let uses_kpack = matches!(key, LibraryKey::Kpack(_));
            self.libraries.push(Library { name, uses_kpack, ..Library::default() });
            self.libraries.len() - 1
        })
    }

    fn add_problem(&mut self, location: &Location, problem: String) {
        self.problems.push(UnreadFile { file: names::from_input(location), problem });
    }
}

/// What the code is for, and whether it can be loaded as it is. `None` if it is not for AMD's GPUs.
fn identify(found: &finder::Code) -> Result<Option<(Code, bool)>, String> {
    let labelled_target = found.label.and_then(|label| label.parse().ok());
    let Outline { target, version, problems } = match Outline::read(found.bytes) {
        Ok(outline) => outline,
        Err(ParseError::NotElf | ParseError::WrongMachine(_)) => {
            let is_spirv = found.label.is_some_and(|label| label.contains("spirv64-amd"));
            let is_bitcode = found.bytes.starts_with(bitcode::MAGIC);
            let is_ours = is_spirv || (labelled_target.is_some() && is_bitcode);
            return match labelled_target {
                Some(target) if !is_ours => Err(format!("its code for {target} is damaged")),
                target => Ok(is_ours.then_some((Code { target, version: None }, false))),
            };
        }
        Err(error) => return Err(error.to_string()),
    };
    let is_damage = |problem: &&ObjectDefect| {
        matches!(problem, ObjectDefect::Truncated { .. } | ObjectDefect::Unreadable { .. })
    };
    if let Some(damage) = problems.iter().find(is_damage) {
        return Err(damage.to_string());
    }
    let target = target.or(labelled_target).ok_or("it is a code object for no known processor")?;
    let is_linked = !problems.contains(&ObjectDefect::NotLinked);
    Ok(Some((Code { target: Some(target), version }, is_linked)))
}

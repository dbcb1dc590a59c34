//! Takes the device libraries out of comgr, for releases that have no package of them.
//!
//! comgr hands out only the libraries that one compilation needs, so this asks for each ISA and
//! for both settings of every option.

use std::collections::btree_map::{BTreeMap, Entry};
use std::error::Error;
use std::fs;
use std::path::Path;

use super::api::{self, Comgr, DataKind};
use super::numbering::{Action, Language};

/// These are passed one at a time, since comgr refuses an option that it does not know.
const OPTIONS: [&str; 8] = [
    "correctly_rounded_sqrt",
    "daz_opt",
    "finite_only",
    "unsafe_math",
    "wavefrontsize64",
    "code_object_v4",
    "code_object_v5",
    "code_object_v6",
];

/// Bitcode by file name.
type Libraries = BTreeMap<String, Vec<u8>>;

pub fn extract(path: &Path, out_dir: &Path) -> Result<(), Box<dyn Error>> {
    let comgr = Comgr::open(path)?;
    if Action::AddDeviceLibraries.number(comgr.version.0).is_none() {
        return Err(format!(
            "{} no longer hands out its device libraries; install the release's own package",
            path.display()
        )
        .into());
    }
    let libraries = embedded(&comgr)?;
    if libraries.is_empty() {
        return Err(format!("{} holds no device libraries", path.display()).into());
    }
    fs::create_dir_all(out_dir)?;
    for (name, bitcode) in libraries {
        fs::write(out_dir.join(name), bitcode)?;
    }
    Ok(())
}

fn embedded(comgr: &Comgr) -> api::Result<Libraries> {
    let mut libraries = Libraries::new();
    let mut supported_isa = None;
    for isa in comgr.isa_names()? {
        if collect(comgr, &isa, Language::OpenCl2, &[], &mut libraries)? {
            supported_isa = Some(isa);
        }
    }
    if let Some(isa) = supported_isa {
        collect(comgr, &isa, Language::Hip, &[], &mut libraries)?;
        for option in OPTIONS {
            collect(comgr, &isa, Language::OpenCl2, &[option.into()], &mut libraries)?;
        }
    }
    Ok(libraries)
}

/// Returns whether comgr has libraries for this request.
fn collect(
    comgr: &Comgr,
    isa: &str,
    language: Language,
    options: &[String],
    libraries: &mut Libraries,
) -> api::Result<bool> {
    let settings = comgr.settings(isa, language, options)?;
    let mut added = comgr.data_set()?;
    if settings.perform(Action::AddDeviceLibraries, &comgr.data_set()?, &mut added).is_err() {
        return Ok(false);
    }
    for library in added.items(DataKind::Bitcode)? {
        let name = library.name()?.replace("_lib.bc", ".bc");
        if let Entry::Vacant(entry) = libraries.entry(name) {
            entry.insert(library.bytes()?);
        }
    }
    Ok(true)
}

//! Takes the device libraries out of comgr, for releases that have no package of them.
//!
//! comgr 2 hands out only the libraries that one compilation needs, so this asks for each ISA and
//! for both settings of every option. comgr 3 hands out none, but writes them all into its temporary
//! folder for clang to read.

use std::collections::btree_map::{BTreeMap, Entry};
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use super::api::{self, Comgr, DataKind};
use super::numbering::{Action, Language};
use crate::probe::survey;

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
    // In a container, `out_dir` may be the only place that can be written to.
    let temporary = out_dir.join("temporary");
    fs::create_dir_all(&temporary)?;
    keep_temporary_files_in(&temporary);
    let comgr = Comgr::open(path)?;
    let libraries = match Action::AddDeviceLibraries.number(comgr.version.0) {
        Some(_) => embedded(&comgr)?,
        None => left_by_a_compilation(&comgr, &temporary)?,
    };
    fs::remove_dir_all(&temporary)?;
    if libraries.is_empty() {
        return Err(format!("{} holds no device libraries", path.display()).into());
    }
    for (name, bitcode) in libraries {
        fs::write(out_dir.join(name), bitcode)?;
    }
    Ok(())
}

fn keep_temporary_files_in(dir: &Path) {
    // SAFETY: the probe has started no thread, and has not yet loaded a library that could.
    unsafe {
        env::set_var("TMPDIR", dir);
        // This also keeps comgr from holding the files in memory alone.
        env::set_var("AMD_COMGR_SAVE_TEMPS", "1");
        env::set_var("AMD_COMGR_CACHE", "0");
        // comgr writes no libraries if it finds some beside a clang, and this folder has none.
        env::set_var("LLVM_PATH", dir);
    }
}

fn left_by_a_compilation(comgr: &Comgr, temporary: &Path) -> Result<Libraries, Box<dyn Error>> {
    let isa = comgr.isa_names()?.pop().ok_or("comgr knows no ISA")?;
    let mut source = comgr.data_set()?;
    source.add(DataKind::Source, "empty.cl", b"kernel void empty() {}")?;
    let settings = comgr.settings(&isa, Language::OpenCl2, &[])?;
    settings.perform(Action::CompileWithDeviceLibraries, &source, &mut comgr.data_set()?)?;

    let mut libraries = Libraries::new();
    for dir in survey::expand(temporary, &["comgr-*/rocm/amdgcn/bitcode"]) {
        for file in fs::read_dir(dir)? {
            let file = file?;
            libraries.insert(file.file_name().to_string_lossy().into(), fs::read(file.path())?);
        }
    }
    Ok(libraries)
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

//! Compiles a kernel through comgr, as the release's own HIP and OpenCL would.

use std::error::Error;
use std::fs;
use std::process::ExitCode;

use super::api::{self, Comgr, DataKind, DataSet};
use super::recipe::{Recipe, recipe};
use crate::amdgpu::code_object::CodeObject;
use crate::amdgpu::messages::probe::CompileRequest;
use crate::probe::EXIT_FAILED;

/// Returns a failing exit code if comgr refuses the source, and `Err` if comgr cannot be used.
pub fn compile(request: &CompileRequest) -> Result<ExitCode, Box<dyn Error>> {
    let source = fs::read(&request.source)
        .map_err(|error| format!("cannot read {}: {error}", request.source.display()))?;
    let name = request.source.file_name().unwrap_or_default().to_string_lossy();
    let comgr = Comgr::open(&request.comgr)?;
    let target = request.target.parse()?;
    let first = recipe(comgr.version, &target, request);
    let mut built = run_recipe(&comgr, &first, &name, &source);
    // Device libraries of the wrong ABI would silently read the wrong hidden arguments. So if comgr
    // had to guess the ABI, build again for the version that its compiler turned out to write.
    if first.guesses_abi
        && let Ok(Some(object)) = &built
    {
        let code_object_version = CodeObject::parse(object).ok().and_then(|object| object.version);
        let exact = CompileRequest { code_object_version, ..request.clone() };
        built = run_recipe(&comgr, &recipe(comgr.version, &target, &exact), &name, &source);
    }
    match built {
        Ok(Some(object)) => {
            fs::write(&request.output, object)?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(None) => println!("error: comgr reported success, but produced no code object"),
        Err(refusal @ api::Error::Status { .. }) => {
            println!("error: {refusal} (target {})", first.isa);
        }
        Err(unavailable) => return Err(unavailable.into()),
    }
    Ok(EXIT_FAILED.into())
}

fn run_recipe(
    comgr: &Comgr,
    recipe: &Recipe,
    name: &str,
    source: &[u8],
) -> api::Result<Option<Vec<u8>>> {
    let mut data = comgr.data_set()?;
    data.add(recipe.input, name, source)?;
    for step in &recipe.steps {
        println!("stage: {}", step.stage);
        let settings = comgr.settings(&recipe.isa, recipe.language, &step.options)?;
        let mut output = comgr.data_set()?;
        let outcome = settings.perform(step.action, &data, &mut output);
        print_log(&output)?;
        outcome?;
        data = output;
    }
    data.items(DataKind::Executable)?.first().map(api::Data::bytes).transpose()
}

fn print_log(output: &DataSet) -> api::Result<()> {
    for log in output.items(DataKind::Log)? {
        String::from_utf8_lossy(&log.bytes()?).lines().for_each(|line| println!("{line}"));
    }
    Ok(())
}

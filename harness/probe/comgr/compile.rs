//! Compiles a kernel through comgr, as the release's own HIP and OpenCL would.

use std::error::Error;
use std::fs;
use std::process::ExitCode;

use super::api::{self, Comgr, DataKind, DataSet};
use super::recipe::{Recipe, recipe};
use crate::amdgpu::messages::probe::CompileRequest;
use crate::probe::EXIT_FAILED;

/// Returns failure if comgr refuses, and an error if it could not be asked.
pub fn compile(request: &CompileRequest) -> Result<ExitCode, Box<dyn Error>> {
    let source = fs::read(&request.source)
        .map_err(|error| format!("cannot read {}: {error}", request.source.display()))?;
    let name = request.source.file_name().unwrap_or_default().to_string_lossy();
    let comgr = Comgr::open(&request.comgr)?;
    let recipe = recipe(comgr.version, &request.target.parse()?, request);
    match follow(&comgr, &recipe, &name, &source) {
        Ok(Some(object)) => {
            fs::write(&request.output, object)?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(None) => println!("error: comgr reported success, but produced no code object"),
        Err(refusal @ api::Error::Status { .. }) => {
            println!("error: {refusal} (target {})", recipe.isa);
        }
        Err(unavailable) => return Err(unavailable.into()),
    }
    Ok(EXIT_FAILED.into())
}

fn follow(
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

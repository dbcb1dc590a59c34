//! Runs a program without `suite`, once, and takes its tests from the XML that it writes.

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::ProcessEnd;

use super::program::Program;
use crate::pipeline::cell_run::CellRun;
use crate::suite::{Transcript, junit, pytest};
use crate::verdict::{AttemptEnd, Observation, TestList, batch};

const NO_FILE: &str = "the program exited with 0, but wrote nothing to {{ junit }}";

pub fn execute<'a>(run: &mut CellRun<'a>, mut program: Program<'a>) -> Result<Observation> {
    let (process, dir) = program.start(run, |step, dir| {
        if pytest::is_command(&step.argv) { pytest::add_plugin(step, dir) } else { Ok(()) }
    })?;
    let followed = pytest::follow(&process.finished.output);
    let end = process.finished.end.clone();
    let observation = program.observe(run, process)?;
    let met_gap = observation.gpu.notices.iter().any(batch::is_gap);
    let was_cut_short = met_gap || !matches!(end, ProcessEnd::Exited(_));

    let error = |message| Observation::new(AttemptEnd::HarnessError(message), run.last_completed);
    let transcript = match junit::read(&dir.path().join(junit::FILE_NAME)) {
        Ok(Some(finished)) => {
            let listed = Some(finished.iter().map(|test| test.name.clone()).collect());
            Transcript { finished, listed, ..Transcript::default() }
        }
        // pytest writes its XML last. A gap must not hide the tests that had failed before it.
        _ if was_cut_short && followed != Transcript::default() => with_junit_names(followed),
        _ if was_cut_short && end != ProcessEnd::Exited(0) => return Ok(observation),
        Err(broken) => return Ok(error(format!("{broken:#}"))),
        Ok(None) if end == ProcessEnd::Exited(0) && run.kernel.uses("junit") => {
            return Ok(error(NO_FILE.into()));
        }
        Ok(None) => return Ok(observation),
    };

    let mut judged = batch::judge(observation, &end, transcript);
    judged.settle_doubts();
    let mut tests = TestList::default();
    judged.tests.into_iter().for_each(|test| tests.add(test));
    judged.outside_tests.into_iter().for_each(|it| tests.add_failure_outside_tests(it));
    Ok(tests.into_observation(&[]))
}

fn with_junit_names(mut transcript: Transcript) -> Transcript {
    for test in transcript.finished.iter_mut().chain(&mut transcript.running) {
        test.name = pytest::junit_name(&test.name);
    }
    transcript
}
